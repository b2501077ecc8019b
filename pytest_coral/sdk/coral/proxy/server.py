"""The sandbox's end: it imports the submission, and does to its objects what the checks ask."""

from __future__ import annotations

import os
import select
import socket
import sys
import types
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

from ..forks import flush, flush_files
from ..sandbox.modules import Importer
from ..sandbox.policy import LaunchRequest, inside
from . import access, classes, exceptions, names
from .channel import Closed, Json
from .lookalike import lookalike
from .operations import OPERATIONS, Pairs
from .peer import Event, Peer
from .spin import Spinner
from .surroundings import SandboxSurroundings

_REGISTER = "__register_subclass__"
_MAX_CAUSES_DEPTH = 12


class _Socket:
    def __init__(self, channel: socket.socket, *, spin: bool) -> None:
        self._channel, self._spinner = channel, Spinner(enabled=spin)
        self._events = select.poll()
        self._events.register(channel, select.POLLIN)

    def send(self, data: bytes) -> None:
        try:  # what was printed must arrive before the reply
            sys.stdout.flush()
            sys.stderr.flush()
        except (AttributeError, OSError, ValueError):
            flush()
        self._channel.sendall(data)

    def receive(self) -> bytes:
        self._spinner.poll(self._events)
        return self._channel.recv(1 << 16)


def serve(importer: Importer, request: LaunchRequest) -> NoReturn:
    workspace = request["cwd"]
    channel = socket.socket(fileno=3)
    channel.set_inheritable(False)
    server = Server(workspace)
    server.connect(_Socket(channel, spin=request["spin"]))
    for folder in (workspace, f"{workspace}/src"):
        if os.path.isdir(folder):
            importer.search_first(folder)
    server.serve(0)
    os._exit(0)


class Server(Peer):
    def __init__(self, workspace: str) -> None:
        super().__init__(sign=-1)
        self._workspace, self._pid = workspace, os.getpid()
        self._packages: set[str] = set()
        self._globals: dict[int, tuple[int, object]] = {}
        """Our copies of what the worker sent by name, with the worker's handle for each."""
        self._surroundings = SandboxSurroundings()
        self._operations: dict[str, Callable[..., object]] = {
            **OPERATIONS,
            "import": self._import,
            "exists": _exists,
            "describe": lambda n: classes.describe(self.exports.objects[n], lambda _: True),  # type: ignore[arg-type]
            "subclass": self._subclass,
            "lookalike": lookalike,
            "dumps": lambda value, protocol: import_module("pickle").dumps(value, protocol),
            "loads": lambda data: import_module("pickle").loads(data),
        }

    def perform(self, operation: str, args: list[Any]) -> object:
        try:
            return self._operations[operation](*args)
        finally:
            if os.getpid() != self._pid:  # the submission forked, and this is the child
                os._exit(0)

    def _import(self, name: str) -> bool:
        """Return whether it is a package."""
        top = name.partition(".")[0]
        if top not in self._packages:
            # An installed package of the same name must not answer for the submission.
            spec = find_spec(top)
            places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
            if not any(place and inside(place, self._workspace) for place in places):
                raise ModuleNotFoundError(f"No module named {top!r} in the submission", name=top)
        try:
            module = import_module(name)
        except Exception:
            raise
        except BaseException as error:  # or `sys.exit()` would end pytest
            raise ImportError(f"Importing {name} raised {error!r}", name=name) from error
        self._packages.add(top)
        return hasattr(module, "__path__")

    def _subclass(
        self, number: int, name: str, bases: tuple[type, ...], attributes: Pairs, keywords: Pairs
    ) -> None:
        exports = self.exports

        class Register:
            """Hooks may pass the class to the worker before the `class` statement ends."""

            def __set_name__(self, owner: type, _: str) -> None:
                exports.add(owner, number)
                type.__delattr__(owner, _REGISTER)

        def fill(namespace: dict[str, object]) -> None:
            for key, value in ((_REGISTER, Register()), *attributes):
                namespace[key] = value

        types.new_class(name, bases, dict(keywords), fill)

    # A check's objects keep their private attributes. Those that the submission sets stay here.

    def get_attribute(self, proxy: object, name: str) -> Any:
        if isinstance(type(proxy), classes.ProxyClass):
            own = object.__getattribute__(proxy, "__dict__")
            if name == "__dict__":
                own.update(self.request("vars", proxy))
                if not callable(proxy):
                    self.proxies.keep(proxy)
                return own
            if name in own and not access.is_public(name):
                return own[name]
            if name in own:
                with suppress(AttributeError):
                    return super().get_attribute(proxy, name)
                return own[name]
        return super().get_attribute(proxy, name)

    def call_special(
        self, owner: type, name: str, proxy: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> Any:
        if name in ("__setattr__", "__delattr__") and not access.is_public(args[0]):
            own = object.__getattribute__(proxy, "__dict__")
            own.pop(args[0], None)
            own.update([args] if name == "__setattr__" else [])
            return self.proxies.keep(proxy)
        return super().call_special(owner, name, proxy, args, kwargs)

    def encode_by_name(self, value: object) -> Json:
        if id(value) in self._globals:
            return ["yours", self._globals[id(value)][0]]
        if isinstance(value, types.ModuleType):
            name = value.__name__
            if name.partition(".")[0] in self._packages and sys.modules.get(name) is value:
                return ["module", name]
        return None

    def find_module(self, name: str) -> object:
        module = import_module(name)
        if not names.in_standard_library(name):
            self._packages.add(name.partition(".")[0])
        return module

    def find_global(self, number: int, module: str, name: str) -> object:
        found: object = import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
        self._globals[id(found)] = (number, found)
        return found

    def history_of(self, error: BaseException, depth: int) -> tuple[object, ...]:
        causes = (error.__cause__, error.__context__) if depth < _MAX_CAUSES_DEPTH else (None, None)
        return (*causes, error.__suppress_context__, exceptions.frames_of(error.__traceback__))

    def find_exception(self, module: str, name: str) -> type[BaseException] | None:
        found = self._library_class(module, name)
        return found if found and issubclass(found, BaseException) else None

    def find_same_class(self, known_as: str | None, module: str, name: str) -> type | None:
        if known_as == "MethodType":  # `inspect` would look for its private parts
            return None
        return names.find(known_as) if known_as else self._library_class(module, name)  # type: ignore[return-value]

    @staticmethod
    def _library_class(module: str, name: str) -> type | None:
        if module.startswith("unittest"):
            return None
        if names.in_standard_library(module):
            with suppress(ImportError):
                import_module(module)
        found = names.find_loaded(module, name)
        return found if isinstance(found, type) else None

    def collect_events(self) -> list[Event]:
        return self._surroundings.take_events()

    def sort_events(self, events: list[Event]) -> list[Event]:
        for event in events:
            self._surroundings.adopt(*event)
        return []

    def apply(self, events: list[Event]) -> None:
        """None is left over from `sort_events`."""

    def is_fatal(self, error: BaseException) -> bool:
        return False

    def broken(self, error: BaseException) -> NoReturn:
        is_over = isinstance(error, (Closed, ConnectionError))
        if not is_over:
            os.write(2, f"A value cannot cross: {error!r}. {exceptions.HINT}\n".encode())
        flush_files()
        flush()
        os._exit(0 if is_over else 1)


def _exists(name: str) -> bool:
    return name in sys.modules or find_spec(name) is not None
