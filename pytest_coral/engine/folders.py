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

# This gives the journal a block of its own, so that notes still fit once the disk is full.
_FIRST_NOTE = '["start", null]\n'


class GradingFolders:
    """All are in one root folder, which is emptied when the grading ends."""

    def __init__(self, root: Path, listing: Listing, attempts: Sequence[object]) -> None:
        self.root = root
        self.workspace = root / "workspace"
        self.submission_temp = root / "tmp"
        self.worker_temp = root / "grader-tmp"
        self.private = root / ".coral" / "private"
        self.logs = root / "eval_logs" / "coral-grading"
        self.hidden = root / "hidden"
        self.journal = root / "journal"
        self.listing = listing
        self._more_workspaces: list[Path] = []
        listing.write(self.workspace)
        self.submission_temp.mkdir()
        self.worker_temp.mkdir(exist_ok=True)
        self.journal.write_text(_FIRST_NOTE)
        for number, attempt in enumerate(attempts):
            file = self.private.with_name("public") / "attempts" / f"{number:08}.json"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(attempt))

    def for_hidden_checks(self) -> tuple[str, str]:
        """Another workspace and temp folder, untouched by the submission."""
        folder = self.hidden / str(len(self._more_workspaces))
        self._more_workspaces.append(folder / "workspace")
        self.listing.write(folder / "workspace")
        (folder / "tmp").mkdir()
        return str(folder / "workspace"), str(folder / "tmp")

    def notes(self) -> Notes:
        return Journal(str(self.journal)).read()

    def writable(self) -> Iterator[Path]:
        """Where the submission can have written. A `shared` launch has the grader's folders too."""
        yield from (self.workspace, self.submission_temp, self.hidden)
        yield self.workspace.with_suffix(".rejected")  # where the guard moves an unsafe one
        notes = self.notes()
        if "isolation" in notes:
            yield from (self.worker_temp, self.logs)
        elif "proxy" in notes:
            yield self.worker_temp / "checks"

    def keep_logs(self, coral_dir: Path) -> Path | None:
        """Move the logs to a folder named after their content, so that reports are repeatable."""
        if not self.logs.is_dir():
            return None
        files = []
        for entry in walk(str(self.logs)):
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
            _make_portable(str(self.workspace))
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
            pairs.append((str(self.logs), str(logs)))
            pairs.append((f"eval_logs/{self.logs.name}", f"eval_logs/{logs.name}"))
        return [*pairs, (str(self.root), "<grading>")]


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


def _move(source: Path, target: Path) -> None:
    """Put a folder in place in one step. If another grading got there first, keep that one."""
    try:
        source.rename(target)
    except OSError:  # usually because it is on another file system
        draft = Path(tempfile.mkdtemp(prefix=".moving-", dir=target.parent))
        shutil.copytree(source, draft, symlinks=True, dirs_exist_ok=True)
        try:
            draft.rename(target)
        except OSError:
            shutil.rmtree(draft)
            if not target.is_dir():
                raise
