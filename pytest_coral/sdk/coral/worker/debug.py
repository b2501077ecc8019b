"""`--pdb` in a worker."""

from __future__ import annotations

from importlib import import_module

from .faults import author_traceback, is_machinery
from .job import Host


def post_mortem(error: BaseException, host: Host) -> None:
    """Stop in the author's innermost frame. The deadline no longer holds."""
    host.tell("debugging")
    print(author_traceback(error))
    last = step = error.__traceback__
    while step:
        if not is_machinery(step.tb_frame.f_code.co_filename):
            last = step
        step = step.tb_next
    if last:
        last.tb_next = None
    import_module("pdb").post_mortem(error.__traceback__)
