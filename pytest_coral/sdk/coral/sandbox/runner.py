"""Run a submission for a grader. `TaskGrader`, the `submission` fixture and packs all use this."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..errors import SubmissionError
from ..text import cut, decode, ending
from .conversation import Conversation
from .launch import LaunchSocket
from .launches import Handle, Launches
from .paths import SandboxPaths, shared_request
from .policy import BOOT, LaunchRequest, inside
from .state import GradingState


class LaunchTimeout(SubmissionError, subprocess.TimeoutExpired):
    """A launch ran for longer than its own `timeout`."""

    reason = "timeout"

    def __init__(self, done: Completed, timeout: float) -> None:
        super().__init__(f"{' '.join(done.args)[:200]} timed out after {timeout:g}s.")
        self.cmd, self.timeout = done.args, timeout
        self.output, self.stderr = done.stdout, done.stderr


class Completed(subprocess.CompletedProcess[Any]):
    """Its output is `str`, or `bytes` after `text=False`."""

    def check_returncode(self) -> None:
        """Raise SubmissionError, which is the submission's failure, on a non-zero status."""
        if self.returncode:
            errors = self.stderr if isinstance(self.stderr, str) else decode(self.stderr)
            text = f"{self.args[0]} {ending(self.returncode)}\n{cut(errors, 4000)}"
            raise SubmissionError(text.rstrip())


def check_timeout(timeout: object) -> None:
    if not (isinstance(timeout, (int, float)) and timeout > 0):
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")


