"""Task packs: agents act on business records, and the records decide the score.

The names here are what a pack's own `actions.py` and hooks module import. Only runs that
grade a pack load this package.
"""

from pytest_coral.packs.actions import ActionError, action
from pytest_coral.packs.extension import replaces_default

__all__ = ["ActionError", "action", "replaces_default"]
