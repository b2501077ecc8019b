"""The folders of one grading, and what outlives them."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_coral.results.folder import make_coral_dir
from pytest_coral.sdk.coral.sandbox.journal import Journal, Notes
from pytest_coral.sdk.coral.sandbox.workspace import Links, UnsafeWorkspace, walk
from pytest_coral.tasks.files import file_digest
from pytest_coral.tasks.workspace import Listing

_LOGS_NAME = "coral-grading"


class GradingFolders:
    """All are in one root folder, which is emptied when the grading ends."""

    def __init__(self, root: Path, listing: Listing, attempts: Sequence[object]) -> None:
        self.root = str(root)
        self.workspace = f"{root}/workspace"
        self.submission_temp = f"{root}/tmp"
        self.worker_temp = f"{root}/grader-tmp"
        self.private = f"{root}/.coral/private"
        self.logs = f"{root}/eval_logs/{_LOGS_NAME}"
        self.hidden = f"{root}/hidden"
        self.journal = f"{root}/journal"
        self.listing = listing
        self._more_workspaces: list[str] = []
        listing.write(self.workspace)
        os.mkdir(self.submission_temp)
        if not os.path.exists(self.worker_temp):
            os.mkdir(self.worker_temp)
        # This gives the journal a block of its own, so that notes still fit once the disk is full.
        Journal(self.journal).note("start", None)
        for number, attempt in enumerate(attempts):
            file = root / ".coral/public/attempts" / f"{number:08}.json"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(attempt))

    def for_hidden_checks(self) -> tuple[str, str]:
        """Another workspace and temp folder, untouched by the submission."""
        folder = f"{self.hidden}/{len(self._more_workspaces)}"
        workspace, temp = f"{folder}/workspace", f"{folder}/tmp"
        self._more_workspaces.append(workspace)
        self.listing.write(workspace)
        os.mkdir(temp)
        return workspace, temp

    def notes(self) -> Notes:
        return Journal(self.journal).read()

    def writable(self) -> Iterator[str]:
        """Where the submission can have written. A `shared` launch has the grader's folders too."""
        yield from (self.workspace, self.submission_temp, self.hidden)
        yield f"{self.workspace}.rejected"  # where the guard moves an unsafe one
        notes = self.notes()
        if "isolation" in notes:
            yield from (self.worker_temp, self.logs)
        elif "proxy" in notes:
            yield f"{self.worker_temp}/checks"

    def keep_logs(self, coral_dir: Path) -> Path | None:
        """Move the logs to a folder named after their content, so that reports are repeatable."""
        if not os.path.isdir(self.logs):
            return None
        files = []
        for entry in walk(self.logs):
            if entry.is_file(follow_symlinks=False):
                os.chmod(entry.path, 0o644)
                files.append((os.path.relpath(entry.path, self.logs), file_digest(entry.path)))
            elif not entry.is_dir(follow_symlinks=False):  # a report must never follow a link
                os.unlink(entry.path)
        if not files:
            return None
        name = hashlib.sha256(json.dumps(sorted(files)).encode()).hexdigest()[:16]
        target = coral_dir / "eval_logs" / name
        if not target.exists():
            make_coral_dir(coral_dir)
            target.parent.mkdir(exist_ok=True)
            _move(self.logs, target)
        return target

    def keep_workspace(self, coral_dir: Path) -> Path:
        make_coral_dir(coral_dir)
        (coral_dir / "kept").mkdir(exist_ok=True)
        target = Path(tempfile.mkdtemp(prefix="workspace-", dir=coral_dir / "kept"))
        try:
            _make_portable(self.workspace)
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            return target  # left empty: the submission must not turn its result into an error
        _move(self.workspace, target)
        return target

    def replacements(self, logs: Path | None) -> list[tuple[str, str]]:
        """Temp paths, and what a reader should see in their place."""
        pairs = [(f"{folder}/", "") for folder in (*self._more_workspaces, self.workspace)]
        pairs.append((f"{self.private}/eval/", "eval/"))
        if logs:
            pairs.append((self.logs, str(logs)))
            pairs.append((f"eval_logs/{_LOGS_NAME}", f"eval_logs/{logs.name}"))
        return [*pairs, (self.root, "<grading>")]


def _make_portable(workspace: str) -> None:
    """Make links relative. Drop unsafe ones: after a timeout, nothing has checked them."""
    links = Links(workspace)
    for entry in walk(workspace):
        if entry.is_symlink():
            try:
                end = links.follow(entry.path, os.readlink(entry.path))
            except UnsafeWorkspace:
                end = None
            os.unlink(entry.path)
            if end is not None:
                os.symlink(os.path.relpath(end, os.path.dirname(entry.path)), entry.path)
        elif not (entry.is_file() or entry.is_dir()):
            os.unlink(entry.path)


def _move(source: str, target: Path) -> None:
    """Put a folder in place in one step. If another grading got there first, keep that one."""
    try:
        os.rename(source, target)
    except OSError:  # usually because it is on another file system
        draft = Path(tempfile.mkdtemp(prefix=".moving-", dir=target.parent))
        shutil.copytree(source, draft, symlinks=True, dirs_exist_ok=True)
        try:
            draft.rename(target)
        except OSError:
            shutil.rmtree(draft)
            if not target.is_dir():
                raise
