"""Run a data set's sample as a program.

This file is in no package, as the folder that holds a script's package goes on the path.
"""

import sys
from importlib import import_module

import_module("coral.samples.program").run_as_script(sys.argv[1])
