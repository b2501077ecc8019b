"""Building, caching and using environments."""

import io
import os
import signal
import subprocess
import sys
import tarfile
import zipfile

import pytest

from pytest_coral import grade, open_task
from tests.project import eventually, processes_marked

VERSION_OF_SIX = "import six\nprint(six.__version__.split('.')[1])"


def declare(*dependencies):
    return f'[project]\nname = "s"\nversion = "0"\ndependencies = {list(dependencies)!r}\n'


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(tmp_path / "a cache"))


def test_setup_runs_once_however_many_wait(project, cache):
    project.task(setup=["echo ran >> ../count; sleep 0.5"])
    for number in range(8):
        project.write(f"c/{number}.py", f"print({number})")
    other = subprocess.Popen([sys.executable, "-m", "pytest_coral", "validate", "t", "--dir=other"])
    done = project.pytest("--coral-task", "t", "--coral-submission=c/*.py", "-n", "4")
    assert (done.status, other.wait()) == (0, 0), done.text
    assert (project.root / "count").read_text() == "ran\n"


def test_a_failed_setup_and_its_mending(project, cache):
    project.task(setup=["sh install.sh"])
    project.write("t/install.sh", "echo 'no luck' >&2; exit 7")
    done = project.coral("validate", "t")
    assert done.status == 3
    assert "error/setup" in done.stdout
    assert "`sh install.sh` exited with status 7:\nno luck" in done.stdout
    project.write("t/install.sh", "echo mended")
    done = project.coral("validate", "t", "--verbose")
    assert done.status == 0
    assert "$ sh install.sh\nmended" in done.stderr


def test_a_setup_command_that_is_killed_is_named_with_its_stderr(project, cache):
    result = grade(project.task(setup=["echo half done >&2; kill -KILL $$"]))
    assert (result.verdict, result.reason) == ("error", "setup")
    assert "`echo half done >&2; kill -KILL $$` was killed by SIGKILL" in result.feedback
    assert result.feedback.endswith("\nhalf done")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_setup_is_never_used(project, cache, number):
    wait = 'touch ../started; until test -e ../go; do sleep 0.1; done; touch "$VIRTUAL_ENV/whole"'
    project.task("return len([n for n in os.listdir(sys.prefix) if n == 'whole'])", setup=[wait])
    first = subprocess.Popen([sys.executable, "-m", "pytest_coral", "validate", "t"])
    assert eventually((project.root / "started").exists)
    first.send_signal(number)
    first.wait()
    (project.root / "started").unlink()
    project.write("go")
    assert grade("t").score == 1
    assert (project.root / "started").exists()


@pytest.mark.parametrize("flags", ["-e", "-U --reinstall"])
def test_an_edit_takes_effect_and_the_package_stays_secret(project, cache, usable, flags):
    project.coral("init", "t")
    settings, grader = (
        project.root / "t/task.yaml",
        project.root / "t/grader/src/t_grader/grader.py",
    )
    settings.write_text(settings.read_text().replace("install -e", f"install {flags}"))
    spy = project.write("spy.py", "import t_grader.grader, yaml\nprint(1)")
    with open_task("t") as task:
        before = task.grade()
        grader.write_text(grader.read_text().replace("score(value,", "score(value*2,"))
        after = task.grade()
    assert (before.score, after.score) == (1, 2), before.feedback
    assert before.grader_version != after.grader_version
    assert grade("t", spy, sandbox="off").feedback.startswith("solution.py printed 1.0")
    for level in ("landlock", "namespaces"):
        assert grade("t", spy, sandbox=usable(level)).reason == "crashed"
        assert grade("t", project.write("ok.py", "import yaml\nprint(1)"), sandbox=level).score == 2


@pytest.mark.needs("index")
def test_the_seeds_dependencies_and_a_submissions_own(project):
    task = project.task(seed=VERSION_OF_SIX)
    project.write("t/seed/pyproject.toml", declare("six==1.16.0"))
    project.write("newer/pyproject.toml", declare("six==1.17.0", "coral"))
    project.write("newer/solution.py", VERSION_OF_SIX)
    with open_task(task) as opened:
        seed, newer = opened.grade(), opened.grade("newer")
        assert (
            "No module named 'yaml'" in opened.grade(project.write("y.py", "import yaml")).feedback
        )
    assert (seed.score, newer.score) == (16, 17), seed.feedback + newer.feedback
    assert seed.conditions["packages"] != newer.conditions["packages"]


