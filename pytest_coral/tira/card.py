"""A task's dataset card: the YAML front matter of its README.md, checked."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.tasks.document import Document, Keys, parse_yaml
from pytest_coral.tasks.files import read_text
from pytest_coral.tira.formats import KNOWN_FORMATS, Format
from pytest_coral.tira.splits import Split, read_splits

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n)(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_MAX_README = 4 * 2**20
_KINDS = {dict: "a mapping", list: "a list", str: "text", int: "a whole number"}
_FORMAT_OPTIONS = {
    "id_field": str,
    "value_field": str,
    "required_fields": list,
    "minimum_lines": int,
    "minimum_queries": int,
    "max_size_mb": int,
    "re_map": dict,
    "additional_args": dict,
}
TIRA = "tira_configs"


@dataclass(frozen=True)
class Program:
    """The baseline, or the card's own evaluator."""

    source: str | None
    """A folder, a Git link or an image's name, as written."""
    folder: Path | None
    """That folder, where it is a local one."""
    command: str | None
    dockerfile: str


@dataclass(frozen=True)
class Card:
    """All that a task's README.md says."""

    document: Document
    text: str
    """The README without the card: all of it that an agent may see."""
    splits: tuple[Split, ...]
    input_format: Format
    truth_format: Format
    run_format: Format
    measures: tuple[str, ...]
    """Empty where the card has an evaluator of its own."""
    evaluator: Program | None
    baseline: Program

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def tests(self) -> list[Split]:
        return [split for split in self.splits if not split.is_training]

    @property
    def training(self) -> list[Split]:
        return [split for split in self.splits if split.is_training]

    @property
    def secrets(self) -> list[Path]:
        """What no agent may see: the card, the test data and the evaluator."""
        training = {file for split in self.training for file in split.files}
        tests = [file for split in self.tests for file in split.files if file not in training]
        evaluator = [self.evaluator.folder] if self.evaluator and self.evaluator.folder else []
        return [self.document.path, *tests, *evaluator]

    def error(self, keys: Keys, message: str) -> InvalidTaskError:
        """An error that names the key and its line."""
        return _error(self.document, keys, message)


def read_card(readme: Path) -> Card:
    """Read a card, and resolve its globs. No data file is opened."""
    readme = readme.parent.resolve() / readme.name
    text = read_text(readme, _MAX_README)
    front = _FRONT_MATTER.match(text)
    if not front:
        raise InvalidTaskError(
            f"{readme}:1: there is no dataset card. Start the file with YAML between two lines"
            " of `---`."
        )
    document = parse_yaml(front[2], readme, first_line=front[1].count("\n") + 1)
    if "workflow" in value_at(document, (TIRA,), dict):
        raise _error(
            document, (TIRA, "workflow"), "is not supported. Give `baseline.command` instead."
        )
    evaluator = value_at(document, (TIRA, "evaluator"), dict)
    measures = _names(document, (TIRA, "evaluator", "measures")) if "measures" in evaluator else ()
    if not measures and not {"image", "command"} <= evaluator.keys():
        raise _error(document, (TIRA, "evaluator"), "needs `measures`, or `image` and `command`.")
    return Card(
        document=document,
        text=text[front.end() :].lstrip("\n"),
        splits=read_splits(document),
        input_format=_format(document, (TIRA, "input_format")),
        truth_format=_format(document, (TIRA, "truth_format")),
        run_format=_format(document, (TIRA, "baseline", "format")),
        measures=measures,
        evaluator=None if measures else _program(document, "evaluator", "image"),
        baseline=_program(document, "baseline", "link"),
    )


def value_at(document: Document, keys: Keys, kind: Any, *, required: bool = True) -> Any:
    """The value of that type under the keys. One that is absent and not required is None."""
    parent = value_at(document, keys[:-1], dict) if len(keys) > 1 else document.data
    parent = parent if isinstance(parent, dict) else {}
    value = parent.get(keys[-1])
    if value is None and required:
        if keys[-1] in parent:
            raise _error(document, keys, "is empty. Give it a value.")
        typos = difflib.get_close_matches(keys[-1], list(map(str, parent)), cutoff=0.85)
        hint = f"Is it misspelt as {typos[0]!r}?" if typos else "Add it."
        raise _error(document, keys, f"is missing. {hint}")
    if kind is int and isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if value is not None and (not isinstance(value, kind) or isinstance(value, bool)):
        raise _error(document, keys, f"must be {_KINDS.get(kind, 'text or a list')}: {value!r}")
    return value


def _error(document: Document, keys: Sequence[Any], message: str) -> InvalidTaskError:
    name = ".".join(key for key in keys if isinstance(key, str))
    return document.error(keys, f"`{name}` {message}")


def _names(document: Document, keys: Keys) -> tuple[str, ...]:
    value = value_at(document, keys, str | list)
    names = [value] if isinstance(value, str) else value
    if not names or not all(isinstance(name, str) for name in names):
        raise _error(document, keys, f"must be a name or a list of names: {value!r}")
    return tuple(dict.fromkeys(name.strip() for name in names))


def _format(document: Document, keys: Keys) -> Format:
    names = _names(document, (*keys, "name"))
    for name in names:
        if name not in KNOWN_FORMATS:
            hint = nearest(name, KNOWN_FORMATS) or " The general ones are *.jsonl and *.tsv."
            raise _error(document, (*keys, "name"), f"has the unknown format {name!r}.{hint}")
    config = dict(value_at(document, (*keys, "config"), dict, required=False) or {})
    for option in [option for option in config if option in _FORMAT_OPTIONS]:
        kind = _FORMAT_OPTIONS[option]
        config[option] = value_at(document, (*keys, "config", option), kind)
    if ("id_field" in config) != ("value_field" in config):
        raise _error(document, (*keys, "config"), "needs both `id_field` and `value_field`.")
    return Format(names, config, keys)


def _program(document: Document, section: str, source_key: str) -> Program:
    required = section == "evaluator"
    source = value_at(document, (TIRA, section, source_key), str, required=required)
    local = source and "://" not in source and not Path(source).is_absolute()
    folder = (document.path.parent / source).resolve() if local else None
    if folder and not folder.is_dir():
        if section == "baseline" or source.startswith("."):
            raise _error(document, (TIRA, section, source_key), f"names no folder: {folder}")
        folder = None
    return Program(
        source=source,
        folder=folder,
        command=value_at(document, (TIRA, section, "command"), str, required=required),
        dockerfile=value_at(document, (TIRA, section, "file"), str, required=False) or "Dockerfile",
    )
