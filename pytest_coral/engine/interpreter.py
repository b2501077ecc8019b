"""A Python interpreter with its packages."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from pytest_coral.sdk.coral import probe


@dataclass(frozen=True)
class Environment:
    python: str
    version: str = ""
    prefixes: list[str] = field(default_factory=list)
    sites: list[str] = field(default_factory=list)
    """Its folders of packages, and those of any environment that it is layered on."""
    folder: str | None = None
    """None for the host's own interpreter."""
    own: list[str] = field(default_factory=list)
    """The files of the grader's own packages, which a sealed submission may not read."""
    in_workspace: list[str] = field(default_factory=list)
    """The folders of the seed that `workspace.setup` installed as editable."""
    label: str = ""


def distributions(sites: list[str]) -> list[str]:
    names = (name for folder in sites for name in os.listdir(folder))
    return sorted({name for name in names if name.endswith((".dist-info", ".egg-info"))})


def host_environment() -> Environment:
    return Environment(**probe.describe())
