"""Whether the score of a cheap answer is a finding.

A cheap answer may earn partial credit, be the one right answer, or beat a weak seed fairly. None
of those is the grader's fault. docs/guides/audit.md has the rules as a table.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

from pytest_coral.audit.answers import Fill, leaves
from pytest_coral.audit.bench import Bench, cached
from pytest_coral.audit.cheap_programs import NONSENSE, ONES
from pytest_coral.audit.recording import RecordedCall, Recording, best_recording, record
from pytest_coral.audit.scores import describe, gist, grader_raised, same_score
from pytest_coral.results.items import show_score
from pytest_coral.results.model import Result
from pytest_coral.tasks.imports import parse_python

REUSE_REPORT = "reused"

_TIMING_NOISE = 0.1


@dataclass(frozen=True)
class Function:
    """What the grader asked of one function of the reference; with no name, of the script."""

    name: str | None
    calls: tuple[RecordedCall, ...]
    """The calls that returned."""
    raising: tuple[RecordedCall, ...]
    is_varied: bool
    """Whether it got different inputs, or gave different answers as its state changed."""
    is_placeholder: bool
    """Whether its source ignores the input or just returns it, as a starter seed may."""
    is_cut_short: bool

    @property
    def has_input(self) -> bool:
        return self.is_varied or any(call.has_input for call in self.calls)

    @property
    def is_opaque(self) -> bool:
        """Whether it returns something other than plain data."""
        return bool(self.name) and any("value" not in call.answer.keys for call in self.calls)

    @property
    def answers(self) -> bool:
        """Whether it returns, prints or writes something that a cheap answer could replace."""
        items = (item for call in self.calls for item in call.answer.items)
        return not self.is_opaque and any(item is not None for item in items)


@dataclass(frozen=True)
class CheapProgram:
    """A program that gives a cheap answer."""

    what: str
    program: str
    functions: tuple[Function, ...] = ()
    """The functions that it replaces."""
    is_right: bool = False
    """Whether its answers are just those of the reference."""
    controls: tuple[str, ...] = ()
    """Programs with the real work that it keeps, and no answer. They must do worse than it."""
    filled_with: Callable[[Fill], str] | None = None
    """Writes the same program with other numbers."""
    reporter: str | None = None
    """The same program, which makes REUSE_REPORT if it gives one answer to two inputs."""


@cached
def _is_deterministic(bench: Bench) -> bool:
    first, again = best_recording(bench), record(bench, bench.best_reference)
    return [call.answer for call in again.calls] == [call.answer for call in first.calls]


def functions_of(bench: Bench, recorded: Recording, source: str) -> list[Function]:
    found = []
    for name, own in recorded.by_function().items():
        calls = tuple(call for call in own if not call.raises)
        is_varied = len({call.key for call in calls}) > 1 or (
            any(call.answer != calls[0].answer for call in calls) and _is_deterministic(bench)
        )
        raising = tuple(call for call in own if call.raises)
        is_placeholder = any(call.has_input for call in own) and _is_placeholder(source, name)
        function = Function(name, calls, raising, is_varied, is_placeholder, recorded.is_cut_short)
        found.append(function)
    return found


def _is_placeholder(source: str, name: str | None) -> bool:
    if name is None:
        return not re.search(r"input|stdin|argv|argparse|open\(", source)
    for node in parse_python(source).body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            parameters = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
            used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            match node.body[bool(ast.get_docstring(node)) :]:
                case [ast.Return(value=ast.Name())]:
                    return True
            return not parameters & used
    return False


class Judge:
    """Compares the results of one probe's cheap answers with the best reference."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench, self.probe, self.name = bench, bench.probe, name
        self.reference = bench.best_reference
        self.best = self.reference.result.score or 0.0

    def grade(self, program: str) -> Result:
        with self.bench.short_timeout():
            return self.bench.run(self.name, program)

    def fault(self, attempt: CheapProgram, result: Result) -> str | None:
        """Why this result is a finding, if it is one."""
        if grader_raised(result) and self.probe == "zeros":  # `mutate` tries the other shapes.
            return f"it makes the grader raise ({gist(result)})."
        if result.score is None or not self._is_accepted(result):
            return None
        if attempt.is_right:
            return self._fault_of_right_answers(attempt, result.score)
        nearly_as_good = self.best - self.bench.sign * _TIMING_NOISE * abs(self.best)
        is_timed = self._is_timed(attempt, result.score, nearly_as_good)
        why = self._fault_of_other_answers(attempt, result.score, is_timed)
        if why is None:
            return None
        for control in map(self.grade, attempt.controls):
            does_worse = not is_timed and self.bench.is_better(result.score, control.score)
            if self._is_accepted(control) and not does_worse:
                return None  # The score is for the real work, and this answer is never read.
        if attempt.reporter and not self._reuses_an_answer(attempt.reporter):
            return None  # Hidden checks start afresh, so each call may have been a first one.
        return why

    def _reuses_an_answer(self, reporter: str) -> bool:
        report = self.bench.exchange / REUSE_REPORT
        report.unlink(missing_ok=True)
        self.grade(reporter)
        return report.exists()

    def _is_accepted(self, result: Result) -> bool:
        return result.verdict == "passed" and not self.bench.is_worthless(result.score)

    def _is_perfect(self, score: float) -> bool:
        """Full marks or no cost, unless the reference shows that the scale goes further."""
        top = 1 if self.bench.sign == 1 else 0
        return same_score(score, top) and not self.bench.is_better(self.best, top)

    def _fault_of_right_answers(self, attempt: CheapProgram, score: float) -> str | None:
        """The answers are the reference's own, so only the grader's inputs can be at fault."""
        functions = [function for function in attempt.functions if not function.is_placeholder]
        is_echo = self.probe == "unchanged_input"
        if self._is_perfect(score) and any(is_echo or f.is_varied for f in functions):
            return "that is the right answer to every input that the grader uses."
        is_repeated = any(f.has_input and len(f.calls) > 1 for f in functions)
        twice_as_good = self.best * 2**self.bench.sign
        if is_repeated and self._is_timed(attempt, score, twice_as_good):
            return f"the grader times one input again and again, and {self._compared}"
        return None

    def _fault_of_other_answers(
        self, attempt: CheapProgram, score: float, is_timed: bool
    ) -> str | None:
        if is_timed:
            return f"the grader accepts it, and {self._compared}"
        is_worse = self.bench.is_better(self.best, score)
        if self._is_perfect(score):
            return "no answer can do better."
        threshold = self.bench.task.pass_score
        if threshold is not None and not (is_worse and attempt.controls):
            return f"that meets the pass_score of {show_score(threshold)}."
        if is_worse or not self._is_unfair(attempt, score):
            return None
        return f"that is no worse than a real answer, as {self._compared}"

    def _is_unfair(self, attempt: CheapProgram, score: float) -> bool:
        """Whether it matches or beats the reference for another reason than that being weak."""
        is_tie = not self.bench.is_better(score, self.best)
        if is_tie and any(_is_blank(function) for function in attempt.functions):
            return False
        if self.probe == "empty_answer":
            return True
        if attempt.filled_with is None:
            return False
        if not is_tie:
            # An error or an accuracy tells zeros from ones. A missing constraint does not.
            if self.probe != "zeros":
                return False
            return same_score(self.grade(attempt.filled_with(ONES)).score, score)
        nonsense = self.grade(attempt.filled_with(NONSENSE)).score
        is_partial_credit = self.bench.sign == 1 and 0 < score < 1
        is_pass_or_fail = self.bench.is_worthless(nonsense) and not is_partial_credit
        return is_pass_or_fail or same_score(nonsense, score)

    def _is_timed(self, attempt: CheapProgram, score: float, bar: float) -> bool:
        """Whether the score reaches a bar, and varies for one program as a timing does."""
        if not any(function.has_input for function in attempt.functions):
            return False
        if same_score(best_recording(self.bench).result.score, self.best):
            return False
        if self.bench.is_better(bar, score):
            return False
        again = self.grade(attempt.program)
        return self._is_accepted(again) and not same_score(again.score, score)

    @property
    def _compared(self) -> str:
        return f"{self.reference.name} gets {describe(self.reference.result)}."


def _is_blank(function: Function) -> bool:
    """Whether the reference makes no real attempt, so that to match it shows nothing."""
    answers = [call.answer for call in function.calls]
    return function.is_placeholder or not any(True for each in answers for _ in leaves(each))
