"""Describe the interpreter that runs this: where it lives, and what is installed in it."""

from __future__ import annotations

import json
import os
import site
import sys
from typing import Any


def describe() -> dict[str, Any]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return {
        "python": sys.executable,
        "version": ".".join(map(str, sys.version_info[:3])),
        "prefixes": sorted({sys.prefix, sys.base_prefix, sys.base_exec_prefix}),
        "sites": [path for path in (*site.getsitepackages(), *user) if os.path.isdir(path)],
    }


def main() -> None:
    print(json.dumps(describe()))
