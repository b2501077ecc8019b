"""Graders that are test suites, run by pytest in the worker."""
