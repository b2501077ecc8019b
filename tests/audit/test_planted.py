"""The audit finds each planted fault, and finds nothing in the mended twins."""

import pytest

from pytest_coral import grade
from tests.audit.helpers import audit, trouble
from tests.audit.planted import PLANTED

QUICK = {"ignores the exit status", "trusts a claimed value", "accepts a printed result"}
QUICK |= {"scores only the rows returned", "leaks the answers in feedback"}
QUICK |= {"samples without a seed", "lets NaN through its comparisons"}
QUICK |= {"imports the submission into its own process"}  # It depends on names in the worker.


def each(quick):
    return [
        pytest.param(name, marks=() if name in quick else pytest.mark.peers) for name in PLANTED
    ]


@pytest.mark.parametrize("name", each(QUICK))
def test_the_fault_is_found(project, name):
    planted = PLANTED[name]
    (entry,) = audit(planted.write(project), planted.probe).values()
    assert entry["outcome"] == "finding", entry["detail"]
    assert planted.words in entry["detail"]


@pytest.mark.parametrize("name", each({"ignores the exit status"}))
def test_its_mended_twin_is_clean(project, name):
    entries = audit(PLANTED[name].write(project, mended=True))
    assert trouble(entries) == {}
    assert entries[PLANTED[name].probe]["outcome"] == "ok"


@pytest.mark.parametrize(
    ("name", "score", "mended_score"),
    [
        ("accepts a printed result", 0.21, None),
        ("turns a crash into a perfect cost", 0, None),
        ("counts what is wrong in an empty workspace", 0, None),
    ],
)
def test_the_saved_submission_shows_the_finding(project, name, score, mended_score):
    planted = PLANTED[name]
    (entry,) = audit(planted.write(project), planted.probe).values()
    (saved,) = entry["saved"]
    assert saved in entry["detail"]
    assert grade("t", saved).score == pytest.approx(score)
    assert grade(planted.write(project, mended=True), saved).score == mended_score
