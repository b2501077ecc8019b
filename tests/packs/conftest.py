import pytest

from pytest_coral.cli import main
from tests.project import Outcome


@pytest.fixture
def coral_here(project, capsys):
    """The `coral` command, run in this process, since starting Python is most of its cost."""

    def run(*words):
        status = main([str(word) for word in words])
        return Outcome(status, *capsys.readouterr())

    return run
