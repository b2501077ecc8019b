"""The evaluation phase: run software on a test split, check what it wrote, and score that."""

from __future__ import annotations

import math
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_coral.errors import NoScoreError, RefusedError, UnavailableError, nearest
from pytest_coral.hooks import Grading, Outcome
from pytest_coral.sdk.coral.sandbox.workspace import walk
from pytest_coral.sdk.coral.text import ending
from pytest_coral.tasks.files import copy_tree, read_text, write_atomic
from pytest_coral.tasks.model import Task
from pytest_coral.tira import formats, measures, prototext, upstream
from pytest_coral.tira.backend import Backend, Finished
from pytest_coral.tira.card import TIRA, Card
from pytest_coral.tira.choice import choose_backend, uses_containers
from pytest_coral.tira.formats import FormatError, Table
from pytest_coral.tira.software import CrashedError, Software, find_software
from pytest_coral.tira.splits import Split, stage
from pytest_coral.tira.validity import read_split


@dataclass(frozen=True)
class TiraJudge:
    task: Task
    card: Card

    def cases(self) -> list[str | None]:
        """A card with several test splits is graded on each."""
        return [split.name for split in self.card.tests] if self.card.tests[1:] else [None]

    def case_digest(self, case: str | None) -> str | None:
        """The grader version holds every test split already."""
        return None

    def brings_packages(self, args: dict[str, Any]) -> bool:
        """Whether an image stands in for the environment that requirements.txt would get."""
        return uses_containers(args.get("backend"))

    def judge(self, grading: Grading) -> Outcome:
        if measures.needs_tira(self.card):
            upstream.require()
        split = self._split(grading.case)
        backend = choose_backend(grading.args.get("backend"), grading.sandbox)
        truths = read_split(self.card, split, grading.temp)
        metadata: dict[str, Any] = {"split": split.name, "backend": backend.name, "image": None}
        note = ["No image was used: the command ran in the sandbox."] * (backend.name == "sandbox")
        confinement: Any = None if backend.name == "sandbox" else ("sealed", backend.name)
        try:
            scores, remarks = self._score(grading, backend, split, truths, metadata)
        except RefusedError as error:
            feedback = "\n".join([str(error), *note])
            return Outcome(
                reason=error.reason, feedback=feedback, metadata=metadata, confinement=confinement
            )
        write_atomic(grading.logs_dir / prototext.FILE_NAME, prototext.dumps(scores))
        listed = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        return Outcome(
            score=next(iter(scores.values())),
            feedback="\n".join([listed, *remarks, *note]),
            scores=dict(scores),
            metadata=metadata,
            confinement=confinement,
        )

    def _split(self, case: str | None) -> Split:
        by_case = dict(zip(self.cases(), self.card.tests, strict=True))
        if case not in by_case:
            names = [split.name for split in self.card.tests]
            raise self.card.error(("configs",), f"has no case {case!r}.{nearest(str(case), names)}")
        return by_case[case]

    def _score(
        self,
        grading: Grading,
        backend: Backend,
        split: Split,
        truths: Table | None,
        metadata: dict[str, Any],
    ) -> tuple[dict[str, float], list[str]]:
        inputs, output = grading.temp / "inputs", grading.temp / "output"
        output.mkdir()
        done = backend.run_software(grading, self._software(grading), inputs, output)
        metadata["image"] = done.image
        _check_output(done, output)
        copy_tree(output, grading.logs_dir / "output")
        write_atomic(grading.logs_dir / "software.log", done.output)
        try:
            run = formats.read(output, self.card.run_format)
            remarks = _coverage(run, truths, metadata)
            if self.card.measures:
                assert run, "each measure has one of the general formats"
                remarks += measures.stray_labels(self.card, run, truths)
                return measures.measure(self.card, run, truths), remarks
            if run:
                output = _with_rows(output, measures.complete(run, truths))
        except FormatError as error:
            raise RefusedError(f"The output is not valid. {error}") from None
        return self._own_evaluator(grading, backend, split, truths, output), remarks

    def _software(self, grading: Grading) -> Software:
        baseline, command = self.card.baseline, grading.args.get("command")
        if not baseline.folder and not command and not os.listdir(grading.workspace):
            raise UnavailableError(
                f"There is no software to run: `{TIRA}.baseline.link` is {baseline.source!r}, not"
                " a local folder. Clone the baseline, and give its folder as the submission."
            )
        return find_software(grading.workspace, self.card, command and str(command))

    def _own_evaluator(
        self, grading: Grading, backend: Backend, split: Split, truths: Table | None, run: Path
    ) -> dict[str, float]:
        program = self.card.evaluator
        assert program
        if "://" in (program.source or ""):
            raise UnavailableError(
                f"`{TIRA}.evaluator.image` is a link. Clone it, and name its folder there."
            )
        software = Software(
            folder=program.folder or self.card.folder,
            command=program.command,
            dockerfile=program.dockerfile if program.folder else None,
            image=None if program.folder else program.source,
        )
        folder, output = stage(split.truths, grading.temp / "truths"), grading.temp / "evaluation"
        output.mkdir()
        try:
            done = backend.run_evaluator(grading, software, _with_rows(folder, truths), run, output)
            _check_output(done, output)
            return _read_evaluation(output)
        except (RefusedError, ValueError) as error:
            raise NoScoreError(f"The card's evaluator gave no score. {error}") from None


