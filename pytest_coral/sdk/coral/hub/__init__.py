"""The shared state of an agent run, as graders read it."""