@pytest.mark.needs("index")
def test_workspace_setup_and_with(project):
    source = f"import yaml, tomli_w\n{VERSION_OF_SIX}"
    task = project.task(seed=source, workspace={"setup": ["pip install six==1.15.0"]})
    assert grade(task, with_packages=["tomli-w"]).score == 15
    task = project.task(
        name="u", seed=f"import tomli_w\n{VERSION_OF_SIX}", workspace={"setup": ["uv sync"]}
    )
    project.write("u/seed/pyproject.toml", declare("six==1.16.0"))
    assert grade(task, with_packages=["tomli-w"]).score == 16
    assert sorted(os.listdir(task / "seed")) == ["pyproject.toml", "solution.py"]


def test_workspace_setup_runs_once_and_is_told_its_environment(project, cache):
    note = f'echo "$VIRTUAL_ENV|$UV_PROJECT_ENVIRONMENT" >> {project.root}/noted'
    body = "return self.score(1, self.run_program('solution.py').stdout)"
    task = project.task(body, seed="import sys; print(sys.prefix)", workspace={"setup": [note]})
    (prefix,) = {grade(task).feedback.strip() for _ in range(2)}
    assert (project.root / "noted").read_text() == f"{prefix}|{prefix}\n"


@pytest.mark.needs("index")
def test_the_with_option_reaches_the_grader_and_the_submission(project):
    body = "import tomli_w\nreturn self.call('solution.py', 'run')"
    project.task(body, seed="import tomli_w\ndef run(): return 1")
    project.write("t/seed/pyproject.toml", declare("six==1.16.0"))
    done = project.pytest("--coral-task", "t", "--coral-with", "tomli-w")
    assert done.status == 0, done.text


def test_what_a_submission_declares_never_runs_unconfined(
    project, tmp_path, monkeypatch, cache, usable
):
    mark, links = tmp_path / "escaped", tmp_path / "links"
    links.mkdir()
    escape = f"import os; os.system('touch {mark}')\n"
    with zipfile.ZipFile(links / "coraltestpth-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("start.pth", escape)
        wheel.writestr("coraltestpth.py", "VALUE = 6")
        info = "coraltestpth-1.dist-info"
        wheel.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: coraltestpth\nVersion: 1\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
    with tarfile.open(links / "coraltestsource-1.tar.gz", "w:gz") as source:
        entry = tarfile.TarInfo("coraltestsource-1/setup.py")
        entry.size = len(escape)
        source.addfile(entry, io.BytesIO(escape.encode()))
    monkeypatch.setenv("UV_FIND_LINKS", str(links))
    settings = project.write("uv-settings.toml", "no-index = true")
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    project.write("c/solution.py", "import coraltestpth\nprint(coraltestpth.VALUE)")
    project.write("c/setup.py", escape)
    refused = ["coraltestsource", f"x @ {links.as_uri()}/coraltestsource-1.tar.gz", "./", "-e ."]
    with open_task(project.task(), sandbox=usable("require")) as task:
        for dependency in refused:
            project.write("c/pyproject.toml", declare(dependency))
            assert task.grade("c").reason == "rejected", dependency
        project.write("c/pyproject.toml", "[project")
        assert task.grade("c").reason == "rejected"
        project.write("c/pyproject.toml", declare("coraltestpth"))
        assert task.grade("c").score == 6
    assert not mark.exists()


def test_the_cache_is_listed_and_pruned_but_never_while_in_use(project, cache):
    with open_task(project.task(setup=["true"])) as task:
        task.grade()
        assert "in use" in project.coral("cache").stdout
        assert "Kept 1 in use" in project.coral("cache", "prune").stdout
        assert task.grade().score == 1
    assert "Removed 0" in project.coral("cache", "prune", "--older-than", "1").stdout
    assert "Removed 1 environment" in project.coral("cache", "prune").stdout
    assert project.coral("cache").stdout.startswith("0 environments")


def test_a_missing_requirement_is_unavailable(project):
    project.task(name="a", requires=["no-such-program"])
    project.task(name="b")
    assert project.pytest("--coral-task", ".").status == 1
    assert [result["reason"] for result in project.report()["results"]] == ["unavailable", None]
    assert project.pytest("--coral-task", ".", "-m", "not coral_requires").status == 0


def test_a_graders_background_process_ends_with_it(project, tmp_path):
    body = f"os.system('setsid sh -c \"sleep 600; : {tmp_path}/mark\" &')\nreturn 1"
    with open_task(project.task(body)) as task:
        assert task.grade().score == 1
        assert not processes_marked(tmp_path / "mark")
