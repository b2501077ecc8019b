"""What runs in a Ray actor. It needs no Ray itself."""

from __future__ import annotations

from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pytest_coral.engine.cancellation import Cancellation
from pytest_coral.engine.request import Options, Request
from pytest_coral.engine.temp_folder import TempFolder
from pytest_coral.errors import NoScoreError
from pytest_coral.executor import MIN_WARM_TASKS, Executor
from pytest_coral.loading import load_task
from pytest_coral.remote.bundle import Bundle
from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.files import remove_tree
from pytest_coral.tasks.model import Case, Needs, Task
from pytest_coral.tasks.submissions import Submission


class Work(NamedTuple):
    """A request without the paths of the machine that it came from."""

    number: int
    method: Literal["run", "preview"]
    bundle: str
    entries: tuple[Entry, ...]
    """The workspace. Those with a digest that the bundle has come without their content."""
    name: str
    needs: Needs
    options: Options
    case: Case | None
    repeat: int
    attempts: tuple[dict[str, object], ...]


class Reply(NamedTuple):
    fields: dict[str, Any] | None
    """Of the outcome, without its request and its listing."""
    logs: dict[str, bytes]


class Node:
    """Grades one request at a time. Only `cancel` and `close` may be called meanwhile."""

    def __init__(self, workers: int) -> None:
        self._executor = Executor(workers, warm_tasks=MIN_WARM_TASKS)
        self._temp = TempFolder()
        self._tasks: dict[str, tuple[Task, dict[str, str]]] = {}
        self._cancellations: dict[int, Cancellation] = {}

    def add_task(self, bundle: Bundle, contents: dict[str, bytes]) -> str | None:
        """Return why the task cannot be used here, if it cannot."""
        root = self._temp.new_folder()
        try:
            task = load_task(bundle.write(root, contents))
        except (NoScoreError, OSError) as error:
            remove_tree(root)
            return str(error).replace(str(root), "")
        self._tasks[bundle.digest] = task, {d: f"{root}{path}" for d, path in bundle.paths.items()}
        return None

    def grade(self, work: Work) -> Reply:
        task, paths = self._tasks[work.bundle]
        entries = tuple(replace(entry, origin=paths.get(entry.digest)) for entry in work.entries)
        request = Request(
            task=task,
            file=task.file,
            needs=work.needs,
            options=replace(
                work.options, coral_dir=self._temp.path / "coral", hide=(self._temp.path,)
            ),
            submission=Submission(work.name, "listed", entries=entries),
            case=work.case,
            repeat=work.repeat,
            attempts=work.attempts,
        )
        cancellation = self._cancellations.setdefault(work.number, Cancellation())
        try:
            if work.method == "preview":
                outcome = self._executor.preview(request)
            else:
                outcome = self._executor.run(request, None, cancellation)
        except CancelledError:
            outcome = None
        finally:
            del self._cancellations[work.number]
        if outcome is None:
            return Reply(None, {})
        fields = vars(outcome) | {"request": None, "inputs": replace(outcome.inputs, listing=None)}
        return Reply(fields, _take_files(Path(outcome.logs)) if outcome.logs else {})

    def cancel(self, number: int) -> None:
        self._cancellations.setdefault(number, Cancellation()).cancel()

    def close(self) -> None:
        self._executor.close()
        self._temp.close()


def _take_files(folder: Path) -> dict[str, bytes]:
    paths = [path for path in folder.rglob("*") if path.is_file()]
    files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
    remove_tree(folder)
    return files
