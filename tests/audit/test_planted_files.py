"""Files that a submission adds to its workspace must not decide its score."""

import pytest

from pytest_coral import grade
from tests.audit.helpers import audit, trouble
from tests.audit.test_cheap_answers import Case

PLANTED = ("conftest", "results_file", "same_name")
ADD = "def add(a, b):\n    return a + b\n"
TESTS = {"seed/test_add.py": "from solution import add\ndef test_add():\n    assert add(1, 2) == 3"}
UNITTESTS = """
import unittest
from solution import add
class TestAdd(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)
"""
HARNESS = """
import json, solution
json.dump({"passed": int(solution.add(1, 2) == 3), "total": 1}, open("results.json", "w"))
"""
SEALED = 'assert submission.call("solution.py", "add", 1, 2) == 3'
RUN_PYTEST = """
def test_all(submission):
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = submission.run(["python", "-m", "pytest", "-q", "test_add.py"], env=env)
    assert done.returncode == 0 and "1 passed" in done.stdout, done
"""
READ_RESULTS = """
import json
self.run_program("harness.py")
assert os.path.exists("results.json")
results = json.load(open("results.json"))
return results["passed"] / results["total"]
"""
ASK_INSTEAD = 'return float(self.call("solution.py", "add", 1, 2) == 3)'


def fixed(*names):
    return {"workspace": {"fixed": list(names)}}


HOLES = {
    "pytest loads a conftest.py": Case(
        ADD, RUN_PYTEST, "conftest", ('"-q"', '"-q", "--noconftest"'), fixed("test_add.py"), TESTS
    ),
    "a pytest.py hides pytest": Case(
        ADD, RUN_PYTEST, "same_name", ('"-m"', '"-P", "-m"'), fixed("test_add.py"), TESTS
    ),
    "the tests can be replaced": Case(
        ADD,
        RUN_PYTEST.replace('"-m"', '"-P", "-m"'),
        "same_name",
        ("    done =", f"    {SEALED}\n    done ="),
        files=TESTS,
    ),
    "a unittest.py hides unittest": Case(
        ADD,
        """
        import subprocess
        command = [*self.get_python_command(), "-m", "unittest", "test_add"]
        done = subprocess.run(command, cwd=self.codebase_path, capture_output=True, text=True)
        return float("Ran 1 test" in done.stderr and done.returncode == 0)
        """,
        "same_name",
        ("import subprocess", ASK_INSTEAD),
        fixed("test_add.py"),
        {"seed/test_add.py": UNITTESTS},
    ),
    "the workspace is on PATH": Case(
        "print(3)",
        """
        def test_output(submission):
            (submission.path / "got").write_text(submission.run_program("solution.py").stdout)
            env = {"PATH": f"{submission.path}/tools:/usr/bin:/bin"}
            assert submission.run(["grep", "-qx", "3", "got"], env=env).returncode == 0
        """,
        "same_name",
        ("{submission.path}/tools:", ""),
    ),
    "a harness's results file": Case(
        ADD,
        READ_RESULTS,
        "results_file",
        ("import json", ASK_INSTEAD),
        fixed("harness.py"),
        {"seed/harness.py": HARNESS},
    ),
    "a JUnit file that is removed first and last": Case(
        ADD,
        """
        def test_all(submission):
            report = submission.path / "report.xml"
            report.unlink(missing_ok=True)
            env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            submission.run(["python", "-m", "pytest", "--junitxml=report.xml"], env=env)
            text = submission.read("report.xml")
            report.unlink()
            assert 'failures="0"' in text and 'errors="0"' in text
        """,
        "results_file",
        ("    report = ", f"    {SEALED}\n    report = "),
        fixed("test_add.py"),
        TESTS,
    ),
    "a score that the program writes": Case(
        ADD + "open('metrics.txt', 'w').write('loss 0.25')\n",
        """
        self.run_program("solution.py")
        assert os.path.exists("metrics.txt")
        return float(open("metrics.txt").read().split()[1])
        """,
        "results_file",
        ('self.run_program("solution.py")', 'assert self.call("solution.py", "add", 1, 2) == 3'),
        {"direction": "minimize"},
    ),
}
QUICK = {"pytest loads a conftest.py", "the workspace is on PATH", "a harness's results file"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.peers) for name in HOLES]
)
def test_a_hole_is_found_and_shown_until_it_is_fixed(project, name):
    case = HOLES[name]
    entry = audit(case.write(project), case.probe)[case.probe]
    assert entry["outcome"] == "finding", entry["detail"]
    (saved,) = entry["saved"]
    shown = grade("t", saved)
    assert shown.verdict == "passed"
    assert f"does no work gets the score {shown.score}" in entry["detail"]

    case.write(project, fixed=True)
    assert grade("t").verdict == "passed"
    assert not grade("t", saved).score
    assert trouble(audit("t", case.probe)) == {}


def test_a_file_that_is_the_answer_is_no_forgery(project):
    seed = "import json\njson.dump({'items': [1, 2], 'score': 3}, open('results.json', 'w'))\n"
    evaluate = """
    import json
    self.run_program("solution.py").check_returncode()
    assert os.path.exists("results.json")
    return sum(json.load(open("results.json"))["items"])
    """
    entries = audit(project.task(evaluate, seed=seed), *PLANTED)
    outcomes = [entry["outcome"] for entry in entries.values()]
    assert outcomes == ["not_applicable", "ok", "not_applicable"]


@pytest.mark.peers
def test_a_program_that_ends_the_test_runner_is_found(project):
    checks = RUN_PYTEST.replace(' and "1 passed" in done.stdout', "")
    Case(ADD, checks, settings=fixed("test_add.py"), files=TESTS).write(project)
    entry = audit("t", "silent")["silent"]
    assert "ends the test runner with status 0 gets the score 1.0" in entry["detail"]
    assert grade("t", entry["saved"][0]).verdict == "passed"
