"""A task may ask for an older Python than ours."""

import os
import subprocess
from pathlib import Path

import pytest
import uv

from pytest_coral import grade


def use_python(version, monkeypatch):
    """Put an installed Python of this version on the path, or skip."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(str, pyenv.glob(f"versions/{version}.*/bin")), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    find = [uv.find_uv_bin(), "python", "find", "--no-python-downloads", version]
    if subprocess.run(find, capture_output=True).returncode:
        pytest.skip(f"Python {version} is not installed")


def write_seed(project, version):
    folder = project.task(seed="import sys; print(sys.version_info.minor)")
    settings = f'[project]\nname = "x"\nversion = "1"\nrequires-python = "=={version}.*"\n'
    project.write("t/seed/pyproject.toml", settings)
    return folder


def test_a_submission_runs_on_3_10(project, monkeypatch):
    use_python("3.10", monkeypatch)
    assert grade(write_seed(project, "3.10")).score == 10


def test_a_seed_that_asks_for_3_9_is_told_what_to_change(project, monkeypatch):
    use_python("3.9", monkeypatch)
    result = grade(write_seed(project, "3.9"))
    assert result.reason == "invalid_task"
    assert "seed/pyproject.toml asks for Python 3.9" in result.feedback
    assert "needs 3.10 or later" in result.feedback


def test_a_grader_that_asks_for_3_10_is_told_what_to_change(project, monkeypatch):
    use_python("3.10", monkeypatch)
    assert project.coral("init", "t").status == 0
    file = project.root / "t/grader/pyproject.toml"
    file.write_text(file.read_text().replace(">=3.11", "==3.10.*"))
    result = grade("t")
    assert result.reason == "invalid_task"
    assert "the grader's pyproject.toml asks for Python 3.10" in result.feedback
    assert "needs 3.11 or later" in result.feedback
