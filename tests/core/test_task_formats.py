"""Another package adds a task format, and gets all that ours get."""

import json
import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from pytest_coral.executor import Executor
from pytest_coral.loading import load_task
from pytest_coral.pipeline import Pipeline
from tests.datasets.files import DOUBLE, RIGHT, samples, write
from tests.project import REPOSITORY

PAGE = (REPOSITORY / "docs/reference/python.md").read_text().partition("## Task formats")[2]
TOY_PACKAGE = {
    "quiz-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: quiz\nVersion: 1.0\n",
    "quiz-1.0.dist-info/entry_points.txt": "[pytest_coral]\nquiz = quiz\n",
    "quiz/__init__.py": re.findall(r"```python\n(.*?)```", PAGE, re.S)[0],
    "quiz/grader.py": """
        from pathlib import Path
        from coral.grader import TaskGrader

        class Grader(TaskGrader):
            def evaluate(self):
                (file,) = Path(self.private_dir).glob("*.quiz")
                answers = dict(line.split("=") for line in file.read_text().split())
                return float(str(self.call("solution.py", "answer", self.case)) == answers[self.case])
        """,
}


@pytest.fixture
def quiz(project, monkeypatch):
    for name, text in TOY_PACKAGE.items():
        project.write(f"site/{name}", text)
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    project.write("quizzes/sums.quiz", "1+1=2\n2+3=5\n")
    project.write("right.py", "def answer(question): return eval(question)")
    project.write("two.py", "def answer(question): return 2")


def scores(results):
    return {(r["submission"], r["case"]): (r["score"], r["verdict"]) for r in results}


def test_a_toy_format_gets_items_workers_gates_history_and_reports(project, quiz):
    assert sum(len(text.strip().splitlines()) for text in TOY_PACKAGE.values()) < 60
    submissions = ("--coral-submission=right.py", "--coral-submission=two.py")
    gate = ("--coral-min-score=1", "--coral-html=report.html")
    done = project.pytest("--coral-task=quizzes", *submissions, *gate, "-n", "2", "-v")
    assert "sums.quiz::two.py[2+3]" in done.stdout and "1 failed, 3 passed" in done.stdout
    expected = {
        ("right.py", "1+1"): (1, "passed"),
        ("right.py", "2+3"): (1, "passed"),
        ("two.py", "1+1"): (1, "passed"),
        ("two.py", "2+3"): (0, "failed"),
    }
    assert scores(project.report()["results"]) == expected
    assert "2+3" in (project.root / "report.html").read_text()
    assert scores(json.loads(project.coral("history", "--json").stdout)["results"]) == expected

    command = ("grade", "quizzes/sums.quiz", "right.py", "two.py", "-n", "2", "--resume")
    assert project.coral(*command, "--min-score=1").status == 1
    assert scores(project.report()["results"]) == expected
    assert all(result["cached"] for result in project.report()["results"])

    project.write("quizzes/sums.quiz", "1+1=2\n2+3=2\n")  # a new version, so nothing is reused
    project.coral(*command)
    assert scores(project.report()["results"])["two.py", "2+3"] == (1, "passed")


def test_a_format_that_raises_gives_an_error_and_spoils_no_other_task(project, quiz):
    (project.root / "quizzes/broken.quiz").write_bytes(b"\xff")
    done = project.coral("grade", "quizzes", "right.py")
    assert done.status == 3 and "Traceback" not in done.text
    assert "broken.quiz: the task format 'quiz' raised UnicodeDecodeError" in done.stdout
    assert project.report()["summary"] == {"passed": 2, "failed": 0, "error": 1}


def change_format(project, code):
    project.write("site/quiz/__init__.py", f"{TOY_PACKAGE['quiz/__init__.py']}\n{code}\n")


