"""Putting an attempt on a branch of one of the user's repositories."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_coral.agents.repository import GitError, run_git
from pytest_coral.agents.run import Run
from pytest_coral.errors import UsageError


def export(run: Run, commit: str, branch: str, repository: Path | None, *, force: bool) -> Path:
    """Returns the repository: the one given, else the working folder's, else the run's own."""
    env = dict(os.environ)  # The repository is the user's, and so are the settings that apply.
    folder = (repository or Path.cwd()).resolve()
    if folder.is_relative_to(run.root):
        folder = run.repository.path  # git must not run where an agent writes.
    try:
        run_git(["rev-parse", "--git-dir"], folder if folder.is_dir() else Path(os.sep), env)
    except GitError:
        if repository:
            raise UsageError(f"{repository} is not a git repository.") from None
        folder = run.repository.path
    ref = f"refs/heads/{branch}"
    try:
        run_git(["check-ref-format", "--branch", branch], folder, env)
    except GitError:
        raise UsageError(f"git does not allow a branch to be named {branch!r}.") from None
    existing = run_git(["for-each-ref", "--format=%(refname)", ref], folder, env)
    if ref.encode() in existing.split() and not force:
        raise UsageError(f"the branch {branch} exists in {folder}. Add --force to move it.")
    run_git(
        ["fetch", "--no-tags", run.repository.path, f"+refs/attempts/{commit}:{ref}"], folder, env
    )
    return folder
