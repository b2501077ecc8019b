"""A sample's function, which runs in the sandbox and is called from the worker."""

from __future__ import annotations

import os
import pickle
import reprlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.datasets.samples import COMPILED, PROGRAM, WHOLE_PROGRAM
from pytest_coral.sdk.coral.codec.stream import CodecError
from pytest_coral.sdk.coral.errors import MissingProgram, SubmissionError
from pytest_coral.sdk.coral.samples import values
from pytest_coral.sdk.coral.sandbox.conversation import Conversation
from pytest_coral.sdk.coral.sandbox.policy import SDK
from pytest_coral.sdk.coral.sandbox.runner import Runner

_ENTRY = str(Path(SDK, "samples", "entry.py"))
_PROTOCOL = 4  # the sample's Python may be older than ours
_MAX_TIMEOUTS_IN_ALL = 10


class Failure(Exception):
    """The sample has failed a test. The message says how."""

    def __init__(self, text: str, reason: str | None = None) -> None:
        """With a `reason`, it gets no score."""
        super().__init__(text)
        self.reason = reason


class Candidate:
    def __init__(self, runner: Runner, timeout: float) -> None:
        self.runner, self.timeout = runner, timeout
        self.file = _find_program(runner.paths["workspace"])
        self._conversation = Conversation(runner.launches, _ENTRY, live=True)

    def load(self, function: str, prompt: str = "", *, contest: bool = False) -> None:
        """Start the sample. With `contest`, the function may be a method of `Solution`."""
        prompt = "" if self.file == WHOLE_PROGRAM else prompt
        self.runner.start_clock(self.timeout)
        self._ask("load", self.file, prompt, function, contest)

    def call(self, args: Sequence[object], kwargs: dict[str, object]) -> object:
        """Copy the arguments in, and the value and any changes to the arguments out."""
        try:
            pickled = pickle.dumps((args, kwargs), _PROTOCOL)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InvalidTaskError(
                f"The test passes an argument that cannot be copied ({error}). Pass data only."
            ) from None
        reply = self._ask("call", pickled)
        if not (isinstance(reply, tuple) and len(reply) == 2):
            raise SubmissionError("The sample sent something that is not a value.")
        changed = reply[1] and unpack(reply[1])
        if isinstance(changed, list):
            for original, copy in zip([*args, *kwargs.values()], changed, strict=False):
                _overwrite(original, copy)
        return unpack(reply[0])

    def call_each(
        self, inputs: Sequence[tuple[object, float, bool]], check: Callable[[bytes | None], bool]
    ) -> None:
        """`check` gets each packed value in turn, or None where that call ran out of CPU time.
        It returns True to ask for the value behind a digest.

        The wall-clock limit starts again whenever values arrive, up to a limit on the whole.
        """
        slowest = max(1.0, max(seconds for _, seconds, _ in inputs) / 3)
        end = time.monotonic() + _MAX_TIMEOUTS_IN_ALL * self.timeout

        def receive(batch: object) -> bool:
            if not isinstance(batch, list):
                raise SubmissionError("The sample sent something that is not a value.")
            answers = [check(packed) for packed in batch]
            if time.monotonic() < end:
                self.runner.start_clock(self.timeout * slowest)
            return any(answers)

        self.runner.start_clock(self.timeout * slowest)
        self._ask("call_each", pickle.dumps(inputs, _PROTOCOL), answer=receive)

    def explain(self, error: Exception) -> str:
        """An error's text, with the sample's name in place of our own file's."""
        text = str(error).replace(os.path.basename(_ENTRY), self.file)
        for ours in ("call_each() returned", "call() returned"):
            text = text.replace(ours, "its function returned")
        return text.replace("load() returned", "it had loaded")

    def _ask(
        self, function: str, *args: object, answer: Callable[[object], bool] | None = None
    ) -> object:
        return self._conversation.call(function, args, {}, answer)


def unpack(packed: object) -> object:
    try:
        if not isinstance(packed, bytes):
            raise CodecError("it is not a value")
        return values.unpack(packed)
    except CodecError as error:
        raise SubmissionError(f"The sample's value cannot be read: {error}.") from None


def _find_program(workspace: str) -> str:
    """A single file may have any name."""
    names = os.listdir(workspace)
    usual = [name for name in (WHOLE_PROGRAM, *COMPILED.values(), PROGRAM) if name in names]
    if not usual and len(names) != 1:
        raise MissingProgram(PROGRAM)
    return (usual or names)[0]


def _overwrite(original: object, copy: object) -> None:
    if isinstance(original, list) and isinstance(copy, list):
        original[:] = copy
    elif isinstance(original, dict | set) and isinstance(copy, dict | set):
        original.clear()
        original.update(copy)


class _ShortRepr(reprlib.Repr):
    def repr_int(self, number: int, level: int) -> str:
        """Writing out a huge integer takes quadratic time."""
        if number.bit_length() > 1000:
            return f"<an integer of {number.bit_length():,} bits>"
        return super().repr_int(number, level)


def show(value: object) -> str:
    short = _ShortRepr()
    short.maxlist = short.maxtuple = 12
    short.maxstring, short.maxother, short.maxlevel = 80, 60, 3
    return short.repr(value)[:300]


def show_call(function: str, args: Sequence[object]) -> str:
    return f"{function}({', '.join(map(show, args))})"
