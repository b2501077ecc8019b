"""The file that the worker starts. It is compiled at each launch, so the rest is in modules that
the launch server has already imported."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import calls, program
else:  # in the sandbox, this file is in no package
    from coral.samples import calls, program

if __name__ == "__main__":
    program.run_as_script(sys.argv[1])

load, call, call_each = calls.load, calls.call, calls.call_each
