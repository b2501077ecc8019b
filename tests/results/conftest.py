import pytest

from pytest_coral.cli import main
from tests.project import Outcome


@pytest.fixture
def coral(project, capsys, monkeypatch):
    """The `coral` command, run in this process: the same front door, without the start-up."""
    monkeypatch.setenv("COLUMNS", "160")

    def run(*words):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
