"""Reads a pack and checks all of it, so that a mistake is reported before any run."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import field

from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.formats.packs import jsonl
from pytest_coral.formats.packs.actions import REPLY, find_actions
from pytest_coral.formats.packs.extension import Hooks
from pytest_coral.formats.packs.fields import Count, Field, Identifier, Object, Text
from pytest_coral.formats.packs.model import Call, Pack, PackTask
from pytest_coral.formats.packs.modules import PackModules
from pytest_coral.formats.packs.rules import Rule, Vocabulary, parse_rule
from pytest_coral.formats.packs.tables import TableSchema, parse_rows, parse_tables
from pytest_coral.formats.packs.world import Snapshot
from pytest_coral.tasks.document import read_yaml
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.load import read_task_yaml
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.validation import Record, accepts

T = TypeVar("T")

_MAX_ERRORS = 10
_MAX_SNAPSHOT_BYTES = 64 * 2**20


PathName = Annotated[Text, accepts("a path")]


class _PackSection(Record):
    tasks: PathName
    snapshots: PathName
    actions: PathName
    tables: Annotated[Object, accepts("the tables, each with its columns")]
    labels: Annotated[Object | list[Text], accepts("the failure labels, each with its meaning")]
    rules: list[Object] = field(default_factory=list)
    roles: list[Text] = field(default_factory=list)
    outcomes: list[Identifier] = field(default_factory=list)
    policy: PathName | None = None
    max_steps: Count = 50
    scoring: Identifier = "weighted"
    hooks: PathName | None = None
    files: list[PathName] = field(default_factory=list)
    source: Object = field(default_factory=dict)


class _SnapshotLine(Record):
    snapshot_id: Identifier
    tables: Annotated[Object, accepts("tables, each with its rows (or {} for none)")]


class _ReferenceStep(Record):
    action: Identifier
    arguments: Object = field(default_factory=dict)


class _TaskLine(Record):
    task_id: Identifier
    snapshot_id: Identifier
    instruction: Text
    allowed_actions: Annotated[list[Identifier], accepts("a list of actions")]
    difficulty: Identifier
    expected_outcome: Identifier
    expected_state: list[Object] = field(default_factory=list)
    reference: list[_ReferenceStep] | None = None
    metadata: Object = field(default_factory=dict)


def open_pack(path: Path) -> Pack:
    """Read the pack in a folder, or of a task.yaml."""
    file = path / "task.yaml" if path.is_dir() else path
    if not file.exists():
        raise UsageError(f"There is no task.yaml at {path}. Name a pack's folder.")
    task = read_task_yaml(path)
    if task.kind != "pack":
        raise UsageError(f"{task.file} has no `pack` section. Use `coral validate` for this task.")
    return load_pack(task)


def load_pack(task: Task) -> Pack:
    """Read the pack that a task's `pack` section describes, or raise InvalidTaskError."""
    section = Field(read_yaml(task.file), task.document.get("pack"), ("pack",))
    settings = section.read(_PackSection)
    if task.direction != "maximize":
        raise section.document.error(
            ("grader", "direction"), "a pack's best score is 1. Remove `grader.direction`."
        )
    modules = PackModules(task.timeout)
    names = Vocabulary(
        tables=parse_tables(section["tables"]),
        actions=find_actions(modules.load(_python_file(section["actions"], task))),
        labels=_labels(section["labels"]),
        roles=("user", *settings.roles),
    )
    hooks = Hooks(modules.load(_python_file(section["hooks"], task)) if settings.hooks else None)
    policy = [_path(section["policy"], task)] if settings.policy else []
    more = [_path(entry, task) for entry in section["files"].entries()]
    snapshots, tasks = _path(section["snapshots"], task), _path(section["tasks"], task)
    reader = _TaskReader(
        names=names,
        snapshots=_read_snapshots(snapshots, names.tables),
        outcomes=settings.outcomes,
        shared_rules=tuple(parse_rule(rule, names) for rule in section["rules"].entries()),
        needs_rules=not hooks.defines("pytest_coral_post_run"),
    )
    if section["scoring"].given:
        section["scoring"].one_of("scoring", ("weighted", "all_or_nothing"))
    section["source"].check_storable()
    return Pack(
        task=replace(
            task, rule_files=(*modules.seal(), *policy, *more), data_files=(tasks, snapshots)
        ),
        names=names,
        tasks=_read_lines(tasks, "task_id", reader.read),
        hooks=hooks,
        policy="".join(map(read_text, policy)),
        max_steps=settings.max_steps,
        all_or_nothing=settings.scoring == "all_or_nothing",
        source=settings.source,
    )


def _path(place: Field, task: Task) -> Path:
    path = (task.folder / place.text()).resolve()
    if not path.exists():
        raise place.error(f"{place.value} does not exist. Paths are relative to the task.yaml.")
    if task.seed and path.is_relative_to(task.seed) and not task.folder.is_relative_to(task.seed):
        raise place.error(f"{place.value} is in the seed, where agents read it. Move it out.")
    return path


