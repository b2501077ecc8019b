"""xdist workers on other machines: what they need from the controller, and it from them."""

from __future__ import annotations

import base64
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import pytest

from pytest_coral.errors import InvalidTaskError, NoScoreError
from pytest_coral.options import OptionValues
from pytest_coral.results.items import short_digest
from pytest_coral.results.model import Result
from pytest_coral.session.plan import Item
from pytest_coral.session.run import Session
from pytest_coral.tasks.files import write_atomic
from pytest_coral.tasks.names import display_path
from pytest_coral.tasks.version import grader_version
from pytest_coral.tasks.workspace import list_workspace

_KEY = "coral"
_MAX_LOG_BYTES = 64 * 2**20

Logs = dict[str, dict[str, str]]
"""For the name of each logs folder, its files in base64."""


class _FromController(TypedDict):
    versions: dict[str, str | None]
    baseline: bytes | None
    workers_here: int


class Controller:
    def __init__(self, session: Session) -> None:
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        if spec.popen:
            return
        versions = {}
        for item in {item.file: item for item in self._session.items}.values():
            with suppress(NoScoreError):  # the worker meets the same problem, and reports it
                versions[display_path(item.file)] = item.task and grader_version(item.task).digest
        baseline = self._session.settings.gate.baseline
        machine = (spec.ssh or spec.socket or "").rpartition(" ")[2]
        node.workerinput[_KEY] = {
            "versions": versions,
            "baseline": baseline and baseline.path.read_bytes(),
            "workers_here": sum(machine in str(other) for other in node.nodemanager.specs),
        }


def _from_controller(config: pytest.Config) -> _FromController | None:
    """None unless this is a worker that may be on another machine."""
    sent: _FromController | None = getattr(config, "workerinput", {}).get(_KEY)
    return sent


def workers_here(config: pytest.Config) -> int:
    """How many workers share this machine's cores."""
    sent = _from_controller(config)
    count: int = getattr(config, "workerinput", {}).get("workercount", 1)
    return max(1, sent["workers_here"]) if sent else count


@contextmanager
def baseline_of_controller(config: pytest.Config, values: OptionValues) -> Iterator[None]:
    """The baseline is rarely in the checkout, so a remote worker reads the controller's."""
    sent = _from_controller(config)
    if not (sent and sent["baseline"]):
        yield
        return
    with tempfile.NamedTemporaryFile(suffix="-baseline.json") as file:
        file.write(sent["baseline"])
        file.flush()
        values["baseline"] = file.name
        yield


def refusal(config: pytest.Config, item: Item) -> NoScoreError | None:
    """On a remote worker: an error where its grader is not the controller's."""
    sent = _from_controller(config)
    if sent is None or item.task is None:
        return None
    file = display_path(item.file)
    try:
        ours, theirs = grader_version(item.task).digest, sent["versions"].get(file)
    except NoScoreError as error:
        return error
    if ours == theirs:
        return None
    return InvalidTaskError(
        f"This worker is refused: its grader version for {file} is "
        f"{short_digest(ours)}, and the controller's is {short_digest(theirs)}. "
        "Give every machine the same checkout."
    )


def encode_logs(config: pytest.Config, results: Sequence[Result]) -> Logs | None:
    """On a remote worker: the results' logs, the small files first, as far as they fit."""
    if _from_controller(config) is None:
        return None
    encoded: Logs = {}
    room = _MAX_LOG_BYTES
    for folder in {Path(result.logs) for result in results if result.logs}:
        files = [(path.stat().st_size, path) for path in folder.rglob("*") if path.is_file()]
        for size, path in sorted(files):
            room -= size
            if room >= 0:
                text = base64.b64encode(path.read_bytes()).decode()
                encoded.setdefault(folder.name, {})[str(path.relative_to(folder))] = text
    return encoded


def store_results(session: Session, item: Item, results: list[Result], logs: Logs) -> list[Result]:
    """On the controller: store what a remote worker sent, as if it had been graded here."""
    home = session.settings.options.coral_dir / "eval_logs"
    stored = []
    for result in results:
        name = Path(result.logs).name if result.logs else ""
        result = replace(result, logs=display_path(home / name) if name in logs else None)
        try:
            for file, text in logs.get(name, {}).items():
                if (path := (home / name / file).resolve()).is_relative_to(home.resolve()):
                    write_atomic(path, base64.b64decode(text))
            history = session.history()
            if history and item.task and result.submission_digest:
                program = result.conditions["args"].get("program_file")
                graded = item.submission if result.sample is None else item.samples[result.sample]
                listing = list_workspace(item.task, graded, program)
                if listing.digest != result.submission_digest:
                    raise InvalidTaskError(
                        f"The worker's copy of {item.submission.name} differs from the "
                        "controller's. Give every machine the same checkout."
                    )
                history.add(result, listing)
        except NoScoreError as error:
            result = result.stopped_by(error)
        stored.append(result)
    return stored
