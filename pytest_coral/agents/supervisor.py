"""The one process that owns a run: it keeps the agents running, and grades their attempts."""

from __future__ import annotations

import os
import signal
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial

from pytest_coral.agents.agent import GRACE_SECONDS, Agent
from pytest_coral.agents.attempts import is_grader_error
from pytest_coral.agents.creation import StartOptions
from pytest_coral.agents.display import TerminalDisplay
from pytest_coral.agents.folders import AgentFolders, write_coral_script
from pytest_coral.agents.grading_queue import GradingQueue
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.settings import AgentRunSettings
from pytest_coral.agents.stopping import grader_fault, keeps_failing, rule_reached
from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Options
from pytest_coral.engine.signals import on_signals
from pytest_coral.engine.variables import core_count
from pytest_coral.errors import CoralError, NoScoreError, UnavailableError
from pytest_coral.executor import Executor
from pytest_coral.pipeline import Pipeline
from pytest_coral.results.history import History
from pytest_coral.results.items import show_score
from pytest_coral.results.report import Report
from pytest_coral.sdk.coral.types import Attempt
from pytest_coral.tasks.files import write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.submissions import Submission
from pytest_coral.tasks.version import grader_version

_TICK_SECONDS = 0.05
_PUBLISH_SECONDS = 0.5
_UNCONFINED = (
    "warning: there is no sandbox, so the agents can read the grader and do all that you can."
    " `coral doctor` says why, and --sandbox require refuses to run without one."
)