def _python_file(place: Field, task: Task) -> Path:
    path = _path(place, task)
    if path.suffix != ".py" or "." in path.stem:
        raise place.expected("a Python file, with no other dot in its name")
    return path


def _labels(place: Field) -> dict[str, str]:
    """Names with their meanings, or a plain list of names."""
    if isinstance(place.value, list):
        return dict.fromkeys(place.value, "")
    if not (labels := place.mapping()):
        raise place.expected("the failure labels, each with its meaning")
    return {name: text.text().strip() if text.given else "" for name, text in labels.items()}


def _read_lines(path: Path, key: str, read: Callable[[Field, str], T]) -> dict[str, T]:
    """Read a JSONL file by that key. Several bad lines are reported at once."""
    found: dict[str, T] = {}
    lines: dict[str, int] = {}
    errors: list[str] = []
    text = read_text(path)
    if text.startswith(("[\n", "[{", "{\n")):
        raise InvalidTaskError(
            f"{path}:1: this is JSON, not JSONL. Write each object on one line, with no list "
            "around them and no commas between them."
        )
    for number, line in jsonl.numbered_lines(text):
        try:
            place = Field.root(jsonl.parse_line(path, number, line))
            place.mapping()
            name = place[key].identifier()
            if (first := lines.setdefault(name, number)) != number:
                raise place[key].error(
                    f"{name!r} is repeated; it is on line {first} too. Give each line its own."
                )
            found[name] = read(place, line)
        except InvalidTaskError as error:
            errors.append(str(error))
    if len(errors) > _MAX_ERRORS:
        errors[_MAX_ERRORS:] = [f"{path}: {len(errors) - _MAX_ERRORS} more lines are wrong."]
    if errors or not found:
        raise InvalidTaskError("\n".join(errors) or f"{path}:1: the file is empty. Add a line.")
    return found


def _read_snapshots(path: Path, tables: dict[str, TableSchema]) -> dict[str, Snapshot]:
    def read(place: Field, text: str) -> Snapshot:
        name = place.read(_SnapshotLine).snapshot_id
        return Snapshot(name, parse_rows(place["tables"], tables), path)

    if not path.is_dir():
        return _read_lines(path, "snapshot_id", read)
    snapshots: dict[str, Snapshot] = {}
    for file in sorted(path.iterdir()):
        if file.suffix.lower() not in (".json", ".yaml", ".yml") or file.name.startswith("."):
            continue
        if file.stem in snapshots:
            raise InvalidTaskError(f"{file}:1: another file has this snapshot's name. Keep one.")
        rows = parse_rows(Field.root(read_yaml(file, _MAX_SNAPSHOT_BYTES)), tables)
        snapshots[file.stem] = Snapshot(file.stem, rows, file)
    return snapshots


@dataclass(frozen=True)
class _TaskReader:
    names: Vocabulary
    snapshots: dict[str, Snapshot]
    outcomes: list[str]
    shared_rules: tuple[Rule, ...]
    needs_rules: bool

    def read(self, place: Field, text: str) -> PackTask:
        line = place.read(_TaskLine)
        for action in place["allowed_actions"].entries():
            action.one_of("action", self.names.actions)
        if self.outcomes:
            place["expected_outcome"].one_of("outcome", self.outcomes)
        self._check_rules(place)
        reference = None
        if line.reference is not None:
            reference = tuple(map(self._call, line.reference, place["reference"].entries()))
        place.check_storable()
        return PackTask(
            task_id=line.task_id,
            snapshot=self.snapshots[place["snapshot_id"].one_of("snapshot", self.snapshots)],
            instruction=line.instruction,
            allowed_actions=tuple(dict.fromkeys(map(sys.intern, [*line.allowed_actions, REPLY]))),
            difficulty=line.difficulty,
            expected_outcome=line.expected_outcome,
            reference=reference,
            shared_rules=self.shared_rules,
            line=text,
        )

    def _check_rules(self, place: Field) -> None:
        own = [parse_rule(rule, self.names) for rule in place["expected_state"].entries()]
        kinds = [rule.kind for rule in (*own, *self.shared_rules)]
        if not kinds and self.needs_rules:
            raise place["expected_state"].error("with no rules, any agent would pass. Add one.")
        if "reference_state" in kinds and not place["reference"].given:
            raise place["reference"].error("a reference_state rule needs these actions. Add them.")

    def _call(self, step: _ReferenceStep, place: Field) -> Call:
        action = self.names.actions[place["action"].one_of("action", self.names.actions)]
        place["arguments"].check_storable()
        if problem := action.check_arguments(step.arguments):
            raise place["arguments"].error(problem)
        return Call(action.name, step.arguments)
