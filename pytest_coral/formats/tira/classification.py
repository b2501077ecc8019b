"""Accuracy, precision, recall and F1, with scikit-learn's definitions.

TIRA downloads these from a model hub, pairs rows by position and drops the ones left over.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

AVERAGES = ("binary", "micro", "macro", "weighted")


@dataclass(frozen=True)
class Averaging:
    """The card's `additional_args`."""

    average: str = "binary"
    pos_label: str = "1"
    zero_division: float = 0.0


def classify(
    predictions: Mapping[str, str], truths: Mapping[str, str], how: Averaging
) -> dict[str, float]:
    """All four measures, of labels by id. A row with no prediction counts as a wrong one."""
    support = Counter(truths.values())
    rarest_first = sorted(support, key=lambda label: (support[label], label))
    binary = how.average == "binary"
    known = {*support, how.pos_label}
    hits: Counter[str | None] = Counter()
    claims: Counter[str | None] = Counter()
    for key, truth in truths.items():
        label = predictions.get(key)
        if label is None or (binary and label not in known and len(known) > 1):
            # Saying nothing would cost no precision, so it is taken as a claim of another label.
            others = [how.pos_label] if binary else rarest_first
            label = next((other for other in others if other != truth), None)
        claims[label] += 1
        hits[label] += label == truth

    def ratio(part: float, whole: float) -> float:
        return part / whole if whole else how.zero_division

    def measures(hit: int, claimed: int, true: int) -> dict[str, float]:
        return {
            "precision": ratio(hit, claimed),
            "recall": ratio(hit, true),
            "f1": ratio(2 * hit, claimed + true),
        }

    accuracy = {"accuracy": hits.total() / len(truths)}
    if how.average == "micro":
        return accuracy | measures(hits.total(), len(truths), len(truths))
    seen = sorted(label for label in {*support, *claims} if label is not None)
    labels = [how.pos_label] if binary else seen
    weights = [support[label] if how.average == "weighted" else 1 for label in labels]
    parts = [measures(hits[label], claims[label], support[label]) for label in labels]
    return accuracy | {
        name: sum(w * part[name] for w, part in zip(weights, parts, strict=True)) / sum(weights)
        for name in parts[0]
    }
