"""The run's own git repository, which no agent can write: the seed and every attempt."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.errors import UnavailableError, UsageError

LONGEST_DIFF = 2**20
_GIT_SECONDS = 300
# A commit holds a file's exact bytes, whatever a `.gitattributes` asks for.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding -export-ignore -export-subst\n"
# What belongs to the run or to a tool, and not to a solution.
_EXCLUDED = ("/.coral", "/eval_logs", "/.claude", "/.codex", "/.opencode", ".venv", "__pycache__")


class GitError(UsageError):
    """git refused, and this is what it said."""


def git_environment() -> dict[str, str]:
    """No setting of the user's, such as a hook or a filter, is applied to an agent's files."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "LC_ALL": "C",
    }


def run_git(words: Sequence[str | Path], cwd: Path, env: dict[str, str] | None = None) -> bytes:
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=cwd,
            env=env or git_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
            start_new_session=True,  # Ctrl-C is for the supervisor, which finishes its step.
        )
    except FileNotFoundError:
        missing = "git is not on PATH. Install it" if cwd.is_dir() else f"{cwd} is missing"
        raise UnavailableError(f"{missing}: agent runs keep their attempts in git.") from None
    except subprocess.TimeoutExpired:
        raise GitError(f"git took over {_GIT_SECONDS}s in {cwd}") from None
    if done.returncode:
        raise GitError(f"git: {(done.stderr or done.stdout).decode(errors='replace').strip()}")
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

    def clone(self, target: Path, agent: str, unshared: Iterable[str]) -> None:
        """Make an agent's copy. It borrows our objects, so it can check any attempt out."""
        run_git(["clone", "--shared", "--no-checkout", "--template=", self.path, target], self.path)
        inner = target / ".git"
        borrowed = os.path.relpath(self.path / "objects", inner / "objects")
        (inner / "objects" / "info" / "alternates").write_text(f"{borrowed}\n")
        (inner / "info").mkdir()
        (inner / "info" / "attributes").write_text(_ATTRIBUTES)
        (inner / "info" / "exclude").write_text("\n".join([*_EXCLUDED, *unshared, ""]))
        with open(inner / "config", "a") as config:
            config.write(f"[user]\n\tname = {agent}\n\temail = {agent}@localhost\n")
        run_git(["checkout", "--force", "-b", agent], target)

    def receive(self, commit: str, pack: Iterable[bytes]) -> None:
        """Take a commit in from a pack of objects, checking that it is sound and whole."""
        command = ["git", f"--git-dir={self.path}", "unpack-objects", "-q", "--strict"]
        with subprocess.Popen(
            command,
            env=git_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            assert process.stdin is not None
            with suppress(BrokenPipeError):  # git has refused the pack, and says why below.
                process.stdin.writelines(pack)
            complaint = process.communicate()[1].decode(errors="replace").strip()
        if process.returncode:
            raise GitError(f"git: {complaint[-500:]}")
        if self.git("cat-file", "-t", commit) != "commit":
            raise GitError(f"{commit} is not a commit")
        self.git("rev-list", "--quiet", "--objects", commit, "--not", "--all")
        self.git("update-ref", f"refs/attempts/{commit}", commit)

    def nearest_ancestor(self, commit: str, among: Container[str]) -> str | None:
        ancestors = self.git("rev-list", "--first-parent", "-n", "1000", commit).split()[1:]
        return next((ancestor for ancestor in ancestors if ancestor in among), None)

    def has_file(self, commit: str, name: str) -> bool:
        return bool(self.git("ls-tree", "--name-only", commit, "--", name))

    def diff(self, before: str, after: str, *options: str) -> str:
        """The changes, cut where they are too long to read."""
        command = ["git", f"--git-dir={self.path}", "-c", "core.quotePath=false", "diff-tree", "-r"]
        with subprocess.Popen(
            [*command, "-M", *(options or ["--patch"]), "--end-of-options", before, after],
            env=git_environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout is not None
            text = process.stdout.read(LONGEST_DIFF + 1)
            if len(text) > LONGEST_DIFF:
                process.kill()
                return f"{text.decode(errors='replace')}\n[The rest is left out.]\n"
        if process.returncode:
            raise GitError(f"git: {text.decode(errors='replace').strip()}")
        return text.decode(errors="replace")