CHANGE_TASK = """
from dataclasses import replace
from pytest_coral.formats import Limits
load = QuizFormat.load
QuizFormat.load = lambda self, file: replace(load(self, file), {})
"""
BUGS = {
    **{
        f"QuizFormat.{method} = lambda *_: 1 / 0": "'quiz' raised ZeroDivisionError"
        for method in ("load", "cases", "case", "needs", "samples")
    },
    "QuizFormat.load = lambda *_: None": "must return a Task, and it returned None",
    **{
        CHANGE_TASK.format(change): said
        for change, said in {
            "direction='max'": "'max' - at `direction`",
            "timeout='2m'": "got `str` - at `timeout`",
            "timeout=-1": "`timeout` is -1",
            "pass_score=float('nan')": "`pass_score` is nan",
            "private=('a',)": "at `private[0]`",
            "setup='echo hi'": "at `setup`",
            "limits=Limits(memory='1GB')": "at `memory`",
            "args={'a': {1}}": "`args` is not JSON data",
            "direction='minimize'": "a crash would score best",
        }.items()
    },
    "QuizFormat.cases = lambda *_: [Case(0)]": "a str for its name",
    "QuizFormat.cases = lambda *_: ['1+1']": "must give each case as a Case",
    "QuizFormat.cases = lambda *_: [Case('1+1')] * 2": "two cases are named '1+1'",
}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.strip().splitlines()[-1][-40:])
def test_a_bug_in_any_method_is_an_error_of_that_task_alone(project, quiz, bug):
    change_format(project, bug)
    project.task()
    project.write("one.py", "print(1)")
    done = project.coral("grade", ".", "one.py")
    assert done.status == 3 and "Traceback" not in done.text
    by_task = {result["task_path"]: result for result in project.report()["results"]}
    assert (by_task["t"]["score"], by_task["quizzes"]["reason"]) == (1, "invalid_task")
    assert BUGS[bug] in by_task["quizzes"]["feedback"]


@pytest.mark.parametrize(
    ("bug", "message"),
    [
        ("QuizFormat.name = 'coral'", "Two task formats are named 'coral'"),
        ("del QuizFormat", "task formats raised NameError"),
        ("import absent", "extends pytest-coral raised ModuleNotFoundError"),
    ],
)
def test_a_broken_package_stops_the_run_with_a_message(project, quiz, bug, message):
    change_format(project, bug)
    for done in (project.coral("grade", "quizzes"), project.pytest("--coral-task=quizzes")):
        assert done.status in (2, 4) and "Traceback" not in done.text
        assert message in done.text


def test_a_format_keeps_what_it_has_loaded(project, quiz):
    code = """
load = QuizFormat.load
def load_and_keep(self, file):
    self.kept = {file.resolve(): [Case("2+3")]}
    return load(self, file)
QuizFormat.load, QuizFormat.cases = load_and_keep, lambda self, task: self.kept[task.file.resolve()]
"""
    change_format(project, code)
    project.coral("grade", "quizzes", "right.py", "-n", "2")
    assert scores(project.report()["results"]) == {("right.py", "2+3"): (1, "passed")}


def test_the_spread_over_cases_is_not_taken_for_that_of_repeats(project, quiz):
    done = project.coral("grade", "quizzes", "two.py", "--repeat=2")
    assert "0.707" in done.stdout and "stdev is that of the cases' means" in done.stdout


def test_crashing_gains_nothing_where_scores_are_negative(project, quiz):
    grader = TOY_PACKAGE["quiz/grader.py"].replace("return float(", "return -2 + float(")
    project.write("site/quiz/grader.py", grader)
    done = project.coral("grade", "quizzes", "two.py")
    assert done.status == 3 and "must not set `loss_is_zero`" in done.stdout

    change_format(project, CHANGE_TASK.format("loss_is_zero=False"))
    project.write("crash.py", "def answer(question): return {'1+1': 2}[question]")
    done = project.coral("grade", "quizzes", "crash.py", "two.py", "--repeat=2", "--min-score=0")
    whole = [entry for entry in project.report()["stats"] if entry["case"] is None]
    means = {entry["submission"]: (entry["mean"], entry["lost"]) for entry in whole}
    assert means == {"two.py": (-1.5, 0), "crash.py": (-1, 2)}
    assert re.search(r"^ +1 +two.py .*\n +- +crash.py ", done.stdout, re.M)


