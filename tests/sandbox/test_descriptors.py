"""A program starts with its own streams, and with no descriptor of ours."""

import sys

import pytest

WITHOUT = """
import errno, os, sys
from pytest_coral.sdk.coral.sandbox import linux, seccomp
linux.call("prctl", 38, 1, 0, 0, 0)
refused = seccomp._always(seccomp._ERRNO | errno.EPERM, sys.argv[1])
seccomp.install(seccomp.assemble(refused), mediated=False)
os.execv(sys.executable, [sys.executable, "-m", "pytest_coral", *sys.argv[2:]])
"""
PROGRAM = """
import os

def run():
    found = []
    for fd in range(1024):
        try:
            os.fstat(fd)
            found.append(fd)
        except OSError:
            pass
    return found

if __name__ == "__main__":
    print(run())
"""


def coral_without(project, calls, *args):
    """Run `coral` as in a container that forbids these system calls."""
    return project.run(sys.executable, "-c", WITHOUT, calls, *args)


@pytest.mark.parametrize("forbidden", ["", "close_range"])
@pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])
def test_a_program_inherits_nothing(project, usable, sandbox, forbidden):
    body = """
        for _ in range(4):
            assert self.run_program("solution.py").stdout == "[0, 1, 2]\\n"
            assert self.call("solution.py", "run") == [0, 1, 2, 3]
        return 1
    """
    project.task(body, seed=PROGRAM)
    done = coral_without(project, forbidden, "grade", "t", "--sandbox", usable(sandbox))
    assert project.results()["seed"]["score"] == 1, done.text
