"""Load a sample as the official harnesses do."""

from __future__ import annotations

import builtins
import linecache
import os
import sys
import types
from importlib import import_module
from typing import Any

from .replies import extract_code, has_definition

CONTEST_MODULES = (
    *("string", "re", "collections", "heapq", "bisect", "copy", "math", "random"),
    *("itertools", "functools", "operator", "typing"),
)
"""Solutions to contest problems use these modules and their names without importing them."""


def read_code(file: str, function: str | None) -> tuple[str, bool]:
    """A file's code, and whether it was taken out of a Markdown reply."""
    with open(file, encoding="utf-8-sig") as stream:
        text = stream.read()
    code = extract_code(text, defines=function)
    return code, code != text


def load_function(file: str, prompt: str, function: str, contest: bool) -> Any:
    """Run the prompt and the sample as one module, and return the function that is tested."""
    code, was_fenced = read_code(file, function)
    if was_fenced and prompt and not prompt.endswith("\n"):
        prompt += "\n"
    try:
        compiled = _compile(prompt + code, file)
    except SyntaxError:
        if not (prompt and has_definition(code, function)):
            raise
        # A whole program cannot follow every prompt: it may start with a __future__ import.
        compiled = _compile(code, file)
    module = sys.modules["solution"] = types.ModuleType("solution")
    names = vars(module)
    if contest:
        names.update(_prepare_for_contest())
        if function in names:  # a sample may call our `gcd`, but must not be credited with it
            setattr(builtins, function, names.pop(function))
    exec(compiled, names)
    if contest and hasattr(names.get("Solution"), function):
        return getattr(names["Solution"](), function)
    if function not in names:
        raise NameError(f"the sample does not define {function}()")
    return names[function]


def run_as_script(file: str) -> None:
    code, _ = read_code(file, None)
    names = vars(sys.modules["__main__"])  # this one's objects are finalized as the program ends
    names.update(_prepare_for_contest(), __file__=os.path.abspath(file), __doc__=None)
    sys.argv = [file]
    exec(_compile(code, file), names)


def _compile(source: str, file: str) -> types.CodeType:
    """A traceback must show the lines of this source, which are not those of the file."""
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    return compile(source, file, "exec", dont_inherit=True)


def _prepare_for_contest() -> dict[str, object]:
    """Return the names to start with. They hide no built-in: `math.pow` takes no modulus."""
    if hasattr(sys, "set_int_max_str_digits"):  # contest solutions print integers of any length
        sys.set_int_max_str_digits(0)
    names: dict[str, object] = {}
    modules = {name: import_module(name) for name in CONTEST_MODULES}
    for module in modules.values():
        public = getattr(module, "__all__", None) or [n for n in vars(module) if n[0] != "_"]
        for name in public:
            if not hasattr(builtins, name):
                names.setdefault(name, getattr(module, name))
    # `bisect`, `copy` and `random` each name a module and a function. The module is the usual one.
    return {**names, **modules, "sys": sys}
