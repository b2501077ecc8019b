"""Judge what a launch did to its folders, apart from what the grader did there itself."""

from __future__ import annotations

import os
import threading

from . import workspace
from .journal import objection
from .policy import DISK_FACTOR, MAX_FILES, Ending
from .site import Site


class Guard:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._running = 0
        self._before = workspace.Contents()
        self._fixed = workspace.FixedFiles(site["workspace"], site["seed"], site["fixed"])

    def before_launch(self) -> None:
        with self._lock:
            # While a launch runs, there is no telling the grader's files from the submission's.
            if not (self._running or self._site["own_folder"]):
                self._before = self._look()
            self._running += 1

    def after_launch(
        self, ending: Ending, errors: bytes, *, secret: bool
    ) -> tuple[str, str] | None:
        """Make the workspace safe to read. Return the kind and text of any objection."""
        problem = None
        with self._lock:
            self._running -= 1
            try:
                problem = None if self._site["own_folder"] else self._inspect(ending)
                self._fixed.restore()
            except OSError as error:
                problem = f"it left its workspace unreadable ({error.strerror})"
        if ending.get("status") and b"File too large" in errors[-2000:]:
            ending.setdefault("limit", "file_size")
        if (found := objection(ending, self._site["policy"]["limits"])) or not problem:
            return found
        detail = "it left a link that leads out of it, or the like" if secret else problem
        return "rejected", f"The submission is refused: {detail}."

    def _look(self) -> workspace.Contents:
        site = self._site
        return workspace.look(
            site["workspace"], site["temp"], site["policy"]["limits"]["file_size"]
        )

    def _inspect(self, ending: Ending) -> str | None:
        before, now = self._before, self._look()
        most = DISK_FACTOR * self._site["policy"]["limits"]["file_size"]
        if now.too_large - before.too_large:
            ending.setdefault("limit", "file_size")
        elif now.size - before.size > most or now.count - before.count > MAX_FILES:
            ending.setdefault("limit", "disk")
        for path in now.special - before.special:  # reading a pipe would hang the grader
            workspace.remove(path)
        leading_out = sorted(path for path, _ in now.leading_out - before.leading_out)
        for path in leading_out:
            workspace.remove(path)
        if not leading_out:
            return None
        name = os.path.relpath(leading_out[0], self._site["workspace"])
        return f"{name} is a link that leads out of the submission"
