"""The fixtures, hidden checks, limits on a check, and debugging."""

from xml.etree import ElementTree

import pytest

from pytest_coral import grade


def test_the_fixtures_and_pytests_own_features(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k nothing")
    project.write("t/pytest.ini", "[pytest]\naddopts = -k nothing")
    project.write("t/key.txt", "secret")
    project.write("t/checks/helper.py", "THREE = 3")
    project.write("t/checks/conftest.py", "import pytest\n@pytest.fixture\ndef own(): return 2")
    project.write("t/seed/conftest.py", "raise SystemExit")
    checks = """
        import pytest, helper
        from hypothesis import given, strategies as st
        from coral.grader import SubmissionError
        from coral.testing import Submission

        @pytest.fixture(scope="module")
        def live(submission: Submission): return submission.module("solution.py")

        @pytest.mark.parametrize("n", [1, 2])
        def test_one_process_for_the_module(live, n): assert live.count() == n

        def test_a_thousand_calls(submission):
            solution = submission.module("solution.py")
            assert [solution.count() for _ in range(1000)][-1] == 1000

        @given(st.integers())
        def test_property(live, n): assert live.add(n, b=1) == n + 1

        def test_exception(submission):
            with pytest.raises(LookupError, match="gone") as caught:
                submission.call("solution.py", "fail")
            error = caught.value
            assert isinstance(error, SubmissionError)
            assert (error.type_name, error.message) == ("Mine", "gone")
            assert "in fail" in error.frames and "coral/" not in error.frames

        def test_files_and_programs(submission, private_dir, task_args, own, capsys):
            assert (private_dir / "key.txt").read_text() == "secret"
            assert (task_args, own, helper.THREE) == ({"a": 1}, 2, 3)
            (submission.path / "in").write_text("x")
            assert submission.run(["sh", "-c", "cat in - > out"], input="y").returncode == 0
            assert submission.read("out") == "xy"
            assert submission.run(["no-such-program"]).returncode == 127
            big = "z" * 300_000
            assert submission.run_program("solution.py", "!", input=big).stdout == big + "!\\n"
    """
    seed = """
        import itertools, sys
        counter = itertools.count(1)
        def count(): return next(counter)
        def add(a, b): return a + b
        class Mine(IndexError): pass
        def fail(): raise Mine("gone")
        if __name__ == "__main__": print(input() + sys.argv[1])
    """
    task = project.suite("", seed=seed, tests="checks", private=["key.txt"], args={"a": 1})
    (task / "checks.py").unlink()
    project.write("t/checks/check_all.py", checks)
    result = grade(task)
    assert (result.score, len(result.checks)) == (1, 6), result.feedback


@pytest.mark.needs("index")
def test_pytest_is_installed_where_setup_did_not_and_the_host_skips_the_conftest(project):
    project.suite("def test_a(own): assert own", setup=["uv pip install six"])
    conftest = "import pytest, coral.testing, six\n@pytest.fixture\ndef own(): return 1"
    project.write("t/conftest.py", conftest)
    done = project.pytest("--coral-task", "t")
    assert done.status == 0, done.text


def test_a_check_that_times_out_fails_alone(project):
    checks = """
        @pytest.fixture(scope="module")
        def live(submission): return submission.module("solution.py")
        def test_it_has_loaded(live): assert live.one() == 1
        @pytest.mark.timeout(1)
        def test_slow(live): live.spin()
        def test_its_process_has_ended(submission, live):
            import time
            size = (submission.path / "beat").stat().st_size
            time.sleep(0.1)
            assert (submission.path / "beat").stat().st_size == size
            assert live.one() == 1
    """
    seed = """
        import time
        def one(): return 1
        def spin():
            while True: print(file=open("beat", "a")); time.sleep(0.01)
        open("beat", "a")
    """
    result = grade(project.suite(checks, seed=seed))
    assert [check.outcome for check in result.checks] == ["passed", "failed", "passed"], (
        result.feedback
    )
    assert "timed out after 1s" in result.checks[1].message


def test_nothing_of_a_hidden_check_gets_out(project):
    checks = """
        @pytest.fixture(scope="session")
        def live(submission): return submission.module("solution.py")
        @pytest.mark.hidden
        @pytest.mark.parametrize("word", ["CANARY"])
        def test_hidden(live, submission, word):
            print(word)
            assert live.seen() == [] and not (submission.path / "kept").exists()
            got = live.echo(word)
            assert got != "CANARY", f"{got} CANARY"
        @pytest.mark.hidden
        def test_hidden_crash(submission): submission.call("solution.py", "crash", "CANARY")
        @pytest.mark.hidden
        def test_hidden_equal(live):
            got = live.echo("other")
            assert got == "CANARY"
        @pytest.mark.hidden
        def test_hidden_is_fresh(live): assert "visible" not in live.seen()
        def test_visible(live):
            live.echo("visible")
            assert live.seen() == ["visible"]
    """
    seed = """
        import sys
        words = []
        def seen(): return words
        def echo(word):
            words.append(word)
            print(word, file=open("kept", "a")); print(word); print(word, file=sys.stderr)
            return word
        def crash(word): open("/" + word + "/x")
    """
    project.suite(checks, seed=seed)
    project.write("conftest.py", "def pytest_coral_trace(event): print(event)")
    reports = ["--junitxml=out/j.xml", "--coral-html=out/r.html", "--coral-markdown=out/r.md"]
    done = project.pytest("--coral-task", "t", "-vv", "-s", "--coral-keep", *reports)
    assert [(c["name"], c["outcome"]) for c in project.results()["seed"]["checks"]] == [
        ("test_visible", "passed"),
        ("test_hidden", "failed"),
        ("test_hidden_crash", "failed"),
        ("test_hidden_equal", "failed"),
        ("test_hidden_is_fresh", "passed"),
    ]
    files = [f for top in ("out", ".coral") for f in (project.root / top).rglob("*") if f.is_file()]
    assert not [file for file in files if b"CANARY" in file.read_bytes()]
    assert "CANARY" not in done.text
    assert "\nvisible\n" in done.stdout
    assert "failed  test_hidden (hidden)" in done.stdout
    names = [p.get("name") for p in ElementTree.parse(project.root / "out/j.xml").iter("property")]
    assert {"score", "check:test_visible", "check:test_hidden"} <= set(names)


def test_feedback_has_a_bounded_size(project):
    checks = "@pytest.mark.parametrize('n', range(60))\ndef test_a(n): assert 0, str(n) * 9000"
    result = grade(project.suite(checks))
    assert len(result.feedback) <= 20_000
    assert max(len(check.message) for check in result.checks) <= 2000


@pytest.mark.parametrize("door", ["pytest", "coral"])
@pytest.mark.parametrize("kind", ["suite", "task"])
def test_pdb_stops_in_the_authors_frame(project, door, kind):
    body = "local = 40; assert local == 0"
    getattr(project, kind)(f"def test_a(): {body}" if kind == "suite" else body)
    words = ["--coral-task", "t"] if door == "pytest" else ["grade", "t"]
    done = getattr(project, door)(*words, "--pdb", input="p local + 2\nc\n")
    assert done.status == 1
    assert "(Pdb) 42" in done.stdout
    assert done.stdout.count("(Pdb)") == 2


def test_check_runs_some_and_stores_and_gates_nothing(project):
    project.suite("def test_a(credit): credit(0.5)\ndef test_b(): assert 0", pass_score=0.9)
    assert project.pytest("--coral-task", "t", "--coral-check", "test_a").status == 0
    assert [check["name"] for check in project.results()["seed"]["checks"]] == ["test_a"]
    assert not (project.root / ".coral/history.db").exists()
    assert project.coral("grade", "t", "--check", "nothing").status == 3


@pytest.mark.parametrize(
    "where", ["os.chdir('/')\ndef f(): return 1", "def f(): return os.chdir('/') or 1"]
)
def test_a_live_module_may_change_its_folder(project, where):
    checks = """
        def test_twice(submission):
            solution = submission.module("solution.py")
            assert solution.f() + solution.f() == 2
    """
    project.suite(checks, seed=f"import os\n{where}")
    assert project.coral("grade", "t").status == 0
