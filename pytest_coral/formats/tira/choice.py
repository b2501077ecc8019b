"""Choose the back end."""

from __future__ import annotations

import os
from functools import cache

from pytest_coral.errors import InvalidTaskError, UnavailableError
from pytest_coral.formats.tira.backend import Backend
from pytest_coral.formats.tira.container import Containers
from pytest_coral.formats.tira.sandbox import Sandbox
from pytest_coral.sdk.coral.docker import engine_problem

BACKENDS = ("auto", "container", "sandbox")


def choose_backend(name: object, sandbox_option: str) -> Backend:
    """`auto` is containers where an engine answers."""
    if name not in BACKENDS:
        raise InvalidTaskError(f"The argument `backend` is one of {', '.join(BACKENDS)}: {name!r}")
    if uses_containers(name):
        return Containers()
    if name == "container":
        raise UnavailableError(f"The container back end needs Docker: {_engine_problem()}")
    return Sandbox(sandbox_option)


def uses_containers(name: object) -> bool:
    return name != "sandbox" and _engine_problem() is None


def _engine_problem() -> str | None:
    return _ask_once(os.environ.get("DOCKER_HOST"), os.environ.get("PATH"))


@cache
def _ask_once(*_settings: str | None) -> str | None:
    """One answer for a whole run, so that its submissions are all treated alike."""
    return engine_problem()
