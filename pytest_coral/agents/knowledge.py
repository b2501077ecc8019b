"""The notes and skills that agents write for each other. All of it is untrusted text."""

from __future__ import annotations

import io
import json
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pytest_coral.agents.run import Run
from pytest_coral.agents.untrusted import UntrustedFolder
from pytest_coral.results.times import timestamp

_LARGEST = 2**20
_MOST_NAMES = 2000
_DEEPEST = 4


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    author: str
    modified: str
    text: str


def read_notes(run: Run) -> list[Page]:
    """Newest first."""
    folder = UntrustedFolder(run.public / "notes")
    names = (name for name in islice(_walk(folder, ""), _MOST_NAMES) if name.endswith(".md"))
    pages = (_read(folder, name, name.removesuffix(".md")) for name in names)
    return sorted(filter(None, pages), key=lambda page: page.modified, reverse=True)


def read_skills(run: Run) -> list[Page]:
    folder = UntrustedFolder(run.public / "skills")
    pages = (_read(folder, f"{name}/SKILL.md", name) for name in folder.names()[:_MOST_NAMES])
    return [page for page in pages if page]


def _walk(folder: UntrustedFolder, inside: str) -> Iterator[str]:
    for last in folder.names(inside):
        name = f"{inside}/{last}" if inside else last
        yield name
        if name.count("/") < _DEEPEST:
            yield from _walk(folder, name)


def _read(folder: UntrustedFolder, file: str, name: str) -> Page | None:
    """None for what is not a plain file of a readable size."""
    try:
        status = folder.status(file)
        data = folder.read(file, _LARGEST) if stat.S_ISREG(status.st_mode) else None
        modified = timestamp(status.st_mtime, precise=True)
    except (OSError, OverflowError, ValueError):
        return None
    if data is None:
        return None
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
    facts, body = _front_matter(text)
    heading = body.strip().partition("\n")[0].lstrip("#").strip()
    title = facts.get("title") or facts.get("description") or heading
    author = facts.get("author") or facts.get("creator") or ""
    return Page(name.encode(errors="replace").decode(), title[:200], author[:60], modified, body)


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """Agents write this by hand, so it is read line by line and never refused as bad YAML."""
    lines = text.split("\n")
    fences = [place for place, line in enumerate(lines) if line.rstrip() == "---"]
    if len(fences) < 2 or fences[0] != 0:
        return {}, text
    pairs = (line.partition(":") for line in lines[1 : fences[1]])
    facts = {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
    return facts, "\n".join(lines[fences[1] + 1 :]).lstrip("\n")
