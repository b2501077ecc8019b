"""What a grader returns or does, and the verdict that it gets."""

import asyncio
import json
import sys

import pytest

from pytest_coral import grade, open_task

BUNDLE = "from coral.types import Score, ScoreBundle\n"


@pytest.mark.parametrize("zero", ["0", "0.0", "self.score(0.0)"])
def test_zero_is_a_score(project, zero):
    result = grade(project.task(f"return {zero}"))
    assert (result.verdict, result.score, type(result.score)) == ("passed", 0.0, float)


def test_fail_shows_both_texts(project):
    project.task('return self.fail("bad", feedback="hint")')
    done = project.coral("validate", "t")
    assert done.status == 1
    assert "failed/rejected\nbad\nhint" in done.stdout


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("float('nan')", "nan"),
        ("-float('inf')", "-inf"),
        ("self.score(float('inf'))", "inf"),
        ("None", "None"),
        ("'0.5'", "'0.5'"),
        ("True", "True"),
        ("self.score(True)", "True"),
        ("10**400", "int"),
        ("ScoreBundle({}, aggregated=1.0)", "no scores"),
        ("ScoreBundle({'a': Score(1.0, 'a')})", "aggregated"),
        ("ScoreBundle({'a': 1.0}, 1.0)", "Score objects"),
    ],
)
def test_what_is_no_number_is_an_error(project, value, said):
    result = grade(project.task(f"{BUNDLE}return {value}"))
    assert (result.verdict, result.reason, result.score) == ("error", "grader", None)
    assert said in result.feedback


def test_numpy_numbers_become_plain(project):
    body = """
        import numpy as np
        extra = {"n": np.int64(3), "v": np.arange(2), "bad": np.nan, "odd": "\\udc80", 4: {1}}
        return self.score(np.float32(0.5), metadata=extra)
    """
    result = grade(project.task(body))
    assert result.metadata == {"n": 3, "v": [0, 1], "bad": None, "odd": "?", "4": [1]}
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["score"] == 0.5


@pytest.mark.parametrize("value", ["np.float32(3)", "np.int64(3)"])
def test_a_bare_numpy_number_is_plain_in_the_report(project, coral, value):
    project.task(f"import numpy as np\nreturn {value}")
    assert coral("grade", "t").status == 0
    result = project.results()["seed"]
    assert (result["score"], result["scores"]) == (3, {"eval": 3})


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise KeyError('boom')", "KeyError: 'boom'"),
        ("return (", "SyntaxError"),
        ("import no_such_package", "--coral-with no_such_package"),
        ("sys.exit(0)", "SystemExit"),
    ],
)
def test_a_broken_grader_gives_its_own_traceback(project, body, said):
    result = grade(project.task(body))
    assert (result.verdict, result.reason) == ("error", "grader")
    frames = [line for line in result.feedback.splitlines() if line.startswith("  File")]
    assert result.feedback.startswith("Evaluation failed:\n")
    assert frames[0].startswith('  File "eval/grader.py"')
    assert said in result.feedback


@pytest.mark.parametrize("source", ["import no_such_package", "import sys; sys.exit(0)"])
def test_a_grader_that_breaks_as_it_loads(project, source):
    task = project.task()
    project.write("t/eval/grader.py", source)
    result = grade(task)
    assert (result.verdict, result.reason) == ("error", "grader")
    assert 'last):\n  File "eval/grader.py", line 1, in <module>' in result.feedback


@pytest.mark.parametrize(("body", "said"), [("os._exit(0)", "status 0"), ("os.abort()", "SIGABRT")])
def test_a_grader_that_dies(project, body, said):
    result = grade(project.task(body))
    assert (result.verdict, result.reason) == ("error", "grader")
    assert said in result.feedback


@pytest.mark.parametrize(
    ("body", "feedback"),
    [("assert 1 > 2, 'too small'", "too small"), ("assert (1 >\n 2)", "assert (1 >\n         2)")],
)
def test_a_failed_assert_is_fail(project, monkeypatch, body, feedback):
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    result = grade(project.task(f"{body}\nreturn 1"))
    assert (result.verdict, result.reason, result.feedback) == ("failed", "rejected", feedback)


def test_printing_cannot_harm_a_score(project):
    body = """
        import subprocess
        subprocess.run(["head", "-c", "5000000", "/dev/zero"])
        print('{"score": 9}', end="")
        return 2
    """
    result = grade(project.task(body))
    assert result.score == 2
    assert result.output.endswith('{"score": 9}')
    assert len(result.output) < 13_000


def test_a_grader_that_loops_times_out_and_the_next_item_runs(project):
    project.task("while True: pass", name="a", timeout=1)
    project.task(name="b")
    assert project.pytest("--coral-task", ".").status == 1
    looped, next_one = project.report()["results"]
    assert (looped["verdict"], looped["reason"], looped["score"]) == ("failed", "timeout", None)
    assert looped["feedback"] == "Evaluation timed out after 1s"
    assert next_one["score"] == 1.0


