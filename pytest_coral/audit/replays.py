"""Writing programs that give recorded answers in place of the real program."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pytest_coral.audit.answers import to_source, to_text
from pytest_coral.audit.recording import PROGRAMS, RecordedCall, Recording

ARGUMENTS = "*args, **kwargs"
_IF_MAIN = 'if __name__ == "__main__":'
_UNRECORDED = "_unrecorded"


def with_helpers(module: str, *statements: str) -> str:
    """One of the `programs`, followed by the statements that put it to use."""
    text = _program_text(module)
    if sibling := re.search(r"^from \.(\w+) import .*\n", text, re.MULTILINE):
        # A saved submission is one file, so it holds the module that it would import.
        own = text.replace(sibling[0], "").replace("from __future__ import annotations\n", "")
        text = f"{_program_text(sibling[1])}\n\n{own}"
    return "\n\n".join([text, "".join(f"{statement}\n" for statement in statements)])


def _program_text(module: str) -> str:
    return (PROGRAMS / f"{module}.py").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Stub:
    """The source of one function or script that replaces the real one."""

    otherwise: str
    """An expression for the function that answers each input which is not in `table`."""
    table: Mapping[str, str] = field(default_factory=dict)
    """By the fingerprint of an input, its answers in order, with commas between."""
    imports: frozenset[str] = frozenset()
    statement: str | None = None
    """One statement that does all the same, where there is one."""
    needs_real: bool = False
    file_text: str = ""
    """Where the answer is one file, its text."""


def write_program(
    purpose: str, stubs: Mapping[str | None, Stub], real: Sequence[str] = (), source: str = ""
) -> str:
    """The text of a program with these stubs, and with the `real` functions of `source`."""
    heading = f"# From `coral audit`: {' '.join(purpose.split())}."
    statements = sorted({line for stub in stubs.values() for line in stub.imports})
    if not real and all(stub.statement for stub in stubs.values()):
        for name, stub in stubs.items():
            start = f"def {name}({ARGUMENTS}):" if name else _IF_MAIN
            statements.append(f"{start}\n    {stub.statement}")
        return "\n\n".join([heading, *statements]) + "\n"
    if real or any(stub.needs_real for stub in stubs.values()):
        statements.append(f"_SOURCE = {source!r}")
        if real or any(name and stub.needs_real for name, stub in stubs.items()):
            statements.append("_real = _load_real(_SOURCE)")
    statements += [f"{name} = _real[{name!r}]" for name in real]
    for name, stub in sorted(stubs.items(), key=lambda pair: pair[0] is None):
        rows = "".join(f"\n    {key!r}: [{entry}]," for key, entry in stub.table.items())
        start = f"{name} = replay_function" if name else f"{_IF_MAIN}\n    replay_script"
        statements.append(f"{start}({{{rows}}}, {stub.otherwise})")
    only_replays = not real and all(stub.otherwise == _UNRECORDED for stub in stubs.values())
    helpers = "replay" if only_replays else "shortcuts"
    return f"{heading} See the end of this file.\n{with_helpers(helpers, *statements)}"


def replayer(recorded: Recording, purpose: str) -> str:
    """The text of a program that gives these answers."""
    if not recorded.program.endswith(".py"):
        return to_text(recorded.calls[0].answer.items[0])
    functions = recorded.by_function()
    return write_program(purpose, {name: _replaying(calls) for name, calls in functions.items()})


def _replaying(calls: Sequence[RecordedCall]) -> Stub:
    imports: set[str] = set()
    answers: dict[str, list[str]] = {}
    for call in calls:
        answers.setdefault(call.key, []).append(entry_source(call, imports))
    statement = None
    if len(answers) == 1 and len(set(*answers.values())) == 1:
        statement = as_statement(calls[0])
    table = {key: ", ".join(entries) for key, entries in answers.items()}
    return Stub(_UNRECORDED, table, frozenset(imports), statement)


def as_statement(call: RecordedCall, value: str | None = None) -> str | None:
    """Plain code that gives this answer, if it is simple enough. `value` is as below."""
    if call.binary_files:
        return None
    if call.answer.keys == ("value",) and not call.raises:
        return f"return {value or to_source(call.answer.items[0], set())}"
    if call.answer.keys != ("stdout",):
        return None
    ending = f"\n    raise {call.raises[0]}({call.raises[1]!r})" if call.raises else ""
    return f'print({to_text(call.answer.items[0])!r}, end=""){ending}'


def entry_source(call: RecordedCall, imports: set[str], value: str | None = None) -> str:
    """One answer as the `replay` program takes it. `value` is source for the returned value."""
    fields = {}
    files: dict[str | int, str | bytes] = dict(call.binary_files)
    for key, node in zip(call.answer.keys, call.answer.items, strict=True):
        if isinstance(key, tuple):
            files[key[1]] = to_text(node)
        elif key == "value":
            fields["value"] = value or to_source(node, imports)
        else:
            fields["stdout"] = repr(to_text(node))
    if files:
        fields["files"] = repr(files)
    if call.raises:
        fields["raises"] = repr(call.raises)
    return "{" + ", ".join(f"{name!r}: {source}" for name, source in fields.items()) + "}"
