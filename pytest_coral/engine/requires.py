"""`grader.requires`: what the machine must have."""

from __future__ import annotations

import glob
import os
import shutil

from pytest_coral.engine.request import Request
from pytest_coral.errors import UnavailableError
from pytest_coral.sdk.coral.docker import engine_problem


def check(request: Request) -> None:
    for name in request.needs.requires:
        if problem := lacking(name):
            if name == "gpu" and "device" in request.args:
                problem += " --coral-arg device=cpu runs it without."
            raise UnavailableError(f"{request.task.name} requires {name}, and {problem}")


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
