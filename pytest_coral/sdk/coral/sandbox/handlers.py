"""Set a signal's handler in a fork that has to be quick.

`signal.signal` converts handlers to and from enums, which costs each launch 60 page faults.
"""

import _signal  # type: ignore[import-not-found]
from collections.abc import Callable
from types import FrameType


def set_handler(number: int, handler: Callable[[int, FrameType | None], object]) -> None:
    _signal.signal(number, handler)


def reset_handler(number: int) -> None:
    _signal.signal(number, _signal.SIG_DFL)
