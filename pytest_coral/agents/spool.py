"""How `coral eval` asks for a grading: by files, since a confined agent may have no sockets.

The agent writes `COMMIT.pack` and then `COMMIT.json` into a folder that only it can write, so
the supervisor knows who is asking. The answer is the attempt's public file, or `COMMIT.refused`.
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

_MAX_TITLE_LENGTH = 2000
_MAX_PACK_BYTES = 2**30
_MAX_REQUEST_BYTES = 2**16
_REQUEST_NAME = re.compile(r"([0-9a-f]{40})\.json")


@dataclass(frozen=True)
class EvalRequest:
    commit: str
    title: str
    tune: bool


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = UntrustedFolder(folder)
        self._undeletable: set[str] = set()
        """Requests that have been handled but could not be removed."""

    def send(self, request: EvalRequest, pack: bytes) -> None:
        self._folder.remove(f"{request.commit}.refused")
        self._folder.write(f"{request.commit}.pack", pack)
        body = {"title": request.title[:_MAX_TITLE_LENGTH], "tune": request.tune}
        self._folder.write(f"{request.commit}.json", json.dumps(body).encode())

    def refusal(self, commit: str) -> str | None:
        try:
            return self._read(f"{commit}.refused")
        except FileNotFoundError:
            return None

    def waiting(self) -> list[str]:
        names = map(_REQUEST_NAME.fullmatch, self._folder.names())
        return [name[1] for name in names if name and name[1] not in self._undeletable]

    def request(self, commit: str) -> EvalRequest:
        """Raises OSError for a request that `coral eval` did not write."""
        data = json_object(self._read(f"{commit}.json")) or {}
        title, tune = data.get("title"), data.get("tune")
        if not (isinstance(title, str) and isinstance(tune, bool)):
            raise OSError("it needs a title and a mode")
        return EvalRequest(
            commit, title[:_MAX_TITLE_LENGTH].encode(errors="replace").decode(), tune
        )

    def pack(self, commit: str) -> Iterator[bytes]:
        return self._folder.chunks(f"{commit}.pack", _MAX_PACK_BYTES)

    def finish(self, commit: str, refusal: str | None = None) -> None:
        """Remove a request. An agent that has damaged its spool only misses its own answer."""
        try:
            self._folder.remove(f"{commit}.json")
        except OSError:
            self._undeletable.add(commit)
        with suppress(OSError):
            self._folder.remove(f"{commit}.pack")
        if refusal is not None:
            with suppress(OSError):
                self._folder.write(f"{commit}.refused", refusal.encode(errors="replace"))

    def _read(self, name: str) -> str:
        return self._folder.read(name, _MAX_REQUEST_BYTES).decode(errors="replace")
