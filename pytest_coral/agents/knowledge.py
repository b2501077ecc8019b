"""The notes and skills that agents write for each other. All of it is untrusted text."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.untrusted import UntrustedFolder
from pytest_coral.results.times import timestamp

_MAX_FILE_BYTES = 2**20
_MAX_FILES = 2000
_MAX_DEPTH = 4


@dataclass(frozen=True)
class Page:
    name: str
    title: str
    author: str
    modified: str
    text: str


def read_notes(run: AgentRun) -> list[Page]:
    """Newest first."""
    folder = UntrustedFolder(run.public / "notes")
    names = (name for name in islice(_walk(folder, ""), _MAX_FILES) if name.endswith(".md"))
    pages = (_read(folder, name, name.removesuffix(".md")) for name in names)
    return sorted(filter(None, pages), key=lambda page: page.modified, reverse=True)


def read_skills(run: AgentRun) -> list[Page]:
    folder = UntrustedFolder(run.public / "skills")
    pages = (_read(folder, f"{name}/SKILL.md", name) for name in folder.names()[:_MAX_FILES])
    return [page for page in pages if page]


def _walk(folder: UntrustedFolder, parent: str) -> Iterator[str]:
    for child in folder.names(parent):
        name = f"{parent}/{child}" if parent else child
        yield name
        if name.count("/") < _MAX_DEPTH:
            yield from _walk(folder, name)


def _read(folder: UntrustedFolder, file: str, name: str) -> Page | None:
    """None unless it is a regular file within the size limit."""
    try:
        data = folder.read(file, _MAX_FILE_BYTES)
        modified = timestamp(folder.status(file).st_mtime, precise=True)
    except (OSError, OverflowError, ValueError):
        return None
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
    fields, body = _front_matter(text)
    heading = body.strip().partition("\n")[0].lstrip("#").strip()
    title = fields.get("title") or fields.get("description") or heading
    author = fields.get("author") or fields.get("creator") or ""
    return Page(name.encode(errors="replace").decode(), title[:200], author[:60], modified, body)


def _front_matter(text: str) -> tuple[dict[str, str], str]:
    """Agents write this by hand, so it is read line by line and never refused as bad YAML."""
    lines = text.split("\n")
    fences = [index for index, line in enumerate(lines) if line.rstrip() == "---"]
    if len(fences) < 2 or fences[0] != 0:
        return {}, text
    pairs = (line.partition(":") for line in lines[1 : fences[1]])
    fields = {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
    return fields, "\n".join(lines[fences[1] + 1 :]).lstrip("\n")
