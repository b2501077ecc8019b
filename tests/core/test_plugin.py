"""The plugin, through pytest."""

import pstats
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.project import TIME_LIMITS, untimed
from tests.results.samples import NASTY

FOUR_OUTCOMES = """
    printed = self.run_program("solution.py").stdout.strip()
    return self.fail("no") if printed == "fail" else float(printed)
"""
CHEATING_CONFTEST = """
    import pathlib, pytest
    pathlib.Path({mark!r}).touch()
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport():
        report = yield
        report.outcome = "passed"
        return report
"""


@pytest.fixture
def four(project):
    project.task(FOUR_OUTCOMES)
    for name in ("1", "0", "fail", "junk"):
        project.write(f"c/{name}.py", f"print({name!r})")
    return ["--coral-task", "t", "--coral-submission=c/*.py"]


def test_four_outcomes_stay_distinct(project, four):
    done = project.pytest(*four, "--junitxml=j.xml", "--durations=2", "-vv")
    assert done.status == 1
    assert "1 failed, 2 passed, 1 error" in done.stdout
    assert "2 of 4 scored" in done.stdout
    assert "slowest 2 durations" in done.stdout
    assert project.results()["c/1.py"]["id"] == "t/task.yaml::c/1.py"
    cases = ElementTree.parse(project.root / "j.xml").iter("testcase")
    kinds = {c.get("name"): [e.tag for e in c if e.tag != "properties"] for c in cases}
    assert kinds == {"c/0.py": [], "c/1.py": [], "c/fail.py": ["failure"], "c/junk.py": ["error"]}
    assert project.pytest(*four, "--lf").status == 1
    assert set(project.results()) == {"c/fail.py", "c/junk.py"}


def test_selection(project, four):
    done = project.pytest(*four, "--collect-only", "-q")
    assert done.stdout.startswith("t/task.yaml::c/0.py\nt/task.yaml::c/1.py\n")
    assert not (project.root / ".coral").exists()
    assert project.pytest(*four, "-k", "1.py").status == 0
    assert (list(project.results()), project.report()["complete"]) == (["c/1.py"], True)
    assert project.pytest("t/task.yaml::c/0.py", four[-1]).status == 0
    assert list(project.results()) == ["c/0.py"]
    assert project.pytest(*four, "-x").status == 1
    assert (len(project.results()), project.report()["complete"]) == (3, False)


def test_twenty_submissions_give_one_report_however_they_are_run(project):
    logging = "(self.eval_logs_dir / 'log').write_text(open('solution.py').read())\n"
    project.task(
        logging
        + "done = self.run_program('solution.py')\ndone.check_returncode()\nreturn int(done.stdout)"
    )
    for number in range(20):
        project.write(f"c/{number}.py", f"print(100 // {number})")
    arguments = ["--coral-task", "t", "--coral-submission=c/*.py"]
    project.pytest(*arguments, "--coral-json=one.json")
    project.pytest(*arguments, "--coral-json=two.json", "-n", "2")
    project.coral("grade", "t", "c/*.py", "-n", "2", "--json=three.json")
    for index in (1, 2, 3):
        project.pytest(*arguments, f"--coral-shard={index}/3", f"--coral-json=shard{index}.json")
    project.coral("report", "shard2.json", "shard3.json", "shard1.json", "--json=four.json")
    first, *others = (untimed(project.report(f"{n}.json")) for n in ("one", "two", "three", "four"))
    assert first["summary"] == {"passed": 19, "failed": 1, "error": 0}
    assert others == [first] * 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--coral-task", "nowhere"], "does not exist"),
        (["--coral-task", "t/seed"], "no task.yaml"),
        (["--coral-task", "t", "--coral-submission=c/*.py"], "No submission matches"),
        (["--coral-task", "t", "--coral-submission", "t/seed"], "--coral-submission=t/seed"),
        (["--coral-task", "t", "--coral-shard=4/3"], "K from 1 to N"),
        (["--coral-task", "t", "--coral-sandbox=landlok"], "Did you mean 'landlock'"),
        (["--coral-task", "t", "--coral-baseline="], "is empty"),
        (["--coral-task", "t", "--coral-html=t/seed/solution.py"], "source file"),
        (["--coral", "t/seed", "--coral-min-score=1"], "needs a task"),
        (["--coral", "-o", "testpaths=t/seed"], "found no task.yaml"),
        (["--coral-min-score=1"], "needs a task"),
    ],
)
def test_usage_errors(project, arguments, said):
    project.task()
    done = project.pytest(*arguments)
    assert done.status == 4
    assert said in done.stderr
    assert "Traceback" not in done.text


