"""Run a program as it is, and note what the grader asks of it and what it answers.

Notes are JSON lines in a folder that the audit opens to the sandbox for this purpose.
"""

from __future__ import annotations

import atexit
import builtins
import functools
import json
import os
import sys
import tempfile
import types
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import NoReturn, Protocol, TypeGuard, runtime_checkable

from .replay import fingerprint

_HERE = os.path.dirname(os.path.abspath(__file__))
_NOTES = os.path.join(_HERE, "notes.jsonl")
_MAX_BYTES = 4 * 2**20
_MAX_SCANS = 100


class _NotPlain(Exception):
    pass


@runtime_checkable
class _Frame(Protocol):
    """What is used of a pandas frame, as pandas may not be installed."""

    columns: Iterable[object]
    index: Iterable[object]

    def astype(self, dtype: type) -> _Frame: ...

    def to_numpy(self) -> Iterable[Iterable[object]]: ...


def record(namespace: dict[str, object], name: str) -> None:
    """Run the original of the file `name` in its module's namespace."""
    with open(os.path.join(_HERE, "originals", name), "rb") as file:
        path = os.path.abspath(str(namespace.get("__file__", name)))
        code = compile(file.read(), path, "exec", dont_inherit=True)
    _note({"event": "load", "file": name})
    recorder = _Recorder(name, os.path.dirname(path))
    if os.path.abspath(getattr(sys.modules["__main__"], "__file__", "")) == path:
        recorder.run_script(code, namespace)
    else:
        recorder.import_module(code, namespace)


def _note(note: dict[str, object]) -> None:
    with open(_NOTES, "ab", buffering=0) as file:
        file.write(json.dumps(note).encode() + b"\n")


def _is_full() -> bool:
    return os.path.getsize(_NOTES) > _MAX_BYTES


def _plain(value: object, depth: int = 0) -> object:
    """A value as JSON: itself, or a mapping with its `kind` and its `items`."""
    library = type(value).__module__.partition(".")[0]

    def each(values: Iterable[object]) -> list[object]:
        return [_plain(part, depth + 1) for part in values]

    if depth > 40:
        raise _NotPlain("a value nested over 40 deep")
    if library == "pandas" and isinstance(value, _Frame):
        rows, keys = each(map(list, value.astype(object).to_numpy())), each(value.columns)
        return {"kind": "frame", "items": rows, "keys": keys, "index": each(value.index)}
    if library == "pandas" and hasattr(value, "index") and hasattr(value, "tolist"):
        return {"kind": "series", "items": each(value.tolist()), "index": each(value.index)}
    if hasattr(value, "tolist") and hasattr(value, "dtype"):
        if not isinstance(items := value.tolist(), list):
            return _plain(items, depth + 1)
        return {"kind": "array", "items": each(items), "dtype": str(value.dtype).split(".")[-1]}
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, bytes):
        return {"kind": "bytes", "hex": value.hex()}
    if isinstance(value, dict):
        return {"kind": "dict", "items": each(value.values()), "keys": each(value)}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return {"kind": kind.__name__, "items": each(value)}
    raise _NotPlain(f"a {type(value).__name__}")


class _StdoutCapture:
    """Diverts standard output into a file, and passes it on when it is closed."""

    def __init__(self) -> None:
        sys.stdout.flush()
        self.file, path = tempfile.mkstemp(dir=_HERE)
        os.unlink(path)
        self.real = os.dup(1)
        os.dup2(self.file, 1)

    def position(self) -> int:
        sys.stdout.flush()
        return os.lseek(self.file, 0, os.SEEK_CUR)

    def close(self, since: int = 0) -> str:
        data = os.pread(self.file, self.position(), 0)
        os.dup2(self.real, 1)
        with open(self.real, "wb") as real:
            real.write(data)
        os.close(self.file)
        return data[since:].decode(errors="replace")


