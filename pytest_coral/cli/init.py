"""Start a new task, which works as it is.

Example:
  coral init mytask --template suite && coral validate mytask
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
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
    parser.add_argument(
        "--template",
        choices=["class", "suite", *_WRITERS],
        default="class",
        help="a TaskGrader class (the default), a test suite, a task pack or a TIRA dataset",
    )


def run(args: argparse.Namespace) -> int:
    folder = Path(args.name)
    name = folder.resolve().name
    try:
        need_new_folder(folder)
        if args.template in _WRITERS:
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
