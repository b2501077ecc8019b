"""Imports point one way, and the SDK needs nothing but the standard library."""

import ast
import sys
from importlib.util import resolve_name

from tests.project import REPOSITORY

LAYERS = [
    {"data", "errors", "options", "sdk"},
    {"tasks"},
    {"results"},
    {"hooks", "hookspecs"},
    {"engine"},
    {"reports"},
    {"audit"},
    {"session"},
    {"api"},
    {"packs", "agents", "prepare"},
    {"tira"},
    {"plugin"},
    {"cli"},
    {"__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def imports():
    """Each (module, what it imports), wherever in the module that is."""
    for file in sorted((REPOSITORY / "pytest_coral").rglob("*.py")):
        parts = file.relative_to(REPOSITORY).with_suffix("").parts
        if parts[1] in ("templates", "__init__"):
            continue
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((parts, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                yield from ((parts, f"{base}.{alias.name}") for alias in node.names)


def test_imports_point_up_the_list():
    wrong = []
    for parts, name in imports():
        top, _, rest = name.partition(".")
        layer = rest.partition(".")[0]
        if top == "pytest_coral" and layer in RANK and layer != parts[1]:
            siblings = {layer, parts[1]} == {"hooks", "hookspecs"}
            if RANK[layer] >= RANK[parts[1]] and not siblings:
                wrong.append((".".join(parts), name))
    assert wrong == []


def test_the_sdk_needs_only_the_standard_library():
    foreign = {
        (parts[3], name.partition(".")[0])
        for parts, name in imports()
        if parts[1:3] == ("sdk", "coral")
        and not name.startswith(("pytest_coral.sdk.", "coral."))
        and name.partition(".")[0] not in sys.stdlib_module_names
    }
    assert foreign == {("suite", "pytest"), ("harbor", "harbor")}
