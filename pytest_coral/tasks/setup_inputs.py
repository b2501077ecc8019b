"""Which local files `grader.setup` reads, found from its commands' text without running them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatch

from pytest_coral.tasks.model import Task
from pytest_coral.tasks.survey import Survey

# What a command writes must not count as its input, or every build would call for another.
_READS_NO_PATH = {"echo", "printf", "touch", "mkdir", "rm", "tee", "test", "[", "ls", "sleep"}
_READS_NO_PATH |= {"export", "chmod", "git", "curl", "wget"}
_WRITES_ITS_LAST = {"cp", "mv", "ln", "rsync"}
_OUTPUT_OPTIONS = {"-o", "--output", "--out", "--out-dir", "--target", "--prefix", "--cache-dir"}
_REQUIREMENT_OPTIONS = {"-r", "--requirement", "--requirements", "--constraint", "--constraints"}
_SHELLS = {"sh", "bash", "dash", "zsh", "source", "."}
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "exec", "env", "time"}
_PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


class SetupInputs:
    """`paths` maps each file or folder that is read to whether it is only installed editable."""

    def __init__(self, task: Task, survey: Survey) -> None:
        self.paths: dict[str, bool] = {}
        self.only_installs = True
        """Whether every command is a `pip install`, which does the same in any task's folder."""
        self._survey = survey
        self._folder = str(task.folder)
        self._followed: set[str] = set()
        for command in task.setup:
            self._script(command, self._folder)

    def _script(self, text: str, cwd: str) -> None:
        for words in _commands(text):
            while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
                del words[0]
            if words[:1] in (["cd"], ["pushd"]):
                cwd = _resolve(words[-1], cwd)
            elif words:
                self._command(words, cwd)

    def _command(self, words: list[str], cwd: str) -> None:
        program = os.path.basename(words[0])
        installs = "install" in words and any(re.search(r"\bpip3?$", word) for word in words[:3])
        self.only_installs &= installs
        if program in _READS_NO_PATH:
            return
        if program in _SHELLS and len(words) > 2 and re.fullmatch(r"-\w*c", words[1]):
            self._script(words[2], cwd)
            return
        if "/" in words[0] and self._add(path := _resolve(words[0], cwd)):
            self._follow_script(path, cwd)
        arguments = words[1:-1] if program in _WRITES_ITS_LAST else words[1:]
        if words[:2] == ["uv", "sync"]:
            named = [w for o, w in _options(arguments) if o in ("--project", "--directory")]
            self._add(_resolve(named[0] if named else ".", cwd), "--no-editable" not in words)
        elif installs:
            self._requirements(words[words.index("install") + 1 :], cwd, cwd)
        else:
            if program == "make":
                arguments.append("Makefile")
            inputs = [word for option, word in _options(arguments) if option not in _OUTPUT_OPTIONS]
            for word in inputs:
                for path in self._matches(word, cwd):
                    if self._add(path) and program in _SHELLS:
                        self._follow_script(path, cwd)

    def _requirements(self, words: list[str], cwd: str, home: str) -> None:
        """Follow pip's arguments. A file that a requirements file names is beside it, at `home`."""
        for option, word in _options(words):
            if option in _REQUIREMENT_OPTIONS or option == "-c":
                path = _resolve(word, home)
                if (
                    self._add(path, wanted=True)
                    and self._first_visit(path)
                    and path[-5:] != ".toml"
                ):
                    for line in self._text(path).splitlines():
                        for parts in _commands(line):
                            self._requirements(parts, cwd, os.path.dirname(path))
            elif option not in _OUTPUT_OPTIONS and option not in ("-p", "--python", "-t"):
                word = re.sub(r"^([\w.\[\],-]+\s*@\s*)?(file:(//)?)?|\[[\w\s,.-]*\]$", "", word)
                for path in self._matches(word, cwd):
                    self._add(path, option in ("-e", "--editable"), path.endswith((".whl", ".gz")))

    def _matches(self, word: str, cwd: str) -> list[str]:
        path = _resolve(word, cwd)
        if "*" not in os.path.basename(path):
            return [path] if word else []
        return [c for c in self._survey.children(os.path.dirname(path)) if fnmatch(c, path)]

    def _add(self, path: str, editable: bool = False, wanted: bool = False) -> bool:
        """Count a path if it exists. Far from the task, only packages count: not /usr/bin/gcc."""
        near = os.path.dirname(os.path.dirname(self._folder)).rstrip("/") or self._folder
        try:
            is_package = any(self._survey.is_file(f"{path}/{name}") for name in _PACKAGE_FILES)
            if not (wanted or is_package or path.startswith(f"{near}/")):
                return False
            if not self._survey.exists(path):
                return False
        except PermissionError:  # The command cannot read it either.
            return False
        if not is_package and f"{self._folder}/".startswith(f"{path}/") and path != self._folder:
            return False
        self.paths[path] = editable and self.paths.get(path, True)
        project = path if path.endswith("/pyproject.toml") else f"{path}/pyproject.toml"
        if self._first_visit(f"sources of {project}"):
            for source, is_editable in _uv_sources(self._text(project)):
                self._add(_resolve(source, os.path.dirname(project)), is_editable, wanted=True)
        return True

    def _follow_script(self, path: str, cwd: str) -> None:
        text = self._text(path)
        if self._first_visit(path) and (path.endswith(".sh") or re.match(r"#!.*sh\b", text)):
            here = r"""\$\(dirname ["']?\$\{?(0|BASH_SOURCE(\[0\])?)\}?["']?\)"""
            self._script(re.sub(here, lambda _: os.path.dirname(path), text), cwd)

    def _first_visit(self, key: str) -> bool:
        first = key not in self._followed
        self._followed.add(key)
        return first

    def _text(self, path: str) -> str:
        return self._survey.read(path).decode("utf-8-sig", "replace")


