"""A run's results as one record: the JSON report, and what every other report is made from."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_coral import __version__
from pytest_coral.results.artifact import SCHEMA, Audit, Dataset, Rollup, Stats
from pytest_coral.results.items import Key, Missing, group_items
from pytest_coral.results.model import Result
from pytest_coral.results.pass_rates import key_of
from pytest_coral.results.reading import read_artifact
from pytest_coral.results.rollup import roll_up
from pytest_coral.results.stats import statistics_of

_MAX_INDENTED = 200
"""Indenting is ten times slower, and nobody reads a longer report by eye."""


@dataclass(frozen=True)
class Report:
    """The results of one run, or of several that were merged."""

    results: Sequence[Result]
    started_at: str
    duration_s: float
    complete: bool = True
    """False when an item that should have been graded has no result."""
    audit: Sequence[Audit] = field(default_factory=list)
    shard: tuple[int, int] | None = None
    problems: Sequence[str] = field(default_factory=list)
    """What fails the run but belongs to no item, such as a baseline entry with no result."""
    missing: Sequence[Missing] = field(default_factory=list)
    """The tasks of a pack for which an agent has no recorded run."""
    datasets: Sequence[Dataset] = field(default_factory=list)
    notes: Sequence[str] = field(default_factory=list)

    @cached_property
    def all_items(self) -> list[list[Result]]:
        """The results, with each item's repeats and samples together."""
        return group_items(self.results)

    @cached_property
    def items(self) -> list[list[Result]]:
        """The items that are ranked and gated one by one: not those that `datasets` sums up."""
        return [item for item in self.all_items if not self.is_sample(item[0])]

    @cached_property
    def deciding_items(self) -> list[list[Result]]:
        """The items that can fail the run. A wrong sample cannot, but an error in one does."""
        errors = [r for r in self.results if r.sample is not None and r.verdict == "error"]
        return [item for item in self.items if item[0].sample is None] + group_items(errors)

    def is_sample(self, result: Result) -> bool:
        """Whether it is a sample of a file that has an entry in `datasets`."""
        return result.sample is not None and Key.of(result).without_case() in self._samples_files

    @cached_property
    def _samples_files(self) -> set[Key]:
        return set(map(key_of, self.datasets))

    @property
    def summary(self) -> dict[str, int]:
        verdicts = [result.verdict for result in self.results]
        return {name: verdicts.count(name) for name in ("passed", "failed", "error")}

    @cached_property
    def stats(self) -> list[Stats]:
        return statistics_of(self.items, self.missing)

    @cached_property
    def rollup(self) -> dict[str, Rollup]:
        return roll_up(self.results, self.missing)

    @property
    def exit_status(self) -> int:
        """0 for passed, 1 for failed, and 3 where there is an error or a result is missing."""
        outcomes = set(map(audit_outcome, self.audit))
        outcomes |= {result.verdict for item in self.deciding_items for result in item}
        outcomes |= {entry["verdict"] for entry in self.datasets}
        if "error" in outcomes:
            return 3
        if outcomes & {"failed", "finding"}:
            return 1  # Stopping at the first failure leaves a run incomplete, but not in doubt.
        if not self.complete:
            return 3
        return 1 if self.problems else 0

    def to_dict(self) -> dict[str, Any]:
        return self._to_dict([result.to_dict() for result in self.results])

    def _to_dict(self, results: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "tool": {"name": "pytest-coral", "version": __version__},
            "started_at": self.started_at,
            "duration_s": self.duration_s,
            "complete": self.complete,
            "summary": self.summary,
            "problems": list(self.problems),
            "shard": self.shard and {"index": self.shard[0], "count": self.shard[1]},
            "results": results,
            "missing": [each._asdict() for each in self.missing],
            "stats": self.stats,
            "rollup": self.rollup,
            "datasets": list(self.datasets),
            "notes": list(self.notes),
            "audit": list(self.audit),
        }

    def to_json(self) -> str:
        return self.to_json_bytes().decode()

    def to_json_bytes(self) -> bytes:
        """A long report is encoded a result at a time, which takes far less memory."""
        if len(self.results) <= _MAX_INDENTED:
            return f"{strict_json(self.to_dict(), 2)}\n".encode()
        head, key, tail = strict_json(self._to_dict([])).partition('"results": [')
        out = io.BytesIO()
        out.write(f"{head}{key}".encode())
        for index, result in enumerate(self.results):
            out.write(f"{', ' if index else ''}{strict_json(result.to_dict())}".encode())
        out.write(f"{tail}\n".encode())
        return out.getvalue()

    @classmethod
    def load(cls, path: Path | str, *, what: str = "report") -> Report:
        """Read a JSON report. An invalid file raises UsageError."""
        data = read_artifact(Path(path), what)
        shard = data.get("shard")
        return cls(
            results=[Result.from_dict(result) for result in data["results"]],
            started_at=data["started_at"],
            duration_s=data["duration_s"],
            complete=data["complete"],
            audit=data.get("audit", []),
            shard=(shard["index"], shard["count"]) if shard else None,
            problems=data.get("problems", []),
            missing=[Missing(*map(run.get, Missing._fields)) for run in data.get("missing", ())],
            datasets=data.get("datasets", []),
            notes=data.get("notes", []),
        )


def audit_outcome(entry: Audit) -> str:
    """A probe's outcome, or `error` where it did not apply because the task gives one."""
    return "error" if entry.get("verdict") == "error" else entry["outcome"]


def strict_json(data: object, indent: int | None = None) -> str:
    """JSON that is safe to print, and can be encoded as UTF-8 whatever it holds."""
    text = json.dumps(data, indent=indent, ensure_ascii=False, allow_nan=False)
    # A lone surrogate, from a file name that is not UTF-8, becomes its JSON escape.
    text = text.encode(errors="backslashreplace").decode()
    # Printed in a job's log, this sequence would be a command to GitHub's runner.
    return text.replace("##[", "##\\u005b")
