"""Keep the test modules whose assertions pytest has rewritten, for the next grading.

pytest would keep them in `__pycache__`, but a grading writes nothing in the task's folder.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite


def cache_in(folder: str) -> None:
    """The folder must be one that no submission can write, for one version of the grader."""
    rewrite_test = rewrite._rewrite_test

    def cached(file: Path, config: pytest.Config) -> Any:
        if not sys.dont_write_bytecode:  # a conftest.py has turned pytest's own cache on
            return rewrite_test(file, config)
        key = hashlib.sha256(os.fsencode(file) + b"\0" + file.read_bytes()).hexdigest()
        stored = Path(folder, key)
        with suppress(OSError):
            return None, marshal.loads(stored.read_bytes())
        _, code = rewrite_test(file, config)
        with suppress(OSError):  # the next grading then rewrites it again
            os.makedirs(folder, exist_ok=True)
            draft = stored.with_suffix(f".{os.getpid()}")
            draft.write_bytes(marshal.dumps(code))
            draft.rename(stored)
        return None, code

    rewrite._rewrite_test = cached  # type: ignore[assignment]
