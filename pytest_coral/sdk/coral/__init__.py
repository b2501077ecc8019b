"""What graders import. It needs only the standard library, and pytest for test suites."""

# Every sandbox imports this package as it starts, so nothing more is imported until it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .types import Attempt, Score, ScoreBundle, Task

__all__ = ["Attempt", "Score", "ScoreBundle", "Task"]


def __getattr__(name: str) -> object:
    if name in __all__:
        from . import types

        return getattr(types, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
