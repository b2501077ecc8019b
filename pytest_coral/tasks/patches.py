"""Apply a submitted patch to the seed, with `git apply` on a copy of the files that it names."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pytest_coral.errors import RefusedError, SetupError, UnavailableError
from pytest_coral.sdk.coral.text import cut, ending
from pytest_coral.tasks.entries import Entry, is_covered
from pytest_coral.tasks.model import Task
from pytest_coral.tasks.screening import OwnFiles, SizeLimits
from pytest_coral.tasks.trees import folder_entries

MAX_PATCH_BYTES = 64 * 2**20
MAX_MEMORY_BYTES = 512 * 2**20
"""git builds every file in memory before it writes one, so this bounds the disk space too."""
MAX_CPU_SECONDS = 30
_FULL_DISK_BYTES = 2**20


class _GitKilled(SetupError):
    is_unclear = True  # the patch may have made the machine run out of memory


def apply_patch(task: Task, seed: dict[str, Entry], patch: Entry) -> dict[str, Entry]:
    """The seed's entries after the patch. The caller puts the fixed files back and checks links."""
    if patch.size > MAX_PATCH_BYTES:
        raise RefusedError(
            f"The patch {patch.name} is over {MAX_PATCH_BYTES >> 20} MB. Submit a folder instead."
        )
    with tempfile.TemporaryDirectory(prefix="coral-patch-") as folder:
        git = _GitApply(patch, folder)
        named = git.paths()
        parents = _count_paths(task, named)
        copied = {name for name in seed if name in parents or is_covered(name, named)}
        has_links = git.makes_links or any(seed[name].link for name in copied)
        if has_links and (both := named & parents):
            # Before 2.39.2, git could be led to write through a link that the patch had moved.
            raise git.refusal(f"it has links, and names both {min(both)} and a path inside it")
        for name in sorted(copied):
            if link := seed[name].link:
                os.symlink(link, f"{folder}/{name}")
            else:
                seed[name].write(folder)
        git.run(*_exclusions(task, folder))
        changed = {
            name: replace(entry, content=entry.read(), origin=None, status=None)
            for name, entry in folder_entries(task, Path(folder)).items()
        }
    kept = {name: entry for name, entry in seed.items() if name not in copied}
    # git removes a folder that it has emptied, but here it saw only some of that folder's files.
    folders = {parent: seed[parent] for name in kept for parent in _parents(name)}
    if clashes := [name for name in folders if name in changed and not changed[name].is_dir]:
        raise git.refusal(f"{clashes[0]} is a folder that still holds files")
    return kept | changed | folders


def _exclusions(task: Task, folder: str) -> Iterator[str]:
    """The task's own files are left out of a patch, as they are out of a folder."""
    for name in sorted(OwnFiles(task, str(task.seed or folder)).names):
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", name)
        yield from (f"--exclude={pattern}", f"--exclude={pattern}/*")


def _parents(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _count_paths(task: Task, names: set[str]) -> set[str]:
    """Refuse too many paths before any is made. Return the folders above them."""
    limits = SizeLimits(task)
    parents: set[str] = set()
    for name in sorted(names):
        limits.count(name, None)
        for parent in set(_parents(name)) - parents:
            limits.count(parent, None)
            parents.add(parent)
    return parents


class _GitApply:
    """`git apply` in one folder, with no repository and no configuration."""

    def __init__(self, patch: Entry, folder: str) -> None:
        git = shutil.which("git")
        if git is None:
            raise UnavailableError(
                f"git is not on PATH, so the patch {patch.name} cannot be applied. "
                "Install git, or submit the patched folder."
            )
        self._name, self._text, self._folder = patch.name, patch.read(), folder
        self.makes_links = re.search(rb"(?m)^new (file )?mode\s+0*12", self._text) is not None
        # A shell sets the limits, as preexec_fn is not safe in a process that has threads.
        limits = f"ulimit -c 0; ulimit -S -t {MAX_CPU_SECONDS}; ulimit -v {MAX_MEMORY_BYTES >> 10}"
        self._command = ["/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; exec "$@"', "sh"]
        self._command += [os.path.abspath(git), "apply", "--whitespace=nowarn"]

    def paths(self) -> set[str]:
        """Every path that the patch reads or writes. In reverse, git lists a rename's source."""
        lines = self.run("--numstat", "-z") + self.run("--numstat", "-z", "--reverse")
        names = {os.fsdecode(line.split(b"\t", 2)[2]) for line in lines.split(b"\0")[:-1]}
        for name in sorted(names):
            # git checks where it writes, but would copy from any file of the machine.
            if {"", ".", ".."} & set(name.split("/")):
                raise self.refusal(f"{name[:200]} is not a plain path inside the workspace")
        return names

    def run(self, *options: str) -> bytes:
        env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "GIT_DIR": os.devnull}
        env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}  # with no HOME, none is left
        # A file, since git can quote a large patch many times over in its errors.
        with tempfile.TemporaryFile() as errors:
            done = subprocess.run(
                [*self._command, *options],
                input=self._text,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=self._folder,
                env=env,
                check=False,
            )
            if done.returncode:
                errors.seek(0)
                raise self._failure(done.returncode, errors.read(2**16).decode(errors="replace"))
        return done.stdout

    def refusal(self, cause: str) -> RefusedError:
        return RefusedError(
            f"The patch {self._name} does not apply to the seed: {cause}.\n"
            "Make it with `git diff --binary` at the top of the seed, or submit a folder."
        )

    def _failure(self, status: int, errors: str) -> Exception:
        if status == -signal.SIGXCPU:
            return self.refusal(f"it takes over {MAX_CPU_SECONDS} s of CPU time")
        if status < 0:
            return _GitKilled(f"`git apply` {ending(status)}. Grade {self._name} again.")
        if status not in (1, 128, 255):
            return UnavailableError(f"`git apply` {ending(status)}: {errors}Reinstall git.")
        if shutil.disk_usage(self._folder).free < _FULL_DISK_BYTES:
            return SetupError(
                f"Cannot apply {self._name}: {tempfile.gettempdir()} is full. "
                "Free some space, or set TMPDIR to another folder."
            )
        if errors.lower().startswith("fatal: out of memory"):
            return self.refusal(f"it needs over {MAX_MEMORY_BYTES >> 20} MB of memory")
        return self.refusal(cut(re.sub(r"(?m)^(error|fatal): ", "", errors).strip(), 2000))
