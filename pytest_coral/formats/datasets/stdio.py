"""Test a program by its input and output, or a function by JSON arguments and values."""

from __future__ import annotations

import math
import os
import re
import shutil
from collections.abc import Iterator
from itertools import zip_longest
from typing import cast

from pytest_coral.errors import UnavailableError
from pytest_coral.formats.datasets.candidate import Candidate, Failure, show, show_call
from pytest_coral.formats.datasets.problems import StdioProblem
from pytest_coral.sdk.coral.sandbox.policy import BOOT
from pytest_coral.sdk.coral.text import cut, ending

_RTOL, _ATOL = 1e-5, 1e-8
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_COMPILERS = {".c": ["cc"], ".cpp": ["c++", "-std=gnu++17"], ".cc": ["c++", "-std=gnu++17"]}
_FLAGS = ["-O2", "-DONLINE_JUDGE"]  # without the second, many a template reads a local file
_COMPILE_SECONDS = 30
_SCRIPT = os.path.join(os.path.dirname(BOOT), "scripts", "run_sample.py")
_BINARY = "./solution.bin"


def run_tests(problem: StdioProblem, candidate: Candidate) -> Iterator[str]:
    if problem.fn_name:
        return _test_function(problem, problem.fn_name, candidate)
    return _test_program(problem, candidate)


def _test_function(problem: StdioProblem, function: str, candidate: Candidate) -> Iterator[str]:
    for number, (given, expected) in enumerate(zip(problem.inputs, problem.outputs, strict=True)):
        yield f"test {number + 1}"
        if number == 0:
            candidate.load(function, contest=True)
        args = cast(list[object], given)
        call = show_call(function, args)
        value = candidate.call(args, {})
        # APPS wraps many an expected value in a list.
        is_wrapped = isinstance(expected, list) and len(expected) == 1
        if not (same_value(value, expected) or (is_wrapped and same_value([value], expected))):
            raise Failure(f"{call} returned {show(value)}, not {show(expected)}")


def _test_program(problem: StdioProblem, candidate: Candidate) -> Iterator[str]:
    runner = candidate.runner
    runner.secret = True  # or a failing exit would also be noted as a warning
    compiler = _COMPILERS.get(os.path.splitext(candidate.file)[1])
    if compiler:
        yield "compile"
        _compile(compiler, candidate)
    for number, (given, expected) in enumerate(zip(problem.inputs, problem.outputs, strict=True)):
        yield f"test {number + 1}"
        text = str(given).removesuffix("\n") + "\n"
        runner.start_clock(candidate.timeout)
        if compiler:
            done = runner.run([_BINARY], input=text)
        else:
            done = runner.run_program(_SCRIPT, [candidate.file], input=text)
        if done.returncode:
            errors = cut(_without_our_frames(done.stderr), 1000)
            raise Failure(f"On the input {show(given)} it {ending(done.returncode)}.\n{errors}")
        if difference := first_difference(done.stdout, str(expected)):
            raise Failure(f"On the input {show(given)}, {difference}")


def _compile(compiler: list[str], candidate: Candidate) -> None:
    runner = candidate.runner
    if not shutil.which(compiler[0], path=runner.paths["env"].get("PATH")):
        raise UnavailableError(f"This sample needs the compiler {compiler[0]}. Install it.")
    runner.start_clock(candidate.timeout and max(candidate.timeout, 10 * _COMPILE_SECONDS))
    with runner.cpu_limit(_COMPILE_SECONDS):
        done = runner.run([*compiler, *_FLAGS, "-o", _BINARY, f"./{candidate.file}", "-lm"])
    if done.returncode:
        raise Failure(f"It does not compile:\n{cut(done.stderr, 1000)}")


def _without_our_frames(traceback: str) -> str:
    folder = re.escape(os.path.dirname(BOOT))
    return re.sub(rf'  File "{folder}.*\n(    .*\n)*', "", traceback)


def first_difference(output: str, expected: str) -> str | None:
    """Trailing space and blank lines are ignored."""
    ours, theirs = (filter(None, map(str.rstrip, text.split("\n"))) for text in (output, expected))
    for number, (line, wanted) in enumerate(zip_longest(ours, theirs), 1):
        if line is None:
            return f"the output ends before line {number}, {show(wanted)}"
        if wanted is None:
            return f"the output goes on after its expected end, with {show(line)}"
        if line != wanted and not _same_words(line.split(" "), wanted.split(" ")):
            return f"line {number} is {show(line)}, not {show(wanted)}"
    return None


def _same_words(words: list[str], expected: list[str]) -> bool:
    return len(words) == len(expected) and all(map(_same_word, words, expected))


def _same_word(word: str, expected: str) -> bool:
    if word == expected:
        return True
    if not (_NUMBER.fullmatch(word) and _NUMBER.fullmatch(expected)):
        return False
    if "." in expected:
        return _close(float(word), float(expected))
    # A whole number gets no tolerance, or 1000001.0 would pass for 1000000.
    whole, _, fraction = word.partition(".")
    return whole == expected and not fraction.strip("0")


def _close(number: float, expected: float) -> bool:
    try:
        return abs(number - expected) <= _ATOL + _RTOL * abs(expected) < math.inf
    except OverflowError:
        return False


def same_value(value: object, expected: object) -> bool:
    """`expected` is JSON data, which has lists for tuples, and text for every key."""
    if isinstance(expected, list) and isinstance(value, list | tuple):
        return len(value) == len(expected) and all(map(same_value, value, expected))
    if isinstance(expected, dict) and isinstance(value, dict):
        named = {str(k) if type(k) is int else k: member for k, member in value.items()}
        if len(value) != len(expected) or named.keys() != expected.keys():
            return False
        return all(same_value(named[key], expected[key]) for key in expected)
    if isinstance(expected, float) and isinstance(value, int | float):
        return value == expected or _close(value, expected)
    try:
        return bool(value == expected)
    except (ValueError, ArithmeticError):  # as from a NumPy array, or a signalling NaN
        return False
