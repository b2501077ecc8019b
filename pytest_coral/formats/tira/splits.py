"""The card's `configs`: which files make each split, and the names that they are staged under."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.data import dig
from pytest_coral.errors import nearest
from pytest_coral.tasks.document import Document, Keys
from pytest_coral.tasks.files import copy_tree

Files = dict[str, Path]
"""From a file's staged name to the file."""

_FILES = "`configs.data_files`"
# Hugging Face's `datasets`, which TIRA reads cards with, lets no wildcard match these.
_METADATA_FILES = frozenset(
    {"README.md", "config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json"}
    | {"dummy_data.zip"}
)


@dataclass(frozen=True)
class Split:
    name: str
    inputs: Files
    truths: Files

    @property
    def is_training(self) -> bool:
        """TIRA's rule: any other split is test data."""
        return "train" in self.name.lower()

    @property
    def files(self) -> list[Path]:
        return [*self.inputs.values(), *self.truths.values()]


def read_splits(document: Document) -> tuple[Split, ...]:
    """The card's splits, of which at least one is a test split with inputs and truths."""
    inputs_keys, inputs = _config(document, "inputs")
    truths_keys, truths = _config(document, "truths")
    splits = tuple(Split(name, files, truths.get(name, {})) for name, files in inputs.items())
    if all(split.is_training for split in splits):
        advice = "Add `split: test`, here and under `truths`."
        raise document.error(inputs_keys, f"{_FILES} of `inputs` has no test split. {advice}")
    for split in splits:
        if not split.is_training and not split.truths:
            problem = f"{_FILES} of `truths` lacks the split {split.name!r}."
            raise document.error(truths_keys, problem)
    if stray := sorted(truths.keys() - inputs.keys()):
        raise document.error(inputs_keys, f"{_FILES} of `inputs` lacks the split {stray[0]!r}.")
    return splits


def stage(files: Files, target: Path) -> Path:
    """Copy files into a new folder, as TIRA lays them out."""
    target.mkdir(parents=True)
    for name, file in files.items():
        copy_tree(file, target / name)
    return target


def _config(document: Document, name: str) -> tuple[Keys, dict[str, Files]]:
    configs = document.data.get("configs")
    entries = configs if isinstance(configs, list) else []
    names = [dig(entry, "config_name") for entry in entries]
    if names.count(name) != 1:
        raise document.error(
            ("configs",), f"`configs` must be a list with one entry of `config_name: {name}`."
        )
    keys = ("configs", names.index(name), "data_files")
    listed = entries[names.index(name)].get("data_files")
    if not isinstance(listed, list) or not all(dig(e, "split") and dig(e, "path") for e in listed):
        raise document.error(
            keys,
            f"{_FILES} of `{name}` must be a list of entries with `split` and `path`,"
            " among them a test split.",
        )
    splits: dict[str, Files] = {}
    for index, entry in enumerate(listed):
        split = str(entry["split"])
        if split in splits:
            raise document.error((*keys, index), f"{_FILES} repeats the split {split!r}. Keep one.")
        files = _match(document, (*keys, index, "path"), entry["path"])
        splits[split] = _staged_names(document, f"resolve_{name}_to", files)
    return keys, splits


def _match(document: Document, keys: Keys, patterns: object) -> list[Path]:
    folder, files = document.path.parent, []
    for pattern in map(str, patterns if isinstance(patterns, list) else [patterns]):
        matches = [
            Path(os.path.normpath(folder / match))
            for match in sorted(glob.glob(pattern, root_dir=folder, recursive=True))
            if (folder / match).is_file() and not _is_ignored(Path(match), Path(pattern))
        ]
        if not matches:
            beside = glob.glob(os.path.join(os.path.dirname(pattern), "*"), root_dir=folder)
            hint = nearest(pattern, beside) or " Paths start at the README's folder."
            raise document.error(
                keys, f"`configs.data_files.path` {pattern!r} matches no file.{hint}"
            )
        files += matches
    return files


def _is_ignored(match: Path, pattern: Path) -> bool:
    special = [part for part in match.parts[:-1] if part.startswith("__")]
    if match.name in _METADATA_FILES:
        special.append(match.name)
    return any(part not in pattern.parts for part in special)


def _staged_names(document: Document, key: str, files: list[Path]) -> Files:
    prefix = str(document.data["tira_configs"].get(key) or ".")
    root = Path(os.path.normpath(document.path.parent / prefix))
    for file in files:
        if root not in file.parents:
            raise document.error(
                ("tira_configs", key),
                f"`tira_configs.{key}` is {prefix!r}, but {file} is outside that folder."
                " Name a folder that holds the files of every split.",
            )
    return {file.relative_to(root).as_posix(): file for file in files}