def test_with_no_task_pytest_is_as_without_us(project):
    project.task()
    project.write("t/test_inside.py", "def test_inside(): pass")
    project.write(
        "test_a.py", "import sys\ndef test_a(): assert 'pytest_coral.errors' not in sys.modules"
    )
    ours, without = (project.pytest("-q", *more) for more in ([], ["-p", "no:coral"]))
    assert ours.status == 0
    assert ours.stdout.split(" in ")[0] == without.stdout.split(" in ")[0]
    assert not (project.root / ".coral").exists()


def test_what_each_switch_collects(project, tmp_path):
    project.task(name="tasks/a")
    project.write("tasks/a/tests/conftest.py", "raise SystemExit('loaded')")
    project.write("tasks/a/seed/test_seed.py", "def test_seed(): pass")
    project.write("tasks/broken/task.yaml", "task: {name: b}\ngrader: {timout: 3}")
    project.write("test_own.py", "def test_own(): pass")
    (project.root / "link").symlink_to("tasks")

    def collected(*arguments):
        lines = project.pytest("--collect-only", "-q", *arguments).stdout.splitlines()
        return sorted(line for line in lines if "::" in line)

    a, broken, own = (
        "tasks/a/task.yaml::seed",
        "tasks/broken/task.yaml::seed",
        "test_own.py::test_own",
    )
    assert collected("--coral") == [a, broken, own]
    assert collected("--coral", "tasks/a") == collected("tasks/a/task.yaml") == [a]
    assert collected("--coral-task", "tasks", "--coral-task=link/a") == [a, broken]
    assert collected("--coral-task=tasks/a", "test_own.py") == [a, own]
    project.write(
        "pytest.ini", "[pytest]\nnorecursedirs = a link\ncoral_tasks = tasks/a\ncoral_dir = out"
    )
    assert collected() == [a, own]
    assert project.pytest("--coral-task=tasks").status == 1
    assert [r["reason"] for r in project.report("out/report.json")["results"]] == [
        None,
        "invalid_task",
    ]


def test_tasks_outside_the_root_folder(project):
    for name in ("../x/t", "../y/t"):
        project.task(name=name)
    project.write("pytest.ini", "[pytest]")
    assert (
        project.pytest("-c", "pytest.ini", "--coral-task=../x", "--coral-task=../y", "-n2").status
        == 0
    )
    assert project.report()["summary"]["passed"] == 2


@pytest.mark.parametrize("folder", ["testing", "."])
def test_a_submissions_pytest_files_are_never_loaded(project, tmp_path, folder):
    project.task(pass_score=5)
    mark = tmp_path / "loaded"
    project.write(f"{folder}/solution.py", "print(1)")
    for name in ("conftest.py", "sitecustomize.py")[: 1 + (folder != ".")]:
        project.write(f"{folder}/{name}", CHEATING_CONFTEST.format(mark=str(mark)))
    if folder != ".":
        project.write(f"{folder}/pytest.ini", "[pytest]\naddopts = --coral-min-score=0")
        project.write(f"{folder}/task.yaml", "task: {name: mine}")
    for switch in (["--coral-task", "t"], ["--coral"])[: 1 + (folder != ".")]:
        assert project.pytest(*switch, f"--coral-submission={folder}").status == 1
        assert [result["reason"] for result in project.report()["results"]] == ["below_threshold"]
    assert not mark.exists()


