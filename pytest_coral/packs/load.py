"""Reads a pack and checks all of it, so that no mistake waits for the run that meets it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pytest_coral.errors import InvalidTaskError, UsageError
from pytest_coral.packs import jsonl
from pytest_coral.packs.actions import REPLY, find_actions
from pytest_coral.packs.extension import Hooks
from pytest_coral.packs.fields import Field
from pytest_coral.packs.model import Call, Pack, PackTask
from pytest_coral.packs.modules import PackModules
from pytest_coral.packs.rules import Rule, Vocabulary, parse_rule
from pytest_coral.packs.tables import Table, parse_rows, parse_tables
from pytest_coral.packs.world import Snapshot
from pytest_coral.tasks.document import read_yaml
from pytest_coral.tasks.files import read_text
from pytest_coral.tasks.load import load_task
from pytest_coral.tasks.model import Task

T = TypeVar("T")

PACK_KEYS = (
    *("tasks", "snapshots", "actions", "hooks", "policy", "files", "tables", "labels"),
    *("outcomes", "roles", "rules", "max_steps", "scoring", "source"),
)
TASK_KEYS = (
    *("task_id", "snapshot_id", "instruction", "allowed_actions", "difficulty"),
    *("expected_outcome", "expected_state", "reference", "metadata"),
)
_MAX_ERRORS = 10
_MAX_SNAPSHOT_BYTES = 64 * 2**20


def open_pack(path: Path) -> Pack:
    """Read the pack in a folder, or of a task.yaml."""
    if not (path / "task.yaml" if path.is_dir() else path).exists():
        raise UsageError(f"There is no task.yaml at {path}. Name a pack's folder.")
    task = load_task(path)
    if task.kind != "pack":
        raise UsageError(f"{task.file} has no `pack` section. Use `coral validate` for this task.")
    return load_pack(task)


def load_pack(task: Task) -> Pack:
    """Read the pack that a task's `pack` section describes, or raise InvalidTaskError."""
    section = Field(read_yaml(task.file), task.document.get("pack"), ("pack",))
    section.mapping(PACK_KEYS)
    if task.direction != "maximize":
        raise section.document.error(
            ("grader", "direction"), "a pack's best score is 1. Remove `grader.direction`."
        )
    modules = PackModules()
    names = Vocabulary(
        tables=parse_tables(section["tables"]),
        actions=find_actions(modules.load(_python_file(section["actions"], task))),
        labels=_labels(section["labels"]),
        roles=("user", *(role.text() for role in section["roles"].entries())),
    )
    hooks = Hooks(
        modules.load(_python_file(section["hooks"], task)) if section["hooks"].given else None
    )
    policy = [_path(section["policy"], task)] if section["policy"].given else []
    more = [_path(entry, task) for entry in section["files"].entries()]
    snapshots, tasks = _path(section["snapshots"], task), _path(section["tasks"], task)
    reader = _TaskReader(
        names=names,
        snapshots=_read_snapshots(snapshots, names.tables),
        outcomes=[outcome.identifier() for outcome in section["outcomes"].entries()],
        shared_rules=[parse_rule(rule, names) for rule in section["rules"].entries()],
        needs_rules=not hooks.defines("pytest_coral_post_run"),
    )
    scoring = section["scoring"]
    section["source"].mapping()
    return Pack(
        task=replace(
            task, rule_files=(*modules.seal(), *policy, *more), data_files=(tasks, snapshots)
        ),
        names=names,
        tasks=_read_lines(tasks, "task_id", reader.read),
        hooks=hooks,
        policy="".join(map(read_text, policy)),
        max_steps=section["max_steps"].count(default=50),
        all_or_nothing=scoring.given
        and scoring.one_of("scoring", ("weighted", "all_or_nothing")) == "all_or_nothing",
        source=section["source"].data() or {},
    )


def _path(field: Field, task: Task) -> Path:
    if not field.given:
        raise field.expected("a path")
    path = (task.folder / field.text()).resolve()
    if not path.exists():
        raise field.error(f"{field.value} does not exist. Paths are relative to the task.yaml.")
    if task.seed and path.is_relative_to(task.seed) and not task.folder.is_relative_to(task.seed):
        raise field.error(f"{field.value} is in the seed, where agents read it. Move it out.")
    return path


def _python_file(field: Field, task: Task) -> Path:
    path = _path(field, task)
    if path.suffix != ".py" or "." in path.stem:
        raise field.expected("a Python file, with no other dot in its name")
    return path


