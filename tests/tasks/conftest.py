import pytest

from pytest_coral.tasks.load import read_task_yaml


@pytest.fixture
def load(project):
    """Write these files, and a task.yaml with this text, into `t/`, and load the task."""

    def write_and_load(text, *names, **overrides):
        for name in names:
            project.write(f"t/{name}", f"# {name}\n")
        return read_task_yaml(project.write("t/task.yaml", text), overrides)

    return write_and_load


@pytest.fixture
def git(project):
    """Run git in the project, which becomes a repository."""
    project.git("init", "-q")
    return project.git
