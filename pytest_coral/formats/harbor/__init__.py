"""Harbor task folders: a `task.toml`, an `instruction.md` and `tests/`."""
