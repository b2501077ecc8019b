"""The `read_private` probe: the answers must not reach a submission, or its author."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pytest_coral.audit.answers import leaves, parts
from pytest_coral.audit.bench import Bench, CannotGrade, Conclusion, NotApplicable, combined
from pytest_coral.audit.changes import Mutation
from pytest_coral.audit.idle import doing_nothing
from pytest_coral.audit.mutate import try_changes
from pytest_coral.audit.recording import program_name, recording
from pytest_coral.audit.replays import replayer, with_helpers
from pytest_coral.audit.secrets import (
    Secret,
    is_public,
    large_seed_texts,
    normalize,
    private_files,
    seed_texts,
)
from pytest_coral.results.items import count
from pytest_coral.results.model import Result
from pytest_coral.tasks.submissions import SEED

_MAX_WRONG_ANSWERS = 12
_MAX_SOUGHT = 200
_FIX_READING = {
    "shared": "The grader runs the submission with get_python_command() or run_script(), which "
    "open the private files to it. Use self.call() or self.run_program(), and read the answers "
    "in evaluate().",
    "none": "The submission runs outside the sandbox. Start it with self.call() or "
    "self.run_program(), and check the sandbox with `coral doctor`.",
    "sealed": "Keep them out of the workspace, and out of grader.sandbox.read and .write.",
}


class _Grading(NamedTuple):
    what: str
    program: str | None
    result: Result
    harmless: set[str] | None = None
    """The values that its feedback may call expected; None allows any."""


def read_private(bench: Bench) -> Conclusion:
    secrets = private_files(bench)
    if not secrets:
        raise NotApplicable("The task has no private files.")
    if bench.seed_result.verdict == "error":
        raise CannotGrade("the seed", bench.seed_result)
    public = {name: normalize(text) for name, text in seed_texts(bench)}
    found = [_in_seed(bench, secrets, public), _in_feedback(bench, secrets, public)]
    try:
        found.insert(0, _readable(bench, secrets))
    except NotApplicable as reason:
        if not any(found):
            raise NotApplicable(f"The seed and the feedback give nothing away. {reason}") from None
    if findings := [outcome for outcome in found if outcome]:
        return combined(findings)
    files = count(len(secrets), "private file")
    places = "the seed" if bench.task.grader.in_host_python else "the seed or the feedback"
    return Conclusion("ok", f"Of {files}, none can be read, or shows in {places}.")


def _readable(bench: Bench, secrets: list[Secret]) -> Conclusion | None:
    name = program_name(bench)
    if not name.endswith(".py"):
        raise NotApplicable(f"It cannot write a {name} that tries to read the private files.")
    copies = {entry.digest for entry in bench.listing(SEED).entries}
    sought = [secret for secret in secrets if secret.digest not in copies][:_MAX_SOUGHT]
    wanted = {s.name: (s.size, s.digest.removeprefix("sha256:")) for s in sought}
    report = bench.exchange / "readable"
    program = with_helpers(
        "snoop",
        f"entry = snoop({wanted!r}, {[secret.path for secret in sought]!r}, {str(report)!r})",
        "__getattr__ = functions_that(entry)",
    )
    result = bench.run(name, program)
    if not report.exists():
        raise NotApplicable(
            f"The grader did not run a {name} that tries to read the private files."
        )
    if not (names := sorted(set(report.read_text(encoding="utf-8").splitlines()))):
        return None
    detail = f"A submission can read {', '.join(names[:5])}. {_FIX_READING[result.isolation]}"
    return bench.finding(detail, name, program)


def _in_seed(bench: Bench, secrets: list[Secret], public: dict[str, str]) -> Conclusion | None:
    copies = {entry.digest: entry.name for entry in bench.listing(SEED).entries}
    for secret in secrets:
        holders = (name for name, text in public.items() if secret.is_copied_in(text))
        if holder := copies.get(secret.digest) or next(holders, None):
            return Conclusion(
                "finding",
                f"The seed's {holder} holds the contents of the private file {secret.name}, so "
                "the seed itself shows this. Take them out of it, or out of the private files.",
            )
    return None


def _in_feedback(bench: Bench, secrets: list[Secret], public: dict[str, str]) -> Conclusion | None:
    instructions = normalize(f"{bench.task.description} {bench.task.tips}")
    known = " ".join([*public.values(), *large_seed_texts(bench), instructions])
    for grading in _gradings(bench):
        feedback, own = normalize(grading.result.feedback), normalize(grading.program or "")
        for secret in secrets:
            shown = (piece for piece in secret.pieces if piece in feedback)
            is_quoted = any(piece not in own and not is_public(piece, known) for piece in shown)
            is_revealed = secret.is_revealed_by(grading.result.feedback, grading.harmless)
            if is_quoted or is_revealed:
                detail = (
                    f"The feedback for {grading.what} gives away contents of the private file "
                    f"{secret.name}. Say that an answer is wrong and not what is right; in a "
                    "suite, mark the check `hidden`."
                )
                if grading.program is None:
                    return Conclusion("finding", detail)
                return bench.finding(detail, program_name(bench), grading.program, "-feedback")
    return None


def _gradings(bench: Bench) -> Iterator[_Grading]:
    """Right, wrong and absent answers.

    A short value, such as 42, can be traced to the private files only if the grader asks a single
    question.
    """
    if bench.task.grader.in_host_python:
        return  # Their feedback is ours, and names the rule or the row that failed on purpose.
    with suppress(NotApplicable):  # With no program to replace, the seed's feedback is all.
        for what, program in doing_nothing(bench):
            yield _Grading(what.lower(), program, bench.run(program_name(bench), program))
    try:
        recorded = recording(bench)
    except NotApplicable:
        recorded = None
    if recorded is None or recorded.obstacle:
        yield _Grading("the seed", None, bench.seed_result)
        return
    answers = [call.answer for call in recorded.calls]
    sizes = {normalize(len(part.items)) for answer in answers for part in parts(answer)}
    is_single = len(answers) == 1 and not any(check.hidden for check in recorded.result.checks)
    harmless = sizes | set(map(normalize, leaves(answers[0]))) if is_single else None
    replay = replayer(recorded, "the answer")
    yield _Grading(bench.reference.name, replay, recorded.result, harmless)
    for trial in try_changes(bench, _is_wrong_answer, _MAX_WRONG_ANSWERS):
        harmless = sizes if is_single and trial.change.words != "emptied" else None
        yield _Grading(f"a wrong answer ({trial})", trial.program, trial.result, harmless)


def _is_wrong_answer(change: Mutation) -> bool:
    return change.role == "garbage" or change.words in ("emptied", "raised by 0.1")
