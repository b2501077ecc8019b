"""The one way to grade: environments, workspaces, workers and verdicts."""
