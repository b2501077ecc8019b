"""What a grader's module uses from the folders around it, found without importing it."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator, Sequence

from pytest_coral.tasks.survey import Survey

_IMPORTING_FUNCTIONS = ("import_module", "__import__", "importorskip")


def parse_python(source: str | bytes) -> ast.Module:
    """A syntax tree, which is empty for broken source. Whatever runs it reports that fault."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def find_module(name: str, roots: Sequence[str], survey: Survey) -> list[str]:
    """The file of a top-level module, or the folder of its whole package, under each root."""
    top = name.partition(".")[0]
    files = [path for root in roots if survey.is_file(path := f"{root}/{top}.py")]
    return files + [path for root in roots if survey.is_folder(path := f"{root}/{top}")]


def neighbours(file: str, roots: Sequence[str], survey: Survey) -> Iterator[str]:
    """The local modules that a file imports, and the data that it finds through `__file__`."""
    source = survey.read(file)
    folder = os.path.dirname(file)
    finds_data = b"__file__" in source
    for node in ast.walk(parse_python(source)):
        for name in _imported_by_name(node):
            yield from find_module(name, roots, survey)
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from find_module(alias.name, roots, survey)
        elif isinstance(node, ast.ImportFrom):
            base = os.path.normpath(folder + "/.." * (node.level - 1))
            for name in [node.module] if node.module else [alias.name for alias in node.names]:
                yield from find_module(name, [base] if node.level else roots, survey)
        elif isinstance(node, ast.Constant) and finds_data and _is_name(node.value):
            path = os.path.normpath(f"{folder}/{node.value!s}")
            if path.startswith(f"{folder}/") and survey.exists(path):
                yield path


def _imported_by_name(node: ast.AST) -> Iterator[str]:
    """The modules that `pytest_plugins`, or a call such as `import_module("x")`, spells out."""
    given: list[ast.AST] = []
    if isinstance(node, ast.Call):
        function = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
        # `submission.import_module` loads the submission's module, not the task's.
        owner = getattr(getattr(node.func, "value", None), "id", None)
        if function in _IMPORTING_FUNCTIONS and owner != "submission":
            given += node.args[:1]
    elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if any(getattr(target, "id", None) == "pytest_plugins" for target in targets):
            given += ast.walk(node.value)
    for part in given:
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            names = part.value.split(",")
            yield from (name for name in names if name.partition(".")[0].isidentifier())


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) < 100 and value.isprintable()
