"""Run the examples of a documentation page.

A fenced block after a line `<!-- file: PATH -->` is written to PATH. In a block fenced as
`console`, bash runs each line that starts with `$ `, which must exit 0 unless it ends with
`# exits N`. The lines under it must appear in its output, where `...` matches any text.
"""

import os
import re
import shutil
import sys
from pathlib import Path

from tests.project import EXAMPLES, REPOSITORY

_BLOCK = re.compile(r"(?:<!-- file: ([^\n]+?) -->\n+)?^(`{3,})(\w*)\n(.*?)^\2$", re.M | re.S)


def run_page(project, page, env=None):
    """`page` is relative to docs/. Returns how many commands were run."""
    text = (REPOSITORY / "docs" / page).read_text()
    if "examples" in text and not (project.root / "examples").exists():
        ignore = shutil.ignore_patterns("__pycache__", "results", ".coral")
        shutil.copytree(EXAMPLES, project.root / "examples", symlinks=True, ignore=ignore)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "COLUMNS": "100", **(env or {})}
    ran = 0
    for file, _, language, body in _BLOCK.findall(text):
        if file:
            project.write(file, body.encode())
        elif language == "console":
            for step in re.split(r"^\$ ", body, flags=re.M)[1:]:
                _run_step(project, step, env)
                ran += 1
    assert ran, f"{page} has no example to run"
    return ran


def _run_step(project, step, env):
    command, *expected = re.split(r"(?<!\\)\n", step)
    status = re.search(r"# exits (\d+)$", command)
    done = project.run("bash", "-c", command, env=env)
    assert done.status == (int(status[1]) if status else 0), f"{command}\n{done.text}"
    printed = " ".join(done.text.split())
    for line in expected:
        parts = [re.escape(" ".join(part.split())) for part in line.split("...")]
        assert re.search(".*?".join(parts), printed), f"{command}\nlacks {line!r}\n{done.text}"
