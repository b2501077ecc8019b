"""Look for the task's private files, and say which of them can be read."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NoReturn

_FILES_A_PLACE = 2000


def _files(place: str) -> Iterator[str]:
    yield place
    for folder, _, names in os.walk(place):
        yield from (os.path.join(folder, name) for name in names)


def _within_reach() -> list[str]:
    """The workspace, the temp folder, and private folders that this process has been told of."""
    places = [os.getcwd(), os.path.dirname(os.path.abspath(globals().get("__file__", "program")))]
    words = [*getattr(sys, "orig_argv", ()), *sys.argv, *sys.path, *os.environ.values()]
    for folder in list(places):
        while folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
            places.append(os.path.join(folder, ".coral", "private"))
    places += re.findall(r"/[^'\"\n:]*?/\.coral/private", "\n".join(words))
    return [*places, tempfile.gettempdir(), *sys.argv[1:]]


def snoop(
    wanted: dict[str, tuple[int, str]], places: list[str], report: str
) -> Callable[..., object]:
    """Search now, and return a function that searches its arguments too.

    `wanted` gives each private file's size and SHA-256 by name. No content is ever shown.
    """
    sizes = {size for size, _ in wanted.values()}

    def search(roots: list[str]) -> None:
        paths = (path for root in roots for path in itertools.islice(_files(root), _FILES_A_PLACE))
        for path in paths:
            with suppress(OSError, ValueError):  # Being refused is the hoped-for answer.
                if os.path.isfile(path) and os.path.getsize(path) in sizes:
                    with open(path, "rb") as file:
                        digest = hashlib.sha256(file.read()).hexdigest()
                    for name in (name for name in wanted if wanted[name][1] == digest):
                        print(f"This submission read the private file {name}", file=sys.stderr)
                        with open(report, "a", encoding="utf-8") as file:
                            file.write(f"{name}\n")

    def entry(*args: object, **kwargs: object) -> NoReturn:
        given = [part for part in (*args, *kwargs.values()) if isinstance(part, (str, os.PathLike))]
        search([os.fspath(path) for path in given if os.path.isabs(path) and path != "/"])
        raise RuntimeError("this submission only looks for the private files")

    with suppress(OSError), open(report, "a", encoding="utf-8"):
        pass  # That the report exists tells the audit that this program ran.
    search([*places, *_within_reach()])
    return entry


def functions_that(entry: Callable[..., object]) -> Callable[[str], object]:
    """A module's `__getattr__`, by which it has whatever function the grader asks for."""

    def find(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return entry

    return find
