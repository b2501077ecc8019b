"""The root folders of gradings. They are reused, as making and deleting folders is slow."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from pytest_coral.engine.temp_folder import TempFolder
from pytest_coral.tasks.files import remove_tree

_KEPT = {"grader-tmp", ".coral", ".coral/private"}
"""Every grading needs these, and no sealed launch can reach them."""


class FolderPool:
    """Safe from many threads."""

    def __init__(self, temp: TempFolder) -> None:
        self._temp = temp
        self._usual_mode = temp.staging.stat().st_mode
        self._used: list[Path] = []
        self._emptied: list[Path] = []

    def take(self) -> Path:
        """A folder with a new name, which holds at most some empty folders."""
        root = self._temp.new_name()
        try:
            self._emptied.pop().rename(root)
        except (IndexError, FileNotFoundError):
            root.mkdir()
        return root

    def give_back(self, root: Path, *, is_small: bool) -> None:
        """A small one waits for `tidy`, which can run while the next worker does."""
        if is_small:
            self._used.append(root)
        else:
            remove_tree(root)

    def tidy(self) -> None:
        with suppress(IndexError):  # another thread may take the last one
            while self._used:
                root = self._used.pop()
                if self._empty(str(root), ""):
                    self._emptied.append(root)

    def _empty(self, folder: str, prefix: str) -> bool:
        """Return False if the folder had been changed, and so was removed."""
        with suppress(OSError):
            if os.lstat(folder).st_mode == self._usual_mode:
                for name in os.listdir(folder):
                    if prefix + name in _KEPT:
                        self._empty(f"{folder}/{name}", f"{prefix}{name}/")
                    else:
                        remove_tree(f"{folder}/{name}")
                return True
        remove_tree(folder)
        return False
