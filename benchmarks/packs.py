"""1,000 pack tasks with a scripted agent, against 1,000 bare launches of Python."""

import json
import subprocess
import sys
import time
from pathlib import Path

TASKS = 1000
ROUNDS = 3


def _time(argv: list[str], cwd: Path, times: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(times):
        subprocess.run(argv, cwd=cwd, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def measure(scratch: Path) -> tuple[list[float], list[float]]:
    """Seconds for the whole `coral grade` command, on one core, and for the bare launches."""
    coral = [sys.executable, "-m", "pytest_coral"]
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / "bare.py").write_text("print(1.0)\n")
    _time([*coral, "pack", "generate", "pack", "--tasks", str(TASKS)], scratch)
    ours, bare = [], []
    for number in range(ROUNDS):
        grade = ["grade", "pack", "pack/agents/careful.py", f"--dir=round-{number}"]
        ours.append(_time([*coral, *grade], scratch))
        report = json.loads((scratch / f"round-{number}" / "report.json").read_text())
        assert report["summary"]["passed"] == TASKS, report["summary"]
        bare.append(_time([sys.executable, "bare.py"], scratch, TASKS))
    return ours, bare
