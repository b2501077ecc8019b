"""A TIRA task's grader: run software on a test split, check what it wrote, and score that."""

from __future__ import annotations

import math
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, NoScoreError, RefusedError, UnavailableError
from pytest_coral.formats.tira import docker, file_formats, measures, prototext, upstream
from pytest_coral.formats.tira.backend import Backend, Evaluation, Finished
from pytest_coral.formats.tira.card import TIRA, Card, Program, read_card
from pytest_coral.formats.tira.container import Containers
from pytest_coral.formats.tira.file_formats import FormatError, RowFile
from pytest_coral.formats.tira.format import BACKENDS, docker_problem, uses_containers
from pytest_coral.formats.tira.sandbox import Sandbox
from pytest_coral.formats.tira.software import CrashedError, Software, find_software
from pytest_coral.formats.tira.splits import stage
from pytest_coral.formats.tira.validity import read_split
from pytest_coral.sdk.coral.errors import GraderUnavailable, SubmissionError
from pytest_coral.sdk.coral.sandbox.runner import Runner
from pytest_coral.sdk.coral.sandbox.workspace import walk
from pytest_coral.sdk.coral.text import ending
from pytest_coral.sdk.coral.worker.faults import explain
from pytest_coral.sdk.coral.worker.job import Answer, Host, Job
from pytest_coral.tasks.files import copy_tree, read_text, write_atomic
from pytest_coral.tasks.model import Task


@dataclass(frozen=True)
class TiraGrader:
    task: Task

    @cached_property
    def card(self) -> Card:
        return read_card(self.task.file)

    def warm_up(self) -> None:
        docker_problem()  # The workers inherit the answer, so none changes its back end midway.
        with suppress(NoScoreError):  # `grade` reads it again, and reports this
            _ = self.card

    def grade(self, job: Job, runner: Runner, host: Host) -> Answer:
        runner.trace = None  # there is one command, and it may run in a container
        grading = Evaluation(job["config"]["timeout"], self.task.limits, runner, host)
        try:
            if measures.needs_tira(self.card):
                upstream.require()
            return _Scorer(self.card, job, grading).answer()
        except NoScoreError as error:
            return {"reason": error.reason, "feedback": error.feedback}
        except (SubmissionError, GraderUnavailable) as error:
            return explain(error)


make_grader = TiraGrader


def choose_backend(name: object, sandbox_option: str) -> Backend:
    """`auto` is containers where an engine answers."""
    if name not in BACKENDS:
        raise InvalidTaskError(f"The argument `backend` is one of {', '.join(BACKENDS)}: {name!r}")
    if uses_containers(name):
        docker.remove_abandoned()
        return Containers()
    if name == "container":
        raise UnavailableError(f"The container back end needs Docker: {docker_problem()}")
    return Sandbox(sandbox_option)


