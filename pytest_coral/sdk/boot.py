"""Start one of the SDK's programs on any interpreter: `python boot.py MODULE ARGS...`.

A script, because `-m` would put the working folder, which may be a submission, on the path.
"""

import gc
import os
import sys
from importlib import import_module

if __name__ == "__main__":
    here = os.path.dirname(os.path.abspath(__file__))
    if here not in sys.path[:1]:  # -I leaves a script's folder out
        sys.path.insert(0, here)
    import_module("coral")
    del sys.path[0]
    gc.disable()  # imports make no garbage
    program = import_module(sys.argv[1])
    gc.freeze()
    gc.enable()
    program.main(*sys.argv[2:])
