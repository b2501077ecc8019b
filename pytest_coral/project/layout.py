"""Find a project's package, its tests and what they need. Its files are read, and never run."""

from __future__ import annotations

import ast
import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pytest_coral.data import dig
from pytest_coral.errors import UsageError, nearest, nearest_file
from pytest_coral.tasks.files import SKIPPED_NAMES
from pytest_coral.tasks.imports import parse_python

_TEST_FOLDERS = ("tests", "test", "testing")
_TEST_FILES = ("test_*.py", "*_test.py")
_NOT_THE_PACKAGE = {"setup", "conftest", "noxfile", "docs", "doc", *_TEST_FOLDERS}
_NOT_COPIED = {*SKIPPED_NAMES, "node_modules", "uv.lock", "uv.toml"}
# The rest of a project's pytest settings are about reports, or about where its files lie.
_KEPT_SETTINGS = (
    *("python_files", "python_classes", "python_functions", "filterwarnings", "xfail_strict"),
    *("usefixtures", "timeout", "asyncio_mode"),
)
_PLUGINS = {
    r"\bmocker\b": ("pytest-mock", "pytest_mock"),
    r"mark\.asyncio|pytest_asyncio": ("pytest-asyncio", "asyncio"),
    r"mark\.anyio": ("anyio", "anyio"),
}
"""By a sign that the tests use it: a plugin's package, and its name for `-p`."""


