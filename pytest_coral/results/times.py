"""The format of times in stored files."""

from __future__ import annotations

from datetime import UTC, datetime


def timestamp(seconds: float | None = None, *, precise: bool = False) -> str:
    """Now, or that many seconds after 1970: in UTC, and in a form that sorts as text."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    text = moment.isoformat(timespec="microseconds" if precise else "seconds")
    return text.replace("+00:00", "Z")
