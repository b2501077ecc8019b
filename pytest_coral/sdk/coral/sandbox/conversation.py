"""The trusted side of `call`: ask a confined process to run functions, and check its replies."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeGuard

from ..codec.channel import frame
from ..codec.stream import CodecError, TooLarge
from ..errors import SubmissionError, raised
from ..text import cut, decode, ending
from .launches import Handle, Launches
from .policy import inside
from .process import Ended


class _EndedEarly(Exception):
    """The process ended before it replied. `errors` is complete once it has been stopped."""

    def __init__(self, errors: bytearray) -> None:
        self.errors = errors


class Conversation:
    """One file of the submission, loaded in one process.

    A live one serves many calls. If its process ends, the next call starts another, so that
    one crash fails one check.
    """

    def __init__(self, launches: Launches, file: str | os.PathLike[str], *, live: bool) -> None:
        self.live = live
        self._launches = launches
        self._state = state = launches.state
        self._name = os.fspath(file)
        self._path = state.find(file)
        self._source = None
        self._handle = Handle(live=live)
        state.note_test_runner([], self._path)
        if inside(self._path, state.paths["workspace"]):
            self._path = os.path.relpath(self._path, state.paths["workspace"])
        else:
            # The grader's own harness: the sandbox cannot read it, so send its text.
            with open(self._path, encoding="utf-8") as harness:
                self._source = harness.read()
            self._name = os.path.basename(file)

    def call(
        self,
        function: str | None,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        answer: Callable[[Any], object] | None = None,
    ) -> Any:
        """Return the function's value. With no function, load the file and list its functions."""
        state = self._state
        message = (self._path, self._source, function, tuple(args), dict(kwargs), not self.live)
        try:
            pieces = frame(message, paths=True)
        except CodecError as error:
            text = f"An argument of {function}() cannot be sent: {error}"
            state.overrule("grader", text)  # or pytest.raises(TypeError) would take it for a pass
            raise TypeError(text) from None
        event: dict[str, object] = {"type": "call", "file": self._name, "function": function}

        def send_and_receive() -> tuple[str, object]:
            kind, value = self._exchange(pieces, function)
            while kind == "ask" and answer:
                kind, value = self._exchange(frame(answer(value)), function)
            self._handle.keep = self.live
            return kind, value

        try:
            try:
                kind, value = self._launches.guarded(self._handle, send_and_receive)
            except _EndedEarly as ended:
                raise self._crash(ended.errors, function) from None
            if kind != "value":
                raise self._failure(kind, value)
            return value
        except SubmissionError as error:
            event["error"] = str(error)
            raise
        finally:
            if state.trace and function and not state.secret:
                state.trace(event)

    def close(self) -> None:
        """End the process, if there is one."""
        self._launches.close(self._handle)

    def _exchange(self, pieces: list[memoryview], function: str | None) -> tuple[str, object]:
        state = self._state
        process = self._handle.process or self._launches.start(self._handle, {})
        doing = f"{function}() of {self._name}" if function else self._name
        try:
            reply = process.exchange(pieces, state.deadline)
            if type(reply) is not tuple or len(reply) != 2 or type(reply[0]) is not str:
                raise CodecError("it is not a reply")
        except Ended:
            raise _EndedEarly(process.output[2]) from None
        except TimeoutError:
            raise state.out_of_time() from None
        except TooLarge as error:
            text = f"The value from {doing} is over the limit on returned values: {error}."
            raise state.overrule("limit", text) from None
        except CodecError as error:
            raise SubmissionError(f"The value from {doing} cannot be read: {error}") from None
        return reply[0], reply[1]

    def _crash(self, stderr: bytearray, function: str | None) -> SubmissionError:
        errors = cut(decode(stderr[-100_000:]), 4000)
        self._state.note_refusals(errors)
        text = f"{self._name} {ending(self._handle.status)} before {function or 'it'}"
        text += "() returned" if function else " had loaded"
        return SubmissionError(f"{text}\n{errors}".rstrip())

    def _failure(self, kind: str, detail: object) -> SubmissionError:
        if kind == "raised" and _describes_an_exception(detail):
            name, bases, message, frames = detail
            error = raised(name[:200], bases[:20], cut(message, 2000), cut(frames, 4000))
            self._state.note_refusals(str(error))
            return error
        text = cut(detail, 2000) if isinstance(detail, str) else "sent something unreadable"
        if kind == "unreadable":
            text = f"could not read its arguments: {text}"
        return SubmissionError(f"{self._name}: {text}")


def _describes_an_exception(detail: object) -> TypeGuard[tuple[str, list[str], str, str]]:
    return (
        type(detail) is tuple
        and [type(part) for part in detail] == [str, list, str, str]
        and all(type(base) is str for base in detail[1])
    )