def test_parts_and_privacy(project):
    parts = "{'a': Score(0.9, 'a', 'why a'), 'b': Score(0.1, 'b')}"
    result = grade(project.task(f"{BUNDLE}return ScoreBundle({parts}, aggregated=0.7)"))
    assert (result.score, result.scores, result.feedback) == (0.7, {"a": 0.9, "b": 0.1}, "a: why a")
    result = grade(project.task(f"{BUNDLE}return ScoreBundle({parts}, 0.7, False, 'told')"))
    assert (result.score, result.scores, result.feedback) == (0.7, {}, "told")


@pytest.mark.parametrize(
    ("given", "seen"), [({"timeout": 3000}, 3000), ({"timeout": 0}, -1), ({}, 300)]
)
def test_the_grader_sees_its_timeout(project, given, seen):
    assert grade(project.task("return self.timeout or -1", **given)).score == seen


def test_numeric_keys_in_arguments_stay_numbers(project):
    result = grade(project.task("return self.args['weights'][2]", args={"weights": {2: 5, "a": 1}}))
    assert (result.score, result.conditions["args"]) == (5, {"weights": {"2": 5, "a": 1}})


def test_a_preset_may_set_the_timeout(project):
    task = project.task("return self.timeout or -1")
    project.write("t/base.yaml", "grader: {timeout: 7}")
    project.write("t/task.yaml", "preset: base.yaml\ntask: {name: t}")
    with open_task(task) as opened:
        assert opened.grade().score == 7
        project.write("t/base.yaml", "grader: {timeout: 22}")
        assert opened.grade().score == 22


def test_an_imported_submission_cannot_print_a_result(project):
    body = "sys.path.insert(0, self.codebase_path)\nimport solution\nreturn solution.VALUE"
    forger = project.write("f.py", "import os\nprint('{\"score\": 9}', flush=True)\nos._exit(0)")
    with open_task(project.task(body, seed="VALUE = 4")) as task:
        honest, forged = task.grade(), task.grade(forger)
    assert (honest.score, honest.isolation) == (4, "none")
    assert (forged.score, forged.verdict) == (None, "error")


@pytest.mark.parametrize(
    ("entrypoint", "said"), [("pkg.gradr:Good", "pkg has: grader"), ("pkg.grader:Bad", "are: Good")]
)
def test_a_wrong_entrypoint_says_what_exists(project, entrypoint, said):
    project.write("t/task.yaml", f"task: {{name: t}}\ngrader: {{entrypoint: '{entrypoint}'}}")
    project.write("t/pkg/__init__.py")
    project.write(
        "t/pkg/grader.py", "from coral.grader import TaskGrader\nclass Good(TaskGrader): ..."
    )
    result = grade("t")
    assert result.verdict == "error"
    assert said in result.feedback


def test_the_whole_class(project):
    body = """
        from pathlib import Path
        from coral.hub.attempts import read_attempts
        private = Path(self.private_dir)
        assert private.parts[-2:] == (".coral", "private") and read_attempts(private.parent) == []
        assert not private.is_relative_to(self.codebase_path) and os.getcwd() == self.codebase_path
        assert (private / "key.json").read_text() == "7" and self.read_eval("note.txt") == "hi"
        assert self.island_id is None and [task.name for task in self.tasks] == ["t"]
        assert self.run_script_json("print('noise'); print('{\\"a\\": 1}')") == {"a": 1}
        log = self.eval_logs_dir / "log.txt"
        log.write_text("kept")
        where = str(self.eval_logs_worktree_path(log))
        return self.score(self.args["size"], where, metadata={"class": self.budget_class})
    """
    project.write("t/a/b/key.json", "7")
    project.write("t/eval/note.txt", "hi")
    (project.root / "t/eval/dangling").symlink_to("nowhere")
    task = project.task(body, private=["a/b/key.json"], args={"size": 1})
    result = grade(task, args={"size": 5, "sise": 1}, tune=True)
    assert (result.score, result.metadata) == (5, {"class": "tune"}), result.feedback
    first, where = result.feedback.splitlines()
    assert first.startswith("[--tune mode] ")
    assert (project.root / ".coral" / where).read_text() == "kept"
    assert "Did you mean 'size'?" in result.warnings[0]


@pytest.mark.needs("sandbox")
def test_a_score_after_a_failed_program_is_kept_with_a_warning(project):
    task = project.task(
        "return float(self.run_program('solution.py').stdout)", seed="print(3); exit(2)"
    )
    result = grade(task)
    assert (result.score, result.warnings) == (
        3,
        ["solution.py exited with status 2. The score is kept."],
    )


def test_an_authors_unit_test_can_call_grade(project):
    from pytest_coral.sdk.coral.config import GraderConfig
    from pytest_coral.sdk.coral.grader import TaskGrader

    class Grader(TaskGrader):
        def evaluate(self):
            assert self.get_python_command() == [sys.executable]
            return self.call("s.py", "f", self.args["n"]) + int(self.run_program("s.py").stdout)

    project.write("s.py", "def f(n): return 2 * n\nprint(1)")
    bundle = asyncio.run(Grader(GraderConfig(args={"n": 3})).grade(str(project.root), []))
    assert bundle.aggregated == 7
    assert type(bundle).from_dict(bundle.to_dict()) == bundle
    assert bundle.compute_aggregated({"eval": 2}) == bundle.get_score_value("eval") == 7
