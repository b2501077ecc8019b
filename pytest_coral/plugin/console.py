"""Write to the terminal while pytest is capturing output."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pytest

from pytest_coral.reports.text import plain


class Console:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # Capturing is suspended while pytest is configured, so this is the real stream. An xdist
        # worker's stdout is taken, and its stderr is the terminal's.
        self._fd = os.dup(2 if hasattr(config, "workerinput") else 1)
        self.mid_line = False
        config.add_cleanup(lambda: os.close(self._fd))

    def say(self, text: str) -> None:
        """Write lines at once, from any thread."""
        lead, self.mid_line = "\n" if self.mid_line else "", False
        with suppress(OSError, ValueError):  # progress is not worth failing for
            os.write(self._fd, f"{lead}{plain(text)}\n".encode(errors="replace"))

    @contextmanager
    def handed_over(self) -> Iterator[None]:
        """Give the real stdin and stdout back, for a debugger in the worker."""
        capture = self._config.pluginmanager.getplugin("capturemanager")
        if capture:
            capture.suspend(in_=True)
        sys.stdout.flush()
        try:
            yield
        finally:
            if capture:
                capture.resume()
