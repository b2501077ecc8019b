"""From an agent's request to a graded attempt.

An attempt is on disk as `pending` before its request is removed, and its result is in the history
before the attempt is finished. So whenever the supervisor dies, nothing is lost or graded twice.
"""

from __future__ import annotations

import os
import re
from concurrent.futures import CancelledError, Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

from pytest_coral.agents.attempts import SHORT_HASH, best_of, is_real, signed_score
from pytest_coral.agents.heartbeats import due_prompts
from pytest_coral.agents.repository import GitError
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.settings import AgentRunSettings
from pytest_coral.agents.spool import Spool
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.history import History
from pytest_coral.results.model import Result
from pytest_coral.results.times import timestamp
from pytest_coral.sdk.coral.types import Attempt
from pytest_coral.tasks.files import copy_tree
from pytest_coral.tasks.submissions import Submission

_FRAMES = re.compile(
    r"^(Traceback \(most recent call last\):|  File \".*)\n(  .*\n)*", re.MULTILINE
)
_RESERVED_KEYS = ("budget_class", "verdict", "reason", "grader_version", "duration_s", "heartbeats")


class GradingQueue:
    """Call this only from the supervisor's thread. The gradings run in the executor's."""

    def __init__(
        self, run: AgentRun, settings: AgentRunSettings, history: History, pipeline: Pipeline
    ) -> None:
        self._run, self._settings, self._history = run, settings, history
        self._pipeline, self._task, self._executor = pipeline, pipeline.task, pipeline.executor
        self._seed = run.state().seed_commit
        self._spools = {agent.id: Spool(run.spool(agent.id)) for agent in settings.agents}
        self._running: dict[str, tuple[Attempt, Future[Result]]] = {}
        """By agent: each one's attempts go in order, since a tier depends on the earlier ones."""
        self._attempts = {attempt.commit_hash: attempt for attempt in run.attempts.all()}
        self._pending = [attempt for attempt in self.attempts if attempt.status == "pending"]

    @property
    def attempts(self) -> list[Attempt]:
        return list(self._attempts.values())

    def pending(self, agent: str | None = None) -> list[Attempt]:
        return [attempt for attempt in self._pending if agent in (None, attempt.agent_id)]

    def accept(self, refusal: str | None = None) -> None:
        """Queue new requests, or refuse them all with the message `refusal`."""
        limit = self._task.max_pending_per_agent
        for agent, spool in self._spools.items():
            for commit in spool.waiting()[:1]:  # One each, so that no agent blocks the others.
                if refusal:
                    spool.finish(commit, refusal)
                elif not limit or len(self.pending(agent)) < limit:
                    spool.finish(commit, self._enqueue(agent, spool, commit))

    def advance(self) -> list[Attempt]:
        """Record the gradings that have ended, start others, and return the finished attempts."""
        finished = []
        for agent, (attempt, future) in list(self._running.items()):
            if future.done() and not isinstance(future.exception(), CancelledError):
                del self._running[agent]
                finished.append(self._finish(attempt, future.result()))
        for attempt in self.pending():
            has_room = len(self._running) < self._executor.workers
            if has_room and attempt.agent_id not in self._running:
                earlier = [other.to_dict() for other in self._earlier(attempt)]
                future = self._executor.submit(partial(self._grade, attempt, earlier))
                self._running[attempt.agent_id] = attempt, future
        return finished

    def abandon(self) -> None:
        """Store no further result, since whatever is ending the run may be what decided it."""
        self._executor.cancel()

    def close(self) -> None:
        """End the gradings in progress. Their attempts stay pending, for `coral resume`."""
        self._executor.close()
        wait([future for _, future in self._running.values()])

    def _enqueue(self, agent: str, spool: Spool, commit: str) -> str | None:
        """Returns why the request is refused, if it is."""
        if known := self._attempts.get(commit):
            if known.agent_id == agent:
                return None
            return f"{commit[:SHORT_HASH]} is already an attempt of {known.agent_id}."
        try:
            request = spool.request(commit)
            limit = self._settings.stop.max_real_attempts
            if limit and not request.tune and sum(map(is_real, self.attempts)) >= limit:
                return f"the run has had its {limit} attempts, and is ending."
            self._run.repository.receive(commit, spool.pack(commit))
        except (OSError, GitError) as error:
            return f"the supervisor cannot take commit {commit[:SHORT_HASH]}: {error}"
        parent = self._run.repository.nearest_ancestor(commit, {self._seed, *self._attempts})
        budget = {"budget_class": "tune" if request.tune else "real"}
        now = timestamp(precise=True)  # Attempts are ordered by it.
        self._save(
            Attempt(commit, agent, request.title, None, "pending", parent, now, metadata=budget)
        )
        return None

    def _earlier(self, attempt: Attempt) -> list[Attempt]:
        return [
            a for a in self.attempts if a.agent_id == attempt.agent_id and a.status != "pending"
        ]

    def _grade(self, attempt: Attempt, earlier: list[dict[str, object]]) -> Result:
        name = f"{attempt.agent_id}/{attempt.commit_hash[:12]}"
        if stored := self._history.query(submission=name, limit=1):
            return stored[0].result
        submission = Submission(name, "git", self._run.repository.path, attempt.commit_hash)
        pipeline = self._pipeline.with_options(tune=not is_real(attempt))
        return pipeline.conclude([pipeline.run(submission, attempts=earlier)])[0]

    def _finish(self, attempt: Attempt, result: Result) -> Attempt:
        # A grader's traceback quotes its source, so it is kept only in the history.
        feedback = result.feedback
        if result.verdict == "error":
            feedback = _FRAMES.sub("", feedback)
        if result.logs and os.path.isdir(result.logs):
            # The engine has removed any links from the logs.
            copy_tree(Path(result.logs), self._run.eval_logs(attempt.commit_hash))
            for written in (os.path.abspath(result.logs), f"eval_logs/{Path(result.logs).name}"):
                feedback = feedback.replace(written, f"eval_logs/{attempt.commit_hash}")
        same_mode = [a for a in self._earlier(attempt) if is_real(a) == is_real(attempt)]
        status = self._status(result, same_mode)
        metadata = {
            **{key: value for key, value in result.metadata.items() if key not in _RESERVED_KEYS},
            **attempt.metadata,
            "verdict": result.verdict,
            "reason": result.reason,
            "fault": result.fault,
            "grader_version": result.grader_version,
            "duration_s": result.duration_s,
        }
        statuses = [*(a.status for a in same_mode), status]
        if is_real(attempt) and (prompts := due_prompts(self._settings.heartbeats, statuses)):
            metadata["heartbeats"] = prompts
        graded = replace(attempt, score=result.score, status=status, feedback=feedback)
        return self._save(replace(graded, metadata=metadata))

    def _status(self, result: Result, earlier: list[Attempt]) -> str:
        if result.score is None:
            return "timeout" if result.reason == "timeout" else "crashed"
        direction = self._task.direction
        same = (a for a in earlier if a.metadata.get("grader_version") == result.grader_version)
        best = best_of(same, direction)
        if not best or signed_score(result.score, direction) > signed_score(best.score, direction):
            return "improved"
        return "baseline" if result.score == best.score else "regressed"

    def _save(self, attempt: Attempt) -> Attempt:
        self._run.attempts.save(attempt)
        self._attempts[attempt.commit_hash] = attempt
        self._pending = [other for other in self.attempts if other.status == "pending"]
        return attempt
