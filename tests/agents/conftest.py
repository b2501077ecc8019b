"""Runs whose agents are small scripts, or the test itself."""

import pytest

from tests.agents.runs import Runs
from tests.project import Project


@pytest.fixture
def runs(project):
    with Runs(project) as made:
        yield made


@pytest.fixture(scope="module")
def module_runs(tmp_path_factory):
    """For a run that a module's tests share."""
    with Runs(Project(tmp_path_factory.mktemp("project"))) as made:
        yield made
