"""Imports point one way, the engine knows no format, and the SDK uses only the standard library."""

import ast
import graphlib
import re
import sys
from importlib.util import resolve_name

from tests.project import REPOSITORY

SOURCE = REPOSITORY / "pytest_coral"
LAYERS = [
    {"collector", "data", "errors", "options", "sdk"},
    {"tasks"},
    {"results"},
    {"task_format"},
    {"hooks"},
    {"hookspecs"},
    {"extensions"},
    {"engine", "loading"},
    {"executor"},
    {"pipeline", "remote", "reports"},
    {"audit", "batch"},
    {"session"},
    {"api"},
    {"agents", "prepare", "project"},
    {"formats"},
    {"packs", "rewards"},
    {"plugin"},
    {"cli"},
    {"__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
# The package's own __init__ only re-exports, and loads each name when it is first used.
FILES = {
    ".".join(file.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): file
    for file in sorted(SOURCE.rglob("*.py"))
    if file.relative_to(SOURCE).parts[0] not in ("templates", "__init__.py")
}


def imports():
    """Each (module, what it imports), in functions and under TYPE_CHECKING too."""
    for module, file in FILES.items():
        package = ".".join(file.parent.relative_to(REPOSITORY).parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    name = f"{base}.{alias.name}"
                    yield module, name if name in FILES else base


def test_imports_point_up_the_list():
    wrong = []
    for module, name in imports():
        if name in FILES:
            ours, theirs = module.split(".")[1], name.split(".")[1]
            if ours != theirs and RANK[theirs] >= RANK[ours]:
                wrong.append((module, name))
    assert wrong == []


def test_there_is_no_import_circle():
    graph = graphlib.TopologicalSorter()
    for module, name in imports():
        if name in FILES:
            graph.add(module, name)
    assert len(list(graph.static_order())) > 100  # this raises CycleError, which names the circle


def test_the_engine_names_no_format_gate_or_history():
    words = re.compile(
        r"(?<![a-z])(?<!LD_)(pack|tira|harbor|tier|audit|gate|history)s?(?![a-z])", re.I
    )
    found = [
        f"{file.name}: {line.strip()}"
        for file in sorted((SOURCE / "engine").rglob("*.py"))
        for line in file.read_text().splitlines()
        if words.search(line) or re.search(r"task\.(kind|format)", line)
    ]
    assert found == []


def test_the_sdk_needs_only_the_standard_library():
    foreign = {
        (module.split(".")[3], name.partition(".")[0])
        for module, name in imports()
        if module.startswith("pytest_coral.sdk.coral.")
        and not name.startswith(("pytest_coral.sdk.", "coral"))
        and name.partition(".")[0] not in sys.stdlib_module_names
    }
    assert foreign == {("suite", "pytest"), ("suite", "_pytest"), ("harbor", "harbor")}
