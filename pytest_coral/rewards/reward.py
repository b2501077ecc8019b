"""`Reward`: a task as a reward function, with the call that TRL makes."""

from __future__ import annotations

import os
import threading
import weakref
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pytest_coral.api import OpenTask, PathText, Workers, open_task
from pytest_coral.errors import NoScoreError, UsageError, nearest
from pytest_coral.formats.datasets.format import DatasetFormat
from pytest_coral.loading import case_names, find_task, load_task
from pytest_coral.results.model import Result
from pytest_coral.rewards.scorer import Scorer, reply_text
from pytest_coral.sdk.coral.samples.replies import extract_code


class _State:
    """What belongs to one process, and is neither pickled nor used by a fork."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.counts = Counter[str]()
        self.opened: OpenTask | None = None
        self.is_loaded = self.is_dataset = self.has_cases = False


class Reward:
    """Safe from many threads, after a fork and after pickling. It opens its task on first use."""

    def __init__(
        self,
        task: PathText,
        *,
        failure: float = 0.0,
        on_error: Literal["raise"] | None = "raise",
        case_column: str = "task_id",
        language: str = "python",
        workers: Workers = "auto",
        history: bool = False,
        coral_dir: PathText = ".coral",
        **options: Any,
    ) -> None:
        """`failure` is the reward for a loss. The other options are those of `open_task`."""
        self._task = Path(task).absolute()
        self._scorer = Scorer(failure, on_error, language)
        self._case_column = case_column
        folder = Path(coral_dir).absolute()
        self._options: dict[str, Any] = options | {
            "workers": workers,
            "history": history,
            "coral_dir": folder,
        }
        self._states: dict[int, _State] = {}
        self.__name__ = self._task.name.partition(".")[0]  # trainers log rewards by this

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_states": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, completions: Sequence[object], **columns: Any) -> list[float | None]:
        """A reward for each completion. Raises RewardError for a fault, unless told not to."""
        if isinstance(completions, str):
            raise UsageError("completions is a list. For one reply, pass [reply].")
        replies = [reply_text(completion, self._scorer.language) for completion in completions]
        state, opened = self._open()
        cases = self._cases(columns, len(replies)) if state.has_cases else [None] * len(replies)
        for case in dict.fromkeys(cases):
            opened.check_case(case)

        def grade(places: list[int]) -> list[Result]:
            return opened.grade_many(
                {"case": cases[place], **self._program(replies[place], state)} for place in places
            )

        scored = self._scorer.score(replies, grade)
        counts = Counter(each.kind for each in scored)
        with state.lock:
            state.counts.update(counts)
        if scored and callable(log := columns.get("log_metric")):
            log(f"rewards/{self.__name__}/losses", counts["loss"] / len(scored))
            log(f"rewards/{self.__name__}/faults", counts["fault"] / len(scored))
        return self._scorer.rewards(scored)

    @property
    def scored(self) -> int:
        """How many replies have had a score, in this process."""
        return self._state().counts["score"]

    @property
    def losses(self) -> int:
        """How many have got `failure`."""
        return self._state().counts["loss"]

    @property
    def faults(self) -> int:
        """How many could not be graded, through a fault of the grader or the machine."""
        return self._state().counts["fault"]

    def close(self) -> None:
        """End its processes. The next call starts them again."""
        if opened := self._state().opened:
            opened.close()

    def _state(self) -> _State:
        return self._states.setdefault(os.getpid(), _State())

    def _open(self) -> tuple[_State, OpenTask]:
        state = self._state()
        with state.lock:
            if state.opened is None:
                state.opened = open_task(self._task, **self._options)
                weakref.finalize(self, state.opened.close)
            if not state.is_loaded:
                with suppress(NoScoreError):  # each grading then reports it, as a fault
                    task = load_task(find_task(self._task))
                    state.is_dataset = task.format == DatasetFormat.name
                    state.has_cases = case_names(task) != [None]
                    state.is_loaded = True
            return state, state.opened

    def _cases(self, columns: dict[str, Any], count: int) -> Sequence[str | None]:
        name = self._case_column
        if name not in columns:
            raise UsageError(
                f"{self._task} has cases, but the call has no column {name!r} to name them."
                f"{nearest(name, columns)} Add it to the data, or set case_column."
            )
        values = columns[name]
        if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != count:
            raise UsageError(f"{name} must list one case for each of the {count} completions.")
        return list(map(str, values))

    def _program(self, reply: str, state: _State) -> dict[str, object]:
        if state.is_dataset:
            return {"files": self._scorer.sample(reply)}
        return {"source": extract_code(reply, language=self._scorer.language)}
