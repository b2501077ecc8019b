"""The earlier attempts of an agent run."""

from __future__ import annotations

import json
from pathlib import Path

from ..types import Attempt


def read_attempts(coral_dir: str | Path, island_id: str | None = None) -> list[Attempt]:
    """Return the attempts, oldest first; none outside a run.

    `coral_dir` is the parent of a grader's `private_dir`. Runs have no islands, so `island_id`
    changes nothing.
    """
    files = sorted(Path(coral_dir, "public", "attempts").glob("*.json"))
    attempts = [Attempt.from_dict(json.loads(file.read_bytes())) for file in files]
    return sorted(attempts, key=lambda attempt: attempt.timestamp)