def test_cases_with_digests_get_no_roll_up_of_a_pack(project, quiz):
    change_format(project, "QuizFormat.cases = lambda *_: [Case('1+1', 'a'), Case('2+3', 'b')]")
    done = project.coral("grade", "quizzes", "right.py")
    assert "2 of 2" in done.stdout and "0 of 2" not in done.stdout
    assert project.report()["rollup"] == {}


def test_the_standard_probes_can_be_tried_on_a_task_with_cases(project, quiz):
    done = project.coral("audit", "quizzes")
    verdicts = {entry["probe"]: entry["verdict"] for entry in project.report()["audit"]}
    assert verdicts["crash"] == "passed" and verdicts["conftest"] == "skipped"
    assert "error" not in verdicts.values(), done.text


@pytest.mark.parametrize("beside_a_data_set", [False, True])
def test_a_formats_wrong_samples_are_shown_and_fail_no_run(project, quiz, beside_a_data_set):
    code = """
from pytest_coral.formats import Submission
def samples(self, task, given):
    sources = ["def answer(question): return eval(question)", "raise ValueError"]
    files = [(("solution.py", source),) for source in sources]
    each = [Submission(given.name, "source", files=f, sample=n) for n, f in enumerate(files)]
    return {"1+1": each, "2+3": each}
QuizFormat.samples = samples
"""
    change_format(project, code)
    write(project, "samples.jsonl", samples("double", RIGHT))
    write(project, "problems.jsonl", [DOUBLE])
    arguments = ["--coral-task=quizzes", "--coral-submission=samples.jsonl"]
    if beside_a_data_set:
        arguments.append("--coral-task=problems.jsonl")
    done = project.pytest(*arguments)
    assert done.status == 0 and "sums (quizzes)" in done.stdout, done.text
    assert project.report()["summary"]["failed"] == 2
    assert project.coral("report", ".coral/report.json").status == 0
    gated = project.pytest(*arguments, "--coral-min-score=0")
    assert gated.status == 1 and "no gate was applied" in gated.stdout


def test_with_nothing_to_pass_the_mean_decides_and_not_the_crashes(project, quiz):
    project.write("wrong.py", "def answer(question): return 0")
    project.write("crash.py", "def answer(question): return {'1+1': 2}[question]")
    done = project.coral("grade", "quizzes", "wrong.py", "crash.py")
    assert re.search(r"^ +1 +crash.py +0.5 .*\n +2 +wrong.py +0.0 ", done.stdout, re.M)


SUMMARY = """
from pytest_coral.formats import Summary
def summary(self, task, graded):
    is_whole = len(graded.results) == 2 and not graded.is_shard
    return Summary(problems=["Two were asked."] if is_whole else [])
QuizFormat.summary = summary
"""


def test_a_summary_sees_every_case_in_a_sharded_run_and_junit_shows_its_problem(project, quiz):
    change_format(project, SUMMARY)
    for number in (1, 2):
        options = (f"--coral-shard={number}/2", f"--coral-json={number}.json")
        options += ("--coral-submission=right.py", f"--junitxml={number}.xml")
        done = project.pytest("--coral-task=quizzes", *options)
    assert done.status == 0  # the second shard has nothing to grade
    assert project.coral("report", "1.json", "2.json", "--json=all.json").status == 1
    assert project.report("all.json")["problems"] == ["Two were asked."]
    (failure,) = ElementTree.parse("1.xml").iterfind(".//testcase[@name='whole_run']/failure")
    assert failure.text == "Two were asked."


@pytest.mark.parametrize("returned", ["None", "Summary(notes='text')"])
def test_a_summary_of_the_wrong_type_fails_the_run(project, quiz, returned):
    change_format(project, f"{SUMMARY}\nQuizFormat.summary = lambda *_: {returned}")
    done = project.coral("grade", "quizzes", "right.py")
    assert done.status == 1 and "must return a Summary" in project.report()["problems"][0]