def _labels(field: Field) -> dict[str, str]:
    """Names with their meanings, or a plain list of names."""
    if isinstance(field.value, list):
        return {label.text(): "" for label in field.entries()}
    if not (labels := field.mapping()):
        raise field.expected("the failure labels, each with its meaning")
    return {label: meaning.text("").strip() for label, meaning in labels.items()}


def _read_lines(path: Path, key: str, read: Callable[[Field], T]) -> dict[str, T]:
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
            field = Field.root(jsonl.parse_line(path, number, line))
            field.mapping()
            name = field[key].identifier()
            if (first := lines.setdefault(name, number)) != number:
                raise field[key].error(
                    f"{name!r} is repeated; it is on line {first} too. Give each line its own."
                )
            found[name] = read(field)
        except InvalidTaskError as error:
            errors.append(str(error))
    if len(errors) > _MAX_ERRORS:
        errors[_MAX_ERRORS:] = [f"{path}: {len(errors) - _MAX_ERRORS} more lines are wrong."]
    if errors or not found:
        raise InvalidTaskError("\n".join(errors) or f"{path}:1: the file is empty. Add a line.")
    return found


def _read_snapshots(path: Path, tables: dict[str, Table]) -> dict[str, Snapshot]:
    def read(line: Field) -> Snapshot:
        line.mapping(("snapshot_id", "tables"))
        return Snapshot(line["snapshot_id"].identifier(), parse_rows(line["tables"], tables), path)

    if not path.is_dir():
        return _read_lines(path, "snapshot_id", read)
    snapshots: dict[str, Snapshot] = {}
    for file in _snapshot_files(path):
        if file.stem in snapshots:
            raise InvalidTaskError(f"{file}:1: another file has this snapshot's name. Keep one.")
        rows = parse_rows(Field.root(read_yaml(file, _MAX_SNAPSHOT_BYTES)), tables)
        snapshots[file.stem] = Snapshot(file.stem, rows, file)
    return snapshots


def _snapshot_files(folder: Path) -> Iterator[Path]:
    for file in sorted(folder.iterdir()):
        if file.suffix.lower() in (".json", ".yaml", ".yml") and not file.name.startswith("."):
            yield file


@dataclass(frozen=True)
class _TaskReader:
    names: Vocabulary
    snapshots: dict[str, Snapshot]
    outcomes: list[str]
    shared_rules: list[Rule]
    needs_rules: bool

    def read(self, line: Field) -> PackTask:
        line.mapping(TASK_KEYS)
        line["metadata"].mapping()
        if not line["allowed_actions"].given:
            raise line["allowed_actions"].expected("a list of actions")
        allowed = [
            a.one_of("action", self.names.actions) for a in line["allowed_actions"].entries()
        ]
        outcome = line["expected_outcome"]
        return PackTask(
            task_id=line["task_id"].identifier(),
            snapshot=self.snapshots[line["snapshot_id"].one_of("snapshot", self.snapshots)],
            instruction=line["instruction"].text(),
            allowed_actions=tuple(dict.fromkeys([*allowed, REPLY])),
            difficulty=line["difficulty"].identifier(),
            expected_outcome=outcome.one_of("outcome", self.outcomes or [outcome.identifier()]),
            rules=self._rules(line),
            reference=self._reference(line["reference"]),
            data=line.data(),
        )

    def _rules(self, line: Field) -> tuple[Rule, ...]:
        own = [parse_rule(rule, self.names) for rule in line["expected_state"].entries()]
        rules = (*own, *self.shared_rules)
        if not rules and self.needs_rules:
            raise line["expected_state"].error("with no rules, any agent would pass. Add one.")
        if not line["reference"].given and any(rule.kind == "reference_state" for rule in rules):
            raise line["reference"].error("a reference_state rule needs these actions. Add them.")
        return rules

    def _reference(self, field: Field) -> tuple[Call, ...] | None:
        calls = []
        for step in field.entries():
            step.mapping(("action", "arguments"))
            action = self.names.actions[step["action"].one_of("action", self.names.actions)]
            arguments = {name: value.data() for name, value in step["arguments"].mapping().items()}
            if objection := action.objection(arguments):
                raise step["arguments"].error(objection)
            calls.append(Call(action.name, arguments))
        return tuple(calls) if field.given else None
