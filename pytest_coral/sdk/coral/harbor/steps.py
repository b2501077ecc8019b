"""What each verifier of a trial gave, and whether its 0 means that the submission failed.

A verifier that cannot install its tools writes the same 0 as one whose tests failed. The task's own
solution tells the two apart.
"""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..plain import finite
from ..text import end_of

JsonObject = dict[str, Any]
Finding = Literal["works", "broken", "unknown"]

_MAX_REPORT_BYTES = 32 * 2**20
_MAX_OUTPUT_BYTES = 4000
# The last lines of pytest and unittest. An error alone may be a package that is not installed.
_TESTS_RAN = re.compile(
    r"\b[1-9]\d* (failed|passed)\b.* in [\d.]+ ?s|^FAILED \(failures=", re.MULTILINE
)
# Harbor quotes the script's stderr, which its Docker environment has merged into stdout.
_SETUP_WITHOUT_OUTPUT = re.compile(r"setup\.sh exited with code -?\d+: None$")


@dataclass(frozen=True)
class Step:
    """One run of the agent and then of the verifier. A single-step task has one, with no name."""

    name: str
    rewards: dict[str, float]
    """Empty where the verifier gave none."""
    error: str | None
    """The type and the message of Harbor's exception."""
    tests_ran: bool
    """Whether the verifier's files show that. In a shared container, they can be forged."""
    output: str
    """The end of what the verifier printed."""

    @property
    def reward(self) -> float | None:
        return main_reward(self.rewards) if self.rewards else None

    def describe(self) -> str:
        """Why it has no reward, or its reward; then what the verifier printed."""
        said = "no reward" if self.reward is None else f"the reward {self.reward:g}"
        where = f" at step {self.name}" if self.name else ""
        cause = f" ({self.error})" if self.error else ""
        return f"{said}{where}{cause}.\n{self.output}".rstrip()


def main_reward(rewards: Mapping[str, float]) -> float:
    """The one named `reward`, else their mean."""
    if "reward" in rewards:
        return rewards["reward"]
    return math.fsum(value / len(rewards) for value in rewards.values())


def read_steps(folder: Path, result: JsonObject) -> list[Step]:
    """The steps that a trial reached, from its folder and its `result.json`."""
    steps = []
    for part in result.get("step_results") or [result]:
        name = part.get("step_name", "")
        logs = step_folder(folder, name) / "verifier"
        printed = logs / "test-stdout.txt"
        output = _last_lines(printed) if is_plain_file(printed) else ""
        outcomes = {test["status"] for test in read_ctrf(logs / "ctrf.json")}
        tests_ran = bool(outcomes & {"passed", "failed"} or _TESTS_RAN.search(output))
        steps.append(Step(name, _rewards(part), _error(part, result), tests_ran, output))
    return steps


def _last_lines(log: Path) -> str:
    text = end_of(log, _MAX_OUTPUT_BYTES)
    if log.stat().st_size <= _MAX_OUTPUT_BYTES:
        return text
    return "[earlier output is cut]\n" + text.split("\n", 1)[-1]


def step_folder(trial: Path, name: str) -> Path:
    return trial / "steps" / name if name else trial


def is_plain_file(path: Path) -> bool:
    """A container can leave a link to a file of this machine, or a pipe that never ends."""
    return os.path.isfile(path) and not os.path.islink(path) and os.access(path, os.R_OK)


def read_ctrf(file: Path) -> list[JsonObject]:
    """The tests of a CTRF report. The report is optional, so a damaged one counts as none."""
    if not is_plain_file(file) or file.stat().st_size > _MAX_REPORT_BYTES:
        return []
    try:
        tests = json.loads(file.read_bytes())["results"]["tests"]
        return [
            {**test, "name": str(test["name"]), "status": str(test["status"])} for test in tests
        ]
    except (ValueError, RecursionError, KeyError, TypeError):
        return []


def _rewards(part: JsonObject) -> dict[str, float]:
    given = (part["verifier_result"] or {}).get("rewards") or {}
    numbers = {name: finite(value) for name, value in given.items()}
    return {name: value for name, value in numbers.items() if value is not None}


def _error(part: JsonObject, result: JsonObject) -> str | None:
    error = part["exception_info"]
    if not error and not part["verifier_result"]:
        error = result["exception_info"]
    return error_text(error) if error else None


def error_text(error: JsonObject) -> str:
    """One `exception_info` of Harbor's, as its type and its message."""
    message = error["exception_message"]
    if _SETUP_WITHOUT_OUTPUT.search(message):
        message = message.removesuffix(": None") + "; run it in the task's image to see why"
    return f"{error['exception_type']}: {message}"


def in_doubt(steps: Sequence[Step], *, trust_files: bool) -> list[Step]:
    """The steps with no reward, or with a 0 and no sign that their tests ran."""
    if trust_files:
        steps = [step for step in steps if not (step.rewards and step.tests_ran)]
    return [step for step in steps if not step.reward]


def verifier_finding(step: Step, solution: Sequence[Step]) -> tuple[Finding, Step]:
    """What the solution's trial shows of this step's verifier, and the step that shows it.

    It is `unknown` where the solution is at fault: it failed the tests, or never got this far.
    """
    for own in solution:
        if own.name == step.name:
            if own.reward:
                return "works", own
            if own.tests_ran and own.rewards:
                return "unknown", own
            return "broken", own
    return "unknown", solution[-1]
