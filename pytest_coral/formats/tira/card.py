"""A task's dataset card: the YAML front matter of its README.md, checked."""

from __future__ import annotations

import difflib
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar, cast

from msgspec import Meta, Struct, field, structs

from pytest_coral.data import dig
from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.formats.tira.file_formats import KNOWN_FORMATS, Format, Options
from pytest_coral.formats.tira.splits import Split, read_splits
from pytest_coral.tasks.document import Document, Keys, parse_yaml
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.model import Direction
from pytest_coral.tasks.validation import Mismatch, Record, accepts, read

T = TypeVar("T")

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n)(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_MAX_README = 4 * 2**20
TIRA = "tira_configs"


def _names(value: object) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(value)
    return list(dict.fromkeys(str(name).strip() for name in names))


def _unquoted(value: object) -> object:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


Names = Annotated[list[str], accepts("a name or a list of names", _names)]
Whole = Annotated[int, accepts("a whole number", _unquoted)]
_LARGEST = sys.float_info.max
Number = int | Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Seconds = Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, le=_LARGEST)]


class _FormatOptions(Struct):
    """The options that are read here. TIRA's own formats have others."""

    id_field: str | None = None
    value_field: str | None = None
    required_fields: list[object] | None = None
    minimum_lines: Whole | None = None
    minimum_queries: Whole | None = None
    max_size_mb: Whole | None = None
    re_map: dict[object, object] | None = None
    additional_args: dict[object, object] | None = None


class _FormatSection(Struct):
    name: Names
    config: dict[object, object] = field(default_factory=dict)


class _BaselineSection(Struct):
    format: _FormatSection
    link: str | None = None
    command: str | None = None
    file: str = ""


class _Measures(Struct):
    measures: Names = field(default_factory=list)


class _OwnEvaluator(Struct):
    image: str
    command: str
    file: str = ""


class _TiraSection(Struct):
    evaluator: _Measures
    input_format: _FormatSection
    truth_format: _FormatSection
    baseline: _BaselineSection


class CoralSection(Record):
    """The card's `coral:` section, for what TIRA has no key for."""

    direction: Annotated[Direction, accepts("maximize or minimize")] = "maximize"
    timeout: Annotated[Seconds | None, accepts("a number of seconds")] = None
    pass_score: Annotated[Number | None, accepts("a number")] = None


class _FrontMatter(Struct):
    """`configs` is read by `read_splits`."""

    tira_configs: _TiraSection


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
    coral: CoralSection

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
    def training_files(self) -> set[Path]:
        return {file for split in self.training for file in split.files}

    @property
    def secrets(self) -> list[Path]:
        """What no agent may see: the card, the test data and the evaluator."""
        training = self.training_files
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
    if not isinstance(document.data, dict):
        raise _error(document, (TIRA,), "is missing. Add it.")
    if isinstance(section := document.data.get(TIRA), dict) and "workflow" in section:
        raise _error(
            document, (TIRA, "workflow"), "is not supported. Give `baseline.command` instead."
        )
    tira = _read(document, (), _FrontMatter).tira_configs
    baseline = tira.baseline
    return Card(
        document=document,
        text=text[front.end() :].lstrip("\n"),
        splits=read_splits(document),
        input_format=_format(document, (TIRA, "input_format"), tira.input_format),
        truth_format=_format(document, (TIRA, "truth_format"), tira.truth_format),
        run_format=_format(document, (TIRA, "baseline", "format"), baseline.format),
        measures=tuple(tira.evaluator.measures),
        evaluator=None if tira.evaluator.measures else _evaluator(document),
        baseline=Program(
            source=baseline.link,
            folder=_folder(document, (TIRA, "baseline", "link"), baseline.link, may_be_image=False),
            command=baseline.command,
            dockerfile=baseline.file or "Dockerfile",
        ),
        coral=_read(document, ("coral",), CoralSection),
    )


def _read(document: Document, keys: tuple[str, ...], record: type[T]) -> T:
    try:
        return read(dig(document.data, *keys) or {}, record, keys)
    except Mismatch as mismatch:
        problem = f"must be {mismatch.expected}, not {mismatch.found!r}."
        if mismatch.problem == "unknown":
            problem = f"is unknown.{mismatch.hint}"
        elif mismatch.problem == "missing":
            *above, name = map(str, mismatch.keys)
            problem = _why_missing(name, list(map(str, dig(document.data, *above))))
        raise _error(document, mismatch.keys, problem) from None


def _why_missing(name: str, written: list[str]) -> str:
    if name in written:
        return "is empty. Give it a value."
    if typos := difflib.get_close_matches(name, written, cutoff=0.85):
        return f"is missing. Is it misspelt as {typos[0]!r}?"
    return "is missing. Add it."


def _error(document: Document, keys: Keys, message: str) -> InvalidTaskError:
    name = ".".join(key for key in keys if isinstance(key, str))
    return document.error(keys, f"`{name}` {message}")


def _format(document: Document, keys: tuple[str, ...], section: _FormatSection) -> Format:
    for name in section.name:
        if name not in KNOWN_FORMATS:
            hint = nearest(name, KNOWN_FORMATS) or " The general ones are *.jsonl and *.tsv."
            raise _error(document, (*keys, "name"), f"has the unknown format {name!r}.{hint}")
    options = structs.asdict(_read(document, (*keys, "config"), _FormatOptions))
    # The options keep their order, which is part of the grader version.
    config = {key: options.get(str(key), value) for key, value in section.config.items()}
    for option in options:
        if option in config and config[option] is None:
            raise _error(document, (*keys, "config", option), "is empty. Give it a value.")
    if ("id_field" in config) != ("value_field" in config):
        raise _error(document, (*keys, "config"), "needs both `id_field` and `value_field`.")
    return Format(tuple(section.name), cast(Options, config), keys)


def _evaluator(document: Document) -> Program:
    keys = (TIRA, "evaluator")
    if not {"image", "command"} <= dig(document.data, *keys).keys():
        raise _error(document, keys, "needs `measures`, or `image` and `command`.")
    own = _read(document, keys, _OwnEvaluator)
    folder = _folder(document, (*keys, "image"), own.image, may_be_image=True)
    return Program(own.image, folder, own.command, own.file or "Dockerfile")


def _folder(
    document: Document, keys: Keys, source: str | None, *, may_be_image: bool
) -> Path | None:
    """The local folder that a program's source names, if it is not a link or an image."""
    if not source or "://" in source or Path(source).is_absolute():
        return None
    folder = (document.path.parent / source).resolve()
    if folder.is_dir():
        return folder
    if may_be_image and not source.startswith("."):
        return None
    raise _error(document, keys, f"names no folder: {folder}")
