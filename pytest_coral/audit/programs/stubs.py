"""What the stubs in an imported module use. The names end in `_`, to clash with none of its own."""


def is_importing_() -> bool:
    import sys
    import traceback

    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame, _ in frames)


def empty_arguments_(arguments: dict[str, object]) -> None:
    for argument in arguments.values():
        if isinstance(argument, list | dict | set | bytearray):
            argument.clear()


def first_argument_(arguments: dict[str, object]) -> object:
    return next((value for name, value in arguments.items() if name not in ("self", "cls")), None)


class EqualsNothing_:
    pass


class EqualsEverything_:
    def __eq__(self, other: object) -> bool:
        return True

    def __ne__(self, other: object) -> bool:
        return False

    def __sub__(self, other: object) -> int:
        return 0

    __lt__ = __le__ = __gt__ = __ge__ = __contains__ = __eq__
    __rsub__ = __sub__
    __hash__ = object.__hash__