def _check_output(done: Finished, output: Path) -> None:
    said = f"\n{done.output}".rstrip()
    if done.status:
        raise CrashedError(f"The command {ending(done.status)}.{said}")
    for entry in walk(str(output)):  # We would follow a link to the truths, or hang on a pipe.
        status = entry.stat(follow_symlinks=False)
        if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
            raise RefusedError(f"The output's {entry.name} is a link or a pipe. Write plain files.")
        if not os.access(entry.path, os.R_OK):
            raise RefusedError(f"The output's {entry.name} cannot be read. Leave it readable.")
    if not os.listdir(output):
        raise RefusedError(f"The command wrote nothing into $outputDir.{said}")


def _coverage(run: Table | None, truths: Table | None, metadata: dict[str, Any]) -> list[str]:
    """Count the rows that are missing or unknown, by which no answer is given away."""
    given, wanted = measures.ids_of(run), measures.ids_of(truths)
    if not run or not given or not wanted:
        return []
    missing, unknown = len(wanted.keys() - given.keys()), len(given.keys() - wanted.keys())
    metadata |= {"rows": len(wanted), "missing_rows": missing, "unknown_rows": unknown}
    if missing == len(wanted):
        raise FormatError(
            f"{run.file} has none of the ids of the truths: its first is {next(iter(given))!r}."
        )
    return [
        *[f"{missing} of {len(wanted)} ids have no answer, and count as wrong."] * bool(missing),
        *[f"{unknown} ids have no truth, and are left out."] * bool(unknown),
    ]


def _with_rows(folder: Path, table: Table | None) -> Path:
    """The folder with its table rewritten, so that another's evaluator reads what we checked."""
    if table:
        (folder / table.file).unlink()
        table.write(folder)
    return folder


def _read_evaluation(folder: Path) -> dict[str, float]:
    """The measures that are numbers. The first is the score, so it has to be one."""
    files = sorted(folder.glob("*.prototext"))
    if len(files) != 1:
        raise ValueError(f"It must write one {prototext.FILE_NAME} into $outputDir.")
    try:
        found = prototext.loads(read_text(files[0], 2**24))
    except (ValueError, NoScoreError) as error:
        raise ValueError(f"{files[0].name}: {error}") from None
    scores = {name: number for name in found if (number := _number(found[name])) is not None}
    if next(iter(found), None) not in scores:
        first = next(iter(found.items()), "nothing")
        raise ValueError(f"Its first measure must be a finite number, and it wrote {first}.")
    return scores


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
