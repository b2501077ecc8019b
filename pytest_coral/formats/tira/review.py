"""Look over a whole task before it is uploaded, or before an agent spends its time on it."""

from __future__ import annotations

import tempfile
from pathlib import Path

from pytest_coral.formats.tira import measures, upstream
from pytest_coral.formats.tira.card import TIRA, Card
from pytest_coral.formats.tira.devcontainer import read_devcontainer
from pytest_coral.formats.tira.splits import stage
from pytest_coral.formats.tira.validity import read_split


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
        folders = {
            f"the {side} of {split.name!r}": (stage(files, Path(scratch, f"{number}{side}")), given)
            for number, split in enumerate(card.splits)
            for side, files, given in (
                ("inputs", split.inputs, card.input_format),
                ("truths", split.truths, card.truth_format),
            )
            if files
        }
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
