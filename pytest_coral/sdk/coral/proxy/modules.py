"""The submission's modules as a check imports them."""

from __future__ import annotations

import builtins
import dis
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from typing import Any, Protocol

from .classes import INFO, Connection, is_proxy

_LOCAL = frozenset({"__name__", "__spec__", "__loader__", "__path__", "__class__"})
_STAR_IMPORTS = ("IMPORT_STAR", "CALL_INTRINSIC_1")
# In a test file or a conftest.py, pytest and unittest act on names that start so.
_HOOKS = (
    "pytest",
    "setup_",
    "teardown_",
    "setUp",
    "tearDown",
    "collect_ignore",
    "load_tests",
    "__",
)


class Client(Connection, Protocol):
    star_names: Callable[[str, list[str]], Collection[str]]

    def import_module(self, name: str) -> types.ModuleType: ...


def new_module(client: Client, name: str) -> types.ModuleType:
    class ProxyModule(types.ModuleType):
        def __getattribute__(self, attribute: str) -> Any:
            if attribute in _LOCAL or attribute == "__warningregistry__":
                return super().__getattribute__(attribute)
            own = super().__getattribute__("__dict__").get(attribute)
            if type(own) is types.ModuleType:  # the tests, if they lie inside the package
                return own
            if attribute == "__dict__":
                return _Namespace(self)
            if attribute == "__all__" and _is_star_import(frame := sys._getframe(1)):
                return _star_names(client, self, frame)
            if _is_import_system(sys._getframe(1)) and attribute.startswith("__"):
                return super().__getattribute__(attribute)
            return client.get_attribute(self, attribute)

        def __setattr__(self, attribute: str, value: object) -> None:
            if attribute in _LOCAL or _is_import_system(sys._getframe(1)):
                super().__setattr__(attribute, value)
            else:
                client.request("setattr", self, attribute, value)

        def __delattr__(self, attribute: str) -> None:
            client.request("delattr", self, attribute)

        def __dir__(self) -> Any:
            return client.request("dir", self)

        def __repr__(self) -> str:
            return f"<module {name!r} of the submission>"

    return ProxyModule(name)


class _Namespace(Mapping[str, object]):
    def __init__(self, module: types.ModuleType) -> None:
        self._module = module

    def __getitem__(self, name: str) -> object:
        try:
            return getattr(self._module, name)
        except AttributeError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(dir(self._module))

    def __len__(self) -> int:
        return len(dir(self._module))


def _is_import_system(frame: types.FrameType) -> bool:
    return frame.f_code.co_filename.startswith("<frozen importlib")


def _is_star_import(frame: types.FrameType) -> bool:
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in _STAR_IMPORTS


def _star_names(client: Client, module: types.ModuleType, frame: types.FrameType) -> list[str]:
    """`import *` lets the submission choose names in the check's file, such as `abs`."""
    try:
        offered = list(client.get_attribute(module, "__all__"))
    except AttributeError:
        offered = [name for name in dir(module) if not name.startswith("_")]
    trusted = client.star_names(module.__name__, offered)
    chosen = []
    for name in offered:
        if type(name) is not str or name.startswith(_HOOKS) or not name.isidentifier():
            continue
        if name not in trusted:
            present = frame.f_globals.get(name, module)
            if not (present is module or is_proxy(present) or _is_proxy_class(present)):
                continue
            if name in vars(builtins) and name in _names_used(frame.f_code):
                raise ImportError(
                    f"`from {module.__name__} import *` would replace the built-in {name}, which "
                    "the check uses. That is allowed only where grader.reference does it too.",
                    name=module.__name__,
                )
        chosen.append(name)
    return chosen


def _is_proxy_class(value: object) -> bool:
    return issubclass(type(value), type) and value in INFO


def _names_used(code: types.CodeType) -> set[str]:
    loads = ("LOAD_NAME", "LOAD_GLOBAL")
    used = {each.argval for each in dis.get_instructions(code) if each.opname in loads}
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    return used.union(*map(_names_used, inner))


class Finder:
    """On `sys.meta_path`, it makes `import` give proxies for some top-level names."""

    def __init__(
        self, client: Client, packages: Collection[str], is_ours: Callable[[str], bool]
    ) -> None:
        self._client, self._packages, self._is_ours = client, packages, is_ours

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        top, dot, _ = name.partition(".")
        if top not in self._packages or self._is_ours(name):
            return None
        # No other finder may look for a top-level name. A proxy's `__path__` is empty.
        if dot and not self._client.request("exists", name):
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> types.ModuleType:
        return self._client.import_module(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        """The sandbox has run it."""
