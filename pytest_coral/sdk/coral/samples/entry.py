"""The file whose functions the worker calls."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import calls
else:  # where the launch server has not imported it, its text runs in no package
    from coral.samples import calls

load, call, call_each = calls.load, calls.call, calls.call_each
