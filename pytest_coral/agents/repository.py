"""The run's own git repository, which no agent can write: the seed and every attempt."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pytest_coral.errors import UnavailableError, UsageError

_MAX_DIFF_BYTES = 2**20
_GIT_TIMEOUT = 300
# A commit holds a file's exact bytes, whatever a `.gitattributes` asks for.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding -export-ignore -export-subst\n"
# What belongs to the run or to a tool, and not to a solution.
_EXCLUDED = ("/.coral", "/eval_logs", "/.claude", "/.codex", "/.opencode", ".venv", "__pycache__")


class GitError(UsageError):
    """A git command failed."""


def git_environment() -> dict[str, str]:
    """None of the user's git settings, such as a hook or a filter, applies to an agent's files."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "LC_ALL": "C",
    }


def run_git(
    words: Sequence[str | Path],
    cwd: Path,
    env: dict[str, str] | None = None,
    stdin: int | IO[bytes] = subprocess.DEVNULL,
) -> bytes:
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=cwd,
            env=env or git_environment(),
            stdin=stdin,
            capture_output=True,
            timeout=_GIT_TIMEOUT,
            start_new_session=True,  # Ctrl-C is for the supervisor, which finishes its step.
        )
    except FileNotFoundError:
        missing = "git is not on PATH. Install it" if cwd.is_dir() else f"{cwd} is missing"
        raise UnavailableError(f"{missing}: agent runs keep their attempts in git.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git took over {_GIT_TIMEOUT}s in {cwd}") from None
    if done.returncode:
        output = (done.stderr or done.stdout).decode(errors="replace")
        raise GitError(f"git: {output[-2000:].strip()}")
    return done.stdout


@dataclass(frozen=True)
class Repository:
    path: Path

    def git(self, *words: str | Path) -> str:
        output = run_git([f"--git-dir={self.path}", *words], self.path)
        return output.decode(errors="replace").strip()

    def create(self, seed: Path) -> str:
        """Make the repository, and return the commit of this folder."""
        run_git(["init", "--bare", "--template=", "-b", "seed", self.path], self.path.parent)
        (self.path / "info").mkdir()
        (self.path / "info" / "attributes").write_text(_ATTRIBUTES)
        self.git("config", "gc.auto", "0")  # The agents' copies borrow its objects.
        inside = [f"--git-dir={self.path}", f"--work-tree={seed}"]
        run_git([*inside, "add", "--all", "--force"], seed)
        author = ["-c", "user.name=coral", "-c", "user.email=coral@localhost"]
        run_git([*inside, *author, "commit", "--allow-empty", "-m", "Seed"], seed)
        return self.git("rev-parse", "HEAD")

    def clone(self, target: Path, agent: str, excluded: Iterable[str]) -> None:
        """Make an agent's copy. It borrows our objects, so it can check any attempt out."""
        run_git(["clone", "--shared", "--no-checkout", "--template=", self.path, target], self.path)
        git_dir = target / ".git"
        borrowed = os.path.relpath(self.path / "objects", git_dir / "objects")
        (git_dir / "objects" / "info" / "alternates").write_text(f"{borrowed}\n")
        (git_dir / "info").mkdir()
        (git_dir / "info" / "attributes").write_text(_ATTRIBUTES)
        (git_dir / "info" / "exclude").write_text("\n".join([*_EXCLUDED, *excluded, ""]))
        with open(git_dir / "config", "a") as config:
            config.write(f"[user]\n\tname = {agent}\n\temail = {agent}@localhost\n")
        run_git(["checkout", "--force", "-b", agent], target)

    def receive(self, commit: str, pack: Iterable[bytes]) -> None:
        """Import a commit from a pack file, checking that its objects are valid and all there."""
        with tempfile.TemporaryFile(dir=self.path) as file:
            file.writelines(pack)
            file.seek(0)
            run_git(["--git-dir=.", "unpack-objects", "-q", "--strict"], self.path, stdin=file)
        if self.git("cat-file", "-t", commit) != "commit":
            raise GitError(f"{commit} is not a commit")
        self.git("rev-list", "--quiet", "--objects", commit, "--not", "--all")
        self.git("update-ref", f"refs/attempts/{commit}", commit)

    def nearest_ancestor(self, commit: str, among: Container[str]) -> str | None:
        ancestors = self.git("rev-list", "--first-parent", "-n", "1000", commit).split()[1:]
        return next((ancestor for ancestor in ancestors if ancestor in among), None)

    def diff(self, before: str, after: str, *, stat: bool = False) -> str:
        """The changes, cut where they are too long to read."""
        command = ["git", f"--git-dir={self.path}", "-c", "core.quotePath=false", "diff-tree", "-r"]
        with subprocess.Popen(
            [*command, "-M", "--stat" if stat else "--patch", "--end-of-options", before, after],
            env=git_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout is not None
            text = process.stdout.read(_MAX_DIFF_BYTES + 1)
            if len(text) > _MAX_DIFF_BYTES:
                process.kill()
                return f"{text.decode(errors='replace')}\n[The rest is left out.]\n"
        if process.returncode:
            raise GitError(f"git: {text.decode(errors='replace').strip()}")
        return text.decode(errors="replace")