class Supervisor:
    """Make one while holding `run.lock()`."""

    def __init__(
        self,
        run: AgentRun,
        start: StartOptions,
        task: Task,
        settings: AgentRunSettings,
        display: TerminalDisplay,
    ) -> None:
        self._run, self._start, self._task, self._settings = run, start, task, settings
        self._display = display
        self._agents: dict[str, Agent] = {}
        self._asked_to_stop = False
        self._published = 0.0
        self._errors: list[Attempt] = []
        """The grader errors since the last grading that was not one."""
        self.state = replace(
            run.state(), state="starting", reason="", pid=os.getpid(), stop=asdict(settings.stop)
        )
        self.state.sandbox, self.state.unconfined = None, False
        for agent in self.state.agents:
            agent.state = "stopped"  # A supervisor that was killed could not record this.

    def supervise(self, instruction: str | None = None) -> None:
        """Run until a stop rule is reached or a signal comes. `instruction` goes to every agent."""
        state = self.state
        try:
            with on_signals(signal.default_int_handler), ExitStack() as stack:
                self._run.publish(state)
                queue = self._prepare(stack, instruction)
                stack.enter_context(on_signals(partial(self._ask_to_stop, queue)))
                try:
                    state.reason = self._loop(queue)
                    self._shut_down(queue)
                finally:
                    for agent in self._agents.values():
                        agent.end()
                    queue.close()
            if not self._asked_to_stop and (fault := grader_fault(self._errors, queue.attempts)):
                raise UnavailableError(fault)
            state.state = "stopped" if self._asked_to_stop else "finished"
        except KeyboardInterrupt:
            state.state, state.reason = "stopped", "Stopped on request."
        except BaseException as error:
            state.state = "failed"
            # The state is public, and what a task's set-up printed is not.
            public = isinstance(error, CoralError) and bool(self._agents)
            state.reason = str(error) if public else "The supervisor failed; its output says why."
            raise
        finally:
            state.pid = state.dashboard = None
            self._run.publish(state)

    def _prepare(self, stack: ExitStack, instruction: str | None) -> GradingQueue:
        run, start, settings = self._run, self._start, self._settings
        history = stack.enter_context(History(run.private))
        stack.callback(self._write_report, history)
        options = Options(
            with_packages=start.packages,
            sandbox=start.sandbox,
            coral_dir=run.private,
            hide=(run.root,),
        )
        workers = self._task.max_workers or min(len(settings.agents), core_count())
        executor = stack.enter_context(Executor(workers, Printers(progress=self._display.announce)))
        pipeline = Pipeline(self._task, executor, options, history=history)
        with executor.warm_task(pipeline.request()).installed() as installation:
            python = installation.environments.submission
        if start.grade_seed:
            self._grade_seed(pipeline, history)
        write_coral_script(run)
        queue = GradingQueue(run, settings, history, pipeline)
        for index, wanted in enumerate(settings.agents):
            folders = AgentFolders(wanted, run, self._task, settings, start.sandbox, python)
            agent = Agent(folders, self.state, self._display.announce)
            agent.deadline = time.monotonic() + index * settings.stagger_seconds
            if instruction:
                agent.notices.append(f"From the user: {instruction}")
            self._agents[wanted.id] = agent
        for attempt in queue.attempts:
            self._notify_agent(attempt)
        self.state.agents = [agent.state for agent in self._agents.values()]
        run.publish(self.state)  # An agent's first command looks itself up there.
        return queue

    def _grade_seed(self, pipeline: Pipeline, history: History) -> None:
        """Find a broken grader before any agent spends anything on it."""
        version = grader_version(self._task).digest
        known = history.query(submission="seed", grader_version=version, limit=1)
        if known and known[0].result.verdict != "error":
            result = known[0].result
        else:
            seed = Submission("seed", "git", self._run.repository.path, self.state.seed_commit)
            result = pipeline.grade(seed)
        if result.verdict == "error":
            raise NoScoreError(f"the task cannot be graded ({result.reason}): {result.feedback}")
        self.state.seed_score, self.state.seed_grader = result.score, result.grader_version
        if result.score is None:
            self._display.announce(f"The seed has no score ({result.reason}): {result.feedback}")
        else:
            self._display.announce(f"The seed scores {show_score(result.score)}.")

    def _loop(self, queue: GradingQueue) -> str:
        """Returns why the run ends."""
        state, agents = self.state, self._agents.values()
        state.state = "running"
        origin = time.monotonic() - state.elapsed_s
        while True:
            state.elapsed_s = round(time.monotonic() - origin, 3)
            for attempt in queue.advance():
                self._notify_agent(attempt)
                self._display.graded(attempt)
                self._errors = [*self._errors, attempt] if is_grader_error(attempt) else []
            if reason := self._reason_to_stop(queue):
                return reason
            queue.accept()
            for agent in agents:
                agent.poll(next(iter(queue.pending(agent.state.id)), None))
                if agent.state.state != "waiting":
                    state.sandbox = agent.level
            if not (state.sandbox or state.unconfined):
                state.unconfined = True
                self._display.announce(_UNCONFINED)
            if all(agent.failure for agent in agents) and not queue.pending():
                raise UnavailableError(f"no agent can work. {next(iter(agents)).failure}")
            self._publish_and_sleep(queue)

    def _reason_to_stop(self, queue: GradingQueue) -> str | None:
        if self._asked_to_stop:
            return "Stopped on request."
        if keeps_failing(self._errors):
            return "The grader keeps failing."
        rule = rule_reached(self._settings.stop, queue.attempts, self.state, self._task)
        return rule and f"Reached {rule}."

    def _shut_down(self, queue: GradingQueue) -> None:
        """Let the agents read their last scores, then interrupt them, before they are killed."""
        self.state.state = "stopping"
        if not self._asked_to_stop:
            self._wait_for_agents(queue)
        for agent in self._agents.values():
            agent.interrupt()
        self._wait_for_agents(queue)

    def _wait_for_agents(self, queue: GradingQueue) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and any(a.is_running for a in self._agents.values()):
            queue.accept(refusal=f"the run is ending. {self.state.reason}")
            self._publish_and_sleep(queue)

    def _notify_agent(self, attempt: Attempt) -> None:
        if attempt.agent_id in self._agents and attempt.status != "pending":
            self._agents[attempt.agent_id].record_attempt(attempt)

    def _publish_and_sleep(self, queue: GradingQueue) -> None:
        if time.monotonic() - self._published > _PUBLISH_SECONDS:
            self._published = time.monotonic()
            self._run.touch_lock()
            self._run.publish(self.state)
            self._display.refresh(self.state, queue.attempts)
        time.sleep(_TICK_SECONDS)

    def _write_report(self, history: History) -> None:
        """The usual JSON artifact, for `coral report` and `coral compare`."""
        if results := [stored.result for stored in reversed(history.query())]:
            complete = all(attempt.status != "pending" for attempt in self._run.attempts.all())
            report = Report(results, self.state.started_at, self.state.elapsed_s, complete)
            write_atomic(self._run.private / "report.json", report.to_json())

    def _ask_to_stop(self, queue: GradingQueue, *_: object) -> None:
        self._asked_to_stop = True
        queue.abandon()
