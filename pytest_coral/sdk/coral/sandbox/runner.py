"""Run a submission for a grader. `TaskGrader`, the `submission` fixture and packs all use this."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..errors import GraderUnavailable, MissingProgram, SubmissionError
from ..text import cut, decode, ending, timed_out
from .conversation import Conversation
from .journal import Journal, refusals
from .launch import Door
from .launches import Handle, Launches
from .policy import BOOT, Request, inside
from .runners import runs_tests
from .site import Site, shared_request, usual_paths


class Completed(subprocess.CompletedProcess[str]):
    def check_returncode(self) -> None:
        """Raise SubmissionError, which is the submission's failure, on a non-zero status."""
        if self.returncode:
            text = f"{self.args[0]} {ending(self.returncode)}\n{cut(self.stderr, 4000)}"
            raise SubmissionError(text.rstrip())


class Runner:
    def __init__(
        self,
        door: Door,
        site: Site,
        *,
        timeout: float | None = None,
        trace: Callable[[dict[str, Any]], None] | None = None,
        echo: Callable[[int, bytes], None] | None = None,
    ) -> None:
        """`echo` gets what a called function prints. A worker needs no `timeout`: it is killed."""
        self.site = site
        self.journal = Journal(site["journal"])
        self.trace = trace
        self.secret = False
        """While this is set, nothing that the submission chooses may reach a note."""
        self.overruled = False
        """Whether something has happened that decides the verdict, whatever the grader does."""
        self.shared = False
        self.deadline = time.monotonic() + timeout if timeout else None
        self.received = False
        """Whether anything that the submission made may have reached the grader."""
        self.launches = Launches(self, door, echo)
        self._timeout = timeout

    def call(
        self,
        file: str,
        function: str,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        answer: Callable[[Any], Any] | None = None,
    ) -> Any:
        """Call a function in a process of its own. `answer` replies to `callee.ask`."""
        return Conversation(self, file, live=False).call(function, args, kwargs or {}, answer)

    def run_program(
        self, file: str, args: Sequence[Any] = (), *, input: str | bytes | None = None
    ) -> Completed:
        self.note_test_runner([os.fspath(file)], self.find(file))
        argv = [os.fspath(file), *map(str, args)]
        return self._complete("program", argv, {"script": argv}, input)

    def run(
        self,
        argv: Sequence[Any],
        *,
        input: str | bytes | None = None,
        env: Mapping[str, str] | None = None,
        read: Sequence[Any] = (),
        write: Sequence[Any] = (),
    ) -> Completed:
        """Run any command in the workspace. `read` and `write` open more paths to it."""
        if isinstance(argv, str) or not argv:
            raise TypeError(f"run() takes a list of words, such as ['./main', '3'], not {argv!r}")
        words = list(map(str, argv))
        request: Request = {"argv": words, "env": {str(k): str(v) for k, v in (env or {}).items()}}
        request["read"] = [os.path.realpath(path) for path in read]
        request["write"] = [os.path.realpath(path) for path in write]
        self.note_test_runner(words)
        return self._complete("run", words, request, input)

    def run_script(self, script: str, timeout: float | None) -> Completed:
        argv = [self.site["python"], "-c", script]
        self.journal.note("isolation", "shared")
        return self._complete("script", argv, shared_request(self.site, argv), None, timeout)

    def shared_command(self) -> list[str]:
        """A command that starts the submission's Python, confined, from anywhere."""
        self.shared = True
        self.note_received()
        self.journal.note("isolation", "shared")
        python = self.site["python"]
        ticket = self.site["journal"] + ".ticket"
        if not os.path.exists(ticket):
            with open(ticket, "w") as file:
                json.dump(self.site, file)
        return [python, "-I", "-S", BOOT, "coral.sandbox.launcher", ticket, python]

    def find(self, file: str | os.PathLike[str]) -> str:
        """The path of one of the submission's files. Raises MissingProgram if it has none."""
        path = os.path.join(self.site["workspace"], file)
        if not os.path.isfile(path):
            self.note_received()  # the submission chose to leave it out
            raise MissingProgram(os.fspath(file))
        return path

    def note_received(self) -> None:
        if not self.received:
            self.journal.note("received", True)
            self.received = True

    def note_error(self, *, depends_on_submission: bool) -> None:
        """Say whether the submission may have caused an error. The first such note decides."""
        self.journal.note("unclear", depends_on_submission and self.received)

    def note_test_runner(self, argv: Sequence[str], program: str | None = None) -> None:
        """A test runner loads the submission beside the tests, where it can forge their result."""
        name = os.path.relpath(program, self.site["workspace"]) if program else ".."
        is_graders = name.startswith("..") or any(inside(name, f) for f in self.site["fixed"])
        if runs_tests(argv, program if is_graders else None):
            self.journal.note("isolation", "shared")

    def overrule(self, kind: str, text: str) -> Exception:
        self.overruled = True
        if kind == "grader":
            self.note_error(depends_on_submission=True)
        self.journal.note(kind, text)
        return GraderUnavailable(text) if kind == "fault" else SubmissionError(text, kind)

    def out_of_time(self) -> Exception:
        return self.overrule("timeout", timed_out(self._timeout or 0))

    def note_refusals(self, text: str) -> None:
        if self.site["policy"]["level"] and not self.secret:
            for key in refusals(text, usual_paths(self.site)):
                self.journal.note("refusal", key)

    def move(self, workspace_path: str, temp: str) -> None:
        """End the live processes, and from now on use other folders."""
        self.close()
        old = self.site["workspace"]
        self.site["packages"] = [p.replace(old, workspace_path) for p in self.site["packages"]]
        self.site["workspace"], self.site["temp"] = workspace_path, temp
        self.launches.guard_new_folders()

    def close(self) -> None:
        """End the live processes. A limit that one of them broke is still noted."""
        self.launches.close_all()

    def _complete(
        self,
        kind: str,
        argv: list[str],
        request: Request,
        input: str | bytes | None,
        timeout: float | None = None,
    ) -> Completed:
        data = input.encode() if isinstance(input, str) else bytes(memoryview(input or b""))
        own = time.monotonic() + timeout if timeout else None
        handle = Handle()

        def run() -> dict[int, bytearray]:
            process = self.launches.start(handle, request, input=data, echo=False)
            try:
                process.wait(min(filter(None, (own, self.deadline)), default=None))
            except TimeoutError:
                if timeout and own and time.monotonic() >= own:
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
            event = {"type": kind, "argv": argv, "status": status}
            self.trace(event | ({"stdout": done.stdout} if self.site["record"] else {}))
        return done