class Runner(GradingState):
    def __init__(
        self,
        launch_socket: LaunchSocket,
        paths: SandboxPaths,
        *,
        trace: Callable[[dict[str, object]], None] | None = None,
        echo: Callable[[int, bytes], None] | None = None,
    ) -> None:
        """`echo` gets what a called function prints."""
        super().__init__(paths, trace)
        self.launches = Launches(self, launch_socket, echo)

    def start_clock(self, timeout: float | None) -> None:
        """Stop the submission after this many seconds from now, and let the grader go on."""
        self._timeout = timeout
        if timeout:
            self.deadline = self.launches.guard.deadline = time.monotonic() + timeout

    def extend_deadline(self, seconds: float) -> None:
        if self.deadline:
            self.deadline = self.launches.guard.deadline = self.deadline + seconds

    @contextmanager
    def cpu_limit(self, seconds: float) -> Iterator[None]:
        """Give the launches in this block another limit on CPU time, as a compiler may need."""
        limits = self.paths["policy"]["limits"]
        usual, limits["cpu_time"] = limits["cpu_time"], seconds
        try:
            yield
        finally:
            limits["cpu_time"] = usual

    def call(
        self,
        file: str,
        function: str,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
        answer: Callable[[Any], object] | None = None,
    ) -> Any:
        """Call a function in a process of its own. `answer` replies to `callee.ask`."""
        return Conversation(self.launches, file, live=False).call(
            function, args, kwargs or {}, answer
        )

    def run_program(
        self,
        file: str,
        args: Sequence[object] = (),
        *,
        input: str | bytes | None = None,
        timeout: float | None = None,
        cwd: str | os.PathLike[str] | None = None,
        text: bool = True,
    ) -> Completed:
        self.note_test_runner([os.fspath(file)], self.find(file))
        argv = [os.fspath(file), *map(str, args)]
        request: LaunchRequest = {"script": argv}
        if cwd is not None:
            request = {"script": [self.find(file), *argv[1:]], "chdir": self._find_folder(cwd)}
        return self._complete("program", argv, request, input, timeout, text=text)

    def run(
        self,
        argv: Sequence[object],
        *,
        input: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        read: Sequence[str | os.PathLike[str]] = (),
        write: Sequence[str | os.PathLike[str]] = (),
        timeout: float | None = None,
        cwd: str | os.PathLike[str] | None = None,
        text: bool = True,
    ) -> Completed:
        """Run any command in the workspace. `read` and `write` open more paths to it."""
        request = self.command_request(argv, env, cwd)
        request["read"] = [os.path.realpath(path) for path in read]
        request["write"] = [os.path.realpath(path) for path in write]
        return self._complete("run", request["argv"], request, input, timeout, text=text)

    def command_request(
        self,
        argv: Sequence[object],
        env: Mapping[str, str] | None,
        cwd: str | os.PathLike[str] | None,
    ) -> LaunchRequest:
        if isinstance(argv, str) or not argv:
            raise TypeError(f"A command is a list of words, such as ['./main', '3'], not {argv!r}")
        words = list(map(str, argv))
        request: LaunchRequest = {
            "argv": words,
            "env": {str(k): str(v) for k, v in (env or {}).items()},
        }
        if cwd is not None:
            request["chdir"] = self._find_folder(cwd)
        self.note_test_runner(words)
        return request

    def run_script(self, script: str, timeout: float | None) -> Completed:
        argv = [self.paths["python"], "-c", script]
        self.journal.note("isolation", "shared")
        request = shared_request(self.paths, argv)
        try:
            return self._complete("script", argv, request, None, timeout or None)
        except LaunchTimeout as error:  # graders of this kind catch the standard library's
            raise subprocess.TimeoutExpired([BOOT, *argv], error.timeout) from None

    def shared_command(self) -> list[str]:
        """A command that starts the submission's Python, confined, from anywhere."""
        self.shared = True
        self.note_received()
        self.journal.note("isolation", "shared")
        python = self.paths["python"]
        paths_file = self.paths["journal"] + ".paths"
        if not os.path.exists(paths_file):
            with open(paths_file, "w") as file:
                json.dump(self.paths, file)
        return [python, "-I", "-S", BOOT, "coral.sandbox.launcher", paths_file, python]

    def move(self, workspace_path: str, temp: str) -> None:
        """End the live processes, and from now on use other folders."""
        self.close()
        old = self.paths["workspace"]
        self.paths["packages"] = [p.replace(old, workspace_path) for p in self.paths["packages"]]
        self.paths["workspace"], self.paths["temp"] = workspace_path, temp
        self.launches.guard_new_folders()

    def close(self) -> None:
        """End the live processes. A limit that one of them broke is still noted."""
        self.launches.close_all()

    def _find_folder(self, cwd: str | os.PathLike[str]) -> str:
        workspace = self.paths["workspace"]
        path = os.path.normpath(os.path.join(workspace, cwd))
        if not inside(path, workspace):
            raise ValueError(f"cwd must be a folder in the workspace, such as 'src', not {cwd!r}")
        if not os.path.isdir(path):
            self.note_received()
            raise SubmissionError(
                f"The submission has no folder {os.path.relpath(path, workspace)}."
            )
        return path

    def _complete(
        self,
        kind: str,
        argv: list[str],
        request: LaunchRequest,
        input: str | bytes | None,
        timeout: float | None,
        *,
        text: bool = True,
    ) -> Completed:
        if isinstance(input, str):
            input = input.encode()
        data = bytes(memoryview(input or b""))
        if timeout is not None:
            check_timeout(timeout)
        handle = Handle()

        def run() -> tuple[dict[int, bytearray], bool]:
            process = self.launches.start(handle, request, input=data, echo=False)
            own_deadline = None if timeout is None else time.monotonic() + timeout
            try:
                process.wait(min(filter(None, (own_deadline, self.deadline)), default=None))
            except TimeoutError:
                if own_deadline and time.monotonic() >= own_deadline:
                    return process.output, True
                raise self.out_of_time() from None
            return process.output, False

        (output, is_late), status = self.launches.guarded(handle, run), handle.status
        convert = decode if text else bytes
        done = Completed(argv, status, convert(output[1]), convert(output[2]))
        if is_late:
            raise LaunchTimeout(done, timeout or 0)
        if status:
            self.note_refusals(decode(output[2]))
            if kind == "program" and not self.secret:
                self.journal.note("exit", f"{argv[0]} {ending(status)}.")
        if self.trace and not self.secret:
            event: dict[str, object] = {"type": kind, "argv": argv, "status": status}
            if self.paths["trace_stdout"]:
                event["stdout"] = decode(output[1])
            self.trace(event)
        return done
