"""The process in which a grader runs: one fresh fork of a warm server for each grading."""
