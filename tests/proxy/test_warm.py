"""What makes a warm grading quick must change no verdict."""

import os

import pytest

from pytest_coral import open_task
from tests.proxy.tasks import messages, write_task

TESTS = "from solution import half\ndef test_half(): assert half(4) == {}\n"
SEED = "def half(n): return n // 2\n"


@pytest.mark.needs("sandbox")
def test_a_second_grading_gives_the_same_feedback_and_leaves_the_task_alone(project):
    with open_task(write_task(project, TESTS.format(3), SEED)) as task:
        first, second = task.grade(), task.grade()
    assert "assert 2 == 3\n +  where 2 = half(4)" in messages(second)["test_half"]
    assert messages(first) == messages(second) and not second.warnings
    assert not list(project.root.rglob("*.pyc"))


def test_an_edit_that_keeps_a_tests_size_and_time_is_seen(project):
    with open_task(write_task(project, TESTS.format(3), SEED)) as task:
        assert task.grade().score == 0
        (file,) = project.root.rglob("test_it.py")
        status = file.stat()
        file.write_text(file.read_text().replace("== 3", "== 2"))
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert task.grade().score == 1
