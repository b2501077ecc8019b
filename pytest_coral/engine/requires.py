"""`grader.requires`: what the machine must have."""

from __future__ import annotations

import glob
import os
import re
import shutil
from typing import Any

from pytest_coral.errors import UnavailableError
from pytest_coral.sdk.coral.docker import engine_problem
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.sources import grader_sources

_IMPORTS_HARBOR = rb"(?m)^\s*(from|import) coral\.harbor|^\s*from coral\b.*\bHarborGrader\b"


def needed(task: Task, args: dict[str, Any]) -> list[str]:
    """The requirements, less those that an argument has chosen to do without."""
    elsewhere = args.get("environment") not in (None, "", "docker")
    waived = {"gpu": args.get("device") == "cpu", "docker": elsewhere and _uses_harbor(task)}
    # A TIRA task's judge checks its own, and knows how to install them.
    return [name for name in task.requires if not waived.get(name) and task.kind != "tira"]


def _uses_harbor(task: Task) -> bool:
    """Whether the grader is HarborGrader, or imports it. Only to Harbor does the argument
    `environment` name a stand-in for Docker."""
    if re.fullmatch(r"coral\.[\w.]+:HarborGrader", task.entrypoint or ""):
        return True
    sources = grader_sources(task)
    files = [file for path in sources for file in (path, *path.rglob("*.py"))]
    texts = (file.read_bytes() for file in files if file.suffix == ".py" and file.is_file())
    return any(re.search(_IMPORTS_HARBOR, text) for text in texts)


def check(task: Task, args: dict[str, Any]) -> None:
    for name in needed(task, args):
        if problem := lacking(name):
            hint = " --coral-arg device=cpu runs it without." * (name == "gpu" and "device" in args)
            raise UnavailableError(f"{task.name} requires {name}, and {problem}{hint}")


def lacking(name: str) -> str | None:
    """Why this machine does not meet a requirement, or None where it does."""
    if name == "gpu":
        return None if gpu_devices() else "this machine has no GPU."
    if name == "docker":
        problem = engine_problem()
        return problem and f"{problem}. Docker inside Docker is not supported."
    return None if shutil.which(name) else "no such program is on PATH. Install it."


def gpu_devices() -> list[str]:
    if not (glob.glob("/dev/nvidia[0-9]*") or glob.glob("/dev/kfd") or glob.glob("/dev/dxg")):
        return []
    return [
        *glob.glob("/dev/nvidia*"),
        *filter(os.path.exists, ("/dev/kfd", "/dev/dri", "/dev/dxg")),
    ]
