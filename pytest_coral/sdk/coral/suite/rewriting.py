"""Keep the test modules whose assertions pytest has rewritten, for the next grading."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion import rewrite

from .. import bytecode


def cache_in(folder: str) -> None:
    rewrite_test = rewrite._rewrite_test

    def cached(file: Path, config: pytest.Config) -> Any:
        if not sys.dont_write_bytecode:  # a conftest.py has turned pytest's own cache on
            return rewrite_test(file, config)
        key = os.fsencode(file) + b"\0" + file.read_bytes()
        return None, bytecode.cached(folder, key, lambda: rewrite_test(file, config)[1])

    rewrite._rewrite_test = cached  # type: ignore[assignment]
