"""The folder that holds the history, the default report and the graders' logs."""

from __future__ import annotations

from pathlib import Path


def make_coral_dir(folder: Path) -> None:
    """Create the folder, and have it ignore itself in git. Raises OSError.

    A folder of another name that already holds the user's files is not hidden from git.
    """
    ignore = folder / ".gitignore"
    if ignore.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    if folder.name == ".coral" or not any(folder.iterdir()):
        ignore.write_text("# Written by pytest-coral.\n*\n")
