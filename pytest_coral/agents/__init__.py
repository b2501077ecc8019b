"""Agent runs: a supervisor starts confined agents on a task and grades what they commit."""