def test_a_submission_with_no_samples_does_not_pass(project, quiz):
    change_format(project, "QuizFormat.samples = lambda *_: {}")
    done = project.coral("grade", "quizzes", "right.py")
    assert done.status == 2 and "right.py holds no sample" in done.text


def test_a_suite_can_be_the_grader(project, quiz):
    check = "def test_a(submission): assert submission.call('solution.py', 'answer', '3+3') == 6"
    project.write("quizzes/checks.py", check)
    tests = "entrypoint=None, tests=file.resolve().with_name('checks.py')"
    change_format(project, CHANGE_TASK.format(tests) + "QuizFormat.cases = lambda *_: []")
    project.coral("grade", "quizzes", "right.py", "two.py")
    assert scores(project.report()["results"]) == {
        ("right.py", None): (1, "passed"),
        ("two.py", None): (0, "failed"),
    }


def test_two_files_in_a_folder_may_not_have_one_name(project, quiz):
    change_format(project, CHANGE_TASK.format("name='same'"))
    project.write("quizzes/more.quiz", "2+2=4")
    done = project.coral("grade", "quizzes", "right.py")
    assert done.status == 2 and "are both the task 'same'" in done.text


@pytest.mark.parametrize("digest", ["line", "None"])
def test_an_edit_to_a_data_file_is_never_hidden_by_resuming(project, quiz, digest):
    cases = f"[Case(line[:3], {digest}) for line in task.file.read_text().split()]"
    as_data = CHANGE_TASK.format("private=(), data_files=(file.resolve(),)")
    change_format(project, f"{as_data}QuizFormat.cases = lambda self, task: {cases}")
    project.write("site/quiz/grader.py", TOY_PACKAGE["quiz/grader.py"].replace("private_", "task_"))
    project.coral("grade", "quizzes", "right.py")
    project.write("quizzes/sums.quiz", "1+1=2\n2+3=2\n")
    project.coral("grade", "quizzes", "right.py", "--resume")
    found = [(result["score"], result["cached"]) for result in project.report()["results"]]
    assert found == [(1, digest == "line"), (0, False)]


def test_a_format_adds_its_own_probes_and_summary(project, quiz):
    more = """
from pytest_coral.formats import ProbeResult, Submission, Summary

def always_two(grade):
    two = Submission("two", "source", files=(("solution.py", "def answer(_): return 2"),))
    return ProbeResult("finding", f"2 scores {grade(two, case='1+1').score}.")

def summary(self, task, graded):
    wrong = [result.case for result in graded.results if not result.score]
    return Summary([f"{len(graded.results)} questions asked."], [f"{c} is wrong." for c in wrong])

QuizFormat.uses_standard_probes, QuizFormat.summary = False, summary
QuizFormat.probes = lambda self, task: {"always_two": always_two}
"""
    project.write("site/quiz/__init__.py", TOY_PACKAGE["quiz/__init__.py"] + more)
    assert project.coral("audit", "quizzes").status == 1
    assert [(e["probe"], e["detail"]) for e in project.report()["audit"]] == [
        ("always_two", "2 scores 1.0.")
    ]
    done = project.coral("grade", "quizzes", "two.py")
    assert done.status == 1 and "2 questions asked." in done.stdout
    assert project.report()["problems"] == ["2+3 is wrong."]


def test_a_request_can_be_graded_in_another_process(project):
    pipeline = Pipeline(load_task(project.task(seed="print(0.25)") / "task.yaml"), Executor())
    script = (
        "import pickle, sys; from pytest_coral.executor import Executor\n"
        "with Executor() as executor: print(executor.run(pickle.load(sys.stdin.buffer)).score)"
    )
    request = pickle.dumps(pipeline.request())
    done = subprocess.run([sys.executable, "-c", script], input=request, capture_output=True)
    assert done.stdout == b"0.25\n", done.stderr
