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
from .policy import BOOT, LaunchRequest
from .state import GradingState


class Completed(subprocess.CompletedProcess[str]):
    def check_returncode(self) -> None:
        """Raise SubmissionError, which is the submission's failure, on a non-zero status."""
        if self.returncode:
            text = f"{self.args[0]} {ending(self.returncode)}\n{cut(self.stderr, 4000)}"
            raise SubmissionError(text.rstrip())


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
        self, file: str, args: Sequence[object] = (), *, input: str | bytes | None = None
    ) -> Completed:
        self.note_test_runner([os.fspath(file)], self.find(file))
        argv = [os.fspath(file), *map(str, args)]
        return self._complete("program", argv, {"script": argv}, input)

    def run(
        self,
        argv: Sequence[object],
        *,
        input: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        read: Sequence[str | os.PathLike[str]] = (),
        write: Sequence[str | os.PathLike[str]] = (),
    ) -> Completed:
        """Run any command in the workspace. `read` and `write` open more paths to it."""
        if isinstance(argv, str) or not argv:
            raise TypeError(f"run() takes a list of words, such as ['./main', '3'], not {argv!r}")
        words = list(map(str, argv))
        request: LaunchRequest = {
            "argv": words,
            "env": {str(k): str(v) for k, v in (env or {}).items()},
            "read": [os.path.realpath(path) for path in read],
            "write": [os.path.realpath(path) for path in write],
        }
        self.note_test_runner(words)
        return self._complete("run", words, request, input)

    def run_script(self, script: str, timeout: float | None) -> Completed:
        argv = [self.paths["python"], "-c", script]
        self.journal.note("isolation", "shared")
        return self._complete("script", argv, shared_request(self.paths, argv), None, timeout)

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

    def _complete(
        self,
        kind: str,
        argv: list[str],
        request: LaunchRequest,
        input: str | bytes | None,
        timeout: float | None = None,
    ) -> Completed:
        data = input.encode() if isinstance(input, str) else bytes(memoryview(input or b""))
        own_deadline = time.monotonic() + timeout if timeout else None
        handle = Handle()

        def run() -> dict[int, bytearray]:
            process = self.launches.start(handle, request, input=data, echo=False)
            try:
                process.wait(min(filter(None, (own_deadline, self.deadline)), default=None))
            except TimeoutError:
                if timeout and own_deadline and time.monotonic() >= own_deadline:
                    raise subprocess.TimeoutExpired([BOOT, *argv], timeout) from None
                raise self.out_of_time() from None
            return process.output

        output, status = self.launches.guarded(handle, run), handle.status
        done = Completed(argv, status, decode(output[1]), decode(output[2]))
        if status:
            self.note_refusals(done.stderr)
            if kind == "program" and not self.secret:
                self.journal.note("exit", f"{argv[0]} {ending(status)}.")
        if self.trace and not self.secret:
            event: dict[str, object] = {"type": kind, "argv": argv, "status": status}
            if self.paths["trace_stdout"]:
                event["stdout"] = done.stdout
            self.trace(event)
        return done