@dataclass(frozen=True)
class Project:
    root: Path
    tests: list[Path]
    """One folder, or else files that lie side by side."""
    given_imports: Sequence[str]

    @classmethod
    def find(cls, folder: str, tests: str | None, imports: Sequence[str]) -> Project:
        root = Path(os.path.realpath(folder))
        if not root.is_dir():
            raise UsageError(
                f"--from takes a project's folder, and {folder} is not one.{nearest_file(root)}"
            )
        return cls(root, _given_tests(root, tests) if tests else _find_tests(root), imports)

    def files(self, folder: Path) -> Iterator[Path]:
        """The files under a folder. A link counts as its target, if that is in the project."""
        for parent, folders, names in os.walk(folder):
            folders[:] = sorted(
                name
                for name in folders
                if name not in _NOT_COPIED and not Path(parent, name, "pyvenv.cfg").exists()
            )
            for path in (Path(parent, name) for name in sorted(names) if name not in _NOT_COPIED):
                if self._is_own_file(path):
                    yield path

    @property
    def test_folder(self) -> Path:
        return self.tests[0] if self.tests[0].is_dir() else self.tests[0].parent

    @cached_property
    def test_files(self) -> list[Path]:
        if self.tests[0].is_dir():
            return list(self.files(self.tests[0]))
        conftest = self.tests[0].with_name("conftest.py")
        return [*self.tests, *filter(self._is_own_file, [conftest])]

    @cached_property
    def nested_in(self) -> Path | None:
        """The top-level package that holds the folder of tests, if one does."""
        top = self.tests[0]
        while top.is_dir() and top.parent != self.root and (top.parent / "__init__.py").is_file():
            top = top.parent
        return None if top == self.tests[0] else top

    @property
    def conftest_above(self) -> Path | None:
        conftest = self.root / "conftest.py"
        return conftest if conftest not in self.test_files and self._is_own_file(conftest) else None

    @cached_property
    def imports(self) -> list[str]:
        """The project's top-level modules that its tests import."""
        candidates = [*self.root.iterdir(), *self.root.glob("src/*")]
        modules = {
            path.stem
            for path in candidates
            if path not in self.tests and (path.suffix == ".py" or any(path.glob("*.py")))
        }
        for name in self.given_imports:
            if name not in modules or not name.isidentifier():
                raise UsageError(
                    f"--imports names {name}, which is no top-level module in {self.root} or its "
                    f"src/.{nearest(name, modules)}"
                )
        used = self._imported | ({self.nested_in.name} if self.nested_in else set())
        found = sorted((modules - _NOT_THE_PACKAGE - self._own_modules) & used)
        if not (self.given_imports or found):
            raise UsageError(
                f"The tests of {self.root} import no module that lies in it or in its src/. "
                "Name the package with --imports."
            )
        return list(self.given_imports or found)

    def pytest_args(self) -> list[str]:
        settings = {k: v for k, v in self._pytest_settings.items() if k in _KEPT_SETTINGS}
        if not self.tests[0].is_dir():
            names = [path.name for path in self.tests]
            if not all(any(fnmatch(name, each) for each in _TEST_FILES) for name in names):
                settings["python_files"] = " ".join(names)
        args = [word for _, name in self._plugins() for word in ("-p", name)]
        return args + [word for key, value in settings.items() for word in ("-o", f"{key}={value}")]

    def test_packages(self) -> list[str]:
        """What to install for the tests. Nothing, where this Python already has all of it."""
        wanted = self._packages_of(self._imported) | {package for package, _ in self._plugins()}
        installed = metadata.packages_distributions().values()
        present = {canonicalize_name(name) for names in installed for name in names}
        return [] if wanted <= present else sorted(wanted)

    def optional_packages(self) -> list[str]:
        """The tests' packages that the submission needs too, and that its seed would not get."""
        if not ((self.root / "pyproject.toml").is_file() or self.safe_pyproject()):
            return []  # it then runs in the grader's environment
        tops = [self.root / folder / name for folder in ("", "src") for name in self.imports]
        files = [file for top in tops for file in (*self.files(top), top.with_suffix(".py"))]
        own = [f for f in files if f.suffix == ".py" and self._is_own_file(f)]
        used = _imported_by(f.read_bytes() for f in own if f not in self.test_files)
        # Arrays and frames cross by value, so both ends need their package.
        wanted = self._packages_of(self._imported & (used | {"numpy", "pandas"}))
        return sorted(wanted - {requirement.name for requirement in self._dependencies})

    def _packages_of(self, modules: set[str]) -> set[str]:
        installed = metadata.packages_distributions()
        declared = {requirement.name for requirement in _published(self._all_requirements())}
        ours = {*sys.stdlib_module_names, *self.imports, *self._own_modules, "pytest", "_pytest"}
        found: set[str] = set()
        for module in modules - ours:
            # Only what the project declares is installed by a guess at its name.
            guesses = map(canonicalize_name, (module, f"py{module}", f"python-{module}"))
            known = installed.get(module) or declared.intersection(guesses)
            found.update(map(canonicalize_name, known))
        return found - {"coral", "pytest-coral"}

    def safe_pyproject(self) -> str | None:
        """A pyproject.toml in place of the project's, if installing by that would run its code."""
        text = self._read("pyproject.toml")
        is_broken = bool(text.strip()) and not self._pyproject
        is_dynamic = "dependencies" in str(dig(self._pyproject, "project", "dynamic"))
        is_as_listed = len(self._dependencies) == len(self._listed_dependencies)
        if is_as_listed and not (is_dynamic or is_broken or "[tool.uv" in text):
            return None
        lines = "".join(f"    {str(each)!r},\n" for each in self._dependencies)
        return f'[project]\nname = "submission"\nversion = "0"\ndependencies = [\n{lines}]\n'

    def _is_own_file(self, path: Path) -> bool:
        return path.is_file() and path.resolve().is_relative_to(self.root)

    @cached_property
    def _sources(self) -> list[bytes]:
        files = [*self.test_files, *filter(None, [self.conftest_above])]
        return [file.read_bytes() for file in files if file.suffix == ".py"]

    @cached_property
    def _own_modules(self) -> set[str]:
        folder = self.test_folder
        top = {path.relative_to(folder).parts[0].removesuffix(".py") for path in self.test_files}
        return {name for name in top if not (folder / name).is_dir()} | {self.tests[0].name}

    @cached_property
    def _imported(self) -> set[str]:
        return _imported_by(self._sources)

    def _plugins(self) -> list[tuple[str, str]]:
        text = b"\n".join(self._sources).decode(errors="replace")
        if "asyncio_mode" in self._pytest_settings:
            text += "pytest_asyncio"
        return [plugin for sign, plugin in _PLUGINS.items() if re.search(sign, text)]

    def _read(self, name: str) -> str:
        with suppress(OSError):
            return (self.root / name).read_text("utf-8", "replace")
        return ""

    @cached_property
    def _pyproject(self) -> dict[str, object]:
        path = self.root / "pyproject.toml"
        with suppress(OSError, ValueError, RecursionError):
            if path.is_file():
                return tomllib.loads(path.read_text("utf-8"))
        return {}

    @property
    def _listed_dependencies(self) -> list[str]:
        return _texts(dig(self._pyproject, "project", "dependencies"))

    @property
    def _dependencies(self) -> list[Requirement]:
        return _published(self._listed_dependencies or self._built_requirements())

    def _built_requirements(self) -> list[str]:
        """Those in a source distribution's PKG-INFO, less its extras."""
        headers = self._read("PKG-INFO").partition("\n\n")[0]
        return [r for r in re.findall(r"(?m)^Requires-Dist: (.*)", headers) if "extra ==" not in r]

    def _all_requirements(self) -> list[str]:
        texts = [*self._listed_dependencies, *self._built_requirements()]
        extras = dig(self._pyproject, "project", "optional-dependencies")
        for table in (extras, self._pyproject.get("dependency-groups")):
            if isinstance(table, dict):
                texts += [text for group in table.values() for text in _texts(group)]
        for file in filter(self._is_own_file, self.root.glob("*requirements*.txt")):
            texts += file.read_text("utf-8", "replace").splitlines()
        return texts

    @cached_property
    def _pytest_settings(self) -> dict[str, str]:
        table = dig(self._pyproject, "tool", "pytest")
        if isinstance(table, dict) and not any(self.root.glob("*pytest.ini")):
            table = table.get("ini_options", table)
            return {
                key: "\n".join(map(str, value)) if isinstance(value, list) else str(value)
                for key, value in table.items()
            }
        files = (self.root / name for name in ("pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg"))
        for file in filter(Path.is_file, files):
            parser = configparser.ConfigParser(interpolation=None)
            with suppress(configparser.Error, ValueError):
                parser.read(file, "utf-8")
            for section in filter(parser.has_section, ("pytest", "tool:pytest")):
                return {key: value.strip() for key, value in parser[section].items()}
        return {}


