"""What a pack's own `actions.py` and hooks module import."""

from pytest_coral.formats.packs.actions import ActionError, action
from pytest_coral.formats.packs.extension import replaces_default

__all__ = ["ActionError", "action", "replaces_default"]
