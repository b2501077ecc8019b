"""Testing a grader: known cases, probes for holes, its lock, and regrading."""
