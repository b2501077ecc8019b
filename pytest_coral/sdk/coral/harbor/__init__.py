"""Grade an agent with Harbor, which runs it on a benchmark's instances in containers."""

from .grader import HarborGrader

__all__ = ["HarborGrader"]
