"""Runs in the sandbox: build the submission's program, and hand it back as plain data."""

import sys
from collections.abc import Collection, Mapping
from numbers import Integral
from pathlib import Path

HERE = Path(__file__).resolve().parent


def build(program_file, sizes):
    """Run the file as CORAL does: as `__main__`, seeing the simulator but not its siblings."""
    sys.path[:] = [str(HERE), *(p for p in sys.path if Path(p).resolve() != HERE.parent)]
    namespace = {"__name__": "__main__"}
    exec(compile(Path(program_file).read_bytes(), program_file, "exec"), namespace)
    if "KernelBuilder" not in namespace:
        raise NameError(f"{program_file} does not define the class KernelBuilder")
    builder = namespace["KernelBuilder"]()
    builder.build_kernel(*sizes)
    program = builder.instrs
    builder.debug_info()
    return plain(program)


def plain(value):
    """Built-in types alone, without debug slots. What no program may hold becomes its repr."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(slots) for key, slots in value.items() if key != "debug"}
    if isinstance(value, Collection):
        return tuple(map(plain, value))
    return repr(value)
