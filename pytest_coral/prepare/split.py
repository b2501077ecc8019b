"""Hold out a test set, and keep it out of the training set."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from pytest_coral.errors import UsageError

_Row = TypeVar("_Row")
_MIN_ROWS = 10


def shuffled(source: Path, rows: Sequence[_Row]) -> list[_Row]:
    """The order in which scikit-learn and pandas draw rows with `random_state=0`."""
    if len(rows) < _MIN_ROWS:
        raise UsageError(
            f"{source}: {len(rows)} usable rows are too few to hold out a test set. "
            "Name the whole data set."
        )
    try:
        import numpy
    except ModuleNotFoundError:
        raise UsageError("Splitting the data needs NumPy: `pip install numpy`.") from None
    return [rows[place] for place in numpy.random.RandomState(0).permutation(len(rows)).tolist()]


def check_apart(source: Path, train_ids: Iterable[str], test_ids: Iterable[str]) -> None:
    if both := sorted(set(train_ids) & set(test_ids)):
        raise UsageError(
            f"{source}: {len(both)} test ids, such as {both[0]}, are in the training data with "
            "their answers. Take both from the same split."
        )