class _Scorer:
    """Scores one submission on one test split."""

    def __init__(self, card: Card, job: Job, grading: Evaluation) -> None:
        self.card, self.grading, self.args = card, grading, job["config"]["args"]
        self.workspace = Path(job["paths"]["workspace"])
        self.temp, self.logs = Path(job["temp"]), Path(job["logs"])
        self.logs.mkdir(parents=True)
        name = self.args.get("backend")
        if name == "auto":  # The host has chosen already, and installed packages to match.
            name = "sandbox" if job["submitted_packages"] else "container"
        self.backend = choose_backend(name, job["sandbox"])
        splits = [split for split in card.tests if job["case"] in (None, split.name)]
        if not splits:
            raise card.error(("configs",), f"has no test split {job['case']!r} any more.")
        self.split = splits[0]
        self.truths = read_split(card, self.split, self.temp)
        self.evaluator = self._prepare_evaluator(card.evaluator) if card.evaluator else None
        self.metadata: dict[str, object] = {"split": self.split.name, "backend": self.backend.name}
        self.metadata["image"] = None
        self.remarks: list[str] = []

    def answer(self) -> Answer:
        answer: Answer = {"metadata": self.metadata}
        try:
            scores = self._score(self._run_software())
            write_atomic(self.logs / prototext.FILE_NAME, prototext.dumps(scores))
            answer["score"], answer["scores"] = next(iter(scores.values())), dict(scores)
            listed = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            lines = [listed, *self.remarks]
        except RefusedError as error:
            answer["reason"], lines = error.reason, [error.feedback]
        if self.backend.name == "sandbox":
            lines.append("No image was used: the command ran in the sandbox.")
        else:
            answer["own_sandbox"] = self.backend.name
        return {**answer, "feedback": "\n".join(lines)}

    def _run_software(self) -> Path:
        """Return the folder that it wrote."""
        baseline, command = self.card.baseline, str(self.args.get("command") or "")
        if not baseline.folder and not command and not os.listdir(self.workspace):
            raise UnavailableError(
                f"There is no software to run: `{TIRA}.baseline.link` is {baseline.source!r}, not"
                " a local folder. Clone the baseline, and give its folder as the submission."
            )
        software, output = find_software(self.workspace, self.card, command), self.temp / "output"
        output.mkdir()
        folders = {"inputDataset": self.temp / "inputs", "outputDir": output}
        done = self.backend.run_software(self.grading, software, folders)
        self.metadata["image"] = done.image
        _check_output(done, output)
        copy_tree(output, self.logs / "output")
        write_atomic(self.logs / "software.log", done.output)
        return output

    def _score(self, output: Path) -> dict[str, float]:
        try:
            run = file_formats.read(output, self.card.run_format)
            self._count_rows(run)
            if self.evaluator is None:
                assert run, "each measure has one of the general formats"
                self.remarks += measures.stray_labels(self.card, run, self.truths)
                return measures.measure(self.card, run, self.truths)
            if run:
                _rewrite(output, measures.complete(run, self.truths))
        except FormatError as error:
            raise RefusedError(f"The output is not valid. {error}") from None
        return self._run_evaluator(self.evaluator, output)

    def _count_rows(self, run: RowFile | None) -> None:
        """Report how many ids are missing or unknown, which gives no answer away."""
        given, wanted = measures.ids_of(run), measures.ids_of(self.truths)
        if not run or not given or not wanted:
            return
        missing, unknown = len(wanted.keys() - given.keys()), len(given.keys() - wanted.keys())
        self.metadata |= {"rows": len(wanted), "missing_rows": missing, "unknown_rows": unknown}
        if missing == len(wanted):
            raise FormatError(
                f"{run.file} has none of the ids of the truths: its first is {next(iter(given))!r}."
            )
        if missing:
            remark = f"{missing} of {len(wanted)} ids have no answer, and count as wrong."
            self.remarks.append(remark)
        if unknown:
            self.remarks.append(f"{unknown} ids have no truth, and are left out.")

    def _prepare_evaluator(self, program: Program) -> Software:
        if "://" in (program.source or ""):
            raise UnavailableError(
                f"`{TIRA}.evaluator.image` is a link. Clone it, and name its folder there."
            )
        if program.folder:
            software = Software(program.folder, program.command, dockerfile=program.dockerfile)
        else:
            software = Software(self.card.folder, program.command, image=program.source)
        return self.backend.prepare_evaluator(software)

    def _run_evaluator(self, software: Software, run: Path) -> dict[str, float]:
        truths, output = stage(self.split.truths, self.temp / "truths"), self.temp / "evaluation"
        output.mkdir()
        if self.truths:
            _rewrite(truths, self.truths)
        folders = {"inputDataset": truths, "inputRun": run, "outputDir": output}
        try:
            _check_output(self.backend.run_evaluator(self.grading, software, folders), output)
            return _read_evaluation(output)
        except (RefusedError, ValueError) as error:
            raise NoScoreError(f"The card's evaluator gave no score. {error}") from None


def _check_output(done: Finished, output: Path) -> None:
    printed = f"\n{done.output}".rstrip()
    if done.status:
        raise CrashedError(f"The command {ending(done.status)}.{printed}")
    for entry in walk(str(output)):  # We would follow a link to the truths, or hang on a pipe.
        status = entry.stat(follow_symlinks=False)
        if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
            raise RefusedError(f"The output's {entry.name} is a link or a pipe. Write plain files.")
        if not os.access(entry.path, os.R_OK):
            raise RefusedError(f"The output's {entry.name} cannot be read. Leave it readable.")
    if not os.listdir(output):
        raise RefusedError(f"The command wrote nothing into $outputDir.{printed}")


def _rewrite(folder: Path, table: RowFile) -> None:
    """Replace the table's file, so that the card's evaluator reads exactly what we checked."""
    (folder / table.file).unlink()
    table.write(folder)


def _read_evaluation(folder: Path) -> dict[str, float]:
    """The measures that are numbers. The first is the score, so it has to be one."""
    files = sorted(folder.glob("*.prototext"))
    if len(files) != 1:
        raise ValueError(f"It must write one {prototext.FILE_NAME} into $outputDir.")
    try:
        found = prototext.loads(read_text(files[0], 2**24))
    except (ValueError, NoScoreError) as error:
        raise ValueError(f"{files[0].name}: {error}") from None
    scores = {}
    for name, text in found.items():
        with suppress(ValueError):
            if math.isfinite(float(text)):
                scores[name] = float(text)
    if next(iter(found), None) not in scores:
        first = next(iter(found.items()), "nothing")
        raise ValueError(f"Its first measure must be a finite number, and it wrote {first}.")
    return scores
