"""`coral init --from`: make a task of a Python project and its own tests."""
