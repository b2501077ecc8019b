"""Start a new task, which works as it is.

Examples:
  coral init mytask --from ../myproject
  coral init mytask --template suite && coral validate mytask
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
import shutil
from functools import partial
from importlib import import_module
from pathlib import Path

from pytest_coral.errors import UsageError
from pytest_coral.tasks.files import need_new_folder

_TEMPLATES = Path(__file__).parent.parent / "templates"
_WRITERS = {
    "pack": "pytest_coral.formats.packs.template",
    "tira": "pytest_coral.formats.tira.template",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="the folder to make; its last part names the task")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--from",
        dest="project",
        metavar="PROJECT",
        help="a Python project, whose own tests become the grader",
    )
    source.add_argument(
        "--template",
        choices=["class", "suite", *_WRITERS],
        default="class",
        help="a TaskGrader class (the default), a test suite, a task pack or a TIRA dataset",
    )
    parser.add_argument(
        "--imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="with --from: a module that submissions provide (default: those the tests import)",
    )
    parser.add_argument(
        "--tests", metavar="PATH", help="with --from: the project's test folder or file"
    )


def run(args: argparse.Namespace) -> int:
    folder = Path(args.name)
    name = folder.resolve().name
    if args.project is None and (args.imports or args.tests):
        raise UsageError("--imports and --tests describe a project. Name it with --from PROJECT.")
    try:
        need_new_folder(folder)
        if args.project is not None:
            _write_from_project(args, folder, name)
        elif args.template in _WRITERS:
            import_module(_WRITERS[args.template]).write(folder, name)
        else:
            _write(_TEMPLATES / args.template, folder, name)
    except OSError as error:
        raise UsageError(
            f"Cannot write {folder}: {error.strerror}. Choose another place."
        ) from None
    command = "tira check" if args.template == "tira" else "validate"
    print(f"Made the task {name} in {folder}. Next: coral {command} {shlex.quote(args.name)}")
    return 0


def _write_from_project(args: argparse.Namespace, folder: Path, name: str) -> None:
    from pytest_coral.project.layout import Project
    from pytest_coral.project.make import make_task

    imports = [module for given in args.imports for module in given.split(",")]
    project, existed = Project.find(args.project, args.tests, imports), folder.exists()
    try:
        summary = make_task(project, folder, name, partial(print, flush=True))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        if existed:
            folder.mkdir(exist_ok=True)
        raise
    total = summary.sealed + summary.shared
    print(f"{summary.sealed} of {total} checks are sealed ({100 * summary.sealed // total}%).")
    if summary.shared:
        print(f"{summary.shared} run beside the submission, and are named in grader.shared.")
    if summary.slow:
        print(f"{summary.slow} of those are there only for speed, as they make thousands of calls.")
    if summary.skipped:
        print(f"{summary.skipped} skipped or xfailed, and left out of the score.")
    if failing := summary.deselected:
        shown = ", ".join(failing[:3]) + (", ..." if len(failing) > 3 else "")
        print(f"{len(failing)} deselected, for failing beside the project too: {shown}")
        print("If plain pytest passes them, they need what the task or the sandbox lacks.")
    for warning in summary.warnings:
        print(f"Warning: {warning}")


def _write(template: Path, folder: Path, name: str) -> None:
    module = re.sub(r"[^a-z0-9]", "_", name.lower())
    module = f"task_{module}" if module[0].isdigit() else module
    words = {
        "example_grader": f"{module}_grader",
        "example-grader": f"{module}_grader".strip("_").replace("_", "-"),
        '"example"': json.dumps(name, ensure_ascii=False),
    }
    pattern = re.compile("|".join(words))
    for source in template.rglob("*"):
        if source.is_file() and "__pycache__" not in source.parts:
            path, text = (
                pattern.sub(lambda found: words[found[0]], original)
                for original in (str(source.relative_to(template)), source.read_text("utf-8"))
            )
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8")
