"""An agent's copy, as `eval`, `diff`, `checkout` and `revert` work on it."""

from __future__ import annotations

import os
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.agents.attempts import SHORT_HASH, is_real
from pytest_coral.agents.discovery import AGENT_VARIABLE
from pytest_coral.agents.repository import GitError, git_environment, run_git
from pytest_coral.agents.run import AgentRun
from pytest_coral.agents.spool import EvalRequest, Spool
from pytest_coral.agents.views import show_status
from pytest_coral.errors import UnavailableError, UsageError
from pytest_coral.results.items import show_score
from pytest_coral.sdk.coral.types import Attempt

_GITLINK = re.compile(r"160000 [0-9a-f]+ \d\t")
_POLL_SECONDS = 0.05
_SUPERVISOR_TIMEOUT = 600
"""Seconds for which a running supervisor may leave its lock file untouched."""


@dataclass(frozen=True)
class WorkingCopy:
    run: AgentRun
    agent: str

    def changes(self) -> str:
        """What the next `coral eval` would commit, new files included."""
        self._git("add", "--all", "--intent-to-add")
        return self._git("diff", "--no-ext-diff", "--no-color", "HEAD").decode(errors="replace")

    def move_to(self, commit: str) -> str | None:
        """Make the copy that commit. Returns a commit of the changes that this dropped, if any."""
        self._git("add", "--all")
        dropped = self._text("stash", "create") or None
        self._git("reset", "--hard", commit)
        return dropped

    def parent(self) -> str:
        parents = self._text("rev-list", "--parents", "-n", "1", "HEAD").split()[1:]
        if not parents:
            raise UsageError("this copy is at the seed, so there is no commit to drop.")
        return parents[0]

    def evaluate(self, message: str, *, tune: bool, again: bool) -> Attempt:
        """Commit the copy, and wait for the supervisor to grade it."""
        self._require_supervisor("Nothing was committed.")
        commit = self._commit(message, tune=tune, again=again)
        spool = Spool(self.run.spool(self.agent))
        if self.run.attempts.get(commit) is None:
            # `--local` leaves out all that the run's repository has.
            pack = self._git("pack-objects", "--all", "--local", "--stdout", "-q")
            spool.send(EvalRequest(commit, message, tune), pack)
        return self._wait(commit, spool)

    def _commit(self, message: str, *, tune: bool, again: bool) -> str:
        self._refuse_nested_repositories()
        self._git("add", "--all")
        head = self._text("rev-parse", "HEAD")
        if not self._text("diff", "--cached", "--name-only"):
            known = self.run.attempts.get(head)
            if known is None and head != self.run.state().seed_commit:
                return head  # The agent made this commit itself, or it was never graded.
            same_mode = known is not None and is_real(known) != tune
            if known and same_mode and known.status == "pending" and known.agent_id == self.agent:
                return head  # An earlier `coral eval` was cut off while it waited.
            if not again and (known is None or same_mode):
                raise UsageError(_nothing_changed(known))
        self._git("commit", "--allow-empty", "--no-verify", "--no-gpg-sign", "-m", message)
        return self._text("rev-parse", "HEAD")

    def _refuse_nested_repositories(self) -> None:
        """Git would commit a gitlink in place of their files, and the grader would miss those."""
        listed = self._git("ls-files", "-z", "--stage", "--others", "--exclude-standard")
        entries = os.fsdecode(listed).split("\0")
        if gitlinks := [e.partition("\t")[2] for e in entries if _GITLINK.match(e)]:
            # While one is in the index, git skips its folder even with the `.git` gone.
            self._git("update-index", "--force-remove", "--", *gitlinks)
            entries = os.fsdecode(self._git("ls-files", "-zo", "--exclude-standard")).split("\0")
        if nested := next((entry for entry in entries if entry.endswith("/")), None):
            raise UsageError(
                f"{nested} is a git repository of its own, so its files would not be graded. Remove"
                f" {nested}.git to include them, or add {nested} to .gitignore."
            )

    def _wait(self, commit: str, spool: Spool) -> Attempt:
        mtime, changed_at = 0, time.monotonic()
        while True:
            alive = self.run.is_supervised()  # Ask first: it may answer just before it exits.
            attempt = self.run.attempts.get(commit)
            if attempt and attempt.status != "pending":
                return attempt
            if (refusal := spool.refusal(commit)) is not None:
                raise UsageError(refusal)
            kept = f"Commit {commit[:SHORT_HASH]} is kept, and will be graded when the run resumes."
            if not alive:
                self._require_supervisor(kept)
            if (latest := self.run.lock_file.stat().st_mtime_ns) != mtime:
                mtime, changed_at = latest, time.monotonic()
            elif time.monotonic() - changed_at > _SUPERVISOR_TIMEOUT:
                raise UnavailableError(f"the supervisor does not answer. {kept}")
            time.sleep(_POLL_SECONDS)

    def _require_supervisor(self, consequence: str) -> None:
        if not self.run.is_supervised():
            raise UnavailableError(
                f"the supervisor of run {self.run.id} is gone. {consequence} `coral resume`"
                " starts it again."
            )

    def _text(self, *words: str) -> str:
        return self._git(*words).decode(errors="replace").strip()

    def _git(self, *words: str) -> bytes:
        folder = self.run.copy(self.agent)
        if not os.path.lexists(folder / ".git" / "HEAD"):
            raise UsageError(
                f"{folder} has lost its .git folder. Put that back; or stop the run and move the"
                " copy away, and `coral resume` makes a new one. The graded attempts are safe."
            )
        words = ("--git-dir=.git", *words)  # Else git may go up to the user's own repository.
        if os.environ.get(AGENT_VARIABLE):
            return run_git(words, folder)
        return self._confined_git(words, folder)

    def _confined_git(self, words: tuple[str, ...], folder: Path) -> bytes:
        """For the user's commands: git runs whatever the agent has put in the copy's settings."""
        from pytest_coral.engine.confine import confined

        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            with confined(
                ["git", *words],
                cwd=folder,
                env=git_environment(),
                read=[self.run.repository.path],
                write=[folder],
                stdout=output,
                stderr=errors,
            ) as process:
                status = process.wait()
            output.seek(0)
            errors.seek(0)
            if status:
                raise GitError(f"git: {errors.read().decode(errors='replace').strip()}")
            return output.read()


def _nothing_changed(known: Attempt | None) -> str:
    since = "the seed"
    if known:
        outcome = f"{show_score(known.score)}, {show_status(known)}"
        since = f"attempt {known.commit_hash[:SHORT_HASH]} ({outcome})"
    return f"nothing has changed since {since}. Edit a file, or add --again to grade it as it is."
