"""Put an attempt, with the commits that led to it, on a git branch.

The branch is made in the repository of the working folder, or in the run's own if there is none.
Nothing is checked out. The branch holds only the solution's files, and starts from the seed.

Example:
  coral export 3f2a91c0 -b best-packing
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from pytest_coral.agents.attempts import SHORT_HASH
from pytest_coral.agents.repository import GitError, run_git
from pytest_coral.cli._runs import add_run_options, chosen_run, refuse_agents
from pytest_coral.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hash", help="the attempt's commit, or the start of it")
    parser.add_argument("-b", "--branch", required=True, help="the new branch's name")
    parser.add_argument("--repo", type=Path, metavar="FOLDER", help="make it in this repository")
    parser.add_argument("--force", action="store_true", help="move the branch if it exists")
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    refuse_agents()
    chosen = chosen_run(args)
    commit, branch = chosen.attempts.find(args.hash).commit_hash, args.branch
    env = dict(os.environ)  # The repository is the user's, and so are the settings that apply.
    folder = (args.repo or Path.cwd()).resolve()
    if folder.is_relative_to(chosen.root):
        folder = chosen.repository.path  # git must not run where an agent writes.
    try:
        run_git(["rev-parse", "--git-dir"], folder if folder.is_dir() else Path(os.sep), env)
    except GitError:
        if args.repo:
            raise UsageError(f"{args.repo} is not a git repository.") from None
        folder = chosen.repository.path
    ref = f"refs/heads/{branch}"
    try:
        run_git(["check-ref-format", "--branch", branch], folder, env)
    except GitError:
        raise UsageError(f"git does not allow a branch to be named {branch!r}.") from None
    existing = run_git(["for-each-ref", "--format=%(refname)", ref], folder, env)
    if ref.encode() in existing.split() and not args.force:
        raise UsageError(f"the branch {branch} exists in {folder}. Add --force to move it.")
    refspec = f"+refs/attempts/{commit}:{ref}"
    run_git(["fetch", "--no-tags", chosen.repository.path, refspec], folder, env)
    print(f"The branch {branch} of {folder} is at {commit[:SHORT_HASH]}.")
    return 0
