"""The records that graders return and read."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

_R = TypeVar("_R", bound="_DictConvertible")
Metadata = dict[str, Any]
"""Whatever a grader wants to record."""


@dataclass
class _DictConvertible:
    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls: type[_R], data: dict[str, Any]) -> _R:
        return cls(**{f.name: data[f.name] for f in fields(cls) if f.name in data})


@dataclass
class Task(_DictConvertible):
    """The task being graded, as it is described to agents."""

    id: str
    name: str
    description: str
    metadata: Metadata = field(default_factory=dict)


@dataclass
class Score(_DictConvertible):
    """One named part of a result. A value of None is no score."""

    value: float | None
    name: str
    explanation: str | None = None
    metadata: Metadata = field(default_factory=dict)


@dataclass
class ScoreBundle(_DictConvertible):
    """What `evaluate()` returns. `aggregated` is the score.

    With `is_public=False`, the parts and their explanations are left out of the result.
    """

    scores: dict[str, Score]
    aggregated: float | None = None
    is_public: bool = True
    feedback: str | None = None
    metadata: Metadata = field(default_factory=dict)

    def get(self, name: str) -> Score | None:
        return self.scores.get(name)

    def get_score_value(self, name: str, default: float = 0.0) -> float:
        part = self.scores.get(name)
        return default if part is None or part.value is None else float(part.value)

    def compute_aggregated(self, weights: dict[str, float] | None = None) -> float:
        """The weighted mean of the parts that have a value, and 0.0 where none has."""
        pairs = [
            ((weights or {}).get(name, 1.0), float(part.value))
            for name, part in self.scores.items()
            if part.value is not None
        ]
        total = sum(weight for weight, _ in pairs)
        return sum(weight * value for weight, value in pairs) / total if total else 0.0

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> ScoreBundle:
        parts = {name: Score.from_dict(part) for name, part in data.get("scores", {}).items()}
        return super().from_dict({**data, "scores": parts})


@dataclass
class Attempt(_DictConvertible):
    """One graded commit of an agent run. `status` compares it with that agent's own best."""

    commit_hash: str
    agent_id: str
    title: str
    score: float | None
    status: str
    parent_hash: str | None
    timestamp: str
    feedback: str = ""
    shared_state_hash: str | None = None
    parent_shared_state_hash: str | None = None
    metadata: Metadata = field(default_factory=dict)
