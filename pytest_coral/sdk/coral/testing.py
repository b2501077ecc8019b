"""The types of a test suite's fixtures, for annotations and editors."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from .errors import MissingProgram, SubmissionError
from .sandbox.conversation import Conversation
from .sandbox.policy import inside
from .sandbox.runner import Runner, check_timeout
from .sandbox.service import Server, serving
from .text import decode

__all__ = ["Credit", "LiveModule", "Server", "SetScore", "Submission", "SubmissionError"]


class Credit(Protocol):
    def __call__(self, fraction: float) -> None:
        """Give this check a fraction of its weight, from 0 to 1, provided that it passes."""


class SetScore(Protocol):
    def __call__(
        self, value: float, explanation: str = "", metadata: Mapping[str, object] | None = None
    ) -> None:
        """Set the submission's score."""


class Submission:
    """The `submission` fixture. Everything that it runs is in the sandbox."""

    def __init__(self, runner: Runner, importer: Callable[[str], Any] | None = None) -> None:
        self._runner, self._importer = runner, importer
        self._modules: dict[str, LiveModule] = {}

    def __repr__(self) -> str:
        return "submission"

    @property
    def path(self) -> Path:
        """The workspace. A check may put input files here."""
        self._runner.note_received()
        return Path(self._runner.paths["workspace"])

    def call(self, file: str | Path, function: str, /, *args: object, **kwargs: object) -> Any:
        """Call a function in a new process, and return its plain data."""
        return self._runner.call(self._program(file), function, args, kwargs)

    def run_program(
        self,
        file: str | Path,
        *args: object,
        input: str | bytes | None = None,
        timeout: float | None = None,
        cwd: str | Path | None = None,
        text: bool = True,
    ) -> subprocess.CompletedProcess[Any]:
        """Run a Python file. A non-zero exit status raises nothing."""
        return self._runner.run_program(
            self._program(file), args, input=input, timeout=timeout, cwd=cwd, text=text
        )

    def run(
        self,
        argv: Sequence[str | Path],
        input: str | bytes | None = None,
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        cwd: str | Path | None = None,
        text: bool = True,
    ) -> subprocess.CompletedProcess[Any]:
        """Run any command in the workspace. One that does not exist has status 127."""
        return self._runner.run(argv, input=input, env=env, timeout=timeout, cwd=cwd, text=text)

    def start(
        self,
        argv: Sequence[str | Path],
        port: int,
        *,
        env: Mapping[str, str] | None = None,
        timeout: float = 30,
        cwd: str | Path | None = None,
    ) -> AbstractContextManager[Server]:
        """Run a server for a `with` block, which begins once it listens on this TCP port."""
        if not (isinstance(port, int) and 1024 <= port <= 65535):
            raise ValueError(f"port must be a whole number from 1024 to 65535, not {port!r}")
        check_timeout(timeout)
        request = self._runner.command_request(argv, env, cwd)
        request["env"].setdefault("PYTHONUNBUFFERED", "1")  # so that `output` is up to date
        request["port"] = port
        return serving(self._runner.launches, request, timeout)

    def module(self, file: str | Path) -> LiveModule:
        """Load a file in one process, which lives as long as the check or fixture that asked."""
        name = self._program(file)
        if name not in self._modules:
            conversation = Conversation(self._runner.launches, name, live=True)
            try:
                functions = conversation.call(None, (), {})
            except SubmissionError:
                conversation.close()
                raise
            listed = functions if isinstance(functions, list) else []
            self._modules[name] = LiveModule(conversation, Path(name).stem, listed)
        return self._modules[name]

    def import_module(self, name: str) -> Any:
        """A proxy of a module in the workspace or its `src/`, whose objects stay in the sandbox."""
        if not (isinstance(name, str) and all(part.isidentifier() for part in name.split("."))):
            raise TypeError(f"import_module() takes a name such as 'package.module', not {name!r}")
        assert self._importer
        return self._importer(name)

    def read(self, path: str | Path) -> str:
        """The text of a file in the workspace, with bytes that are not UTF-8 replaced."""
        full = os.path.realpath(self.path / path)
        if not inside(full, str(self.path)):
            raise SubmissionError(f"{path} leads out of the submission.", "rejected")
        if not os.path.isfile(full):
            raise SubmissionError(f"The submission has no file {path}.")
        try:
            return decode(Path(full).read_bytes())
        except PermissionError:
            raise SubmissionError(f"The submission made {path} unreadable.") from None

    def _program(self, file: str | Path) -> str:
        try:
            self._runner.find(file)
        except MissingProgram as error:  # which pytest.raises(OSError) would take for a pass
            raise SubmissionError(str(error), error.reason) from None
        return os.fspath(file)

    def _swap_modules(self, modules: dict[str, LiveModule]) -> dict[str, LiveModule]:
        earlier, self._modules = self._modules, modules
        return earlier


class LiveModule:
    """A loaded file of the submission, whose functions are called as attributes.

    A `with` block ends its process early. After that, or a crash, the next call starts another.
    """

    def __init__(self, conversation: Conversation, name: str, functions: list[object]) -> None:
        self.__conversation = conversation
        self.__functions = [each for each in functions if isinstance(each, str)]
        self.__name = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_pytest")):
            raise AttributeError(name)
        if name not in self.__functions:
            raise _NoSuchFunction(f"{self.__name}: there is no function {name}()")
        return _Function(self.__conversation, name)

    def __enter__(self) -> LiveModule:
        return self

    def __exit__(self, *_: object) -> None:
        self.__conversation.close()

    def __repr__(self) -> str:
        return self.__name


class _NoSuchFunction(SubmissionError, AttributeError):
    """An AttributeError, so that `hasattr` works."""


class _Function:
    def __init__(self, conversation: Conversation, name: str) -> None:
        self._conversation = conversation
        self.__name__ = name

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self._conversation.call(self.__name__, args, kwargs)

    def __repr__(self) -> str:
        return self.__name__
