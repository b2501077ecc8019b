"""The grader of the Erdős minimum overlap task."""
