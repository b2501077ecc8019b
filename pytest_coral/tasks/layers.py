"""A `task.yaml`, its preset and any overrides: each checked where it was written, then merged."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

from pytest_coral.data import dig
from pytest_coral.errors import CoralError, UsageError, nearest
from pytest_coral.tasks.document import Document, Keys, read_yaml
from pytest_coral.tasks.task_yaml import PRESETS, TaskYaml
from pytest_coral.tasks.validation import Mismatch, Respeller, convert, shape_of

Data = dict[str, object]
MakeError = Callable[[Keys, str], CoralError]

_EXAMPLE = "It needs a `task:` section with a `name:`, and a `grader:` section."


class TaskLayers:
    """The merged values, as plain `data` and as typed `settings`, and the line of each."""

    def __init__(self, file: Path, folder: Path, overrides: Mapping[str, object]) -> None:
        self._document = read_yaml(file)
        own = _check_file(self._document)
        given = _check(_nest(overrides), {}, _bad_override)
        self._layers: list[tuple[Data, MakeError]] = [
            (given, _bad_override),
            (own, self._document.error),
        ]
        self.data = _merge(own, given)
        if preset := self._preset(folder):
            defaults = _check_file(preset)
            if "preset" in defaults:
                raise preset.error(["preset"], "a preset cannot name another. Merge the two.")
            self._layers.append((defaults, preset.error))
            self.data = _merge(defaults, self.data)
        self.settings = convert(self.data, TaskYaml)

    def error(self, key: str, message: str, index: int | None = None) -> CoralError:
        """An error at the place where the dotted key, or that item of its list, was set."""
        keys = key.split(".")
        for data, make_error in self._layers:
            if dig(data, *keys) is not None:
                return make_error((*keys, index), message)
        return self._document.error(keys, message)

    def _preset(self, folder: Path) -> Document | None:
        name = self.data.get("preset")
        if not isinstance(name, str) or name in PRESETS:
            return None
        if "/" not in name and not name.endswith((".yaml", ".yml")):
            hint = nearest(name, PRESETS) or f" For a file, write {name}.yaml."
            raise self.error("preset", f"there is no preset {name!r}.{hint}")
        path = folder / os.path.expanduser(name)
        if not os.path.isfile(path):
            raise self.error(
                "preset", f"the preset {name} does not exist. Its path is relative to {folder}."
            )
        return read_yaml(path)


def _check_file(document: Document) -> Data:
    if document.data is None:
        raise document.error([], f"the file is empty. {_EXAMPLE}")
    if not isinstance(document.data, dict):
        raise document.error([], f"the file holds {document.data!r:.60}. {_EXAMPLE}")
    return _check(document.data, document.spellings, document.error)


def _check(data: Data, spellings: dict[Keys, str], make_error: MakeError) -> Data:
    if data.get("pack", {}) is None:  # Unlike other keys, an empty `pack:` has a meaning.
        data = {**data, "pack": {}}
    try:
        checked = Respeller(spellings).respell(data, TaskYaml)
        convert(checked, TaskYaml)
    except Mismatch as mismatch:
        raise make_error(mismatch.keys, _explain(mismatch, spellings)) from None
    return cast(Data, checked)


def _explain(mismatch: Mismatch, spellings: dict[Keys, str]) -> str:
    all_keys = list(shape_of(TaskYaml).dotted_keys())
    key = ".".join(map(str, mismatch.keys))
    if mismatch.problem == "unknown":
        name, section = str(mismatch.keys[-1]), ".".join(map(str, mismatch.keys[:-1]))
        homes = [each.rpartition(".")[0] for each in all_keys if each.split(".")[-1] == name]
        hint = mismatch.hint
        if homes:
            hint = f" It belongs {' or '.join(map(_place, homes))}; check its indentation."
        elif name.partition(".")[0] in mismatch.names:
            hint = " Write each part of a dotted name on an indented line of its own."
        return f"unknown key {name[:80]!r} {_place(section)}.{hint}"
    found = spellings.get(mismatch.keys) or f"{mismatch.found!r:.60}"
    if below := [each.removeprefix(f"{key}.") for each in all_keys if each.startswith(f"{key}.")]:
        return (
            f"{key} must be a section, not {found}. Put its keys on indented lines below it, "
            f"such as `{below[0]}: ...`, with a space after the colon."
        )
    return f"{key} must be {mismatch.expected}, not {found}."


def _place(section: str) -> str:
    return f"under `{section}:`" if section else "at the top level"


def _bad_override(keys: Keys, message: str) -> CoralError:
    return UsageError(f"In the overrides: {message}")


def _nest(overrides: Mapping[str, object]) -> Data:
    nested: Data = {}
    for key, value in overrides.items():
        first, *rest = key.split(".")
        for name in reversed(rest):
            value = {name: value}
        nested = _merge(nested, {first: value})
    return nested


def _merge(under: Data, over: Data) -> Data:
    """Mappings merge key by key; anything else, lists too, is replaced whole."""
    merged = dict(under)
    for key, value in over.items():
        old = under.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = _merge(old, value)
        merged[key] = value
    return merged
