"""The agent phase: an agent gets the training split and the README, and leaves its software."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Runtime, Turn
from pytest_coral.errors import NoScoreError, OutOfTimeError, RefusedError, UnavailableError
from pytest_coral.formats.tira.backend import AgentJob, Backend, RunningAgent, wait
from pytest_coral.formats.tira.card import Card
from pytest_coral.formats.tira.devcontainer import read_devcontainer
from pytest_coral.formats.tira.relay import Keys, Relay
from pytest_coral.formats.tira.software import (
    EXAMPLE,
    MANIFEST,
    MissingSoftwareError,
    OverLimitError,
)
from pytest_coral.formats.tira.splits import stage
from pytest_coral.sdk.coral.text import end_of, ending
from pytest_coral.tasks.files import remove_tree, write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.submissions import Submission
from pytest_coral.tasks.workspace import list_workspace

# These would lead a runtime to the user's own settings and logins, or past the relay.
_PERSONAL = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")


@dataclass(frozen=True, kw_only=True)
class TiraAgent:
    """A participant's instructions, and the program and model that follow them."""

    instructions: str
    runtime: Runtime
    time_limit: float
    model: str | None = None
    endpoint: str | None = None
    command: list[str] | None = None
    env: tuple[str, ...] = ()


@dataclass
class Work:
    """The outcome of one agent phase."""

    software: Path | None = None
    failure: NoScoreError | None = None
    facts: dict[str, object] = field(default_factory=dict)
    """For the result's `metadata["agent"]`."""
    warnings: list[str] = field(default_factory=list)


def run_agent(agent: TiraAgent, task: Task, card: Card, backend: Backend, keep: Path) -> Work:
    """Run an agent on one task. Its log and its software are kept in the folder `keep`."""
    work = Work(facts={"runtime": agent.runtime.name, "model": agent.model})
    scratch = Path(tempfile.mkdtemp(prefix="coral-tira-")).resolve()
    keys = Keys(os.environ)
    try:
        job = _prepare(agent, task, card, scratch, keys)
        try:
            _supervise(agent, job, backend, work)
        finally:
            write_atomic(keep / "agent.log", b"".join(keys.scrub([job.log.read_bytes()])))
            work.facts["log"] = display_path(keep / "agent.log")
        work.software = _collect(task, job, keep)
        work.facts["software"] = display_path(work.software)
    except NoScoreError as error:
        work.failure = error
    finally:
        remove_tree(scratch)
    return work


def _prepare(agent: TiraAgent, task: Task, card: Card, scratch: Path, keys: Keys) -> AgentJob:
    devcontainer = read_devcontainer(card.folder)
    workspace, home, log = scratch / "workspace", scratch / "home", scratch / "agent.log"
    (workspace / "software").mkdir(parents=True)
    home.mkdir()
    log.touch()
    for number, split in enumerate(card.training):
        name = split.name if split.name.replace("-", "_").isidentifier() else f"train{number}"
        stage(split.inputs, workspace / "data" / name / "inputs")
        stage(split.truths, workspace / "data" / name / "truths")
    write_atomic(workspace / "README.md", card.text)
    write_atomic(workspace / agent.runtime.instructions_file, agent.instructions)

    prompt = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")
    environ = {
        name: value
        for name, value in keys.environ.items()
        if name not in _PERSONAL and not name.upper().endswith("_PROXY")
    }
    turn = Turn(
        prompt=prompt.format(
            instructions=agent.runtime.instructions_file,
            minutes=f"{agent.time_limit / 60:.3g}",
            example=EXAMPLE,
        ),
        workspace=workspace,
        base=Path.cwd(),
        environ={**environ, "HOME": str(home)},
        model=agent.model,
        options={"command": agent.command, "env": list(agent.env), "base_url": agent.endpoint},
    )
    endpoint = agent.runtime.invocation(turn).endpoint
    return AgentJob(
        card=card,
        devcontainer=devcontainer,
        runtime=agent.runtime,
        turn=turn,
        home=home,
        log=log,
        relay=Relay(endpoint, keys) if endpoint else None,
        limits=task.limits,
    )


def _supervise(agent: TiraAgent, job: AgentJob, backend: Backend, work: Work) -> None:
    overrun: RefusedError | None = None
    status: int | None = None
    with backend.start_agent(job) as running:
        started = time.monotonic()
        _note_conditions(running, job, backend, work)
        with job.relay.serving(running.listeners) if job.relay else contextlib.nullcontext():
            try:
                status = wait(running.poll, job.log, agent.time_limit, job.limits.output)
            except OutOfTimeError:
                overrun = OutOfTimeError(f"The agent did not stop within {agent.time_limit:g}s.")
            except OverLimitError as error:
                overrun = OverLimitError(f"The agent was stopped. {error}")
    work.facts |= {"status": status, "duration_s": round(time.monotonic() - started, 3)}
    if job.relay:
        work.facts["model_requests"] = job.relay.answered
    finished = status == 0 and os.path.lexists(job.turn.workspace / "software" / MANIFEST)
    if cause := _model_fault(job):
        if not finished:  # An agent that was cut off from its model has not been measured.
            raise UnavailableError(f"The agent could not use its model: {cause}")
        work.warnings.append(f"The agent finished, but its model had failed: {cause}")
    if overrun:
        raise overrun
    if status:
        work.warnings.append(f"The agent {ending(status)}.")


def _note_conditions(running: RunningAgent, job: AgentJob, backend: Backend, work: Work) -> None:
    work.facts |= {
        "backend": backend.name,
        "image": running.image,
        "sandbox": running.sandbox,
        "endpoint": job.relay and job.relay.origin + job.relay.path,
        "network": running.network,
        "network_enforced": running.network != "open",
    }
    if running.sandbox is None:
        work.warnings.append("The agent ran with no sandbox: it could have read the test split.")
    elif running.network == "open":
        work.warnings.append(
            f"The agent could reach the whole network: the {running.sandbox} sandbox cannot"
            " limit it to the model."
        )
    if running.image and job.devcontainer.ignored:
        keys = ", ".join(job.devcontainer.ignored)
        work.warnings.append(f"These parts of devcontainer.json had no effect: {keys}.")


def _model_fault(job: AgentJob) -> str | None:
    events = map(job.runtime.read_line, end_of(job.log, 2**16).splitlines())
    if fatal := next((event.fatal for event in events if event.fatal), None):
        return f"{fatal} Give its key in an environment variable; saved logins are not passed on."
    if job.relay and job.relay.failure:
        return f"{job.relay.origin} {job.relay.failure}."
    return None


def _collect(task: Task, job: AgentJob, keep: Path) -> Path:
    """Copy the software out by the rules for any submission, which refuse links to outside."""
    folder = job.turn.workspace / "software"
    if folder.resolve() != folder:
        raise RefusedError("The agent made software/ a link. It must be a folder.")
    if not os.path.lexists(folder / MANIFEST):
        events = map(job.runtime.read_line, end_of(keep / "agent.log").split("\n"))
        said = "\n".join(event.text for event in events if event.text)[-1500:] or "(no output)"
        raise MissingSoftwareError(f"The agent left no software/{MANIFEST}. It ended with:\n{said}")
    listing = list_workspace(task, Submission("software", "folder", folder), None)
    copy = keep / "software"
    copy.mkdir()
    listing.write(copy)
    for entry in listing.entries:
        if entry.link:  # A workspace's links are absolute, and a submission's may not be.
            (copy / entry.name).unlink()
            (copy / entry.name).symlink_to(entry.link)
    return copy
