"""Grade a program's text with an example task, and install data in a copy of one."""

import shutil
import sys
import textwrap
from contextlib import ExitStack

import pytest

from tests.project import EXAMPLES


@pytest.fixture(scope="module")
def grade(tmp_path_factory):
    """A function from a task and a program to its Result. Each task is opened once."""
    from pytest_coral import open_task

    opened = {}
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("examples"))

        def run(task, program, suffix=".py"):
            if task not in opened:
                opened[task] = stack.enter_context(open_task(EXAMPLES / task))
            file = tmp_path_factory.mktemp("submission") / f"program{suffix}"
            file.write_text(textwrap.dedent(program))
            return opened[task].grade(file)

        yield run


class Copy:
    """A copy of a data task in the scratch project."""

    def __init__(self, project, name):
        self.project = project
        self.folder = shutil.copytree(EXAMPLES / name, project.root / name)
        self.data = self.folder / "seed" / "data"

    def prepare(self, source):
        return self.project.run(sys.executable, "-B", self.folder / "prepare.py", source)

    def files(self):
        paths = sorted(path for path in self.folder.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.read_bytes() if path.is_file() else None for path in paths}


@pytest.fixture
def copy_of(project):
    return lambda name: Copy(project, name)
