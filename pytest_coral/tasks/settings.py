"""A `task.yaml`, its preset and any overrides: each checked where it was written, then merged."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pytest_coral.data import dig
from pytest_coral.errors import CoralError, UsageError, nearest
from pytest_coral.tasks.document import Document, Keys, read_yaml
from pytest_coral.tasks.keys import KEYS, OPEN_SECTIONS, PRESETS, names_under

Complain = Callable[[Sequence[Any], str], CoralError]

_EXAMPLE = "It needs a `task:` section with a `name:`, and a `grader:` section."


class Settings:
    """The merged values, in their plain spelling, and the way back to the line of each."""

    def __init__(self, file: Path, folder: Path, overrides: dict[str, Any]) -> None:
        self.document = read_yaml(file)
        own = _check_file(self.document)
        given = _section(_nest(overrides), (), {}, _bad_override)
        self._layers: list[tuple[dict[str, Any], Complain]] = [
            (given, _bad_override),
            (own, self.document.error),
        ]
        self.data = _merge(own, given)
        if preset := self._preset(folder):
            defaults = _check_file(preset)
            if "preset" in defaults:
                raise preset.error(["preset"], "a preset cannot name another. Merge the two.")
            self._layers.append((defaults, preset.error))
            self.data = _merge(defaults, self.data)

    def get(self, key: str, default: Any = None) -> Any:
        """The value of a dotted key."""
        value = dig(self.data, *key.split("."))
        return default if value is None else value

    def error(self, key: str, message: str, index: int | None = None) -> CoralError:
        """An error at the place where the key, or that item of its list, was set."""
        keys = key.split(".")
        setters = (complain for data, complain in self._layers if dig(data, *keys) is not None)
        return next(setters, self.document.error)([*keys, index], message)

    def _preset(self, folder: Path) -> Document | None:
        name = self.get("preset")
        if name is None or name in PRESETS:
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


def _check_file(document: Document) -> dict[str, Any]:
    if document.data is None:
        raise document.error([], f"the file is empty. {_EXAMPLE}")
    if not isinstance(document.data, dict):
        raise document.error([], f"the file holds {document.data!r:.60}. {_EXAMPLE}")
    return _section(document.data, (), document.spellings, document.error)


def _section(
    data: dict[Any, Any], above: Keys, spellings: dict[Keys, str], complain: Complain
) -> dict[str, Any]:
    """Check one mapping. A key with no value counts as not written."""
    section = ".".join(above)
    known = names_under(section)
    checked = {}
    for name, value in data.items():
        keys = (*above, name)
        if name not in known:
            raise complain(keys, _unknown(str(name), section, known))
        key = ".".join(keys)
        if key == "pack" and value is None:
            value = {}
        if value is None:
            continue
        if key in OPEN_SECTIONS:
            checked[name] = value
        elif key in KEYS:
            kind = KEYS[key][0]
            try:
                checked[name] = kind.parse(_as_typed(value, keys, spellings))
            except ValueError:
                shown = spellings.get(keys) or f"{value!r:.60}"
                raise complain(keys, f"{key} must be {kind.expected}, not {shown}.") from None
        elif isinstance(value, dict):
            checked[name] = _section(value, keys, spellings, complain)
        else:
            raise complain(
                keys,
                f"{key} must be a section, not {value!r:.60}. Put its keys on indented lines "
                f"below it, such as `{names_under(key)[0]}: ...`, with a space after the colon.",
            )
    return checked


def _as_typed(value: Any, keys: Keys, spellings: dict[Keys, str]) -> Any:
    """Undo YAML's guesses, by which `name: 1.10` is 1.1 and `timeout: 060` is 48."""
    if isinstance(value, list | tuple):
        return [_as_typed(item, (*keys, index), spellings) for index, item in enumerate(value)]
    return spellings.get(keys, str(value)) if isinstance(value, int | float | Path) else value


def _unknown(name: str, section: str, known: list[str]) -> str:
    where = f"under `{section}:`" if section else "at the top level"
    homes = [key for key in (*KEYS, *OPEN_SECTIONS) if name in key.split(".")]
    parents = dict.fromkeys(".".join(k.split(".")[: k.split(".").index(name)]) for k in homes)
    if parents:
        places = " or ".join(f"under `{p}:`" if p else "at the top level" for p in parents)
        hint = f" It belongs {places}; check its indentation."
    elif name.partition(".")[0] in known:
        hint = " Write each part of a dotted name on an indented line of its own."
    else:
        hint = nearest(name.lower(), known) or f" The keys here are: {', '.join(known)}."
    return f"unknown key {name[:80]!r} {where}.{hint}"


def _bad_override(keys: Sequence[Any], message: str) -> CoralError:
    return UsageError(f"In the overrides: {message}")


def _nest(overrides: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in overrides.items():
        for name in reversed(key.split(".")):
            value = {name: value}
        nested = _merge(nested, value)
    return nested


def _merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; anything else, lists too, is replaced whole."""
    merged = dict(under)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _merge(under[key], value) if both else value
    return merged
