"""Read a suite's source, to tell what the submission can influence before any check runs.

This is for a suite with no reference. It errs towards finding influence.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_SKIPS = re.compile(r"skip|xfail|expectedFailure")
_HOOKS = ("pytest_collection", "pytest_runtest", "pytest_ignore_collect", "collect_ignore")


class Influence:
    def __init__(self, folder: Path, packages: Collection[str]) -> None:
        self._folder, self._packages = folder, set(packages)
        self._files: dict[Path, SourceFile] = {}

    def of(self, path: Path) -> SourceFile:
        if path not in self._files:
            self._files[path] = file = SourceFile(ast.parse(path.read_bytes()), self._packages)
            for module in _imported_modules(file.tree):
                if any(self.of(helper).names for helper in self._helpers(path, module)):
                    file.sources.add(module)
            file.find_names()
        return self._files[path]

    def reaches_hooks(self, path: Path) -> bool:
        """Whether a conftest.py above a file may mark or drop its checks for the submission."""
        folders = [folder for folder in path.parents if folder.is_relative_to(self._folder)]
        conftests = [folder / "conftest.py" for folder in folders]
        names = (name for file in conftests if file.is_file() for name in self.of(file).names)
        return any(name.startswith(_HOOKS) for name in names)

    def _helpers(self, path: Path, module: str) -> Iterator[Path]:
        for folder in path.parents:
            if folder.is_relative_to(self._folder):
                stem = folder.joinpath(*module.split("."))
                yield from filter(Path.is_file, (Path(f"{stem}.py"), stem / "__init__.py"))


class SourceFile:
    def __init__(self, tree: ast.Module, packages: Collection[str]) -> None:
        self.tree, self._packages = tree, packages
        self.sources: set[str] = set()
        """The suite's own modules that it imports, and that the submission influences."""
        self.names: set[str] = set()
        """Its global names whose values the submission may influence."""
        self.imports_star = False

    def find_names(self) -> None:
        self._bound = {name for statement in self.tree.body for name in _bound_names(statement)}
        size = -1
        while size != len(self.names):
            size = len(self.names)
            for statement in self.tree.body:
                if isinstance(statement, ast.Import):
                    own = [alias for alias in statement.names if self._is_source(alias.name)]
                    self.names.update(_bound_names(ast.Import(own)))
                elif self.is_influenced(statement):
                    self.names.update(_bound_names(statement))
            self.imports_star |= "*" in self.names

    def is_influenced(self, node: ast.AST) -> bool:
        for part in ast.walk(node):
            if isinstance(part, ast.Name):
                is_unknown = self.imports_star and part.id not in self._bound
                if part.id in self.names or is_unknown:
                    return True
            elif isinstance(part, ast.Import | ast.ImportFrom):
                if any(map(self._is_source, _imported_modules(part))):
                    return True
            elif isinstance(part, ast.Call) and self._names_a_source(part):
                return True
        return False

    def influences_line(self, line: int) -> bool:
        around = [s for s in self.tree.body if s.lineno <= line <= (s.end_lineno or 0)]
        return not around or any(map(self.is_influenced, around))

    def influences_marks(self, names: list[str]) -> bool:
        """For the check that the names of its classes and its function lead to."""
        if "pytestmark" in self.names or not names:
            return True
        for definition in self._definitions(names):
            marks = [part for d in definition.decorator_list for part in _skip_parts(d)]
            if isinstance(definition, ast.ClassDef):
                marks += [s for s in definition.body if "pytestmark" in _bound_names(s)]
            if any(map(self.is_influenced, marks)):
                return True
        return names[0] in self.conditional_checks()

    def influences_cases(self, names: list[str]) -> bool:
        """Whether the submission may choose how many times a check is parametrized."""
        for definition in self._definitions(names):
            for decorator in definition.decorator_list:
                if _called_name(decorator).endswith("parametrize"):
                    assert isinstance(decorator, ast.Call)
                    lists = [k.value for k in decorator.keywords if k.arg == "argvalues"]
                    for cases in [*decorator.args[1:2], *lists]:
                        if self.is_influenced(cases) and not self._has_fixed_length(cases):
                            return True
        return False

    def conditional_checks(self) -> list[str]:
        """The tests that are defined under an `if` or a `try` that the submission influences."""
        blocks = [s for s in self.tree.body if isinstance(s, ast.If | ast.Try)]
        return [
            name
            for block in blocks
            if self.is_influenced(block.test if isinstance(block, ast.If) else block)
            for name in _defined_names(block)
            if name.lower().startswith("test")
        ]

    def _definitions(self, names: list[str]) -> list[_Definition]:
        """Every definition of these names, since a method may come from a base class."""
        return [definition for definition in self._all_definitions if definition.name in names]

    @cached_property
    def _all_definitions(self) -> list[_Definition]:
        return [node for node in ast.walk(self.tree) if isinstance(node, _DEFINITIONS)]

    def _has_fixed_length(self, cases: ast.expr) -> bool:
        if isinstance(cases, ast.Name):
            writers = [s for s in self.tree.body if cases.id in _bound_names(s)]
            if len(writers) != 1 or not isinstance(writers[0], ast.Assign):
                return False
            cases = writers[0].value
        is_display = isinstance(cases, ast.List | ast.Tuple)
        return is_display and not any(
            isinstance(e, ast.Starred) for e in ast.iter_child_nodes(cases)
        )

    def _is_source(self, module: str) -> bool:
        is_package = module == ".." or module.partition(".")[0] in self._packages
        return is_package or module in self.sources

    def _names_a_source(self, call: ast.Call) -> bool:
        """As `importorskip("package")` and a `skipif` with its condition in a string do."""
        first = call.args[0] if call.args else None
        if not (isinstance(first, ast.Constant) and isinstance(first.value, str)):
            return False
        if _called_name(call).endswith("skipif"):
            return not self.names.isdisjoint(re.findall(r"\w+", first.value))
        return bool(re.search("import|find_spec", _called_name(call))) and self._is_source(
            first.value
        )


def _called_name(node: ast.expr) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _skip_parts(decorator: ast.expr) -> Iterable[ast.AST]:
    """The parts of a decorator that decide whether its check is skipped."""
    name = _called_name(decorator) or ast.unparse(decorator)
    if name.endswith("parametrize"):
        keywords = (node for node in ast.walk(decorator) if isinstance(node, ast.keyword))
        return [keyword.value for keyword in keywords if keyword.arg == "marks"]
    is_library = name.startswith(("pytest.", "mock.", "unittest.", "patch"))
    return [decorator] if _SKIPS.search(name) or not is_library else []


def _imported_modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            if node.level > 1:
                yield ".."
            else:
                yield node.module or "__init__"
            yield from (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names)


def _defined_names(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        yield from [child.name] if isinstance(child, _DEFINITIONS) else _defined_names(child)


def _bound_names(node: ast.AST) -> Iterator[str]:
    """The global names that a statement sets, or changes in place."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name):
        if not isinstance(node.ctx, ast.Load):
            yield node.id
    elif not isinstance(node, ast.comprehension):
        is_assigned = isinstance(getattr(node, "ctx", None), ast.Store)
        is_filled = getattr(node, "attr", "") in ("append", "extend", "update", "add", "insert")
        if (is_assigned or is_filled) and isinstance(getattr(node, "value", None), ast.Name):
            yield node.value.id  # type: ignore[attr-defined]
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)
