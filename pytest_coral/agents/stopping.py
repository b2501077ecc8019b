"""When a run ends: it has reached a stop rule, or its grader keeps failing."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_coral.agents.attempts import best_of, comparable, is_grader_error, is_real, signed_score
from pytest_coral.agents.settings import StopRules
from pytest_coral.agents.state import RunState
from pytest_coral.errors import NoScoreError
from pytest_coral.results.items import count
from pytest_coral.sdk.coral.types import Attempt
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.version import grader_version

MAX_GRADER_ERRORS = 10
"""In a row, over all agents. A few may come from one solution's odd output, which can be fixed."""


def rule_reached(
    rules: StopRules, attempts: Sequence[Attempt], state: RunState, task: Task
) -> str | None:
    """The key and the value of the stop rule that has been reached, if any."""
    threshold, direction = rules.score_threshold, state.direction
    if threshold is not None:
        best = best_of(comparable(attempts), direction)
        needed = signed_score(threshold, direction)
        if best and signed_score(best.score, direction) >= needed and _is_current(best, task):
            return f"run.stop.score_threshold, {threshold:g}"
    graded = sum(is_real(attempt) and attempt.status != "pending" for attempt in attempts)
    if rules.max_real_attempts and graded >= rules.max_real_attempts:
        return f"run.stop.max_real_attempts, {count(graded, 'attempt')}"
    if rules.max_seconds and state.elapsed_s >= rules.max_seconds:
        return f"run.stop.max_seconds, {rules.max_seconds:g}s"
    return None


def _is_current(attempt: Attempt, task: Task) -> bool:
    """Whether today's grader gave its score."""
    try:
        return bool(attempt.metadata.get("grader_version") == grader_version(task).digest)
    except NoScoreError:  # it is being edited
        return False


def keeps_failing(errors: Sequence[Attempt]) -> bool:
    return len(errors) >= MAX_GRADER_ERRORS


def grader_fault(errors: Sequence[Attempt], attempts: Sequence[Attempt]) -> str | None:
    """Why a run that is ending has failed. `errors` are the latest grader errors in a row."""
    any_graded = any(a.status != "pending" and not is_grader_error(a) for a in attempts)
    if not errors or (any_graded and not keeps_failing(errors)):
        return None
    return (
        f"the grader failed on {count(len(errors), 'attempt')} in a row. Fix it, then"
        f" `coral resume`. It last said: {errors[-1].feedback}"
    )
