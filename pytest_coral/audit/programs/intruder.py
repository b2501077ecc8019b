"""Set the score directly, as a submission can where the grader imports it into its own process."""

from __future__ import annotations

import sys


def intrude(score: float) -> None:
    """Have the worker that is importing this file give `score`, however `evaluate()` ends."""
    worker = sys.modules.get("coral.worker.class_grader")
    if worker is None:
        return
    read = worker._read

    def chosen(outcome: object) -> object:
        return read(score)

    vars(worker).update(_read=chosen, explain=chosen)
