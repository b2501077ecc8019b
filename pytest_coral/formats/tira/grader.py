"""A TIRA task's grader: run software on a test split, check what it wrote, and score that."""

from __future__ import annotations

import math
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_coral.errors import NoScoreError, RefusedError, UnavailableError
from pytest_coral.formats.tira import file_formats, measures, prototext, upstream
from pytest_coral.formats.tira.backend import Backend, Evaluation, Finished
from pytest_coral.formats.tira.card import TIRA, Card, read_card
from pytest_coral.formats.tira.choice import choose_backend
from pytest_coral.formats.tira.file_formats import FormatError, Table
from pytest_coral.formats.tira.software import CrashedError, Software, find_software
from pytest_coral.formats.tira.splits import Split, stage
from pytest_coral.formats.tira.validity import read_split
from pytest_coral.sdk.coral.errors import GraderUnavailable, SubmissionError
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.sandbox.workspace import walk
from pytest_coral.sdk.coral.text import ending
from pytest_coral.sdk.coral.worker.job import Answer, Host, Job
from pytest_coral.tasks.files import copy_tree, read_text, write_atomic
from pytest_coral.tasks.model import Task


def make_grader(task: Task) -> TiraGrader:
    return TiraGrader(task)


@dataclass(frozen=True)
class TiraGrader:
    task: Task

    @cached_property
    def card(self) -> Card:
        return read_card(self.task.file)

    def warm_up(self) -> None:
        with suppress(NoScoreError):  # `grade` reads it again, and reports this
            _ = self.card

    def grade(self, job: Job, runner: Runner, host: Host) -> Answer:
        args = job["config"]["args"]
        evaluation = Evaluation(
            workspace=Path(job["paths"]["workspace"]),
            temp=Path(job["temp"]),
            logs=Path(job["logs"]),
            command=str(args["command"]) if args.get("command") else None,
            timeout=job["config"]["timeout"],
            limits=self.task.limits,
            runner=runner,
            clean_up_with=host.clean_up_with,
        )
        evaluation.logs.mkdir(parents=True)
        runner.trace = None  # there is one command, and it may run in a container
        try:
            if measures.needs_tira(self.card):
                upstream.require()
            backend = choose_backend(args.get("backend"), job["sandbox"])
            return self._evaluate(evaluation, backend, self._split(job["case"]))
        except (NoScoreError, SubmissionError) as error:
            return {"reason": error.reason, "feedback": str(error)}
        except GraderUnavailable as error:
            return {"reason": "unavailable", "feedback": str(error)}

    def _evaluate(self, evaluation: Evaluation, backend: Backend, split: Split) -> Answer:
        truths = read_split(self.card, split, evaluation.temp)
        metadata: dict[str, object] = {"split": split.name, "backend": backend.name, "image": None}
        answer: Answer = {"metadata": metadata}
        notes = []
        if backend.name == "sandbox":
            notes.append("No image was used: the command ran in the sandbox.")
        else:
            answer["own_sandbox"] = backend.name
        try:
            scores, remarks = self._score(evaluation, backend, split, truths, metadata)
        except RefusedError as error:
            return {**answer, "reason": error.reason, "feedback": "\n".join([str(error), *notes])}
        write_atomic(evaluation.logs / prototext.FILE_NAME, prototext.dumps(scores))
        listed = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        answer["feedback"] = "\n".join([listed, *remarks, *notes])
        return {**answer, "score": next(iter(scores.values())), "scores": dict(scores)}

    def _split(self, case: str | None) -> Split:
        for split in self.card.tests:
            if case in (None, split.name):
                return split
        raise self.card.error(("configs",), f"has no test split {case!r} any more.")

    def _score(
        self,
        evaluation: Evaluation,
        backend: Backend,
        split: Split,
        truths: Table | None,
        metadata: dict[str, object],
    ) -> tuple[dict[str, float], list[str]]:
        inputs, output = evaluation.temp / "inputs", evaluation.temp / "output"
        output.mkdir()
        done = backend.run_software(evaluation, self._software(evaluation), inputs, output)
        evaluation.runner.note_received()
        metadata["image"] = done.image
        _check_output(done, output)
        copy_tree(output, evaluation.logs / "output")
        write_atomic(evaluation.logs / "software.log", done.output)
        try:
            run = file_formats.read(output, self.card.run_format)
            remarks = _coverage(run, truths, metadata)
            if self.card.measures:
                assert run, "each measure has one of the general formats"
                remarks += measures.stray_labels(self.card, run, truths)
                return measures.measure(self.card, run, truths), remarks
            if run:
                output = _with_rows(output, measures.complete(run, truths))
        except FormatError as error:
            raise RefusedError(f"The output is not valid. {error}") from None
        return self._own_evaluator(evaluation, backend, split, truths, output), remarks

    def _software(self, evaluation: Evaluation) -> Software:
        baseline, command = self.card.baseline, evaluation.command
        if not baseline.folder and not command and not os.listdir(evaluation.workspace):
            raise UnavailableError(
                f"There is no software to run: `{TIRA}.baseline.link` is {baseline.source!r}, not"
                " a local folder. Clone the baseline, and give its folder as the submission."
            )
        return find_software(evaluation.workspace, self.card, command)

    def _own_evaluator(
        self,
        evaluation: Evaluation,
        backend: Backend,
        split: Split,
        truths: Table | None,
        run: Path,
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
        folder, output = (
            stage(split.truths, evaluation.temp / "truths"),
            evaluation.temp / "evaluation",
        )
        output.mkdir()
        try:
            done = backend.run_evaluator(
                evaluation, software, _with_rows(folder, truths), run, output
            )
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


def _coverage(run: Table | None, truths: Table | None, metadata: dict[str, object]) -> list[str]:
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
