"""Files that release 0.1 wrote must open in every later one."""

import json
import shutil

from pytest_coral.results.history import History
from tests.project import REPOSITORY
from tests.results.samples import validate

STORED = REPOSITORY / "tests/stored/v0.1"


def test_a_report(coral):
    path = STORED / "report/report.json"
    validate(json.loads(path.read_text()))
    done = coral("report", path, "--html=report.html")
    assert done.status == 1
    assert "failed/regressed" in done.stdout
    assert "2 same" in coral("compare", path, path).stdout


def test_a_report_with_checks_fits_the_schema():
    report = json.loads((STORED / "report/with_checks.json").read_text())
    assert report["results"][0]["checks"]
    validate(report)


def test_a_history(project, coral):
    shutil.copytree(STORED / "history", ".coral")
    assert "mine: passed, score 2.0" in coral("history", "show", "1").stdout
    assert coral("history", "restore", "1", "out").status == 0
    assert (project.root / "out/solution.py").read_text() == "print(2)\n"
    with History(project.root / ".coral") as history:
        (first,) = history.query(number=1)
        assert history.find(first.result).score == 2
        history.add(first.result)
        assert len(history.query()) == 9
