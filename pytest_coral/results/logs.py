"""Where a stored result's logs are now. A stored path is untrusted: it could name any folder."""

from __future__ import annotations

import os
from pathlib import Path, PurePath

LOGS_FOLDER = "eval_logs"
"""The folder, beside the history, that holds each grading's logs."""


def logs_within(logs: str, coral_dir: Path) -> Path | None:
    """This grading's folder in that `coral_dir`, if it is there and is reached by no link."""
    parts = PurePath(logs).parts
    if LOGS_FOLDER not in parts[:-1] or ".." in parts[_last_logs(parts) :]:
        return None
    inside = PurePath(*parts[_last_logs(parts) :])
    folder = coral_dir / inside
    is_plain = os.path.isdir(folder) and folder.resolve() == coral_dir.resolve() / inside
    return folder if is_plain else None


def find_logs(logs: str, beside: Path) -> str | None:
    """The folder beside a report that was moved with its logs, else where they were written."""
    parts = PurePath(logs).parts
    if LOGS_FOLDER not in parts[:-1]:
        return None
    home = Path(*parts[: _last_logs(parts)])
    homes = [beside, home] if os.path.isfile(home / "history.db") else [beside]
    return next((str(folder) for home in homes if (folder := logs_within(logs, home))), None)


def _last_logs(parts: tuple[str, ...]) -> int:
    return max(place for place, part in enumerate(parts[:-1]) if part == LOGS_FOLDER)
