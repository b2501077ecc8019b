import pytest

from pytest_coral.tasks.load import load_task


@pytest.fixture
def load(project):
    """Write these files, and a task.yaml with this text, into `t/`, and load the task."""

    def write_and_load(text, *names, **overrides):
        for name in names:
            project.write(f"t/{name}", f"# {name}\n")
        return load_task(project.write("t/task.yaml", text), overrides)

    return write_and_load


@pytest.fixture
def git(project):
    """Run git in the project, which becomes a repository."""

    def run(*words, input=""):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = project.run("git", *identity, "-c", "commit.gpgsign=false", *words, input=input)
        assert done.status == 0, done.text
        return done.stdout.strip()

    run("init", "-q")
    return run
