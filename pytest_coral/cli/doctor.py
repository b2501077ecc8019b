"""Say what this machine can do, and how to get a stronger sandbox.

Each sandbox level is tried for real, and so is a GPU, inside the best one. The exit status is 0
if a level works, and 1 if none does.

Example:
  coral doctor
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
from pathlib import Path

from pytest_coral import __version__
from pytest_coral.executor import check_platform
from pytest_coral.tasks.files import cache_folder

_SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    """There are no options."""


def run(args: argparse.Namespace) -> int:
    check_platform()
    from pytest_coral.engine import requires, variables
    from pytest_coral.engine.confine import trial
    from pytest_coral.sdk.coral.sandbox.landlock import abi

    problems = {level: trial(level) for level in ("namespaces", "landlock")}
    best = next((level for level, problem in problems.items() if problem is None), None)
    facts = {
        "pytest-coral": __version__,
        "python": f"{platform.python_version()} ({sys.executable})",
        "system": f"{platform.platform()}, {variables.core_count()} cores",
        "uv": variables.uv_program(),
        "cache": cache_folder(),
        "namespaces": "works",
        "landlock": f"works (ABI {abi()})" if problems["landlock"] is None else "no",
        **{name: "no" if requires.lacking(name) else "yes" for name in ("git", "docker")},
        "gpu": "no",
    }
    facts |= {level: f"no: {problem}" for level, problem in problems.items() if problem}
    gpu_problem = None
    if not requires.lacking("gpu"):
        gpu_problem = trial(best or "off", gpu=True)
        facts["gpu"] = f"no: {gpu_problem}" if gpu_problem else "yes"
    for name, fact in facts.items():
        print(f"{name:<14}{fact}")
    fate = f"run under {best}" if best else "NOT be confined"
    print(f"\nSubmissions will {fate}.")
    if gpu_problem:
        print("Tasks that require a gpu will end in an error.")
    if best != "namespaces":
        print(_advice())
    return 0 if best else 1


def _advice() -> str:
    if sys.platform != "linux":
        return "The sandbox needs Linux. Grade untrusted submissions in a Linux VM or container."
    for name, (blocking, allowing) in _SWITCHES.items():
        file = Path("/proc/sys", *name.split("."))
        if file.exists() and file.read_text().strip() == blocking:
            return f"For the namespaces level, run: sudo sysctl -w {name}={allowing}"
    if any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))):
        return (
            "For the namespaces level, start this container with --security-opt seccomp=unconfined "
            "--security-opt apparmor=unconfined --security-opt systempaths=unconfined."
        )
    return (
        "The namespaces level needs Linux 5.12 and unprivileged user namespaces. The landlock "
        "level needs Linux 5.13, with `landlock` in the kernel's lsm= list."
    )
