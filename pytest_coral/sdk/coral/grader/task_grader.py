"""The base class of graders that are written as one method."""

from __future__ import annotations

import json
import numbers
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from ..config import GraderConfig
from ..errors import ScriptError
from ..sandbox.local import local_runner
from ..sandbox.runner import Runner
from ..text import cut, ending
from ..types import Metadata, Score, ScoreBundle, Task
from ..worker.job import Host


class TaskGrader(ABC):
    """Subclass this and write `evaluate()`."""

    private_dir: str
    island_id: str | None = None

    # Set by the worker. They stay None where an author's own unit test makes the grader.
    _coral_runner: Runner | None = None
    _coral_host: Host | None = None
    _coral_logs: str | None = None
    _coral_tune = False
    _coral_case: str | None = None
    _coral_task_dir = ""
    _coral_requirements: Callable[[], list[str]] = list
    """The submission's packages, for a grader that runs it on an interpreter of its own."""

    def __init__(self, config: GraderConfig | None = None) -> None:
        self.config = config or GraderConfig()
        self.tasks: list[Task] = []

    @abstractmethod
    def evaluate(self) -> float | ScoreBundle:
        """Score the submission in `self.codebase_path`. A failed `assert` is `fail()`."""

    async def grade(self, codebase_path: str, tasks: list[Task], **kwargs: Any) -> ScoreBundle:
        """Evaluate a folder in this process, with no sandbox: for a grader's own unit tests."""
        self.codebase_path, self.tasks = os.fspath(codebase_path), tasks
        self.island_id = kwargs.get("island_id")
        result = self.evaluate()
        return self.score(float(result)) if isinstance(result, numbers.Real) else result  # type: ignore[return-value]

    @property
    def codebase_path(self) -> str:
        """The workspace. Whatever the grader finds or misses there is the submission's output."""
        if self._coral_runner:
            self._coral_runner.note_received()
        return self._coral_codebase_path

    @codebase_path.setter
    def codebase_path(self, path: str) -> None:
        self._coral_codebase_path = path

    @cached_property  # unlike a property, this lets a subclass set a `case` of its own
    def case(self) -> str | None:
        """Which case is being graded, where the task's format has several."""
        return self._coral_case

    @cached_property
    def task_dir(self) -> str:
        """The folder of the task's file, where a task format's `data_files` are."""
        return self._coral_task_dir

    @property
    def args(self) -> dict[str, Any]:
        return self.config.args

    @property
    def timeout(self) -> float | None:
        return self.config.timeout or None

    @property
    def budget_class(self) -> str:
        requested = any(task.metadata.get("budget_class") == "tune" for task in self.tasks)
        return "tune" if self._coral_tune or requested else "real"

    @property
    def tune(self) -> bool:
        """Whether a cheaper evaluation was requested."""
        return self.budget_class == "tune"

    def describe_tune(self) -> str:
        """Override this to say what tune mode leaves out."""
        return "This grader has no cheaper mode, so it graded in full."

    def score(
        self,
        value: float | None,
        explanation: str = "",
        feedback: str | None = None,
        metadata: Metadata | None = None,
    ) -> ScoreBundle:
        return self.bundle(value, explanation, feedback, metadata)

    def fail(self, explanation: str = "", feedback: str | None = None) -> ScoreBundle:
        """Reject the submission. It gets no score, which is not the same as zero."""
        return self.bundle(None, explanation, feedback)

    def bundle(
        self,
        value: float | None,
        explanation: str = "",
        feedback: str | None = None,
        metadata: Metadata | None = None,
    ) -> ScoreBundle:
        parts = {"eval": Score(value, "eval", explanation or None)}
        return ScoreBundle(parts, value, feedback=feedback, metadata=metadata or {})

    def call(self, file: str, function: str, /, *args: object, **kwargs: object) -> Any:
        """Run a function of the submission in the sandbox, and return its plain data.

        A crash, an early exit or a value of another type raises `SubmissionError`.
        """
        with self._coral_use_runner() as runner:
            return runner.call(file, function, args, kwargs)

    def run_program(
        self,
        filename: str,
        *args: str,
        input: str | bytes | None = None,
        timeout: float | None = None,
        cwd: str | Path | None = None,
        text: bool = True,
    ) -> subprocess.CompletedProcess[Any]:
        """Run a Python file of the submission in the sandbox, whatever its exit status."""
        with self._coral_use_runner() as runner:
            return runner.run_program(
                filename, args, input=input, timeout=timeout, cwd=cwd, text=text
            )

    def get_python_command(self) -> list[str]:
        """The command that starts the submission's Python. Using it makes a result `shared`."""
        if self._coral_runner is None:
            return [sys.executable]
        return self._coral_runner.shared_command()

    def run_script(self, script: str, *, timeout: float = 300) -> subprocess.CompletedProcess[str]:
        """Run `python -c script` in the workspace. This makes a result `shared`."""
        with self._coral_use_runner() as runner:
            return runner.run_script(script, timeout)

    def run_script_json(self, script: str, *, timeout: float = 300) -> Any:
        """Run a script and return its output as JSON, else its last line that is a JSON object."""
        done = self.run_script(script, timeout=timeout)
        if done.returncode:
            try:
                compile(script, "<script>", "exec", dont_inherit=True)
            except SyntaxError as error:  # the grader's own fault, not the submission's
                raise RuntimeError(f"The grader's script is not valid Python: {error}") from None
            raise ScriptError(f"The script {ending(done.returncode)}:\n{cut(done.stderr, 2000)}")
        lines = [line for line in reversed(done.stdout.split("\n")) if line.lstrip()[:1] == "{"]
        for text in (done.stdout, *lines):
            with suppress(ValueError, RecursionError):
                return json.loads(text)
        problem = "no JSON" if done.stdout.strip() else "no output"
        raise ScriptError(f"The script gave {problem}.\n{cut(done.stdout + done.stderr, 2000)}")

    def note_unconfined(self) -> None:
        """Say that the submission runs outside the sandbox, so that `isolation` is `none`."""
        if self._coral_runner:
            self._coral_runner.journal.note("isolation", "none")

    def read_eval(self, path: str) -> str:
        return self.read_eval_path(path).read_text(encoding="utf-8")

    def read_eval_path(self, path: str) -> Path:
        return Path(self.private_dir, "eval", path)

    @property
    def eval_logs_dir(self) -> Path:
        """A folder for logs and pictures that outlive the grading."""
        name = Path(self._coral_codebase_path).name
        folder = Path(self._coral_logs or Path(self.private_dir).parent / "public/eval_logs" / name)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def eval_logs_worktree_path(self, path: str | Path) -> Path:
        """A log's path from `eval_logs/` on, which is where an agent finds it."""
        parts = Path(path).parts
        if "eval_logs" not in parts:
            return Path(path)
        return Path(*parts[parts.index("eval_logs") :])

    @contextmanager
    def _coral_use_runner(self) -> Iterator[Runner]:
        if self._coral_runner:
            yield self._coral_runner
        else:
            with local_runner(self.codebase_path, self.timeout) as runner:
                yield runner
