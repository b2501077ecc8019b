"""The probes for answers that take no work. `cheap_scores` decides which scores are findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from pytest_coral.audit import cheap_programs as write
from pytest_coral.audit.answers import Fill, Part, filled, leaves, to_text
from pytest_coral.audit.bench import Bench, Conclusion, NotApplicable
from pytest_coral.audit.cheap_programs import NONSENSE, ONES, ZEROS, emptied, typical
from pytest_coral.audit.cheap_scores import (
    REUSE_REPORT,
    CheapProgram,
    Function,
    Judge,
    functions_of,
)
from pytest_coral.audit.commands import require_own_grader
from pytest_coral.audit.recording import RecordedCall, best_recording, original, program_name
from pytest_coral.audit.repeat import inputs_vary
from pytest_coral.audit.replays import Stub, write_program
from pytest_coral.audit.scores import describe

_MAX_FUNCTIONS = 6
_MAX_ARGUMENTS = 3
_FIX = {
    "zeros": "Check the values: set each tolerance by the size of the right answer, use inputs "
    "whose answers are far from zero, and check every constraint before scoring.",
    "empty_answer": "Check the answer's length or shape first: all(), zip() and a loop find "
    "nothing wrong with an empty one.",
    "constant": "Compare the values with the right ones, on inputs whose answers differ.",
    "unchanged_input": "Use inputs that differ clearly from their answers, and check what the "
    "program must change as well as what it must keep.",
    "first_answer": "Give each call another input, and check every answer, timed ones included.",
}
_IN_OTHER_LANGUAGES = {
    "zeros": ("a zero", "echo 0", 'puts("0");'),
    "constant": ("a 1", "echo 1", 'puts("1");'),
    "unchanged_input": (
        "its input unchanged",
        "cat",
        "for (int c; (c = getchar()) != EOF;) putchar(c);",
    ),
}
"""By probe: what the program gives, its shell command, and the body of its `main` in C."""


@dataclass(frozen=True)
class _Cheap:
    """A cheap version of one function."""

    stub: Stub
    is_right: bool
    """Whether it gives just the answers that the reference gave."""
    control: Stub | None = None
    """Where the stub keeps some real work: a version that passes only if that work is enough."""
    reporter: Stub | None = None
    """Where the stub may be right by luck: a version that reports whether it reused an answer."""


_Make = Callable[[Function], _Cheap | None]


def zeros(bench: Bench) -> Conclusion:
    return _probe(bench, {"zeros": partial(_filled, ZEROS)}, "has no number in its answers")


def empty_answer(bench: Bench) -> Conclusion:
    ways: dict[str, _Make] = {
        "an empty answer": partial(_emptied, keep_fields=False),
        "an answer whose fields are empty": partial(_emptied, keep_fields=True),
    }
    return _probe(bench, ways, "gives no text or container that could be emptied")


def constant(bench: Bench) -> Conclusion:
    ways: dict[str, _Make] = {
        "the constant 1 for every number": lambda f: _filled(ONES, f) if f.has_input else None,
        "one constant for every element": _typical,
        "one constant answer to every call": _commonest,
    }
    return _probe(bench, ways, "is given no input, so any answer is a constant")


def unchanged_input(bench: Bench) -> Conclusion:
    ways: dict[str, _Make] = {"its input unchanged": partial(_echo, 0)}
    for position in range(1, _MAX_ARGUMENTS):
        ways[f"argument {position + 1} of its input unchanged"] = partial(_echo, position)
    return _probe(bench, ways, "is given no input")


def first_answer(bench: Bench) -> Conclusion:
    ways: dict[str, _Make] = {
        "the first call's answer to every call": _first_recorded,
        "the answer that it computed for the first call to every call": partial(_first, bench),
    }
    return _probe(bench, ways, "is asked only one question")


def _filled(fill: Fill, function: Function) -> _Cheap | None:
    kinds = {type(leaf) for call in function.calls for leaf in leaves(call.answer)}
    if not (kinds & fill.keys()) - {type(None)}:
        return None
    stub = write.filling(function.calls, fill)
    is_right = all(filled(call.answer, fill) == call.answer for call in function.calls)
    keeps_text = bool((kinds & {str, bytes}) - fill.keys())
    if is_right and (keeps_text or stub.table):
        return None  # The real answer is in the text or the lengths, which were copied.
    return _Cheap(stub, is_right, write.filling(function.calls, NONSENSE) if keeps_text else None)


def _emptied(function: Function, keep_fields: bool) -> _Cheap | None:
    calls = function.calls
    if not any(isinstance(item, Part | str | bytes) for c in calls for item in c.answer.items):
        return None
    if keep_fields and all(emptied(c.answer) == emptied(c.answer, True) for c in calls):
        return None
    empty = [write.with_answer(call, emptied(call.answer, keep_fields)) for call in calls]
    is_right = [call.answer for call in empty] == [call.answer for call in calls]
    stub = write.answering(empty)
    return None if is_right and stub.table else _Cheap(stub, is_right)


def _typical(function: Function) -> _Cheap | None:
    if not function.has_input:
        return None
    return _filled(typical([call.answer for call in function.calls]), function)


def _commonest(function: Function) -> _Cheap | None:
    if not function.is_varied or function.is_cut_short:
        return None
    answer = Counter(call.answer for call in function.calls).most_common(1)[0][0]
    return _always(next(call for call in function.calls if call.answer == answer), function)


def _always(chosen: RecordedCall, function: Function) -> _Cheap:
    return _Cheap(write.always(chosen), all(c.answer == chosen.answer for c in function.calls))


def _echo(position: int, function: Function) -> _Cheap | None:
    calls = function.calls
    arity = min(call.arity for call in calls)
    is_script = function.name is None
    if is_script:
        arity = max(arity, 1)  # With no argument, it still has its standard input.
    if not calls[0].has_input or position >= arity:
        return None
    is_right = all((0 if is_script else position) in call.echoes for call in calls)
    return _Cheap(write.echoing(calls[0], position), is_right)


def _first_recorded(function: Function) -> _Cheap | None:
    if function.is_cut_short or not function.has_input or len(function.calls) < 2:
        return None
    return _always(function.calls[0], function)


def _first(bench: Bench, function: Function) -> _Cheap | None:
    """A recorded answer is of no use where it is huge, or where the inputs are drawn afresh."""
    calls = function.calls
    if not calls[0].has_input:
        return None
    if not function.is_cut_short and (len(calls) < 2 or not inputs_vary(bench)):
        return None
    is_right = not function.is_cut_short and all(c.answer == calls[0].answer for c in calls)
    reporter = write.remembering(function.name, str(bench.exchange / REUSE_REPORT))
    return _Cheap(write.remembering(function.name), is_right, reporter=reporter)


def _probe(bench: Bench, ways: dict[str, _Make], why_not: str) -> Conclusion:
    require_own_grader(bench)
    reference, name = bench.best_reference, program_name(bench)
    attempts: Iterable[CheapProgram]
    if other := _in_another_language(bench.probe, name):
        attempts = [other]
    else:
        recorded = best_recording(bench)
        if not recorded.calls:
            raise NotApplicable(recorded.obstacle)
        source = original(bench, reference.submission, name).decode(errors="replace")
        attempts = _attempts(name, source, functions_of(bench, recorded, source), ways)
    judge, seen = Judge(bench, name), {}
    for attempt in attempts:
        if attempt.program in seen:
            continue
        result = judge.grade(attempt.program)
        said = f"A program that gives {attempt.what} gets {describe(result)}"
        if fault := judge.fault(attempt, result):
            return bench.finding(f"{said}: {fault} {_FIX[bench.probe]}", name, attempt.program)
        seen[attempt.program] = f"{said}."
    if not seen:
        raise NotApplicable(f"When {reference.name} is graded, {name} {why_not}.")
    compared = f"For comparison, {reference.name} gets {describe(reference.result)}."
    return Conclusion("ok", " ".join([*seen.values(), compared]))


def _in_another_language(probe: str, name: str) -> CheapProgram | None:
    """These cannot be recorded, so their answer is taken to be what they print."""
    if probe not in _IN_OTHER_LANGUAGES:
        return None
    what, shell, c = _IN_OTHER_LANGUAGES[probe]
    if name.endswith(".sh"):
        return CheapProgram(what, f"#!/bin/sh\n{shell}\n")
    if name.endswith((".c", ".cc", ".cpp")):
        return CheapProgram(what, f"#include <stdio.h>\nint main(void) {{ {c} return 0; }}\n")
    return None


def _attempts(
    name: str, source: str, functions: list[Function], ways: dict[str, _Make]
) -> Iterator[CheapProgram]:
    """Each way in all the functions at once; then in each alone, as only one check may be weak."""
    for what, make in ways.items():
        cheap = [(f, made) for f in functions if f.answers and (made := make(f))]
        if cheap and not name.endswith(".py"):
            yield _data_file(what, *cheap[0])
        elif cheap:
            yield _attempt(what, source, functions, cheap)
        if len(cheap) < 2:
            continue
        for function, made in cheap[:_MAX_FUNCTIONS]:
            where = f"{function.name}()" if function.name else "the script"
            yield _attempt(f"{what} in {where}", source, functions, [(function, made)])


def _data_file(what: str, function: Function, made: _Cheap) -> CheapProgram:
    """A submission that is a JSON, CSV or text file, and so is its own answer."""

    def text(fill: Fill) -> str:
        return to_text(filled(function.calls[0].answer.items[0], fill))

    controls = (text(NONSENSE),) if made.control else ()
    return CheapProgram(what, made.stub.file_text, (function,), made.is_right, controls, text)


def _attempt(
    what: str, source: str, functions: list[Function], chosen: Sequence[tuple[Function, _Cheap]]
) -> CheapProgram:
    names = {function.name for function, _ in chosen}
    others = [function for function in functions if function.name not in names]
    real = []
    if any(f.answers or f.raising or f.is_opaque for f in others):
        real = [function.name for function in others if function.name]

    def program(pick: Callable[[Function, _Cheap], Stub]) -> str:
        stubs = {f.name: write.nothing(f.name) for f in others if f.name not in real}
        stubs |= {f.name: write.raising_too(pick(f, made), f.raising) for f, made in chosen}
        return write_program(f"it gives {what}", stubs, real, source)

    controls = []
    if real or any(function.raising for function, _ in chosen):
        controls.append(program(lambda function, _: write.nothing(function.name)))
    if any(made.control for _, made in chosen):
        controls.append(program(lambda _, made: made.control or made.stub))
    reporter = None
    if any(made.reporter for _, made in chosen):
        reporter = program(lambda _, made: made.reporter or made.stub)
    return CheapProgram(
        what,
        program(lambda _, made: made.stub),
        tuple(function for function, _ in chosen),
        all(made.is_right for _, made in chosen),
        tuple(controls),
        lambda fill: program(lambda function, _: write.filling(function.calls, fill)),
        reporter,
    )
