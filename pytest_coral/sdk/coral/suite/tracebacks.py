"""One traceback, from the check's frames down into the submission's."""

from __future__ import annotations

import traceback
from collections.abc import Iterator

from ..proxy.exceptions import FOLDER, Frame, ProxyFailure, submission_frames
from ..text import cut
from ..worker.faults import is_framework_file

_MAX_CAUSES = 3
_MAX_FRAMES = 12


def causes(error: BaseException) -> Iterator[BaseException]:
    """An exception, and then those that led to it."""
    link: BaseException | None = error
    for _ in range(_MAX_CAUSES):
        if link is None:
            return
        yield link
        context = None if link.__suppress_context__ else link.__context__
        link = link.__cause__ or context


def is_from_submission(error: BaseException) -> bool:
    return any(
        isinstance(link, ProxyFailure) or submission_frames(link) is not None
        for link in causes(error)
    )


def is_about_proxy(error: BaseException) -> bool:
    """Whether the submission raised it, or the proxy did because of what the submission sent."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return is_from_submission(error) or any(file.startswith(FOLDER) for file in files)


def format_failure(error: BaseException) -> str:
    parts = list(map(_format_one, causes(error)))
    return "\n\nThat led to this exception:\n\n".join(reversed(parts))


def _format_one(error: BaseException) -> str:
    frames = [
        Frame(each.filename, each.lineno or 0, each.name, each.line or "")
        for each in traceback.extract_tb(error.__traceback__)
        if not is_framework_file(each.filename) and "/unittest/" not in each.filename
    ]
    frames += submission_frames(error) or ()
    if len(frames) > _MAX_FRAMES:
        del frames[2 : 2 - _MAX_FRAMES]
    lines = ["Traceback (most recent call last):"] if frames else []
    for file, line, function, text in frames:
        lines.append(f'  File "{file[:300]}", line {line}, in {function[:100]}')
        lines += [f"    {text[:200]}"] if text else []
    if isinstance(error, ProxyFailure):
        return "\n".join([*lines, str(error)])
    summary = traceback.TracebackException(type(error), error, None, compact=True)
    return "\n".join([*lines, cut("".join(summary.format_exception_only()).rstrip(), 1500)])
