"""The file that the worker starts: as a script for a program, and else for its three functions."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import calls, program
else:  # in the sandbox, this file is in no package
    from coral.samples import calls, program

if __name__ == "__main__":
    program.run_as_script(sys.argv[1])

load, call, call_each = calls.load, calls.call, calls.call_each
