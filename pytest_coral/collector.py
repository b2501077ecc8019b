"""Pause the garbage collector while many modules are imported.

Imports make many objects and no garbage, so collecting meanwhile only slows the start of a run.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
