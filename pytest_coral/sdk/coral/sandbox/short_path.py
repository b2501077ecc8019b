"""A short name for a long temp folder.

The path of a Unix socket holds about 100 bytes, and multiprocessing makes its sockets in TMPDIR.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .policy import Policy, inside

_LONGEST = 40  # this leaves room for a grading's own folders, and for multiprocessing's names


@contextmanager
def short_link(policy: Policy) -> Iterator[None]:
    """Keep a link in /tmp to the folder that holds the gradings, and note it in the policy."""
    folder = os.path.dirname(policy["staging"])
    if len(os.fsencode(folder)) > _LONGEST:
        link = f"{os.path.realpath('/tmp')}/coral-{os.urandom(6).hex()}"
        with suppress(OSError):  # where /tmp cannot be written, the long name has to do
            os.symlink(folder, link)
            policy["short_link"], policy["links"][link] = link, folder
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(policy["short_link"])


def shorten(path: str, policy: Policy) -> str:
    """Another name for a path, which works both inside the sandbox and outside it."""
    folder, link = os.path.dirname(policy["staging"]), policy["short_link"]
    if link and inside(path, folder) and os.path.islink(link):
        return link + path.removeprefix(folder)
    return path
