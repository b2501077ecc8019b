"""Hands the inputs back: JSON lines with the right ids, and no labels."""

import shutil
import sys

shutil.copytree(sys.argv[1], sys.argv[2], dirs_exist_ok=True)
