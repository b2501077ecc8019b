"""What a grading's workspace holds: listed and digested once, then written as often as needed."""

from __future__ import annotations

import errno
import hashlib
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, RefusedError, SetupError
from pytest_coral.tasks.entries import Entry, is_covered
from pytest_coral.tasks.in_memory import memory_entries
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.screening import check_links
from pytest_coral.tasks.seed import seed_entries
from pytest_coral.tasks.submissions import AGENT_FILE, Submission
from pytest_coral.tasks.trees import folder_entries, git_entries, one_file

PATCH_SUFFIXES = (".patch", ".diff")
# What a path gives when it was removed or replaced after its folder had been listed.
_CHANGED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL, errno.ENXIO)


class ChangedError(SetupError):
    """A file of the submission changed after it was listed, which its author can cause."""

    is_unclear = True


@dataclass(frozen=True)
class Listing:
    """A workspace's entries, sorted, so that each folder comes before what it holds."""

    entries: tuple[Entry, ...]
    submitted: frozenset[str | None] = field(default=frozenset(), compare=False, repr=False)
    """The origins of the entries that come from the submission, not from the seed."""

    @cached_property
    def digest(self) -> str:
        """Covers names, executable bits, links and content: not times, owners or origins."""
        hasher = hashlib.sha256()
        for entry in self.entries:
            kind = "x" if entry.executable else "f"
            if entry.is_dir:
                kind = "d"
            elif entry.link:
                kind = "l"
            hasher.update(os.fsencode(f"{kind}\0{entry.name}\0{entry.link or entry.digest}\0"))
        return f"sha256:{hasher.hexdigest()}"

    @property
    def size(self) -> int:
        """The bytes in all its files."""
        return sum(entry.size for entry in self.entries)

    def write(self, target: Path | str) -> None:
        """Fill `target`, a folder that is empty or does not exist yet."""
        root = os.path.abspath(target)
        try:
            os.makedirs(root, exist_ok=True)
            for entry in self.entries:
                self._write_entry(entry, root)
        except OSError as error:
            raise SetupError(
                f"Cannot make the workspace: {error.filename or root}: {error.strerror}. "
                "Check the free disk space, and that the submission is not being changed."
            ) from None

    def _write_entry(self, entry: Entry, root: str) -> None:
        try:
            entry.write(root)
        except (OSError, SetupError) as error:
            source_failed = isinstance(error, SetupError) or _is_about_source(error, entry)
            if entry.origin and entry.origin in self.submitted and source_failed:
                raise ChangedError(
                    f"{entry.origin} changed while it was being graded. "
                    "Grade it again once it is written."
                ) from None
            raise


def _is_about_source(error: OSError, entry: Entry) -> bool:
    return error.filename == entry.origin or error.errno in (errno.EISDIR, errno.EAGAIN)


def list_workspace(task: Task, submission: Submission, program_file: str | None) -> Listing:
    """List what the grader will see. A submission that may not be graded raises RefusedError."""
    if submission.kind == "listed":
        return Listing(submission.entries)
    if submission.files:
        return _list_from_memory(task, submission, program_file)
    own = _own_entries(task, submission)
    if isinstance(own, Entry):
        origins = frozenset([own.origin])
    else:
        origins = frozenset(entry.origin for entry in (own or {}).values())
    if isinstance(own, Entry) and _is_patch(task, own.name, program_file):
        from pytest_coral.tasks.patches import apply_patch

        own = apply_patch(task, seed_entries(task), own)
        own.pop(AGENT_FILE, None)
    if own is None:
        entries = seed_entries(task)
    elif isinstance(own, Entry):
        entries = seed_entries(task)
        _put(entries, replace(own, name=choose_program(task, entries, own.name, program_file)))
    else:
        entries = own
        for entry in seed_entries(task, only_fixed=True).values():
            _put(entries, entry)
        check_links(entries)
    return Listing(tuple(entries[name] for name in sorted(entries)), origins)


