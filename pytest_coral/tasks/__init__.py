"""Reading tasks and submissions from disk."""