def _resolve(word: str, cwd: str) -> str:
    word = re.sub(r"^\$(PWD\b|\{PWD\}|\{PROJECT_ROOT\})|^/\$\{PROJECT_ROOT\}", ".", word)
    return os.path.normpath(os.path.join(cwd, word))


def _commands(text: str) -> Iterator[list[str]]:
    """Split shell text into the words of its simple commands, without redirected output."""
    text = re.sub(r"(?m)(^|\s)#[^\n]*", r"\1", text.replace("\\\n", " ").replace("$(pwd)", "."))
    lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # An open quote, as in a here-document. Bare words are the best guess.
        tokens = re.findall(r"[;|&\n]+|>+|[^\s;|&>'\"]+", text)
    words: list[str] = []
    for previous, token in zip(["", *tokens], [*tokens, ";"], strict=True):
        if token and not token.strip("();|&\n"):
            yield words
            words = []
        elif token.strip("<>&") and not (">" in previous and not previous.strip("<>&|")):
            words.append(token)


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Pair each word with the option just before it, also in `--name=value` and `-e./path`."""
    option = ""
    for word in words:
        if joined := re.fullmatch(r"(--[\w-]+)=(.*)|(-[er])(.*[./].*)", word):
            yield joined[1] or joined[3], joined[2] or joined[4] or ""
        elif not word.startswith("-"):
            yield option, word
        option = word if word.startswith("-") and not joined else ""


def _uv_sources(text: str) -> Iterator[tuple[str, bool]]:
    """The local paths that a `pyproject.toml` depends on, and whether each is editable."""
    yield from ((path, False) for path in re.findall(r"@\s*file:(?://)?([^\s\"';]+)", text))
    if "sources" not in text:
        return
    import tomllib

    try:
        sources = list(tomllib.loads(text)["tool"]["uv"]["sources"].values())
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
        return  # There are none, or the set-up will fail and say what is wrong with the file.
    for source in sources:
        for choice in source if isinstance(source, list) else [source]:
            if isinstance(choice, dict) and isinstance(choice.get("path"), str):
                yield choice["path"], choice.get("editable") is True
