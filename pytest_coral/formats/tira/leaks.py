"""Find test data that an agent would see in training, and answers that software would see."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_coral.data import dig
from pytest_coral.formats.tira.card import Card
from pytest_coral.formats.tira.file_formats import FormatError, lines_of
from pytest_coral.formats.tira.measures import truths_are_secret
from pytest_coral.formats.tira.splits import Split
from pytest_coral.tasks.files import file_digest

_ROW_FILES = (".jsonl", ".tsv", ".csv")
_USUAL_IDS = frozenset({"id", "qid", "query_id", "doc_id", "docno"})
_CORPUS = re.compile("corpus|documents|docs|collection|passages", re.IGNORECASE)
_MAX_SIZE_MB = 4096
_PUNCTUATION = frozenset({"{", "}", "},", "[", "]", "],"})


def find_leaks(card: Card) -> list[str]:
    """One message for each test file that gives something away."""
    training = sorted(card.training_files)
    digests = {file_digest(file): file for file in training}
    seen: dict[str, str] = {}
    for file in training:
        for line, content in _rows(card, file):
            seen.setdefault(content, f"{_name(card, file)}:{line}")
    leaks: list[str] = []
    for split in card.tests:
        leaks += _inputs_in_training(card, split, digests, seen)
        if truths_are_secret(card):
            leaks += _answers_in_training(card, split, digests)
            leaks += _answers_in_inputs(card, split)
            leaks += _answers_in_readme(card, split)
            leaks += _answers_in_baseline(card, split)
    return leaks


def _answers_in_readme(card: Card, split: Split) -> Iterator[str]:
    """The agent reads the README. One matching row may be an example of the format by chance."""
    shown = {"".join(line.split()) for line in card.text.splitlines()}
    for file in split.truths.values():
        try:
            rows = {"".join(line.split()) for _, line in lines_of(file, _MAX_SIZE_MB)}
        except FormatError:  # Not text, so not in the README.
            continue
        if (count := len(rows & shown - _PUNCTUATION)) > 1:
            yield (
                f"README.md shows the agent {count} lines of the test truths,"
                f" {_name(card, file)}. Take its examples from the training split."
            )


def _answers_in_baseline(card: Card, split: Split) -> Iterator[str]:
    """Software that is handed in as one file runs among the baseline's other files."""
    if card.baseline.folder:
        truths = {file_digest(file) for file in split.truths.values()}
        for file in sorted(card.baseline.folder.rglob("*")):
            if file.is_file() and file_digest(file) in truths:
                yield f"{_name(card, file)} is a copy of the test truths. Remove it."


def _inputs_in_training(
    card: Card, split: Split, digests: dict[str, Path], seen: dict[str, str]
) -> Iterator[str]:
    # Beside files of a split's own, a corpus or a file that both splits list is shared by design.
    shared = {file for other in card.training for file in other.inputs.values()}
    if "run.txt" in card.run_format.names:
        shared |= {file for file in split.inputs.values() if _CORPUS.search(file.name)}
    own = [file for file in split.inputs.values() if file not in shared]
    for file in own or split.inputs.values():
        rows = list(_rows(card, file))
        if repeats := [(line, seen[content]) for line, content in rows if content in seen]:
            yield (
                f"{_name(card, file)}: {len(repeats)} of {len(rows)} test rows are in the training"
                f" data; line {repeats[0][0]} is {repeats[0][1]}. Remove them from one split."
            )
        elif not rows and (copy := digests.get(file_digest(file))):
            yield f"{_name(card, file)} is also training data, as {_name(card, copy)}."


def _answers_in_training(card: Card, split: Split, digests: dict[str, Path]) -> Iterator[str]:
    for file in split.truths.values():
        if copy := digests.get(file_digest(file)):
            yield f"{_name(card, file)}: these test truths are training data, {_name(card, copy)}."


def _answers_in_inputs(card: Card, split: Split) -> Iterator[str]:
    field = card.truth_format.config.get("value_field")
    if not field:
        return
    truths = [record for file in split.truths.values() for _, record in _records(file)]
    key = card.truth_format.config["id_field"]
    answers = {str(r.get(key)): r.get(field) for r in truths if isinstance(r, dict)}
    input_key = str(card.input_format.config.get("id_field", key))
    for file in split.inputs.values():
        for line, record in _records(file):
            answer = answers.get(str(dig(record, input_key)))
            if answer is not None and dig(record, field) == answer:
                yield (
                    f"{_name(card, file)}:{line}: this test input holds its own answer, in"
                    f" {field!r}. Remove the field."
                )
                break


def _rows(card: Card, file: Path) -> Iterator[tuple[int, str]]:
    """Each row's content, apart from what a copy may differ in: id, label, case and spacing."""
    inputs, truths = card.input_format.config, card.truth_format.config
    dropped = _USUAL_IDS | {inputs.get("id_field"), truths.get("id_field")}
    dropped |= {truths.get("value_field")} - {inputs.get("value_field")}
    for line, record in _records(file):
        if isinstance(record, dict):
            record = {key: value for key, value in record.items() if key not in dropped}
        if record:
            yield line, " ".join(_flatten(record).casefold().split())


def _flatten(record: object) -> str:
    if isinstance(record, dict):
        return " | ".join(f"{key}: {_flatten(record[key])}" for key in sorted(record))
    return " | ".join(map(_flatten, record)) if isinstance(record, list) else str(record)


def _records(file: Path) -> Iterator[tuple[int, object]]:
    """A file's rows. One that has none, or cannot be read so, is compared whole instead."""
    suffix = Path(file.name.removesuffix(".gz")).suffix
    if suffix not in _ROW_FILES:
        return
    try:
        lines = list(lines_of(file, _MAX_SIZE_MB))
        if suffix == ".jsonl":
            yield from [(number, json.loads(line)) for number, line in lines]
            return
    except (FormatError, ValueError, RecursionError):
        return
    rows = [(number, line.split("\t" if suffix == ".tsv" else ",")) for number, line in lines]
    has_header = rows and (suffix == ".csv" or rows[0][1][0].strip().lower() in _USUAL_IDS)
    if has_header:
        del rows[0]
    for number, cells in rows:
        yield number, cells[1:] or cells


def _name(card: Card, file: Path) -> str:
    return str(file.relative_to(card.folder) if file.is_relative_to(card.folder) else file)
