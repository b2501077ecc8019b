"""YAML as plain data that remembers its lines, read within bounds of size, depth and expansion.

The data is built from the parser's events, because PyYAML's own loaders recurse without limit,
let a repeated key win in silence, and forget a value's line.
"""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from pytest_coral.errors import InvalidTaskError
from pytest_coral.tasks.files import read_text

MAX_BYTES = 2**20
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 100_000

Keys = tuple[object, ...]
Events = Iterator[yaml.Event]

_TAG = "tag:yaml.org,2002:"
_EXPONENT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")
_ODD_SPACE = re.compile(r"^ *(- *)?([\w.-]+:)?[\u00a0\u2000-\u200b\u202f\u3000]", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    """A parsed file. `keys` lead to a value: names for mappings and positions for lists."""

    path: Path
    data: Any
    lines: dict[Keys, int] = field(default_factory=dict, repr=False)
    spellings: dict[Keys, str] = field(default_factory=dict, repr=False)
    """Numbers and booleans as they were typed: a name such as `1.10` or `no` is still text."""

    def line(self, *keys: object) -> int:
        """The line of that key, or of the nearest one above it that is written."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys, 1)

    def error(self, keys: Sequence[object], message: str) -> InvalidTaskError:
        """An error to raise, as "path:line: message"."""
        keys = (keys,) if isinstance(keys, str) else keys
        return InvalidTaskError(f"{self.path}:{self.line(*keys)}: {message}")


def read_yaml(path: Path, max_bytes: int = MAX_BYTES) -> Document:
    """Read a YAML file. An empty one has the data `None`, and dates stay text."""
    return parse_yaml(read_text(path, max_bytes), path)


def parse_yaml(text: str, path: Path, first_line: int = 1) -> Document:
    """Parse YAML that starts on `first_line` of the file `path`."""
    builder = _Builder(path, first_line)
    try:
        data = builder.document(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except (yaml.YAMLError, UnicodeError) as error:
        line, problem = _explain(error, text, first_line)
        raise InvalidTaskError(f"{path}:{line + first_line}: {problem}") from None
    return Document(path, data, builder.lines, builder.spellings)


def _explain(error: Exception, text: str, first_line: int) -> tuple[int, str]:
    """Turn a parser's error into a line, counted from 0, and advice."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        odd = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, odd.start() if odd else 0)
        what = f"the character U+{ord(odd.group()):04X}" if odd else "a character here"
        return line, f"YAML does not allow {what}. Remove it."
    rows = text.split("\n")
    line = min(error.problem_mark.line, len(rows) - 1)
    if "\t" in rows[line][: len(rows[line]) - len(rows[line].lstrip())]:
        return line, "this line is indented with a tab, which YAML forbids. Use spaces."
    if rows[line].startswith("```"):
        return line, "this line is a Markdown fence, not YAML. Remove it, and the closing one."
    if odd := _ODD_SPACE.search(text):
        return text.count("\n", 0, odd.start()), _odd_space(odd)
    context = ""
    if error.context and error.context_mark:
        context = f" ({error.context} on line {error.context_mark.line + first_line})"
    return line, (
        f"this is not valid YAML: {error.problem}{context}. Check the indentation, close every "
        "quote and bracket, and put text that holds ': ' or a backslash in 'single quotes'."
    )


def _odd_space(found: re.Match[str]) -> str:
    return f"this line has the character U+{ord(found[0][-1]):04X} for a space. Use plain spaces."


class _Builder:
    def __init__(self, path: Path, first_line: int) -> None:
        self.path = path
        self.first_line = first_line
        self.lines: dict[Keys, int] = {(): first_line}
        self.spellings: dict[Keys, str] = {}
        self.anchors: dict[str, object] = {}
        self.aliased = 0
        self.resolve: Callable[..., str] = yaml.resolver.Resolver().resolve
        self.constructor = yaml.constructor.SafeConstructor()

    def document(self, events: Events) -> object:
        data = None
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                earlier, data = data, self.value(event, events, ())
                if earlier is not None and data is not None:
                    raise self.error(event, "a second document starts here. Remove the `---`.")
                data = earlier if data is None else data
        return data

    def line(self, event: yaml.Event) -> int:
        assert event.start_mark
        return event.start_mark.line + self.first_line

    def error(self, event: yaml.Event, message: str) -> InvalidTaskError:
        return InvalidTaskError(f"{self.path}:{self.line(event)}: {message}")

    def value(self, event: yaml.Event, events: Events, keys: Keys) -> object:
        self.check_depth(event, len(keys))
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, len(keys))
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event)
            if isinstance(value, int | float):
                self.spellings[keys] = event.value
        else:
            assert isinstance(event, yaml.CollectionStartEvent)
            if event.tag not in (None, "!", f"{_TAG}map", f"{_TAG}seq"):
                raise self.unknown_tag(event, event.tag)
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = self.sequence(events, keys) if is_list else self.mapping(events, keys)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def sequence(self, events: Events, keys: Keys) -> list[object]:
        items: list[object] = []
        while not isinstance(event := next(events), yaml.SequenceEndEvent):
            self.lines[*keys, len(items)] = self.line(event)
            items.append(self.value(event, events, (*keys, len(items))))
        return items

    def mapping(self, events: Events, keys: Keys) -> dict[object, object]:
        merged: dict[object, object] = {}
        own: dict[object, object] = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self.error(event, "a key must be plain text. Put this one in quotes.")
            if not event.style and (odd := _ODD_SPACE.match(event.value)):
                raise self.error(event, _odd_space(odd))
            key = self.scalar(event)
            if key is None or isinstance(key, bool):
                key = event.value  # Nobody means the key `on` or `no` as a boolean.
            if key in own:
                first = self.lines[*keys, key]
                raise self.error(
                    event, f"the key {key!r} is repeated; it is on line {first} too. Keep one."
                )
            self.lines[*keys, key] = self.line(event)
            value = self.value(next(events), events, (*keys, key))
            if key != "<<" or event.style:
                own[key] = value
                continue
            for part in value if isinstance(value, list) else [value]:
                if not isinstance(part, dict):
                    raise self.error(event, "`<<` merges mappings only. Write `<<: *anchor`.")
                merged = part | merged
        return merged | own

    def scalar(self, event: yaml.ScalarEvent) -> object:
        text: str = event.value
        tag = event.tag
        if tag in (None, "!"):
            tag = self.resolve(yaml.ScalarNode, text, event.implicit)
            if event.implicit[0] and _EXPONENT.fullmatch(text) and math.isfinite(float(text)):
                return float(text)  # YAML 1.1 alone reads 1e-6 as text.
        kind = tag.removeprefix(_TAG)
        if kind in ("str", "timestamp", "merge", "value"):
            return text
        if kind not in ("null", "bool", "int", "float"):
            raise self.unknown_tag(event, tag)
        try:
            if len(text) > 1000:
                raise ValueError(text)
            construct = getattr(self.constructor, f"construct_yaml_{kind}")
            return construct(yaml.ScalarNode(tag, text))
        except (ValueError, LookupError, OverflowError):
            raise self.error(
                event, f"{text[:40]!r} is not a valid {kind}. If it is text, put it in quotes."
            ) from None

    def alias(self, event: yaml.AliasEvent, depth: int) -> object:
        if event.anchor not in self.anchors:
            raise self.error(
                event,
                f"`*{event.anchor}` names no anchor that is complete above it. "
                "If it is text, put it in quotes.",
            )
        pending = [(self.anchors[event.anchor], depth)]
        while pending:
            value, level = pending.pop()
            self.check_depth(event, level)
            self.aliased += 1 + (len(value) // 100 if isinstance(value, str) else 0)
            if self.aliased > MAX_ALIASED_VALUES:
                raise self.error(
                    event,
                    f"the aliases expand to over {MAX_ALIASED_VALUES:,} values. "
                    "Use fewer, or move the data to another file.",
                )
            if isinstance(value, dict | list):
                parts = [*value, *value.values()] if isinstance(value, dict) else value
                pending += [(part, level + 1) for part in parts]
        return copy.deepcopy(self.anchors[event.anchor])

    def check_depth(self, event: yaml.Event, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(event, f"values are nested over {MAX_DEPTH} deep. Flatten them.")

    def unknown_tag(self, event: yaml.Event, tag: str) -> InvalidTaskError:
        tag = tag.replace(_TAG, "!!")
        return self.error(event, f"the tag {tag} is not plain data. Remove it, or quote the text.")
