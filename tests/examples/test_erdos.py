import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.project import EXAMPLES

pytestmark = pytest.mark.needs("index")

RECORD_SCORE = 0.380871 / 0.38092303510845016  # Exact rational arithmetic gives this C5.


def answer(h, claim="c5"):
    return f"""
        import numpy as np

        def run():
            h = {h}
            c5 = np.correlate(h, 1 - h, "full").max() * 2 / len(h)
            return h, {claim}, len(h)
        """


@pytest.mark.parametrize("claim", ["c5", "c5 - 0.00009"])
@pytest.mark.needs("sandbox")
def test_the_published_construction_scores_the_same_whatever_it_claims(grade, shared_data, claim):
    h = json.loads(shared_data("records/erdos.json").read_text())["h"]
    result = grade("erdos", answer(f"np.array({h})", claim))
    assert result.score == pytest.approx(RECORD_SCORE, abs=1e-15)
    assert "new record" not in result.feedback
    assert result.isolation == "sealed"


def test_a_record_needs_an_exact_integral(project):
    for name, value in [("exact", "0.5"), ("loose", "0.5 + 1e-9")]:
        project.write(f"{name}.py", answer(f"np.full(4, {value})"))
    project.coral("grade", EXAMPLES / "erdos", "exact.py", "loose.py", "--arg", "best_known=0.6")
    exact, loose = project.results()["exact.py"], project.results()["loose.py"]
    assert exact["score"] == pytest.approx(loose["score"]) == pytest.approx(1.2)
    assert exact["metadata"]["record"] and "new record" in exact["feedback"]
    assert not loose["metadata"]["record"] and "proves no better bound" in loose["feedback"]


def test_narrow_integers_cannot_wrap_the_overlap_round(grade):
    program = "import numpy as np\ndef run(): return np.repeat(np.uint8([1, 0]), 512), {}, 1024"
    assert grade("erdos", program.format(1.0)).score == 0.380871
    assert grade("erdos", program.format(255 / 512)).reason == "rejected"


def test_float32_is_accepted_and_scored_in_full_precision(grade):
    result = grade("erdos", answer("np.float32([0.3, 0.7, 0.7, 0.3])"))
    low, high = 0.30000001192092896, 0.699999988079071
    c5 = (low * (1 - high) + high * (1 - high) + high * (1 - low)) / 2
    c5 = max(c5, low * (1 - low) + high * (1 - high))
    assert result.metadata["c5"] == pytest.approx(c5, abs=1e-15)


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        ("None", "three items"),
        ("[0.5] * 4, 0.5", "three items"),
        ("[0.5] * 4, 0.5, 5", "must have shape (5,)"),
        ("[[0.5] * 4], 0.5, 4", "has shape (1, 4)"),
        ("[], 0.5, 0", "n must be one positive number"),
        ("[0.5, [0.5]], 0.5, 2", "different lengths"),
        ("['0.5'] * 4, 0.5, 4", "real numbers"),
        ("[0.5j] * 4, 0.5, 4", "real numbers"),
        ("[0.5] * 4, float('inf'), 4", "c5 holds NaN or infinity"),
        ("[0.5] * 4, [0.5, 0.5], 4", "c5 must be one number"),
        ("[-1e-300, 1, 1, 0], 0.5, 4", "h[0]"),
    ],
)
def test_a_malformed_answer_is_rejected_with_the_cause(grade, returned, cause):
    result = grade("erdos", f"def run(): return {returned}")
    assert (result.reason, result.score) == ("rejected", None)
    assert cause in result.feedback


def test_the_function_is_drawn(grade):
    result = grade("erdos", answer("np.array([0, 1, 1, 0.0])"))
    picture = ElementTree.parse(Path(result.logs, "step_function.svg"))
    assert picture.find("{*}path").get("d").count("V40.0") == 2
