"""Keep compiled code from one grading for the next.

Python would keep it in `__pycache__`, but a grading writes nothing in the task's folder. The folder
that is used instead must be one that no submission can write, for one version of the grader.
"""

from __future__ import annotations

import _imp
import marshal
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import source_hash
from types import CodeType
from typing import Any


def cached(folder: str, key: bytes, compile_code: Callable[[], CodeType]) -> CodeType:
    stored = f"{folder}/{source_hash(key).hex()}"
    with suppress(OSError), open(stored, "rb", buffering=0) as file:
        code: CodeType = marshal.loads(file.read())
        return code
    code = compile_code()
    with suppress(OSError):  # the next grading then compiles it again
        os.makedirs(folder, exist_ok=True)
        draft = f"{stored}.{os.getpid()}"
        with open(draft, "wb") as new:
            marshal.dump(code, new)
        os.rename(draft, stored)
    return code


@contextmanager
def caching_imports(folder: str) -> Iterator[None]:
    original = SourceFileLoader.source_to_code

    def source_to_code(loader: Any, data: Any, path: str, *args: Any, **options: Any) -> CodeType:
        compile_code = partial(original, loader, data, path, *args, **options)
        if not isinstance(data, bytes):  # an import hook has parsed it, and may have changed it
            return compile_code()
        sys.audit("compile", data, path)  # a watcher must see this, even if nothing is compiled
        code = cached(folder, data, compile_code)
        # Each grading has the private files at another path.
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code

    SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        SourceFileLoader.source_to_code = original  # type: ignore[method-assign]
