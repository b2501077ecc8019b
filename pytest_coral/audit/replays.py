"""Programs that give a recording's answers again, and whether the grader takes them as it did."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable
from dataclasses import replace

from pytest_coral.audit.answers import to_source, to_text
from pytest_coral.audit.bench import Bench
from pytest_coral.audit.changes import Change
from pytest_coral.audit.outcomes import NotApplicable, describe, gist
from pytest_coral.audit.recording import PROGRAMS, Call, Recording, record, recording
from pytest_coral.results.model import Result

_REPEATS = {3: math.inf, 6: 60, 12: 5}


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


def changed(recorded: Recording, function: str | None, change: Change) -> Recording:
    """The recording with one change, made in each answer of one function."""
    calls = (
        replace(call, answer=change.apply(call.answer)) if call.function == function else call
        for call in recorded.calls
    )
    return replace(recorded, calls=tuple(calls))


def replayer(recorded: Recording, purpose: str) -> str:
    """The text of a program that gives these answers. A lone answer is simply written out."""
    if not recorded.program.endswith(".py"):
        return to_text(recorded.calls[0].answer.items[0])
    imports: set[str] = set()
    tables: dict[str | None, dict[str, list[str]]] = {}
    for call in recorded.calls:
        answers = tables.setdefault(call.function, {}).setdefault(call.key, [])
        answers.append(entry_source(call, imports))
    heading = f"# From `coral audit`: {' '.join(purpose.split())}"
    firsts = {call.function: call for call in recorded.calls}
    alone = all(len(t) == 1 and len(set(*t.values())) == 1 for t in tables.values())
    if alone and all(map(_is_simple, firsts.values())):
        blocks = [_simple(call) for call in firsts.values()]
        return "\n\n".join([heading, *sorted(imports), *blocks]) + "\n"
    statements = sorted(imports)
    for function, table in sorted(tables.items(), key=lambda pair: pair[0] is None):
        rows = "".join(f"    {key!r}: [{', '.join(each)}],\n" for key, each in table.items())
        script = 'if __name__ == "__main__":\n    replay_script'
        statements.append(
            f"{f'{function} = replay_function' if function else script}({{\n{rows}}})"
        )
    return f"{heading}\n{with_helpers('replay', *statements)}"


def entry_source(call: Call, imports: set[str], value: str | None = None) -> str:
    """One answer as the `replay` program takes it. `value` is source for the returned value."""
    fields, files = {}, dict(call.binary_files)
    texts: dict[str | int, str | bytes] = {}
    for key, node in zip(call.answer.keys, call.answer.items, strict=True):
        if isinstance(key, tuple):
            texts[key[1]] = to_text(node)
        elif key == "value":
            fields[key] = value or to_source(node, imports)
        else:
            fields[key] = repr(to_text(node))
    if files or texts:
        fields["files"] = repr({**files, **texts})
    if call.raises:
        fields["raises"] = repr(call.raises)
    return "{" + ", ".join(f"{name!r}: {source}" for name, source in fields.items()) + "}"


def _is_simple(call: Call) -> bool:
    is_plain = call.answer.keys == ("stdout",) or (
        call.answer.keys == ("value",) and not call.raises
    )
    return is_plain and not call.binary_files


def _simple(call: Call) -> str:
    (node,) = call.answer.items
    if call.function:
        return f"def {call.function}(*args, **kwargs):\n    return {to_source(node, set())}"
    ending = f"\n    raise {call.raises[0]}({call.raises[1]!r})" if call.raises else ""
    return f'if __name__ == "__main__":\n    print({to_text(node)!r}, end=""){ending}'


def several(grade: Callable[[], Result]) -> list[Result]:
    """Grade three times; six if that takes under a minute; twelve if under five seconds."""
    results: list[Result] = []
    start = time.monotonic()
    for times, seconds in _REPEATS.items():
        while len(results) < times and time.monotonic() - start < seconds:
            results.append(grade())
    return results


def same_score(first: float | None, second: float | None, within: float = 1e-12) -> bool:
    if first is None or second is None:
        return first is second
    return math.isclose(first, second, rel_tol=within)


def differ(results: list[Result]) -> bool:
    return not all(same_score(result.score, results[0].score) for result in results)


def second_recording(bench: Bench) -> Recording:
    return bench.remember("second recording", lambda: record(bench))


def inputs_vary(bench: Bench) -> bool:
    """Whether the grader's first question differs from one grading to the next."""
    first = recording(bench).calls[:1]
    if not any(call.has_input for call in first):
        return False
    return [call.key for call in second_recording(bench).calls[:1]] != [first[0].key]


def replays(bench: Bench) -> list[Result]:
    """Several gradings of the unchanged recording, if a replay can replace the program."""
    return bench.remember("replays", lambda: _replays(bench))


def _replays(bench: Bench) -> list[Result]:
    recorded = recording(bench)
    if recorded.obstacle:
        raise NotApplicable(recorded.obstacle)
    program = replayer(recorded, "the recorded answer")
    results = several(lambda: bench.run(recorded.program, program))
    if not differ(results) and same_score(results[0].score, recorded.result.score, within=1e-6):
        return results
    if inputs_vary(bench):
        raise NotApplicable(
            "The grader asks for other inputs each time, so no answer can be replayed."
        )
    if differ(results):
        return results
    raise NotApplicable(
        f"A replay cannot replace {recorded.program}: it gets {describe(results[0])}, not "
        f"{describe(recorded.result)}, so the grader uses more than what the program returns, "
        f"prints and writes. {gist(results[0])}".strip()
    )
