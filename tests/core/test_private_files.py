"""Private files are copied once, yet no grading sees what another did to them."""

import time

from pytest_coral import open_task

GRADER = """
import os, pathlib
file = pathlib.Path(self.private_dir, "data/answer.txt")
found = self.score(float(file.read_text()), metadata={"made": file.stat().st_ctime_ns,
                   "names": sorted(os.listdir(file.parent))})
exec(self.run_program("solution.py").stdout)
return found
"""


def test_an_unchanged_copy_is_reused_and_a_changed_one_never(project):
    task = project.task(GRADER, seed="", private=["data"])
    answer = project.write("t/data/answer.txt", "1")
    time.sleep(2.5)  # a file that was written a moment ago is copied each time
    changes = [
        "file.write_text('7')",
        "file.unlink()",
        "file.with_name('extra').touch()",
        "import shutil; shutil.rmtree(self.private_dir)",
    ]
    with open_task(task) as opened:
        assert opened.grade().metadata == opened.grade().metadata
        for change in changes:
            assert opened.grade(project.write("change.py", f"print({change!r})")).score == 1
            after = opened.grade()
            assert (after.score, after.metadata["names"]) == (1, ["answer.txt"])
        answer.write_text("2")
        assert opened.grade().score == 2
