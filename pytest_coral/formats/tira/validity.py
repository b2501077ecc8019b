"""Check that a task's files are what its card says, and that TIRA would accept them."""

from __future__ import annotations

import tempfile
from pathlib import Path

from pytest_coral.formats.tira import file_formats, measures, upstream
from pytest_coral.formats.tira.card import TIRA, Card
from pytest_coral.formats.tira.devcontainer import read_devcontainer
from pytest_coral.formats.tira.file_formats import Format, FormatError, RowFile
from pytest_coral.formats.tira.splits import Files, Split, stage
from pytest_coral.tasks.files import remove_tree


def validate(card: Card) -> None:
    """Raise for the first thing that would keep either phase from running."""
    if not card.training:
        raise card.error(("configs",), "has no training split, which is all that an agent sees.")
    read_devcontainer(card.folder)
    for split in card.splits:
        with tempfile.TemporaryDirectory(prefix="coral-tira-") as folder:
            read_split(card, split, Path(folder))
    if measures.needs_tira(card):
        upstream.require()


def upload_warnings(card: Card, baseline_output: Path | None) -> list[str]:
    """What works here and would not on TIRA, which is stricter about keys and encodings."""
    section = card.document.data[TIRA]
    warnings = [
        f"TIRA will refuse the card: `{TIRA}.{key}` is missing."
        for key in ("default_upload_name", "resolve_inputs_to", "resolve_truths_to")
        if not section.get(key)
    ]
    if "accuracy" in card.measures and card.run_format.config.get("additional_args"):
        warnings.append("TIRA passes `additional_args` to every measure, and accuracy takes none.")
    if not upstream.is_installed():
        return [*warnings, "TIRA's own format checks did not run: the `tira` extra is missing."]
    with tempfile.TemporaryDirectory(prefix="coral-tira-") as scratch:
        folders = {}
        for number, split in enumerate(card.splits):
            inputs = stage(split.inputs, Path(scratch, f"{number}inputs"))
            folders[f"the inputs of {split.name!r}"] = (inputs, card.input_format)
            if split.truths:
                truths = stage(split.truths, Path(scratch, f"{number}truths"))
                folders[f"the truths of {split.name!r}"] = (truths, card.truth_format)
        if baseline_output:
            folders["the baseline's output"] = (baseline_output, card.run_format)
        checks = [(folder, given.names, given.config) for folder, given in folders.values()]
        problems = zip(folders, upstream.format_problems(checks), strict=True)
    return warnings + [
        f"TIRA will refuse {what}: {ascii(problem.replace(scratch, ''))[1:-1][:300]} Save the file"
        " as UTF-8, with no byte order mark and no blank line."
        for what, problem in problems
        if problem
    ]


def read_split(card: Card, split: Split, folder: Path) -> RowFile | None:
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
    elif truths and measures.is_retrieval(card) and not split.is_training:
        # The inputs' ids may be those of documents, which some queries' ids can equal by chance.
        judged = {row.key[1] for row in truths.rows}
        if not judged <= measures.ids_of(inputs).keys():
            _check_truths_have_inputs(card, split, inputs, truths)
    return truths


def _check_labels_stay_apart(card: Card, truths: RowFile, labels: dict[str, str]) -> None:
    """Merging some classes is a choice. Merging all gives a constant answer a perfect score."""
    written = {file_formats.as_text(row.value) for row in truths.rows}
    if len(set(labels.values())) == 1 < len(written):
        raise card.error(
            (*card.run_format.keys, "config", "re_map"),
            "turns all labels into one, so every answer would be right. Give each its own value.",
        )


def _check_truths_have_inputs(
    card: Card, split: Split, inputs: RowFile | None, truths: RowFile
) -> None:
    """A truth with no input would count against all software.

    Where no id is shared, the truths may have ids of their own kind, such as one for each sentence
    of an input. That is assumed if their field has another name or they outnumber the inputs.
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


def _read(card: Card, split: Split, given: Format, files: Files, folder: Path) -> RowFile | None:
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
    visible = {file.resolve() for file in (*split.inputs.values(), *card.training_files)}
    if all(file.resolve() in visible for file in split.truths.values()):
        raise card.error(
            ("configs",),
            f"gives away the truths of {split.name!r}: {', '.join(split.truths)} is also an input"
            " or training data. Narrow the `path` that matches it.",
        )
