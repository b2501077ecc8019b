"""Run the checks of `grader.shared` in the sandbox, beside the submission.

The submission can forge what they report. So it sees only the files that they need, and its
report counts only for the checks that it was asked to run.
"""

from __future__ import annotations

import ast
import json
import os
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypedDict

from ..sandbox.policy import BOOT, inside_any
from ..sandbox.runner import Runner
from ..text import cut, ending
from .selection import Selection
from .settings import SHARED_CHECKS

_TEST_FILE = re.compile(r"(test_.*|.*_test|check.*)\.py")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Plan(TypedDict):
    """What `shared_session` is to do. Its ids are pytest's own."""

    root: str
    folder: str
    arguments: list[str]
    files: list[str]
    ids: list[str]
    whole_files: list[str]
    """Every check of these is wanted too."""
    deselected: list[str]
    done: list[str]
    imports: list[str]
    libraries: list[str]


class Report(TypedDict, total=False):
    id: str
    outcome: str
    """`collected`, `started`, `passed`, `failed`, `skipped`, or for a file `not collected`."""
    message: str
    weight: float
    mandatory: bool
    hidden: bool


def run_shared(
    runner: Runner,
    selection: Selection,
    arguments: list[str],
    private: Collection[str],
    ids: Collection[str],
    whole_files: Collection[str] = (),
) -> dict[str, Report]:
    """Return the last report for each id. The runner must be in folders that nothing has used."""
    runner.journal.note("isolation", SHARED_CHECKS)
    prefix, root = selection.prefix, os.path.join(runner.paths["temp"], "suite")
    files = sorted({*whole_files, *(test_id.partition("::")[0] for test_id in ids)})
    wanted = {test_id.partition("[")[0].rpartition("::")[2] for test_id in ids}
    for path in _needed_files(selection, files, private):
        data, name = path.read_bytes(), os.path.relpath(path, selection.folder)
        if path.suffix == ".py" and not whole_files:
            data = _without_other_checks(data, wanted) if name in files else data
        copy = Path(root, os.path.relpath(path, selection.root))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(data)
    python = runner.paths["python"]
    # The submission's environment may lack pytest and what the checks import.
    libraries = [folder for folder in sys.path if folder.endswith("-packages")]
    plan = Plan(
        root=root,
        folder=os.path.join(root, prefix),
        arguments=arguments,
        files=[prefix + file for file in files],
        ids=[prefix + test_id for test_id in ids],
        whole_files=[prefix + file for file in whole_files],
        deselected=[prefix + pattern for pattern in selection.deselected],
        done=[],
        imports=selection.settings["imports"],
        libraries=libraries,
    )
    reports: dict[str, Report] = {}
    while True:
        argv = [python, BOOT, "coral.suite.shared_session"]
        done = runner.run(argv, input=json.dumps(plan), read=libraries)
        reports |= {report["id"]: report for report in _parse(done.stdout)}
        crash = f"The submission {ending(done.returncode)} during this check.\n"
        crash += cut(done.stderr, 1500)
        known = plan["ids"] + [i for i in reports if i.partition("::")[0] in plan["whole_files"]]
        running = [i for i in known if reports.get(i, {}).get("outcome") == "started"]
        for test_id in running or set(plan["ids"]) - reports.keys():
            if running or done.returncode:
                reports[test_id] = {"id": test_id, "outcome": "failed", "message": crash.strip()}
        if not running or set(running) <= set(plan["done"]):
            return {test_id.removeprefix(prefix): report for test_id, report in reports.items()}
        plan["done"] = [i for i in known if reports.get(i, {}).get("outcome") != "collected"]


def _parse(output: str) -> Iterator[Report]:
    for line in output.split("\n"):
        try:
            report = json.loads(line, parse_int=float)
        except (ValueError, RecursionError):
            continue
        fields = ("id", "outcome", "message")
        if isinstance(report, dict) and all(isinstance(report.get(key), str) for key in fields):
            yield report  # type: ignore[misc]


def _needed_files(selection: Selection, files: list[str], private: Collection[str]) -> list[Path]:
    """The test files, their conftest.py files, and all in the suite that any of them mentions."""
    root, folder = Path(selection.root), selection.folder
    needed = [folder / file for file in files]
    parents = {parent for path in needed for parent in path.parents if parent.is_relative_to(root)}
    needed += [parent / name for parent in parents for name in ("conftest.py", "__init__.py")]
    needed = [path for path in needed if path.is_file()]
    unwanted = [*private, *selection.settings["not_tests"], str(root / "task.yaml")]
    others = [
        path
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and path not in needed
        if not inside_any(str(path), unwanted)
    ]
    for path in needed:  # which grows meanwhile
        if path.suffix == ".py" and others:
            text = path.read_text("utf-8", "replace")
            imported = " ".join(re.findall(r"(?m)^\s*(?:from|import) (?:[^(\n]*\([^)]*|.*)", text))
            quoted = " ".join(re.findall(r"""["'][^"'\n]*["']""", text))
            modules, names = set(re.findall(r"\w+", imported)), set(re.findall(r"[\w.-]+", quoted))
            mentioned = [o for o in others if _is_mentioned(o.relative_to(folder), modules, names)]
            needed += mentioned
            others = [other for other in others if other not in mentioned]
    return needed


def _is_mentioned(path: Path, modules: set[str], names: set[str]) -> bool:
    if path.suffix != ".py":
        return not names.isdisjoint([*path.parts, path.stem, f"*{path.suffix}"])
    module = path.parent.name if path.stem == "__init__" else path.stem
    is_named = any(module in name.split(".") for name in names) or not names.isdisjoint(path.parts)
    return module in modules or (is_named and not _TEST_FILE.fullmatch(path.name))


def _without_other_checks(source: bytes, wanted: set[str]) -> bytes:
    """Blank the test functions that are not to run, as they may hold answers."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return source
    lines = source.splitlines(keepends=True)
    bodies = [tree.body, *(node.body for node in tree.body if isinstance(node, ast.ClassDef))]
    used = {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}
    for node in (node for body in bodies for node in body):
        if isinstance(node, _FUNCTIONS) and node.name.startswith("test"):
            if node.name in wanted or node.name in used:
                continue
            first = min(part.lineno for part in (node, *node.decorator_list)) - 1
            last = node.end_lineno or node.lineno
            indent = lines[node.lineno - 1][: node.col_offset]
            lines[first:last] = [indent + b"pass\n"] + [b"\n"] * (last - first - 1)
    return b"".join(lines)