class _Recorder:
    busy = False
    """Whether the program is running, in any of its files. Its calls to itself are not noted."""

    def __init__(self, name: str, home: str) -> None:
        self.name, self.home = name, home
        self.known = {} if _Recorder.busy else self.scan()
        self.functions: dict[str, object] = {}
        self.scans = 0
        self.capture: _StdoutCapture | None = None
        self.quiet_from = 0

    def scan(self) -> dict[str, tuple[int, int]]:
        found = {}
        for folder, _, names in os.walk(self.home):
            for path in (os.path.join(folder, name) for name in names):
                if os.path.isfile(path) and not path.endswith(".pyc"):
                    found[path] = os.stat(path).st_mtime_ns, os.stat(path).st_size
        return found

    def written(
        self, arguments: Sequence[object], before: list[str]
    ) -> list[tuple[str | int, str]]:
        """The files written since the last scan: by argument where one names them, else by name."""
        self.scans += 1
        earlier = self.known
        self.known = self.scan() if self.scans < _MAX_SCANS else {}
        changed = [path for path, status in self.known.items() if earlier.get(path) != status]
        places: dict[str, str | int] = {path: os.path.relpath(path, self.home) for path in changed}
        for place, argument in enumerate(arguments):
            if _is_file(argument):
                path = os.path.abspath(argument)
                if path in places or fingerprint(argument) != before[place]:
                    places[path] = place
        files = []
        for path, where in places.items():
            with open(path, "rb") as file:
                files.append((where, file.read(_MAX_BYTES).hex()))
        return files

    def run_script(self, code: types.CodeType, namespace: dict[str, object]) -> None:
        given = sys.stdin.buffer.read()
        with tempfile.TemporaryFile(dir=_HERE) as again:
            again.write(given)
            again.seek(0)
            os.dup2(again.fileno(), 0)
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        arguments = sys.argv[1:]
        before = list(map(fingerprint, arguments))
        note = self.begin(None, [arguments, given], [*arguments, given.splitlines()])
        note.update(has_input=bool(arguments or given), arity=len(arguments))
        capture = _StdoutCapture()
        _Recorder.busy = True
        try:
            exec(code, namespace)
        except BaseException as error:
            status = error.code if isinstance(error, SystemExit) else 1
            if status:
                note["raises"] = ["SystemExit", status if type(status) is int else 1]
            raise
        finally:
            printed = capture.close()
            if printed.split() == (given.decode(errors="replace").split() or arguments):
                note["echoes"] = [0]
            _note({**note, "stdout": printed, "files": self.written(arguments, before)})

    def import_module(self, code: types.CodeType, namespace: dict[str, object]) -> None:
        nested, _Recorder.busy = _Recorder.busy, True
        try:
            exec(code, namespace)
        finally:
            _Recorder.busy = nested
        if nested:
            return
        for name, value in list(namespace.items()):
            is_function = isinstance(value, types.FunctionType) or hasattr(value, "__wrapped__")
            if is_function and callable(value) and not name.startswith("_"):
                self.functions[name] = value
                namespace[name] = self.wrap(name, value, namespace)
        if os.path.exists(os.path.join(_HERE, "capture")):
            self.listen()

    def listen(self) -> None:
        """Note what the code that imported the program prints, after the program's last call."""
        self.capture, owner, leave = _StdoutCapture(), os.getpid(), os._exit

        def finish() -> None:
            capture, self.capture = self.capture, None
            if capture and os.getpid() == owner:
                _note({"event": "printed", "text": capture.close(self.quiet_from)})

        def finish_and_leave(status: int) -> NoReturn:
            finish()
            leave(status)

        atexit.register(finish)
        os._exit = finish_and_leave

    def begin(self, function: str | None, inputs: object, parts: list[object]) -> dict[str, object]:
        parts = parts + [v for part in parts if isinstance(part, dict) for v in part.values()][:50]
        sized = [
            part
            for part in parts
            if isinstance(part, Sized)
            if isinstance(part, (list, tuple, dict)) or getattr(part, "ndim", False)
        ]
        note = {"event": "call", "file": self.name, "function": function}
        return {**note, "key": fingerprint(inputs), "sizes": list(map(len, sized))}

    def wrap(
        self, name: str, function: Callable[..., object], namespace: dict[str, object]
    ) -> object:
        @functools.wraps(function)
        def wrapper(*args: object, **kwargs: object) -> object:
            if _Recorder.busy or _is_full():
                return function(*args, **kwargs)
            arguments = [*args, *kwargs.values()]
            before = [fingerprint(part) if _is_file(part) else "" for part in arguments]
            note = self.begin(name, [args, kwargs], arguments)
            note.update(has_input=bool(arguments), arity=len(arguments))
            note["dimensions"] = _dimensions(args, kwargs)
            # The program must meet its own functions, which it may pickle or compile.
            wrappers = {known: namespace.get(known) for known in self.functions}
            namespace.update(self.functions)
            _Recorder.busy = True
            try:
                value = function(*args, **kwargs)
                try:
                    note["value"] = _plain(value)
                    note["echoes"] = _echoes(value, arguments)
                except _NotPlain as error:
                    note["not_plain"] = str(error)
                return value
            except Exception as error:
                kind = next(k for k in type(error).__mro__ if hasattr(builtins, k.__name__))
                note["raises"] = [kind.__name__, str(error)]
                raise
            finally:
                _Recorder.busy = False
                namespace.update(wrappers)
                _note({**note, "files": self.written(arguments, before)})
                self.quiet_from = self.capture.position() if self.capture else 0

        return wrapper


def _dimensions(args: tuple[object, ...], kwargs: dict[str, object]) -> list[tuple[str, int]]:
    """The sizes in an input. They let a cheap answer fit an input that was never recorded."""
    named = {f"args[{index}]": value for index, value in enumerate(args)}
    named.update({f"kwargs[{name!r}]": value for name, value in kwargs.items()})
    found = []
    for name, value in named.items():
        if isinstance(shape := getattr(value, "shape", None), tuple):
            found += [(f"{name}.shape[{axis}]", int(size)) for axis, size in enumerate(shape)]
        elif isinstance(value, (list, tuple)):
            found.append((f"len({name})", len(value)))
            if value and isinstance(value[0], (list, tuple)):
                found.append((f"len({name}[0])", len(value[0])))
        elif type(value) is int:
            found.append((name, value))
    return found


def _echoes(answer: object, arguments: list[object]) -> list[int]:
    alike = [index for index, value in enumerate(arguments) if type(value) is type(answer)]
    return [index for index in alike if fingerprint(arguments[index]) == fingerprint(answer)]


def _is_file(value: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, (str, os.PathLike)) and os.path.isfile(value)