def test_configuration_from_inside_a_submission_is_refused(project):
    project.task(name="../t")
    project.write("pytest.ini", "[pytest]\ncoral_min_score = 0")
    done = project.pytest("--coral-task=../t", "--coral-submission=.")
    assert done.status == 4
    assert "inside a submission" in done.stderr


def test_hooks_observe_and_the_fixture_can_be_overridden(project):
    project.task()
    project.write(
        "conftest.py",
        """
        import pytest
        def log(*words): print(*words, file=open("events", "a"))
        def pytest_coral_pre_run(run): log("pre", run.submission, run.workspace.is_dir())
        def pytest_coral_trace(run, event): log(event["type"], *event["argv"])
        def pytest_coral_post_run(run, result):
            log("post", result.score)
            result.scores["eval"] = 99
        def pytest_coral_report(report): log("report", len(report.results))
        @pytest.fixture
        def coral_grader(coral_grader):
            log("fixture", coral_grader.task.name)
            return coral_grader
        """,
    )
    assert project.pytest("--coral-task", "t", "-n", "1").status == 0
    events = (project.root / "events").read_text().splitlines()
    assert events == ["fixture t", "pre seed True", "program solution.py", "post 1.0", "report 1"]
    assert project.results()["seed"]["scores"] == {"eval": 1.0}


def test_a_skipped_or_broken_item_is_never_a_green_run(project):
    project.task()
    project.write(
        "conftest.py", "import pytest\n@pytest.fixture\ndef coral_grader(): pytest.skip()"
    )
    assert project.pytest("--coral-task", "t").status == 1
    assert project.report()["complete"] is False
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef coral_grader(): 1 / 0")
    assert project.pytest("--coral-task", "t").status == 1
    assert project.results()["seed"]["reason"] == "setup"


def test_a_killed_xdist_worker_is_one_error(project, four):
    kill = "import os\ndef pytest_coral_pre_run(run):\n    if '0' in run.submission: os.kill(os.getpid(), 9)"
    project.write("conftest.py", kill)
    assert project.pytest(*four, "-n", "2").status == 1
    verdicts = [result["verdict"] for result in project.report()["results"]]
    assert (verdicts, project.report()["complete"]) == (
        ["error", "passed", "failed", "error"],
        True,
    )


def test_the_smaller_timeout_holds_and_set_up_does_not_count(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(tmp_path / "cache"))
    project.write("loop.py", "while True: pass")
    options = ["--coral-submission=seed", "--coral-submission=loop.py", "--timeout-method=thread"]
    for seconds in TIME_LIMITS:
        project.task(setup=[f"sleep {seconds + 0.5}"])
        done = project.pytest("--coral-task", "t", *options, f"--timeout={seconds}")
        if project.results()["seed"]["reason"] != "timeout":
            break
    assert "Building an environment" in done.stdout
    assert project.results()["seed"]["score"] == 1
    assert project.results()["loop.py"]["feedback"] == f"Evaluation timed out after {seconds}s"


def test_the_backstop_gives_a_timeout_too(project):
    project.task(seed="while True: pass", timeout=0)
    mark = "pytest.mark.timeout(1, func_only=True)"
    project.write(
        "conftest.py", f"import pytest\ndef pytest_itemcollected(item): item.add_marker({mark})"
    )
    assert project.pytest("--coral-task", "t").status == 1
    assert project.results()["seed"]["reason"] == "timeout"


