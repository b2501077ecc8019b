"""How a moment is written in what users keep."""

from __future__ import annotations

from datetime import UTC, datetime


def timestamp(seconds: float | None = None, *, precise: bool = False) -> str:
    """Now, or that many seconds after 1970: in UTC, and in a form that sorts as text."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="microseconds" if precise else "seconds").replace(
        "+00:00", "Z"
    )
