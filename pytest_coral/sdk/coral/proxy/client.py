"""The worker's end. It starts the sandbox when it is first needed, and again after a crash."""

from __future__ import annotations

import enum
import os
import threading
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NoReturn, Protocol

from ..errors import GraderUnavailable, SubmissionError
from ..sandbox.launches import Cancelled
from ..text import cut
from . import exceptions, modules, names
from .access import Access, is_test_class
from .channel import Closed, Json, ProtocolError, Transport
from .classes import TypeOf, is_proxy
from .containers import Links
from .decoys import Comparisons
from .exceptions import FOLDER, HINT, ProxyFailure
from .handles import Exports, Proxies
from .peer import Event, Peer
from .plain_data import NotPlain, PlainDataRule
from .surroundings import WorkerSurroundings, calling_frame

# pytest and unittest read these from whatever they find in a test file.
_TOOL_ATTRIBUTES = ("_pytest", "pytest", "__pytest", "__test__", "__unittest", "_hypothesis")
_EVENT_TYPES = {"warning": [str, int, str], "log": [str, int, str, str, int, str]}
_MAX_EVENTS = 100_000
_VERDICTS = (SubmissionError, GraderUnavailable)
_REVIEWED = ("call", "getattr", "member", "special")
"""The operations whose results a check sees."""


class Sandbox(Transport, Protocol):
    workspace: str
    is_muted: bool

    def after_call(self) -> None: ...

    def stop(self) -> str:
        """End the process. Return how it ended, and the last of its standard error."""


@dataclass
class _Checkpoint:
    """The state after collection. Sending the same messages again brings a new process to it."""

    exports: Exports = field(default_factory=Exports)
    proxies: Proxies = field(default_factory=Proxies)
    links: Links = field(default_factory=lambda: Links(1))
    received: int = 0
    messages: tuple[tuple[int, bytes], ...] = ()
    """Each with the number of messages that had arrived before it was sent."""


class _ProcessEnded(ProxyFailure):
    def __init__(self) -> None:
        super().__init__("The submission's process has ended.")


class _Decoy(threading.local):
    is_asked = False


