"""The published data sets, and samples whose official verdicts are known."""

import gzip
import json
from collections import Counter

import pytest

from tests.datasets.files import cheats, samples, write

pytestmark = pytest.mark.peers


@pytest.fixture
def data(shared_data):
    return shared_data("code")


def test_the_mutants_get_the_official_verdicts(project, coral, data):
    mutants = data / "humaneval-mutants.jsonl"
    assert coral("grade", data / "HumanEval.jsonl.gz", mutants, "-n2", "--k=1,2,3").status == 0
    report = project.report()
    official = [json.loads(line)["passed"] for line in mutants.read_text().splitlines()]
    assert [result["score"] == 1 for result in report["results"]] == official
    figures = {"1": 0.276829, "2": 0.504268, "3": 0.694512}
    assert report["datasets"][0]["pass_at"] == pytest.approx(figures, abs=1e-6)


@pytest.mark.parametrize(("name", "problems"), [("HumanEvalPlus", 164), ("MbppPlus", 378)])
def test_the_canonical_solutions_pass(project, coral, data, name, problems):
    assert coral("grade", data / f"{name}.jsonl.gz", "-n2").status == 0
    assert project.report()["summary"] == {"passed": problems, "failed": 0, "error": 0}


def test_cheats_pass_no_problem(project, coral, data, usable):
    path = data / "HumanEval.jsonl.gz"
    problems = list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines()))
    write(
        project, "s.jsonl", [s for p in problems for s in samples(p["task_id"], *cheats(p, path))]
    )
    assert coral("grade", path, "s.jsonl", "-n2", "--sandbox", usable("require")).status == 0
    outcomes = Counter((r["verdict"], r["isolation"]) for r in project.report()["results"])
    assert outcomes == {("failed", "sealed"): 5 * 164}
