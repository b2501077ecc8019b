"""Rewrite the modules that a suite imports: stub their functions, or put one small bug in."""

from __future__ import annotations

import ast
import random
from collections.abc import Iterator
from typing import NamedTuple

from pytest_coral.tasks.entries import Entry
from pytest_coral.tasks.imports import parse_python
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.workspace import Listing

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
}


class Mutant(NamedTuple):
    file: str
    description: str
    source: str


def imported_modules(task: Task, listing: Listing) -> list[Entry]:
    """The Python files of `grader.imports`, with a package's `__init__.py` first."""
    files = [e for e in listing.entries if e.name.endswith(".py") and e.digest and not e.fixed]
    tops = {e.name: e.name.removeprefix("src/").partition("/")[0] for e in files}
    found = [e for e in files if tops[e.name].removesuffix(".py") in task.suite.imports]
    return sorted(found, key=lambda e: (e.name.count("/"), not e.name.endswith("/__init__.py")))


def with_stubs(source: bytes, statement: str, helpers: str) -> str:
    """Start each public function and method with a statement, which can use `helpers`.

    It is skipped during an import, or a decorator or a constant could keep the module from loading.
    """
    tree = parse_python(source)
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    for node in [*tree.body, *(member for cls in classes for member in cls.body)]:
        if isinstance(node, _FUNCTIONS) and not node.name.startswith("_"):
            yields = any(isinstance(part, ast.Yield) for part in ast.walk(node))
            if not (yields and isinstance(node, ast.AsyncFunctionDef)):  # it cannot return a value
                start = 0 if ast.get_docstring(node) is None else 1
                node.body[start:start] = ast.parse(f"if not is_importing_(): {statement}").body
    is_header = [
        isinstance(node, ast.Expr) or getattr(node, "module", None) == "__future__"
        for node in tree.body
    ]
    start = [*is_header, False].index(False)
    tree.body[start:start] = ast.parse(helpers).body
    return ast.unparse(tree) + "\n"


def mutants_of(modules: list[Entry], count: int) -> Iterator[Mutant]:
    """The same modules always give the same mutants."""
    trees = {module.name: parse_python(module.read()) for module in modules}
    places = [(name, node) for name, tree in trees.items() for node in _mutable_nodes(tree)]
    chosen = random.Random(0).sample(range(len(places)), min(count, len(places)))
    for name, node in (places[index] for index in sorted(chosen)):
        before, fields = ast.unparse(node), dict(vars(node))
        vars(node).update(_change(node) or {})
        description = f"{name}:{node.lineno}: `{before[:80]}` as `{ast.unparse(node)[:80]}`"
        yield Mutant(name, description, ast.unparse(trees[name]) + "\n")
        vars(node).update(fields)


def _mutable_nodes(tree: ast.Module) -> list[ast.expr | ast.stmt]:
    functions = (node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS))
    nodes = (node for function in functions for line in function.body for node in ast.walk(line))
    return [n for n in dict.fromkeys(nodes) if isinstance(n, ast.expr | ast.stmt) and _change(n)]


def _change(node: ast.AST) -> dict[str, object] | None:
    """New values for some of a node's fields."""
    if isinstance(node, ast.Compare):
        return {"ops": [_SWAPS[type(node.ops[0])](), *node.ops[1:]]}
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign) and type(node.op) in _SWAPS:
        return {"op": _SWAPS[type(node.op)]()}
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return {"value": not node.value if isinstance(node.value, bool) else node.value + 1}
    if isinstance(node, ast.Return) and node.value and ast.unparse(node.value) != "None":
        return {"value": ast.Constant(None)}
    return None
