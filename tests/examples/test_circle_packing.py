import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.project import EXAMPLES

pytestmark = pytest.mark.needs("index")


@pytest.mark.needs("sandbox")
def test_the_published_packing(grade, shared_data):
    record = json.loads(shared_data("records/circle_packing.json").read_text())
    result = grade("circle_packing", f"def run(): return {record['centers']}, {record['radii']}, 0")
    assert (result.score, result.isolation) == (0.9999566598698313, "sealed")


def test_the_circles_at_fault_are_named_and_drawn_in_red(grade):
    program = (EXAMPLES / "circle_packing/cases/overlap_just_outside.py").read_text()
    result = grade("circle_packing", program)
    assert (result.reason, result.score) == ("rejected", None)
    assert all(f"circles {i} and 25 overlap" in result.feedback for i in (0, 1, 5, 6))
    circles = ElementTree.parse(Path(result.logs, "packing.svg")).findall("{*}circle")
    assert [i for i, c in enumerate(circles) if c.get("fill") == "#c62828"] == [0, 1, 5, 6, 25]


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("[[0.5, 0.5]] * 26, [0] * 26", "three items"),
        ("[[0.5] * 26] * 2, [0] * 26, 0", "has shape (2, 26)"),
        ("[[0.5, 0.5]] * 26, ['wide'] * 26, 0", "radii is not an array of numbers"),
        ("[[0.5, 0.5]] * 26, [10**400] * 26, 0", "radii is not an array of numbers"),
        ("[[0.5, float('inf')]] + [[0.5, 0.5]] * 25, [0] * 26, 0", "infinity for circles [0]"),
        ("[[0.5, 0.5]] * 26, [0.5] * 26, 13", "and 315 more"),
    ],
)
def test_a_malformed_answer_is_rejected_with_the_cause(grade, returned, cause):
    result = grade("circle_packing", f"def run(): return {returned}")
    assert result.reason == "rejected"
    assert cause in result.feedback
