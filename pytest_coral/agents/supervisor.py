"""The one process that owns a run: it keeps the agents going, and alone grades and records."""

from __future__ import annotations

import os
import signal
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import Protocol

from pytest_coral.agents.agent import GRACE_SECONDS, Agent
from pytest_coral.agents.attempts import is_grader_error
from pytest_coral.agents.creation import Recipe, write_command
from pytest_coral.agents.gradings import Gradings
from pytest_coral.agents.quarters import Quarters
from pytest_coral.agents.run import Run
from pytest_coral.agents.settings import AgentRunSettings
from pytest_coral.agents.state import RunState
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
    " `coral doctor` says why, and --sandbox require refuses to run so."
)


class Display(Protocol):
    def announce(self, text: str) -> None: ...

    def graded(self, attempt: Attempt) -> None: ...

    def refresh(self, state: RunState, attempts: list[Attempt]) -> None: ...


class Supervisor:
    """Make one while holding `run.supervised()`."""

    def __init__(
        self, run: Run, recipe: Recipe, task: Task, settings: AgentRunSettings, display: Display
    ) -> None:
        self._run, self._recipe, self._task, self._settings = run, recipe, task, settings
        self._display = display
        self._agents: dict[str, Agent] = {}
        self._asked_to_stop = False
        self._published = 0.0
        self._errors: list[Attempt] = []
        """The latest gradings, for as long as each has been a grader error."""
        self.state = replace(
            run.state(), state="starting", reason="", pid=os.getpid(), stop=asdict(settings.stop)
        )
        for agent in self.state.agents:
            agent.state = "stopped"  # whatever a supervisor that was killed last said

    def supervise(self, instruction: str | None = None) -> None:
        """Run until a stop rule holds or a signal comes. `instruction` goes to every agent."""
        state = self.state
        try:
            with on_signals(signal.default_int_handler), ExitStack() as stack:
                self._run.publish(state)
                gradings = self._prepare(stack, instruction)
                stack.enter_context(on_signals(partial(self._ask_to_stop, gradings)))
                try:
                    state.reason = self._loop(gradings)
                    self._wind_down(gradings)
                finally:
                    for agent in self._agents.values():
                        agent.end()
                    gradings.close()
            if not self._asked_to_stop and (fault := grader_fault(self._errors, gradings.attempts)):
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

    def _prepare(self, stack: ExitStack, instruction: str | None) -> Gradings:
        run, recipe, settings = self._run, self._recipe, self._settings
        history = stack.enter_context(History(run.private))
        stack.callback(self._write_report, history)
        options = Options(
            with_packages=recipe.packages,
            sandbox=recipe.sandbox,
            coral_dir=run.private,
            hide=(run.root,),
        )
        workers = self._task.max_workers or min(len(settings.agents), core_count())
        executor = stack.enter_context(Executor(workers, Printers(progress=self._display.announce)))
        pipeline = Pipeline(self._task, executor, options, history=history)
        with executor.warm_task(pipeline.request()).installed() as installation:
            python = installation.environments.submission
        if recipe.grade_seed:
            self._grade_seed(pipeline, history)
        quarters = Quarters(run, self._task, settings, recipe.sandbox, write_command(run), python)
        gradings = Gradings(run, settings, history, pipeline)
        for place, wanted in enumerate(settings.agents):
            agent = Agent(wanted, quarters, self.state, self._display.announce)
            agent.due = time.monotonic() + place * settings.stagger_seconds
            agent.notices += [f"From the user: {instruction}"] if instruction else []
            self._agents[wanted.id] = agent
        for attempt in gradings.attempts:
            self._tell_agent(attempt)
        self.state.agents = [agent.state for agent in self._agents.values()]
        run.publish(self.state)  # An agent's first command looks itself up there.
        return gradings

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
        self._display.announce(
            f"The seed has no score ({result.reason}): {result.feedback}"
            if result.score is None
            else f"The seed scores {show_score(result.score)}."
        )

    def _loop(self, gradings: Gradings) -> str:
        """Returns why the run ends."""
        state, agents = self.state, self._agents.values()
        state.state = "running"
        origin = time.monotonic() - state.elapsed_s
        warned = False
        while True:
            state.elapsed_s = round(time.monotonic() - origin, 3)
            for attempt in gradings.advance():
                self._tell_agent(attempt)
                self._display.graded(attempt)
                self._errors = [*self._errors, attempt] if is_grader_error(attempt) else []
            if reason := self._reason_to_stop(gradings):
                return reason
            gradings.accept()
            for agent in agents:
                agent.tend(next(iter(gradings.pending(agent.state.id)), None))
                state.sandbox = agent.level if agent.state.state != "waiting" else state.sandbox
            if not (state.sandbox or warned):
                warned = True
                self._display.announce(_UNCONFINED)
            if all(agent.failure for agent in agents) and not gradings.pending():
                raise UnavailableError(f"no agent can work. {next(iter(agents)).failure}")
            self._rest(gradings)

    def _reason_to_stop(self, gradings: Gradings) -> str | None:
        if self._asked_to_stop:
            return "Stopped on request."
        if keeps_failing(self._errors):
            return "The grader keeps failing."
        rule = rule_reached(
            self._settings.stop, gradings.attempts, self._task.direction, self.state.elapsed_s
        )
        return rule and f"Reached {rule}."

    def _wind_down(self, gradings: Gradings) -> None:
        """Let the agents read their last scores, then interrupt them, before they are ended."""
        self.state.state = "stopping"
        if not self._asked_to_stop:
            self._wait_for_agents(gradings)
        for agent in self._agents.values():
            agent.interrupt()
        self._wait_for_agents(gradings)

    def _wait_for_agents(self, gradings: Gradings) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < deadline and any(a.is_running for a in self._agents.values()):
            gradings.accept(closed=f"the run is ending. {self.state.reason}")
            self._rest(gradings)

    def _tell_agent(self, attempt: Attempt) -> None:
        if attempt.agent_id in self._agents and attempt.status != "pending":
            self._agents[attempt.agent_id].made(attempt)

    def _rest(self, gradings: Gradings) -> None:
        if time.monotonic() - self._published > _PUBLISH_SECONDS:
            self._published = time.monotonic()
            self._run.beat()
            self._run.publish(self.state)
            self._display.refresh(self.state, gradings.attempts)
        time.sleep(_TICK_SECONDS)

    def _write_report(self, history: History) -> None:
        """The usual JSON artifact, for `coral report` and `coral compare`."""
        if results := [stored.result for stored in reversed(history.query())]:
            complete = all(attempt.status != "pending" for attempt in self._run.attempts.all())
            report = Report(results, self.state.started_at, self.state.elapsed_s, complete)
            write_atomic(self._run.private / "report.json", report.to_json())

    def _ask_to_stop(self, gradings: Gradings, *_: object) -> None:
        self._asked_to_stop = True
        gradings.abandon()