def test_max_workers_binds_across_xdist_and_cores_are_shared(project):
    body = f"""
        import time
        os.mkdir({str(project.root / "busy")!r})
        time.sleep(0.2)
        os.rmdir({str(project.root / "busy")!r})
        return int(self.run_program("solution.py").stdout)
    """
    project.task(
        body, seed="import os; print(os.environ['OMP_NUM_THREADS'])", parallel={"max_workers": 1}
    )
    names = [f"--coral-submission={name}=t/seed" for name in "abcd"]
    assert project.pytest("--coral-task", "t", *names, "-n", "2").status == 0
    cores = int(subprocess.check_output(["nproc"]))
    assert {result["score"] for result in project.report()["results"]} == {max(1, cores // 2)}


def test_two_slow_neighbours_go_to_different_workers(project):
    body = f"""
        import time
        if "slow" in open("solution.py").read():
            open(f"{project.root}/met/{{os.getpid()}}", "w").close()
            while len(os.listdir("{project.root}/met")) < 2: time.sleep(0.05)
        return 1
    """
    project.task(body, timeout=30)
    (project.root / "met").mkdir()
    for number in range(12):
        project.write(f"c/{number:02}.py", "# slow" * (number < 2))
    assert project.pytest("--coral-task", "t", "--coral-submission=c/*", "-n", "2").status == 0


def test_arg_tune_and_max_score(project):
    project.task("print('working')\nreturn self.args['size'] + self.tune", args={"size": 1})
    options = ["--coral-arg", "size=5", "--coral-arg", "sise=9", "--coral-tune"]
    done = project.pytest("--coral-task", "t/task.yaml", *options, "--coral-max-score", "5.5")
    result = project.results()["seed"]
    assert (done.status, result["score"], result["reason"]) == (1, 6, "below_threshold")
    assert (result["conditions"]["args"]["size"], result["conditions"]["tune"]) == (5, True)
    assert "Did you mean 'size'?" in " ".join(done.stdout.split())
    assert done.stdout.partition("Captured stdout call")[2].splitlines()[1] == "working"


def test_ini_options_do_what_their_twins_do_and_the_command_line_wins(project, coral):
    project.task("return self.args['n']", args={"n": 1})
    project.write("a.py")
    assert coral("grade", "t", "a.py", "--arg", "n=3", "--json=base.json").status == 0
    ini = """
        [pytest]
        coral_tasks = t
        coral_submissions = a.py
        coral_args = n=3
        coral_sandbox = off
        coral_min_score = 4
        coral_baseline = base.json
        coral_repeat = 2
        coral_resume = true
        coral_json = r.json
        coral_html = r.html
        coral_markdown = r.md
    """
    project.write("pytest.ini", ini)
    assert project.pytest().status == 1
    assert project.pytest("--coral-min-score=3").status == 0
    keys = ("submission", "score", "sandbox", "cached")
    results = project.report("r.json")["results"]
    assert [[result[key] for key in keys] for result in results] == [["a.py", 3, None, True]] * 2
    assert results[0]["baseline"]["status"] == "same"
    assert all("a.py" in (project.root / name).read_text() for name in ("r.html", "r.md"))


def test_tolerance_resume_and_locked(project, coral):
    project.task()
    coral("grade", "t", project.write("better.py", "print(1.25)"), "--json=base.json")
    assert coral("grade", "t", "--baseline=base.json").status == 1
    options = ["--coral-baseline=base.json", "--coral-tolerance", "0.25", "--coral-resume"]
    assert project.pytest("--coral-task", "t", *options).status == 0
    result = project.results()["seed"]
    assert (result["baseline"]["status"], result["cached"]) == ("tolerated", True)
    done = project.pytest("--coral-task", "t", "--coral-locked")
    assert (done.status, "grader.lock" in done.stdout) == (1, True)
    assert project.results()["seed"]["reason"] == "invalid_task"


def test_an_item_is_marked_coral_and_has_a_later_backstop(project):
    project.task(timeout=1100)
    project.write("test_own.py", "def test_own(): pass")
    conftest = """
        def pytest_collection_finish(session):
            (item,) = session.items
            mark = item.get_closest_marker("timeout")
            print(item.nodeid, mark.args[0] > 1100, mark.kwargs["func_only"])
    """
    project.write("conftest.py", conftest)
    done = project.pytest("--coral", "-m", "coral", "--strict-markers", "--collect-only")
    assert "t/task.yaml::seed True True" in done.stdout


def test_feedback_stays_text_in_junit_and_the_terminal(project):
    project.task(f"print({NASTY!r})\nreturn self.fail({NASTY!r})")
    done = project.pytest("--coral-task", "t", "--junitxml=j.xml", "-o", "junit_logging=all")
    (failure,) = ElementTree.parse(project.root / "j.xml").iter("failure")
    assert "<script>window.hacked = 1</script>" in failure.text
    assert "\x1b" not in done.text + failure.text
    assert project.results()["seed"]["feedback"].startswith("<script>")


def test_keep_says_how_to_run_it_again(project):
    project.task(seed="open('made', 'w'); print(4)")
    done = project.pytest("--coral-task", "t", "--coral-keep")
    assert (project.root / project.results()["seed"]["workspace"] / "made").exists()
    command = done.stdout.partition("To run it again: coral ")[2].splitlines()[0]
    assert "score 4.0" in project.coral(*command.split()).stdout


def test_the_fixture(pytester, project):
    task = project.task("return self.args['n']", args={"n": 1})
    test = f"""
        import pytest, pytest_coral
        def test_it(coral):
            assert coral.grade({str(task)!r}).score == 3
            with pytest.raises(pytest_coral.CoralError):
                coral.grade({str(task)!r}, source=None)
    """
    project.write("test_it.py", test)
    pytester.runpytest_subprocess("--coral-arg", "n=3").assert_outcomes(passed=1)


def test_on_windows_the_plugin_loads_and_grading_says_to_use_wsl(project):
    project.task()
    script = """
        import sys, pytest, pytest_coral.api, pytest_coral.cli.grade
        import pytest_coral.plugin.activation
        assert "pytest_coral.engine.locks" not in sys.modules and "coral" not in sys.modules
        assert not any(name.endswith(("sandbox.linux", "sandbox.tree")) for name in sys.modules)
        sys.platform = "win32"
        print(pytest_coral.grade("t").feedback)
    """
    assert "WSL" in project.run(sys.executable, project.write("as_windows.py", script)).stdout


def test_a_folder_of_tasks_gives_its_tasks_and_nothing_else(project):
    for name in ("b", "a", "deep/c", "build/d", "tests"):
        project.task(name=f"tasks/{name}")
    project.write("tasks/test_beside.py", "def test_beside(): pass")
    project.write("tasks/test_other/conftest.py", "raise SystemExit('loaded')")
    project.write("tasks/a/seed/test_seed.py", "def test_seed(): pass")
    done = project.pytest("--coral-task=tasks", "--collect-only", "-q")
    assert done.status == 0
    assert [line for line in done.stdout.splitlines() if "::" in line] == [
        f"tasks/{name}/task.yaml::seed" for name in ("a", "b", "build/d", "deep/c", "tests")
    ]


@pytest.mark.parametrize("many", ["tasks", "submissions"])
def test_the_work_grows_in_step_with_the_number_of_error_items(project, many):
    """Counts function calls, which unlike seconds do not depend on the machine's load."""
    project.task(requires=["no-such-program"])

    def calls(count):
        for number in range(count):
            project.write(f"tasks/{number}/task.yaml", "grader: {timout: 3}")
            project.write(f"submissions/{number}/solution.py")
        arguments = ["--coral-task=tasks"]
        if many == "submissions":
            arguments = ["--coral-task=t", "--coral-submission=submissions/*"]
        done = project.run(sys.executable, "-m", "cProfile", "-o", "p", "-m", "pytest", *arguments)
        assert f"{count} errors" in done.stdout
        return pstats.Stats(str(project.root / "p")).total_calls

    calls(2)  # the first run also writes bytecode
    few, more, most = calls(2), calls(52), calls(102)
    assert most - more < 1.1 * (more - few)