def _imported_by(sources: Iterable[bytes]) -> set[str]:
    names: list[str] = []
    for source in sources:
        for node in ast.walk(parse_python(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.append(node.module or "")
    return {name.partition(".")[0] for name in names}


def _given_tests(root: Path, name: str) -> list[Path]:
    path = Path(os.path.realpath(root / name if (root / name).exists() else name))
    if not (path.exists() and path.is_relative_to(root)):
        raise UsageError(
            f"--tests names {name}, which is not in {root}.{nearest_file(root / name)}"
        )
    if path == root:
        return _loose_tests(root) or _find_tests(root)
    return [path]


def _loose_tests(root: Path) -> list[Path]:
    patterns = (*_TEST_FILES, "test.py", "tests.py")
    return sorted({p for pattern in patterns for p in root.glob(pattern) if not p.is_symlink()})


def _find_tests(root: Path) -> list[Path]:
    if folder := _folder_with_tests(root, ""):
        return [folder]
    if files := _loose_tests(root):
        return files
    if folder := _folder_with_tests(root, "*/") or _folder_with_tests(root, "src/*/"):
        return [folder]
    raise UsageError(f"No tests were found in {root}. Name their file or folder with --tests.")


def _folder_with_tests(root: Path, prefix: str) -> Path | None:
    for name in _TEST_FOLDERS:
        for folder in sorted(root.glob(prefix + name)):
            is_own = folder.is_dir() and not folder.is_symlink()
            if is_own and any(any(folder.rglob(each)) for each in (*_TEST_FILES, "test*.py")):
                return folder
    return None


def _texts(value: object) -> list[str]:
    if not isinstance(value, list):
        return []
    return [each for each in value if isinstance(each, str)]


def _published(texts: Iterable[str]) -> list[Requirement]:
    """The requirements that name a published package, and no file or address."""
    found = []
    for text in texts:
        with suppress(InvalidRequirement):
            requirement = Requirement(text.partition(" #")[0])
            if not requirement.url:
                requirement.name = canonicalize_name(requirement.name)  # `x.tar.gz` names a file
                found.append(requirement)
    return found
