"""An EvalPlus problem's expected values: computed once by its own solution, then cached."""

from __future__ import annotations

import pickle
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from io import StringIO
from typing import Any, NamedTuple

import msgspec

from pytest_coral import __version__
from pytest_coral.engine import locks
from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.datasets.candidate import show_call
from pytest_coral.formats.datasets.problems import EvalPlusProblem
from pytest_coral.sdk.coral.samples import values
from pytest_coral.tasks.files import bytes_digest, cache_folder, write_atomic

_LARGE = 2**14
_MAX_CPU_SECONDS = 120


class Expected(NamedTuple):
    packed: bytes
    """The value; or its digest, if it is large. Some problems' answers come to hundreds of MB."""
    size: int
    seconds: float
    """The CPU time that it took."""


def expected_values(problem: EvalPlusProblem, inputs: Sequence[list[object]]) -> list[Expected]:
    """A cache that cannot be read or written only makes this slower."""
    pickled = pickle.dumps(inputs)
    key = repr([__version__, sys.version, problem.entry_point, problem.own_solution()])
    name = bytes_digest(key.encode() + pickled).removeprefix("sha256:")
    file = cache_folder() / "expected" / name
    with ExitStack() as stack:
        with suppress(OSError):  # the others wait while one worker computes them
            stack.callback(locks.release, locks.take(file.with_suffix(".lock")))
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.msgpack.decode(file.read_bytes(), type=list[Expected])
        found = _compute(problem, pickle.loads(pickled))  # a copy, which the solution may change
        with suppress(OSError):
            write_atomic(file, msgspec.msgpack.encode(found))
        return found


def _compute(problem: EvalPlusProblem, inputs: list[list[object]]) -> list[Expected]:
    found = []
    with reference(problem) as solve:
        for args in inputs:
            began = time.thread_time()
            value = solve(args)
            seconds = time.thread_time() - began
            digest, size = values.digest(value)
            found.append(Expected(digest if size > _LARGE else values.pack(value), size, seconds))
    return found


@contextmanager
def reference(problem: EvalPlusProblem) -> Iterator[Callable[[list[object]], object]]:
    """The solution is the task's own code, so it runs here, where no sample can affect it."""
    names: dict[str, Any] = {"__name__": "solution"}
    latest: list[object] | None = None

    def solve(args: list[object]) -> object:
        nonlocal latest
        latest = args
        return names[problem.entry_point](*args)

    signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, _MAX_CPU_SECONDS)
    try:
        with redirect_stdout(StringIO()):
            exec(compile(problem.own_solution(), "<solution>", "exec", dont_inherit=True), names)
            yield solve
    except (Exception, SystemExit) as error:
        where = "as it loads" if latest is None else f"in {show_call(problem.entry_point, latest)}"
        raise InvalidTaskError(
            f"The problem's canonical_solution fails {where}: {type(error).__name__}: {error}. "
            "The expected values come from it, so correct it or its inputs."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _out_of_time(*_: object) -> None:
    raise TimeoutError(f"it took more than {_MAX_CPU_SECONDS} s of CPU time")
