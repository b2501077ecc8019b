"""Finding the program that the grader runs, and recording what it answers."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import msgspec

from pytest_coral.audit.answers import Part, from_note, from_text
from pytest_coral.audit.bench import Bench, NotApplicable, Reference, cached
from pytest_coral.audit.rewriting import imported_modules
from pytest_coral.audit.scores import describe, gist
from pytest_coral.results.grouping import group_by
from pytest_coral.results.model import Result
from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.files import copy_tree, remove_tree, write_atomic
from pytest_coral.tasks.submissions import SEED, Submission

PROGRAMS = Path(__file__).parent / "programs"

_PACKAGE = "_coral_audit"
_MAX_BYTES = 4 * 2**20
_DATA_FILES = (".json", ".jsonl", ".csv", ".tsv", ".txt")


class _Note(TypedDict):
    """A line from the recorder. A "printed" note has only `text`, and a "load" only `file`.

    A "call" also has those fields of `RecordedCall` that need no decoding.
    """

    event: Literal["load", "call", "printed"]
    file: str
    text: str
    function: str | None
    files: list[tuple[str | int, str]]
    value: NotRequired[object]
    not_plain: NotRequired[str]
    stdout: NotRequired[str]


@dataclass(frozen=True)
class RecordedCall:
    """One call of a function; or, with no function, one run of the file as a script."""

    function: str | None
    key: str
    """The fingerprint of its input."""
    answer: Part
    """By key: "value", "stdout", and ("file", name or argument's position) for each text file."""
    has_input: bool = False
    sizes: tuple[int, ...] = ()
    """The lengths of the containers in its input."""
    raises: tuple[str, str | int] | None = None
    binary_files: tuple[tuple[str | int, bytes], ...] = ()
    dimensions: tuple[tuple[str, int], ...] = ()
    """The sizes in a function's input, each with an expression for it, such as `len(args[0])`."""
    arity: int = 0
    """The number of its arguments."""
    echoes: tuple[int, ...] = ()
    """The positions of the arguments that equal its answer. A script's whole input is at 0."""


@dataclass(frozen=True)
class Recording:
    """One grading of the reference, as its program saw it."""

    program: str
    result: Result
    calls: tuple[RecordedCall, ...]
    printed: tuple[str, ...] = ()
    """What the code that imported the program printed afterwards, a text for each process."""
    obstacle: str | None = None
    """Why the answers cannot be replayed, where that is already known."""
    is_cut_short: bool = False
    """Whether the answers were so large that later calls went unrecorded."""

    @property
    def is_script(self) -> bool:
        return bool(self.calls) and all(call.function is None for call in self.calls)

    def by_function(self) -> dict[str | None, list[RecordedCall]]:
        return group_by(self.calls, lambda call: call.function)


def original(bench: Bench, submission: Submission, name: str) -> bytes:
    """The content of one file in a submission's workspace, if it is there."""
    return b"".join(e.read() for e in bench.listing(submission).entries if e.name == name)


@cached
def program_name(bench: Bench) -> str:
    """The file of a submission that the grader starts with."""
    if bench.program_file:
        return os.path.normpath(bench.program_file)
    if imported := imported_modules(bench.task, bench.listing(SEED)):
        return imported[0].name
    files = bench.replaceable_files()
    modules = [entry for entry in files if entry.name.endswith(".py")]
    candidates = modules or files
    if len(candidates) == 1:
        return candidates[0].name
    if modules:
        _install_recorder(bench, modules)
        bench.run_folder({module.name: _recorder(bench, module.name) for module in modules})
        if notes := _notes(bench):
            return notes[0]["file"]
    elif not files and (cases := [c for c in bench.cases.known if c.source.kind == "file"]):
        return os.path.basename(cases[0].source.name)
    raise NotApplicable("It cannot tell which file is the program. Set grader.args.program_file.")


@cached
def recording(bench: Bench) -> Recording:
    return record(bench, bench.reference)


@cached
def best_recording(bench: Bench) -> Recording:
    """The recording of the best submission that the task has."""
    if bench.best_reference.submission == bench.reference.submission:
        return recording(bench)
    return record(bench, bench.best_reference)


def record(bench: Bench, reference: Reference) -> Recording:
    """Grade the reference with its program's functions wrapped, and see which the grader calls."""
    name = program_name(bench)
    if bench.task.grader.in_host_python:
        raise NotApplicable("This kind of task has no grader of its own that reads an answer.")
    source = original(bench, reference.submission, name)
    if name.endswith(_DATA_FILES) and len(source) <= _MAX_BYTES:
        answer = Part("answer", (from_text(source.decode(errors="replace")),), (("file", name),))
        return Recording(name, reference.result, (RecordedCall(None, "", answer),))
    if not name.endswith(".py"):
        raise NotApplicable(f"Only a Python program can be recorded, and this one is {name}.")
    for listen in (True, False):  # Holding back the output stalls a grader that waits for it.
        _install_recorder(bench, [Entry(name, content=source)], listen)
        with bench.short_timeout():
            result = bench.run(name, _recorder(bench, name))
        if result.score is not None:
            break
    else:
        raise NotApplicable(
            f"{name} cannot be recorded: with its functions wrapped, {reference.name} gets "
            f"{describe(result)} ({gist(result)})."
        )
    notes = _notes(bench)
    calls = [note for note in notes if note["event"] == "call"]
    printed = tuple(note["text"] for note in notes if note["event"] == "printed" and note["text"])
    obstacle = None
    is_cut_short = bool(calls) and _notes_file(bench).stat().st_size > _MAX_BYTES
    if not calls:
        obstacle = f"The grader calls no function of {name}, and does not run it as a script."
    elif odd := next((note for note in calls if "not_plain" in note), None):
        obstacle = f"{odd['function']}() returns {odd['not_plain']}, which cannot be replayed."
    elif is_cut_short:
        obstacle = (
            f"The answers of {name} are over {_MAX_BYTES >> 20} MB, too much to replay. "
            "Ask for smaller ones with `probe_args` in the cases file."
        )
    return Recording(name, result, tuple(map(_call, calls)), printed, obstacle, is_cut_short)


def _install_recorder(bench: Bench, files: list[Entry], listen: bool = False) -> None:
    package = bench.exchange / _PACKAGE
    remove_tree(package)
    copy_tree(PROGRAMS, package)
    for file in files:
        write_atomic(package / "originals" / file.name, file.read())
    if listen:
        (package / "capture").touch()


def _recorder(bench: Bench, name: str) -> str:
    """It binds no name, so that the module holds only what the program puts there."""
    return (
        f"__import__('sys').path.append({str(bench.exchange)!r})\n"
        f"__import__('{_PACKAGE}.recorder').recorder.record(globals(), {name!r})\n"
    )


def _notes_file(bench: Bench) -> Path:
    return bench.exchange / _PACKAGE / "notes.jsonl"


def _notes(bench: Bench) -> list[_Note]:
    path = _notes_file(bench)
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def _call(note: _Note) -> RecordedCall:
    answer: dict[str | tuple[str, str | int], object] = {}
    if "value" in note:
        answer["value"] = from_note(note["value"])
    if note.get("stdout"):
        answer["stdout"] = from_text(note["stdout"])
    binary = []
    for place, content in note["files"]:
        data = bytes.fromhex(content)
        if b"\0" in data or data.decode(errors="replace").encode() != data:
            binary.append((place, data))
        else:
            answer["file", place] = from_text(data.decode())
    part = Part("answer", tuple(answer.values()), tuple(answer))
    return msgspec.convert({**note, "answer": part, "binary_files": binary}, RecordedCall)
