"""`grader.requires`: what the machine must have."""

from __future__ import annotations

import glob
import os
import shutil
from typing import Any

from pytest_coral.errors import UnavailableError
from pytest_coral.sdk.coral.docker import engine_problem
from pytest_coral.tasks.model import Task


def needed(task: Task, args: dict[str, Any]) -> list[str]:
    """The requirements, less those that an argument has chosen to do without."""
    waived = {
        "gpu": args.get("device") == "cpu",
        "docker": args.get("environment") not in (None, "", "docker"),
    }
    # A TIRA task's judge checks its own, and knows how to install them.
    return [name for name in task.requires if not waived.get(name) and task.kind != "tira"]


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
