"""How `coral eval` asks for a grading: by files, since a confined agent may have no sockets.

The agent writes `COMMIT.pack` and then `COMMIT.json` into a folder that is its alone, which is how
the supervisor knows who asks. The answer is the attempt's public file, or `COMMIT.refused`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import json_object
from pytest_coral.agents.untrusted import UntrustedFolder

LONGEST_TITLE = 2000
_LARGEST_PACK = 2**30
_LARGEST_REQUEST = 2**16
_REQUEST = re.compile(r"([0-9a-f]{40})\.json")


@dataclass(frozen=True)
class Request:
    commit: str
    title: str
    tune: bool


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = UntrustedFolder(folder)
        self._settled: set[str] = set()
        """Requests that were dealt with and could not be removed."""

    def send(self, request: Request, pack: bytes) -> None:
        self._folder.remove(f"{request.commit}.refused")
        self._folder.write(f"{request.commit}.pack", pack)
        body = {"title": request.title[:LONGEST_TITLE], "tune": request.tune}
        self._folder.write(f"{request.commit}.json", json.dumps(body).encode())

    def refusal(self, commit: str) -> str | None:
        try:
            return self._folder.read(f"{commit}.refused", _LARGEST_REQUEST).decode(errors="replace")
        except FileNotFoundError:
            return None

    def waiting(self) -> list[str]:
        names = map(_REQUEST.fullmatch, self._folder.names())
        return [name[1] for name in names if name and name[1] not in self._settled]

    def request(self, commit: str) -> Request:
        """Raises OSError for a request that `coral eval` did not write."""
        body = self._folder.read(f"{commit}.json", _LARGEST_REQUEST)
        data = json_object(body.decode(errors="replace")) or {}
        title, tune = data.get("title"), data.get("tune")
        if not (isinstance(title, str) and isinstance(tune, bool)):
            raise OSError("it needs a title and a mode")
        return Request(commit, title[:LONGEST_TITLE].encode(errors="replace").decode(), tune)

    def pack(self, commit: str) -> Iterator[bytes]:
        return self._folder.chunks(f"{commit}.pack", _LARGEST_PACK)

    def settle(self, commit: str, refusal: str | None = None) -> None:
        """An agent that has spoilt its own spool only misses its answer."""
        try:
            self._folder.remove(f"{commit}.json")
        except OSError:
            self._settled.add(commit)
        with suppress(OSError):
            self._folder.remove(f"{commit}.pack")
        if refusal is not None:
            with suppress(OSError):
                self._folder.write(f"{commit}.refused", refusal.encode(errors="replace"))
