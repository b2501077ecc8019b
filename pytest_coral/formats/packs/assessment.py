"""What the rules found in one run, and the score that follows from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytest_coral.errors import nearest
from pytest_coral.formats.packs.model import Pack
from pytest_coral.formats.packs.world import ToolEvent
from pytest_coral.results.model import Check


@dataclass(frozen=True)
class Stop:
    """Why an agent did not finish. It has no score then, whatever state it left."""

    reason: str
    """The verdict's reason."""
    label: str
    text: str


@dataclass(frozen=True)
class Finding:
    """One rule's outcome. It says nothing of what the rule expected."""

    label: str
    passed: bool
    weight: float
    mandatory: bool
    evidence: tuple[int, ...]
    undone: bool
    """No event is at fault, so the evidence is the last one, if there is any."""


class Assessment:
    """The `result` of a pack's `pytest_coral_post_run`, which adds findings and `metadata`."""

    def __init__(self, pack: Pack, events: tuple[ToolEvent, ...], stop: Stop | None) -> None:
        self.findings: list[Finding] = []
        self.metadata: dict[str, object] = {}
        self.stop = stop
        self._pack = pack
        self._events = events

    def add(
        self,
        label: str,
        passed: bool,
        *,
        evidence: Iterable[int] = (),
        weight: float = 1,
        mandatory: bool = False,
    ) -> None:
        """Record whether a rule held. `evidence` holds the ids of the events at fault."""
        if callable(passed) or isinstance(passed, Iterator):
            raise TypeError(f"`passed` is {passed!r}, which is always true. Give True or False.")
        labels, last = self._pack.names.labels, len(self._events)
        at_fault = () if passed else tuple(sorted(set(evidence)))
        if label not in labels:
            raise ValueError(f"`pack.labels` has no label {label!r}.{nearest(label, labels)}")
        if not 0 < weight < math.inf:
            raise ValueError(f"A weight must be a number above 0, not {weight!r}.")
        if not all(type(event_id) is int and 1 <= event_id <= last for event_id in at_fault):
            raise ValueError(f"Evidence must be ids of this run's events, not {at_fault!r}.")
        undone = not (passed or at_fault)
        shown = (last,) if undone and last else at_fault
        self.findings.append(Finding(label, bool(passed), weight, mandatory, shown, undone))

    def failed_calls(self) -> list[str]:
        return [f"{e.action} (call {e.id}): {e.result!s:.200}" for e in self._events if not e.ok]

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.passed]

    @property
    def labels(self) -> list[str]:
        """The run's failure labels. It passed if there are none."""
        stopped = [self.stop.label] if self.stop else []
        return sorted({*stopped, *(finding.label for finding in self.failures)})

    @property
    def evidence(self) -> list[int]:
        ids = {i for finding in self.failures for i in finding.evidence}
        if self.stop and self._events:
            ids.add(self._events[-1].id)
        return sorted(ids)

    @property
    def score(self) -> float | None:
        """The weighted share of rules that hold, or None where a mandatory one does not."""
        if self.stop or any(finding.mandatory for finding in self.failures):
            return None
        if self._pack.all_or_nothing:
            return float(not self.failures)
        held = math.fsum(finding.weight for finding in self.findings if finding.passed)
        return held / math.fsum(finding.weight for finding in self.findings)

    def checks(self) -> list[Check]:
        return [
            Check(
                name=f"{finding.label}[{number}]",
                outcome="passed" if finding.passed else "failed",
                weight=finding.weight,
                credit=float(finding.passed),
                mandatory=finding.mandatory,
                message=None if finding.passed else self._evidence([finding]),
            )
            for number, finding in enumerate(self.findings, 1)
        ]

    def feedback(self) -> str:
        """Why the agent stopped, and a line for each label that it earned."""
        by_label: dict[str, list[Finding]] = {}
        for finding in self.failures:
            by_label.setdefault(finding.label, []).append(finding)
        meanings = self._pack.names.labels
        lines = [
            " ".join(filter(None, [f"{label}:", meanings[label], self._evidence(findings)]))
            for label, findings in by_label.items()
        ]
        return "\n".join([self.stop.text, *lines] if self.stop else lines)

    def _evidence(self, findings: list[Finding]) -> str:
        at_fault = sorted({i for each in findings if not each.undone for i in each.evidence})
        if at_fault:
            events = ", ".join(f"{i} ({self._events[i - 1].action})" for i in at_fault)
            return f"See events {events}." if len(at_fault) > 1 else f"See event {events}."
        if self._events:
            return f"Still undone after the last event, {len(self._events)}."
        return "The agent took no action."
