"""Where uv looks for packages, what it says when it cannot reach them, and hiding credentials."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Fallback(NamedTuple):
    """A variable of pip's, and the settings of uv's that take precedence over it."""

    pip: str
    variables: tuple[str, ...]
    """The first of these gets pip's value."""
    keys: tuple[str, ...] = ()


# uv does not read pip's settings, and many machines have only those.
_FALLBACKS = (
    _Fallback("PIP_INDEX_URL", ("UV_DEFAULT_INDEX", "UV_INDEX_URL"), ("index-url",)),
    _Fallback("PIP_EXTRA_INDEX_URL", ("UV_EXTRA_INDEX_URL",), ("extra-index-url",)),
    _Fallback("PIP_FIND_LINKS", ("UV_FIND_LINKS",), ("find-links",)),
    _Fallback("PIP_CERT", ("SSL_CERT_FILE",)),
    _Fallback("PIP_PROXY", ("ALL_PROXY", "all_proxy"), ("http-proxy", "https-proxy")),
)

# uv reports some of these as "No solution found", like a package that does not exist. Each has a
# colon, which a submission's requirements may not hold, so a submission cannot forge one.
_PROBLEMS = {
    r"hint: An index.*\b40[13] |client error \(40[137] .*://": (
        "The package index refused access. Check its address and credentials in uv's settings."
    ),
    r"hint: Packages were unavailable because": (
        "uv is set to use no package index. Allow one, or point UV_FIND_LINKS at the wheels."
    ),
    r"Failed to fetch:|error sending request for url \(\w+:": (
        "The package index failed or did not answer. Check its address, the network and any "
        "proxy, then grade again. For a slow index, set UV_HTTP_TIMEOUT to more seconds."
    ),
}
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/\s]+@")
_QUERY = re.compile(r"(://[^\s?]+\?)[^\s)`'\"]+")


def from_pip(env: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """pip's variables under uv's names, for the settings that uv lacks when it runs in `cwd`."""
    configured = {key for table in _settings(env, cwd) for key in _keys(table)}
    found = {}
    for pip, variables, keys in _FALLBACKS:
        if env.get(pip) and not any(map(env.get, variables)) and configured.isdisjoint(keys):
            found[variables[0]] = env[pip]
    if "UV_FIND_LINKS" in found:
        found["UV_FIND_LINKS"] = ",".join(found["UV_FIND_LINKS"].split())
    return found


def index_problem(output: str) -> str | None:
    """The cause and the fix, if uv's output shows that it could not use an index."""
    return next((text for sign, text in _PROBLEMS.items() if re.search(sign, output)), None)


def redact(text: str) -> str:
    """Hide the parts of each URL that can hold a credential."""
    return _QUERY.sub(r"\1****", _USER_AND_PASSWORD.sub("****@", text))


def _settings(env: Mapping[str, str], cwd: Path) -> list[object]:
    """The tables that uv reads: the project's, the user's and the system's."""
    if named := env.get("UV_CONFIG_FILE"):
        return [_read(Path(named))]
    if env.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    project = [top / name for top in (cwd, *cwd.parents) for name in ("uv.toml", "pyproject.toml")]
    user = [Path(env.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "uv/uv.toml")]
    folders = [*(env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    system = [Path(folder, "uv/uv.toml") for folder in folders]
    return [
        next((table for table in map(_read, files) if table is not None), None)
        for files in (project, user, system)
    ]


def _read(file: Path) -> object:
    import tomllib

    with suppress(OSError, ValueError, KeyError, TypeError):  # uv reports a broken file itself
        document = tomllib.loads(file.read_text("utf-8"))
        return document["tool"]["uv"] if file.name == "pyproject.toml" else document
    return None


def _keys(table: object) -> Iterator[str]:
    """The names of a table's settings. A default `[[index]]` counts as `index-url`."""
    if isinstance(table, dict):
        yield from table
        yield from _keys(table.get("pip"))
        indexes = table.get("index")
        for index in indexes if isinstance(indexes, list) else ():
            if isinstance(index, dict) and index.get("default"):
                yield "index-url"
