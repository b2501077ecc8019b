"""`grader.requires`: what the machine must have."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
from typing import Any

from pytest_coral.errors import UnavailableError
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
    if shutil.which(name) is None and name != "docker":
        return "no such program is on PATH. Install it."
    if name == "docker" and not _docker_answers():
        return "no Docker engine answers here. Docker inside Docker is not supported."
    return None


def gpu_devices() -> list[str]:
    if not (glob.glob("/dev/nvidia[0-9]*") or glob.glob("/dev/kfd") or glob.glob("/dev/dxg")):
        return []
    return [
        *glob.glob("/dev/nvidia*"),
        *filter(os.path.exists, ("/dev/kfd", "/dev/dri", "/dev/dxg")),
    ]


def _docker_answers() -> bool:
    try:
        return not subprocess.run(["docker", "ps"], capture_output=True, timeout=20).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False
