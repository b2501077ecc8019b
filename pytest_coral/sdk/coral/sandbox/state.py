"""What the launches of one grading share, and what they note in its journal."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ..errors import GraderUnavailable, MissingProgram, SubmissionError
from ..text import timed_out
from .journal import Journal, refusals
from .paths import SandboxPaths, usual_paths
from .policy import inside_any
from .runners import runs_tests


class GradingState:
    def __init__(
        self, paths: SandboxPaths, trace: Callable[[dict[str, object]], None] | None
    ) -> None:
        self.paths = paths
        self.journal = Journal(paths["journal"])
        self.trace = trace
        self.secret = False
        """While this is set, nothing that the submission chooses may reach a note."""
        self.overruled = False
        """Whether something has happened that decides the verdict, whatever the grader does."""
        self.shared = False
        self.deadline: float | None = None
        """Most graders need none, as the host ends their worker at the timeout."""
        self.received = 0
        """How often something that the submission made may have reached the grader."""
        self._timeout: float | None = None

    def find(self, file: str | os.PathLike[str]) -> str:
        """The path of one of the submission's files. Raises MissingProgram if it has none."""
        path = os.path.join(self.paths["workspace"], file)
        if not os.path.isfile(path):
            self.note_received()  # the submission chose to leave it out
            raise MissingProgram(os.fspath(file))
        return path

    def note_received(self) -> None:
        if not self.received:
            self.journal.note("received", True)
        self.received += 1

    def note_error(self, *, depends_on_submission: bool) -> None:
        """Say whether the submission may have caused an error. The first such note decides."""
        self.journal.note("unclear", depends_on_submission and self.received > 0)

    def note_test_runner(self, argv: Sequence[str], program: str | None = None) -> None:
        """A test runner loads the submission beside the tests, where it can forge their result."""
        if program:
            name = os.path.normpath(program).removeprefix(self.paths["workspace"] + "/")
            if not (os.path.isabs(name) or inside_any(name, self.paths["fixed"])):
                program = None  # only the grader's own scripts are searched
        if runs_tests(argv, program):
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
        if self.paths["policy"]["level"] and not self.secret:
            for key in refusals(text, usual_paths(self.paths)):
                self.journal.note("refusal", key)
