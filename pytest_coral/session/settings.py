"""The values of the options, checked before anything is graded."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.engine.output import Printers
from pytest_coral.engine.request import Options
from pytest_coral.errors import UsageError
from pytest_coral.options import OptionValues
from pytest_coral.reports.write import Targets
from pytest_coral.results.baseline import Baseline, Tolerance
from pytest_coral.results.gates import Gate
from pytest_coral.tasks.submissions import Submission, resolve_submissions

_SOURCES = (".py", ".c", ".cpp", ".h", ".rs", ".go", ".js", ".sh", ".yaml", ".toml", ".lock")


@dataclass(frozen=True)
class RunSettings:
    submissions: list[Submission]
    options: Options
    gate: Gate
    targets: Targets
    workers: int
    printers: Printers
    repeat: int = 1
    resume: bool = False
    shard: tuple[int, int] | None = None
    audit: bool = False
    locked: bool = False
    k: tuple[int, ...] = ()


def read_settings(
    values: OptionValues, *, timeout: float | None, pdb: bool, workers: int, printers: Printers
) -> RunSettings:
    get = values.get
    if empty := [name for name, value in values.items() if value == ""]:
        raise UsageError(f"The {empty[0]} option is empty. Give it a value, or leave it out.")
    submissions = resolve_submissions(get("submission") or (), Path.cwd())
    folder = Path(get("dir") or ".coral").absolute()
    if get("tolerance") is not None and not get("baseline"):
        raise UsageError("A tolerance needs a baseline. Name an earlier JSON report as one.")
    gate = Gate(
        _number("min-score", get("min-score")),
        _number("max-score", get("max-score")),
        Baseline.load(values["baseline"]) if get("baseline") else None,
        Tolerance() if get("tolerance") is None else Tolerance.parse(values["tolerance"]),
    )
    if get("audit") and (get("submission") or gate != Gate()):
        raise UsageError("An audit tests the grader itself, so it takes no submission and no gate.")
    options = Options(
        args=dict(map(parse_argument, get("arg") or ())),
        tune=bool(get("tune")),
        with_packages=tuple(get("with") or ()),
        sandbox=get("sandbox") or "auto",
        keep=bool(get("keep")),
        check=get("check"),
        coral_dir=folder,
        hide=tuple({each.path.parent: None for each in submissions if each.path}),
        timeout=timeout,
        pdb=pdb,
    )
    paths = {
        kind: Path(values[kind]).absolute() for kind in ("json", "html", "markdown") if get(kind)
    }
    targets = Targets(**{"json": folder / "report.json", **paths})
    _protect_inputs(targets, gate, submissions)
    return RunSettings(
        submissions=submissions,
        options=options,
        gate=Gate() if options.check else gate,
        targets=targets,
        workers=workers,
        printers=printers,
        repeat=_repeat(get("repeat")),
        resume=bool(get("resume")) and not options.check,
        shard=_shard(values["shard"]) if get("shard") else None,
        audit=bool(get("audit")),
        locked=bool(get("locked")),
        k=_ks(values["k"]) if get("k") else (),
    )


def _protect_inputs(targets: Targets, gate: Gate, submissions: list[Submission]) -> None:
    """A slip such as `--html *.py` would replace the first program with the report."""
    inputs = {each.path for each in submissions}
    for path in (path.resolve() for path in vars(targets).values() if path):
        if gate.baseline and path == gate.baseline.path.resolve():
            raise UsageError(
                f"{gate.baseline.path} is the baseline, and this run's report would replace it. "
                "Copy it to another file, and name that as the baseline."
            )
        if path in inputs or (path.suffix in _SOURCES and path.exists()):
            raise UsageError(
                f"{path} is a source file, which a report would replace. Name another."
            )


def _number(name: str, text: str | None) -> float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise UsageError(f"The {name} must be a number, such as 0.9, not {text!r}.") from None


def _repeat(text: str | None) -> int:
    if text is not None and not (str(text).strip().isdecimal() and int(text) > 0):
        raise UsageError(f"The number of repeats must be 1 or more, not {text!r}.")
    return int(text or 1)


def _ks(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9]\d{0,8}(,[1-9]\d{0,8})*", text.replace(" ", "")):
        raise UsageError(f"k is a list of whole numbers from 1, such as 1,10,100, not {text!r}.")
    return tuple(sorted(set(map(int, text.replace(" ", "").split(",")))))


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise UsageError(f"A shard is K/N with K from 1 to N, such as 2/3, not {text!r}.")
    return int(found[1]), int(found[2])


def parse_argument(text: str) -> tuple[str, object]:
    """A value is JSON where it reads as that, and otherwise text."""
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise UsageError(f"An argument is KEY=VALUE, such as size=10, not {text!r}.")
    words = {"True": "true", "False": "false", "None": "null"}
    try:
        parsed = json.loads(words.get(value, value))
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return key, value
    return key, parsed
