"""Writing a program in which some functions, or the whole script, give a cheap answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from pytest_coral.audit.answers import Part, to_text
from pytest_coral.audit.cheap_answers import Fill, filled, short_source
from pytest_coral.audit.recording import Call
from pytest_coral.audit.replays import entry_source, with_helpers

_ARGUMENTS = "*args, **kwargs"


@dataclass(frozen=True)
class Stub:
    """The source of one cheap function or script."""

    otherwise: str
    """An expression for the function that answers each input which is not in `table`."""
    table: Mapping[str, str] = field(default_factory=dict)
    """Answers by the fingerprint of their input."""
    imports: frozenset[str] = frozenset()
    statement: str | None = None
    """One statement that does all the same, where there is one."""
    needs_real: bool = False
    file_text: str = ""
    """Where the answer is one file, its text."""


def answering(calls: Sequence[Call]) -> Stub:
    """Give each of these answers to its input, and to other inputs one like the first."""
    imports: set[str] = set()
    exact = [_value(call, {}, imports) for call in calls]
    fitted = [_value(call, _sizes(call), imports) for call in calls]
    rest = {entry_source(call, imports, "None") for call in calls}
    is_one_answer = len(rest) == 1 and len(set(exact)) == 1
    if is_one_answer and len(set(fitted)) > 1:
        fitted = exact  # Its length does not follow the input's.
    table: dict[str, str] = {}
    if len(rest) > 1 or len(set(fitted)) > 1:
        for call, value in zip(calls, exact, strict=True):
            table.setdefault(call.key, entry_source(call, imports, value))
    first, statement = calls[0], None
    if not table and first.answer.keys == ("value",):
        statement = f"return {fitted[0]}"
    elif not table and first.answer.keys == ("stdout",):
        statement = f'print({to_text(first.answer.items[0])!r}, end="")'
    otherwise = f"lambda {_ARGUMENTS}: {entry_source(first, imports, fitted[0])}"
    is_a_file = len(first.answer.keys) == 1 and isinstance(first.answer.keys[0], tuple)
    text = to_text(first.answer.items[0]) if is_a_file else ""
    return Stub(otherwise, table, frozenset(imports), statement, file_text=text)


def filling(calls: Sequence[Call], fill: Fill) -> Stub:
    return answering([with_answer(call, filled(call.answer, fill)) for call in calls])


def always(call: Call) -> Stub:
    """Give this one answer to every call."""
    return answering([replace(call, dimensions=(), binary_files=())])


def with_answer(call: Call, answer: object) -> Call:
    """The call with another answer. Its binary files go, as they would hold the real one."""
    assert isinstance(answer, Part)
    return replace(call, answer=answer, binary_files=())


def nothing(function: str | None) -> Stub:
    return Stub(f"lambda {_ARGUMENTS}: {{}}", statement="return None" if function else "pass")


def echoing(call: Call, position: int) -> Stub:
    """Return the argument at this position, and put its text wherever the program writes."""
    given = f"[*args, *kwargs.values()][{position}]"
    text = f"_input_text({given})"
    if call.function is None:
        whole = f"args[{position}] if os.path.isfile(args[{position}]) else ' '.join(args)"
        text = f"_input_text({whole if call.arity else repr('')}, kwargs['stdin'])"
    elif call.answer.keys == ("value",):
        return Stub(f"lambda {_ARGUMENTS}: {{'value': {given}}}", statement=f"return {given}")
    places = [key[1] for key in call.answer.keys if isinstance(key, tuple)]
    files = ", ".join(f"{place!r}: {text}" for place in places)
    main = f"'value': {given}" if call.function else f"'stdout': {text}"
    return Stub(f"lambda {_ARGUMENTS}: {{{main}, 'files': {{{files}}}}}")


def remembering(function: str | None, report: str = "") -> Stub:
    """Let the real program answer the first call, and give that answer to all the others."""
    real = f"_real_function(_real[{function!r}])" if function else "_real_script(_SOURCE)"
    return Stub(f"_first_answer({function or 'script'!r}, {real}, {report!r})", needs_real=True)


def raising_too(stub: Stub, calls: Sequence[Call]) -> Stub:
    """Also raise where these calls did, so that a check for bad input hides no weak check."""
    raised = {call.key: f"{{'raises': {call.raises!r}}}" for call in calls if call.raises}
    return replace(stub, table={**stub.table, **raised}, statement=None) if raised else stub


def program(
    purpose: str, stubs: Mapping[str | None, Stub], real: Sequence[str], source: str
) -> str:
    """The text of a program with these stubs, and with the `real` functions of `source`."""
    heading = f"# From `coral audit`: {purpose}."
    imports = sorted({line for stub in stubs.values() for line in stub.imports})
    if not real and all(stub.statement for stub in stubs.values()):
        blocks = [
            f"def {name}({_ARGUMENTS}):\n    {stub.statement}"
            if name
            else f'if __name__ == "__main__":\n    {stub.statement}'
            for name, stub in stubs.items()
        ]
        return "\n\n".join([heading, *imports, *blocks]) + "\n"
    statements = imports
    if real or any(stub.needs_real for stub in stubs.values()):
        statements.append(f"_SOURCE = {source!r}")
        if real or any(name and stub.needs_real for name, stub in stubs.items()):
            statements.append("_real = _load_real(_SOURCE)")
    statements += [f"{name} = _real[{name!r}]" for name in real]
    for name, stub in sorted(stubs.items(), key=lambda pair: pair[0] is None):
        rows = "".join(f"\n    {key!r}: [{entry}]," for key, entry in stub.table.items())
        start = 'if __name__ == "__main__":\n    replay_script'
        if name:
            start = f"{name} = replay_function"
        statements.append(f"{start}({{{rows}}}, {stub.otherwise})")
    return f"{heading} See the end of this file.\n{with_helpers('shortcuts', *statements)}"


def _sizes(call: Call) -> dict[int, str]:
    return {size: expression for expression, size in reversed(call.dimensions)}


def _value(call: Call, sizes: Mapping[int, str], imports: set[str]) -> str | None:
    if "value" not in call.answer.keys:
        return None
    return short_source(call.answer.items[call.answer.keys.index("value")], sizes, imports)
