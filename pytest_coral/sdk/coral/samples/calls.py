"""Call a sample's function for the worker. Nothing here is trusted, and no answer is known here."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import time
from collections.abc import Callable

from ..sandbox import callee
from . import values
from .program import load_function

_REPORT_EVERY_S = 0.005
_function: Callable[..., object]


def load(file: str, prompt: str, function: str, contest: bool) -> None:
    """As in the official harnesses, printing is discarded and reading stdin raises."""
    global _function
    sys.stdin.close()
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), 1)
    _function = load_function(file, prompt, function, contest)


def call(pickled: bytes) -> tuple[bytes, bytes | None]:
    """The function's value, and its arguments if it has changed them in place."""
    args, kwargs = pickle.loads(pickled)
    given = [*args, *kwargs.values()]
    before = _snapshot(given)
    value = values.pack(_function(*args, **kwargs))
    return value, None if _snapshot(given) == before else values.pack(given)


def call_each(pickled: bytes) -> None:
    """Call the function on many inputs, each with its CPU seconds and whether to send a digest.

    Values go out in batches: that is quicker than one by one, and a wrong one still ends it early.
    The worker answers a digest by saying whether it needs the value too.
    """
    batch: list[bytes | None] = []

    def out_of_time(*_: object) -> None:
        callee.ask([*batch, None])  # not an exception, which the sample could catch

    signal.signal(signal.SIGPROF, out_of_time)
    due = 0.0
    inputs: list[tuple[list[object], float, bool]] = pickle.loads(pickled)
    try:
        for args, seconds, as_digest in inputs:
            signal.setitimer(signal.ITIMER_PROF, seconds)
            try:
                value = _function(*args)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            if as_digest:
                sent, batch = [*batch, values.digest(value)[0]], []
                if not callee.ask(sent):
                    continue
            batch.append(values.pack(value))
            if time.monotonic() >= due:
                callee.ask(batch)
                batch, due = [], time.monotonic() + _REPORT_EVERY_S
    finally:
        callee.ask(batch)


def _snapshot(arguments: list[object]) -> bytes | None:
    try:
        return pickle.dumps(arguments)
    except Exception:  # the function has put something of its own into one
        return None