class Client(Peer):
    def __init__(self, launch: Callable[[], Sandbox]) -> None:
        super().__init__(sign=1)
        self.failure: BaseException | None = None
        """What fails the current check, even if the check catches it."""
        self.possible_limit: str | None = None
        """Where the proxy has knowingly behaved unlike Python, in the current check."""
        self.is_broken = False
        self.requests = 0
        self.plain_data = PlainDataRule(self._fail)
        self.star_names: Callable[[str, list[str]], Collection[str]] = lambda *_: ()
        """Given what a module offers to `import *`, the names that may replace a check's own."""
        self.excuse_lookalike: Callable[[], bool] = lambda: False
        self._launch = launch
        self._sandbox: Sandbox | None = None
        self._lock = threading.RLock()
        self._checkpoint = _Checkpoint()
        self._log: list[tuple[int, bytes]] | None = []
        self._access = Access(lambda: self.exports)
        self._comparisons = Comparisons(self)
        self._surroundings = WorkerSurroundings()
        self._modules: dict[str, types.ModuleType] = {}
        self._packages: set[str] = set()
        self._subclasses = count(-1, -1)
        self._stops: list[BaseException] = []
        self._decoy = _Decoy()

    def import_module(self, name: str) -> types.ModuleType:
        self._packages.add(name.partition(".")[0])
        is_package = self.request("import", name)
        module = self.find_module(name)
        if is_package:
            module.__path__ = []
        return module

    # The life of the process

    def checkpoint(self) -> None:
        if self._log is not None and self._sandbox and not self.is_broken:
            tables = (self.exports.copy(), self.proxies.copy(), self.links.copy())
            self._checkpoint = _Checkpoint(*tables, self.received, tuple(self._log))

    def end_of_collection(self) -> None:
        self.checkpoint()
        self._log = None

    def reset(self) -> None:
        """End the process. The next request starts another, as it was at the checkpoint."""
        with self._lock:
            self._stop()
            saved = self._checkpoint
            self.exports, self.proxies = saved.exports.copy(), saved.proxies.copy()
            self.links = saved.links.copy()
            self.sent, self.received = len(saved.messages), saved.received
            self._log = None if self._log is None else list(saved.messages)
            self._exceptions.clear()
            self._to_forget.clear()
            self._surroundings.resend()
            self.is_broken = False

    def take_failure(self) -> BaseException | None:
        """What must fail the check that has just run, whatever it made of that itself."""
        stops, self._stops = self._stops, []
        if any(map(_was_swallowed, stops)):
            text = "The submission raised StopIteration, which cut a loop of the check short."
            self.failure = self.failure or ProxyFailure(text)
        failure, self.failure = self.failure, None
        return failure

    def _start(self) -> None:
        with self._lock:
            if self._sandbox:
                return
            self._sandbox = sandbox = self._launch()
            try:
                self.connect(_Logged(sandbox, self._remember))
                sandbox.is_muted, arrived = True, 0
                saved = self._checkpoint
                for received, message in (*saved.messages, (saved.received, b"")):
                    for _ in range(arrived, received):
                        self.channel.read_frame()
                    arrived = received
                    sandbox.send(message)
                sandbox.is_muted = False
            except BaseException as error:
                self.broken(error)

    def _stop(self) -> str:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox is None:
            return "has ended"
        self.channel.close(_ProcessEnded())
        return sandbox.stop()

    def _remember(self, message: bytes) -> None:
        if self._log is not None:
            self._log.append((self.received, message))

    def broken(self, error: BaseException) -> NoReturn:
        with self._lock:
            if self.is_broken or isinstance(error, _ProcessEnded):
                raise error if isinstance(error, Cancelled) else _ProcessEnded()
            self.is_broken = True
            try:
                ending = self._stop()
            except _VERDICTS as overruled:  # it broke a limit
                error = overruled
            if isinstance(error, (Closed, ConnectionError)):
                error = ProxyFailure(f"The submission {ending}")
            elif isinstance(error, Exception) and not isinstance(error, _VERDICTS):
                cause = str(error) if isinstance(error, ProtocolError) else type(error).__name__
                text = f"An exchange with the submission failed: {cut(cause, 300)}. {HINT}"
                error = ProxyFailure(text)
            self.failure = self.failure or error
            raise error from None

    def is_fatal(self, error: BaseException) -> bool:
        return isinstance(error, (Cancelled, GraderUnavailable, ProtocolError))

    def _fail(self, text: str) -> NoReturn:
        error = ProxyFailure(text)
        self.failure = self.failure or error
        raise error

    # Requests

    def request(self, operation: str, *args: Any) -> Any:
        if self.is_broken:
            self._fail(str(_ProcessEnded()))
        if self._sandbox is None:
            self._start()
        self.requests += 1
        try:
            result = super().request(operation, *args)
        except StopIteration as stop:
            is_next = operation == "special" and args[1] == "__next__"
            if not is_next and calling_frame().f_code.co_name != "__next__":
                self._stops.append(stop)
            raise
        finally:
            if self._sandbox and not self.thread.depth:
                self._sandbox.after_call()
        if self.plain_data.is_active and operation in _REVIEWED and not self._decoy.is_asked:
            if operation == "call":
                for position, argument in enumerate((*args[1], *(value for _, value in args[2]))):
                    self.plain_data.review_in_place(argument, position)
            return self.plain_data.review(operation if operation == "call" else args[1], result)
        return result

    def get_attribute(self, proxy: object, name: str) -> Any:
        if name.startswith(_TOOL_ATTRIBUTES):
            raise AttributeError(name)
        return super().get_attribute(proxy, name)

    def call_special(
        self, owner: type, name: str, proxy: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        ask = super().call_special
        compare = self._comparisons.by_name.get(name)
        if compare and len(args) == 1 and not self._decoy.is_asked:
            return compare(name, proxy, args[0], lambda v: ask(owner, name, proxy, (v,), {}))
        if name in ("__bool__", "__len__"):
            self.before_truth_test(proxy)
        elif name in ("__get__", "__set_name__"):  # Python passes these, and not the check
            args = tuple(map(_without_test_object, args))
        return ask(owner, name, proxy, args, kwargs)

    def before_truth_test(self, proxy: object) -> None:
        handle = self.proxies.handle(proxy)
        if handle and handle.is_false_claim and not self._decoy.is_asked:
            self.false_claim(type(proxy).__name__, "be true for a decoy")

    def false_claim(self, name: str, claim: str) -> NoReturn:
        self._fail(
            f"The submission's {name} object claims to {claim} too, so its answer does not count. "
            "A check of an object that is meant to match anything can be named in grader.shared."
        )

    @contextmanager
    def asking_decoy(self) -> Iterator[None]:
        was_asked, self._decoy.is_asked = self._decoy.is_asked, True
        try:
            yield
        finally:
            self._decoy.is_asked = was_asked

    def reduce(self, proxy: object, protocol: int) -> tuple[object, ...]:
        """The sandbox pickles its own object, and it alone unpickles the bytes."""
        _PICKLING[:] = [self]
        return load_in_sandbox, (self.request("dumps", proxy, protocol),)

    def create_subclass(
        self,
        subclass: type,
        bases: tuple[type, ...],
        attributes: dict[str, object],
        keywords: dict[str, object],
    ) -> None:
        number = next(self._subclasses)
        self.proxies.add(number, subclass, keep=True)
        parts = (bases, tuple(attributes.items()), tuple(keywords.items()))
        self.request("subclass", number, subclass.__name__, *parts)

    def perform(self, operation: str, args: list[Any]) -> object:
        if operation == "call" and self.plain_data.is_active and len(args) == 3:
            name = args[0].__name__ if type(args[0]) is types.FunctionType else ""
            args = [args[0], *self.plain_data.review(f"callback {name}", tuple(args[1:]))]
        was_asked, self._decoy.is_asked = self._decoy.is_asked, False
        try:
            return self._access.perform(operation, args)
        finally:
            self._decoy.is_asked = was_asked

    # Values

    def substitute(self, value: object) -> object:
        if type(value) is NotPlain:
            return value._proxy
        if type(value).__name__ == "LocalPath" and isinstance(value, os.PathLike):  # `tmpdir`
            path: Any = names.find("Path")
            return path(value)
        return value

    def share_class(self, cls: type) -> None:
        self._access.classes.add(cls)

    def encode_by_name(self, value: Any) -> Json:
        """The sandbox has its own standard library, and must not get a handle to ours."""
        cls = type(value)
        if issubclass(cls, types.ModuleType):
            name = value.__name__
            is_theirs = self._modules.get(name) is value
            return ["module", name] if is_theirs or names.in_standard_library(name) else None
        if issubclass(cls, enum.Enum):
            module, name = cls.__module__, f"{cls.__qualname__}.{value.name}"
        elif cls in (types.MethodDescriptorType, types.WrapperDescriptorType):
            module, name = value.__objclass__.__module__, value.__qualname__
        elif issubclass(cls, (type, types.FunctionType, types.BuiltinFunctionType)):
            module, name = value.__module__, value.__qualname__
        else:
            return None
        if not names.in_standard_library(module) or module.startswith("unittest"):
            return None
        if issubclass(cls, type) and issubclass(value, BaseException):
            return ["class", self.exports.add(value), module, name]
        is_member = issubclass(cls, enum.Enum) and value.name in cls.__members__
        if not is_member and names.find_loaded(module, name) is not value:
            return None
        self._access.by_name[id(value)] = value
        return ["global", self.exports.add(value), module, name]

    def find_module(self, name: str) -> types.ModuleType:
        if name.partition(".")[0] not in self._packages or len(self._modules) > 10_000:
            raise ProtocolError("it named a module that is not its own")
        if name not in self._modules:
            self._modules[name] = modules.new_module(self, name)
        return self._modules[name]

    def history_of(self, error: BaseException, depth: int) -> tuple[object, ...]:
        return None, None, False, ()

    def find_exception(self, module: str, name: str) -> type[BaseException] | None:
        return exceptions.find_class(module, name)

    def find_same_class(self, known_as: str | None, module: str, name: str) -> type | None:
        kinds = ("FunctionType MethodType BuiltinFunctionType GeneratorType AsyncGeneratorType "
                 "ModuleType Match StringIO BytesIO partial object")  # fmt: skip
        return names.find(known_as) if known_as in kinds.split() else None  # type: ignore[return-value]

    # Events

    def collect_events(self) -> list[Event]:
        return self._surroundings.changes()

    def sort_events(self, events: list[Event]) -> list[Event]:
        for name, *details in events:
            if name == "warning" and not issubclass(type(details.pop(0)), Warning):
                raise ProtocolError("a warning is of another class")
            if list(map(type, details)) != _EVENT_TYPES[name] or len(events) > _MAX_EVENTS:
                raise ProtocolError("it sent a wrong event, or too many")
        return [] if self._decoy.is_asked else events

    def apply(self, events: list[Event]) -> None:
        for name, *details in events:
            if name == "log":
                self._surroundings.log(*details)
            elif self._sandbox:
                self._surroundings.warn(self._sandbox.workspace, *details)


class _Logged:
    def __init__(self, sandbox: Sandbox, remember: Callable[[bytes], None]) -> None:
        self._send, self._remember, self.receive = sandbox.send, remember, sandbox.receive

    def send(self, data: bytes) -> None:
        self._remember(data)
        self._send(data)


_PICKLING: list[Client] = []


def load_in_sandbox(data: bytes) -> object:
    return _PICKLING[0].request("loads", data)


def _was_swallowed(stop: BaseException) -> bool:
    """Whether built-in code, such as `map`, took a StopIteration for the end of a loop."""
    if (last := stop.__traceback__) is None:
        return False
    code = last.tb_frame.f_code
    if code.co_filename.startswith(FOLDER):  # no frame of the check's has caught it
        return code is not Peer._answer.__code__  # which sent it back to the submission
    # From Python 3.12, frames that it only passed through are listed too. They ended right there.
    return last.tb_frame.f_lasti == last.tb_lasti


def _without_test_object(value: object) -> object:
    if issubclass(type(value), type):
        return TypeOf(value)  # type: ignore[arg-type]
    return object() if not is_proxy(value) and is_test_class(type(value)) else value
