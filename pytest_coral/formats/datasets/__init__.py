"""Code data sets: a problems file is the task, and a samples file the submission."""