def _list_from_memory(task: Task, submission: Submission, program_file: str | None) -> Listing:
    entries = seed_entries(task)
    for entry in memory_entries(task, submission):
        if submission.kind == "source":
            # The program need not be Python: `solution.c` will do where it is the only such file.
            alike = [name for name in entries if name.startswith("solution.")]
            name = alike[0] if len(alike) == 1 else entry.name
            entry = replace(entry, name=choose_program(task, entries, name, program_file))
        hides_fixed = any(path.startswith(f"{entry.name}/") for path in task.fixed)
        if not (hides_fixed or is_covered(entry.name, task.fixed)):
            _put(entries, entry)
    return Listing(tuple(entries[name] for name in sorted(entries)))


def _is_patch(task: Task, name: str, program_file: str | None) -> bool:
    """Whether a submitted file is a change to the seed, and not itself the program file."""
    if not name.endswith(PATCH_SUFFIXES):
        return False
    if program_file is None:
        return not (task.seed and (task.seed / name).is_file())
    return not str(program_file).endswith(PATCH_SUFFIXES)


def _own_entries(task: Task, submission: Submission) -> dict[str, Entry] | Entry | None:
    path = submission.path
    if path is None or (submission.kind == "folder" and path == task.seed):
        return None
    try:
        if submission.kind == "git":
            return git_entries(task, path, submission.revision or "HEAD", submission.subpath)
        return one_file(task, path) if submission.kind == "file" else folder_entries(task, path)
    except OSError as error:
        if error.errno in _CHANGED and os.path.lexists(path):
            raise RefusedError(
                f"The submission changed while it was being read ({error.strerror}). "
                "Grade it again once it is written."
            ) from None
        kind = RefusedError if isinstance(error, PermissionError) else SetupError
        raise kind(
            f"Cannot read the submission: {error.filename or path}: {error.strerror}. "
            "Check that it exists and may be read."
        ) from None


def _put(entries: dict[str, Entry], entry: Entry) -> None:
    """Add an entry below plain folders, in place of whatever is in its way."""
    if (folder := os.path.dirname(entry.name)) and not entries.get(folder, Entry("")).is_dir:
        _put(entries, Entry(folder, is_dir=True))
    old = entries.get(entry.name)
    if old and old.is_dir and not entry.is_dir:
        for name in [name for name in entries if name.startswith(f"{entry.name}/")]:
            del entries[name]
    # A program that the grader starts by name stays executable, whatever file replaces it.
    entries[entry.name] = replace(entry, executable=True) if old and old.executable else entry


def choose_program(task: Task, seed: dict[str, Entry], name: str, program_file: str | None) -> str:
    """Where in the seed a submitted file called `name` goes."""
    if program_file is not None:
        chosen = os.path.normpath(str(program_file))
        if os.path.isabs(chosen) or chosen.partition("/")[0] in (".", ".."):
            raise InvalidTaskError(
                f"{task.file}: grader.args.program_file must be a file's path inside the "
                f"workspace, such as solution.py, not {program_file!r}."
            )
        if is_covered(chosen, task.fixed):
            raise InvalidTaskError(
                f"{task.file}: workspace.fixed covers the program file {chosen}, so a submitted "
                "file could not replace it. Take it out of workspace.fixed, or submit a folder."
            )
        return chosen
    files = [entry.name for entry in seed.values() if not entry.is_dir and not entry.fixed]
    modules = [f"{module}.py" for module in task.suite.imports]
    if name not in files and len(modules) == 1 and name.endswith(".py"):
        is_new = not any(file.endswith(".py") for file in files)
        if is_new or (modules[0] in files and name not in map(os.path.basename, files)):
            return modules[0]
    if name in files or not (files or is_covered(name, task.fixed)):
        return name
    programs = sorted(file for file in files if file.endswith(".py"))
    for candidates in ([file for file in files if os.path.basename(file) == name], programs):
        if len(candidates) == 1:
            return candidates[0]
    choices = programs or sorted(files) or ["solution.py"]
    raise InvalidTaskError(
        f"{task.file}: cannot tell which file of the seed {name} replaces "
        f"({', '.join(choices[:8])}). Set grader.args.program_file, pass "
        f"--coral-arg program_file={choices[0]}, give your file that name, or submit a folder."
    )
