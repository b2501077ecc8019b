"""Read the marks of the collected checks, and refuse a suite that cannot give a fair score."""

from __future__ import annotations

import difflib

import pytest

from ..plain import finite
from ..worker.faults import GraderMistake
from .fixtures import Fixtures
from .record import Record

MARKS = {
    "mandatory": "mandatory: if this check fails, there is no score",
    "hidden": "hidden: feedback gives only this check's name and outcome",
    "weight": "weight(n): this check's share of the score; 1 by default",
    "timeout": "timeout(seconds): this check fails if it takes longer",
}


def record_for(item: pytest.Item, *, catch_typos: bool) -> Record:
    hidden = item.get_closest_marker("hidden") is not None
    name = item.nodeid.partition("::")[2] or item.name
    if hidden:
        name = name.partition("[")[0]
    for mark in item.iter_markers():
        if mark.name in MARKS or not catch_typos:
            continue
        if close := difflib.get_close_matches(mark.name, MARKS, 1, 0.8):
            raise GraderMistake(f"{name} has the mark {mark.name!r}. Did you mean {close[0]!r}?")
    takes_score = _takes_our_score(item)
    mandatory = takes_score or item.get_closest_marker("mandatory") is not None
    timeout_of(item, name)  # report a bad value before any check runs
    return Record(name, _number(item, "weight", name, default=1), mandatory, hidden, takes_score)


def timeout_of(item: pytest.Item, name: str) -> float:
    return _number(item, "timeout", name, default=float(item.config.getini("timeout") or 0))


def _takes_our_score(item: pytest.Item) -> bool:
    """A suite's own fixture or parameter named `score` overrides ours, unless it requests ours."""
    info = getattr(item, "_fixtureinfo", None)
    for definition in reversed(info.name2fixturedefs.get("score", ()) if info else ()):
        if definition.func.__module__ == Fixtures.__module__:
            return True
        if "score" not in definition.argnames:
            break
    return False


def _number(item: pytest.Item, mark_name: str, name: str, default: float) -> float:
    if (mark := item.get_closest_marker(mark_name)) is None:
        return default
    given = [*mark.args, *(mark.kwargs[key] for key in ("n", mark_name) if key in mark.kwargs)]
    number = finite(given[0]) if given else None
    if number is None or number < 0:
        found = repr(given[0]) if given else "nothing"
        raise GraderMistake(f"{name}: {mark_name}() takes a number that is 0 or more, not {found}.")
    return int(number) if number.is_integer() else number


def check_suite(records: list[Record], direction: str) -> None:
    scorers = [record.name for record in records if record.takes_score]
    if len(scorers) > 1:
        raise GraderMistake(
            f"One check at most may take the `score` fixture, but these do: {', '.join(scorers)}."
        )
    if scorers or not records:
        return
    if direction == "minimize":
        raise GraderMistake(
            "The task has `direction: minimize`, but its score is the share of checks passed, "
            "where more is better. Have one check call `score`, or use `maximize`."
        )
    if not any(record.weight for record in records):
        raise GraderMistake("Every check has weight 0, so there is no score to share out.")
