"""What graders import. It needs only the standard library, and pytest for test suites."""
