"""Whether a split's files are what the card says they are."""

from __future__ import annotations

from pathlib import Path

from pytest_coral.formats.tira import file_formats, measures
from pytest_coral.formats.tira.card import TIRA, Card
from pytest_coral.formats.tira.file_formats import Format, FormatError, Table
from pytest_coral.formats.tira.splits import Files, Split, stage
from pytest_coral.tasks.files import remove_tree


def read_split(card: Card, split: Split, folder: Path) -> Table | None:
    """Check a split, and return its truths' rows. Only its inputs stay, in `folder/inputs`."""
    if not split.is_training and measures.truths_are_secret(card):
        _check_truths_are_apart(card, split)
    inputs = _read(card, split, card.input_format, split.inputs, folder / "inputs")
    if not split.truths:
        return None
    try:
        truths = _read(card, split, card.truth_format, split.truths, folder / "truths")
    finally:
        remove_tree(folder / "truths")
    if truths and measures.is_classification(card):
        labels = measures.true_labels(card, truths)
        if not split.is_training:
            _check_labels_stay_apart(card, truths, labels)
            _check_truths_have_inputs(card, split, inputs, truths)
    return truths


def _check_labels_stay_apart(card: Card, truths: Table, labels: dict[str, str]) -> None:
    """Merging some classes is a choice. Merging all gives a constant answer a perfect score."""
    written = {file_formats.as_text(row.value) for row in truths.rows}
    if len(set(labels.values())) == 1 < len(written):
        raise card.error(
            (*card.run_format.keys, "config", "re_map"),
            "turns all labels into one, so every answer would be right. Give each its own value.",
        )


def _check_truths_have_inputs(
    card: Card, split: Split, inputs: Table | None, truths: Table
) -> None:
    """A truth with no input would count against all software.

    Where no id is shared, the truths may have ids of their own kind, such as one for each sentence
    of an input. They are taken to, if their field has another name or they outnumber the inputs.
    """
    asked, wanted = measures.ids_of(inputs), measures.ids_of(truths)
    unasked = [key for key in wanted if key not in asked]
    fields = {given.config.get("id_field") for given in (card.input_format, card.truth_format)}
    are_alike = len(fields) == 1 and len(wanted) <= len(asked)
    if unasked and (len(unasked) < len(wanted) or are_alike):
        raise card.error(
            ("configs",),
            f"has no input for {len(unasked)} of the {len(wanted)} truths of {split.name!r}, first"
            f" {unasked[0]!r}, so no software could answer them. Add those inputs.",
        )


def _read(card: Card, split: Split, given: Format, files: Files, folder: Path) -> Table | None:
    try:
        return file_formats.read(stage(files, folder), given)
    except FormatError as error:
        hint = ""
        if all("/" in name for name in files):
            hint = f" `{TIRA}.resolve_{folder.name}_to` leaves a folder in the staged paths."
        raise card.error(
            given.keys, f"does not fit the split {split.name!r}. {error}{hint}"
        ) from None


def _check_truths_are_apart(card: Card, split: Split) -> None:
    seen = [*split.inputs.values(), *(file for other in card.training for file in other.files)]
    visible = {file.resolve() for file in seen}
    if all(file.resolve() in visible for file in split.truths.values()):
        raise card.error(
            ("configs",),
            f"gives away the truths of {split.name!r}: {', '.join(split.truths)} is also an input"
            " or training data. Narrow the `path` that matches it.",
        )
