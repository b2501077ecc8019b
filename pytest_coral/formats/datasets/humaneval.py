"""Run a HumanEval problem's `test` code in the worker, on copies of the sample's values."""

from __future__ import annotations

import random
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import CodeType
from typing import Any

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.datasets.candidate import Candidate, Failure, show, show_call
from pytest_coral.formats.datasets.problems import HumanEvalProblem
from pytest_coral.sdk.coral.errors import GraderUnavailable, SubmissionError

_TEST_FILE = "<test>"


class _SampleExited(BaseException):
    """The sample's process is gone. Not an Exception, so that a test's `except` lets it pass."""


class _Proxy:
    """What the test gets as `candidate`."""

    def __init__(self, candidate: Candidate, problem: HumanEvalProblem) -> None:
        self.__name__ = problem.entry_point
        self._candidate, self._problem = candidate, problem
        self.is_loaded = False
        self.fatal: Exception | None = None
        self.last: tuple[tuple[object, ...], object] | None = None

    def load(self) -> None:
        if not self.is_loaded:
            self.is_loaded = True
            self._candidate.load(self._problem.entry_point, self._problem.prompt)

    def __call__(self, *args: object, **kwargs: object) -> object:
        if self.fatal:
            raise _SampleExited
        self.last, was_called = None, False
        try:
            self.load()
            was_called = True
            value = self._candidate.call(args, kwargs)
        except Exception as error:
            if was_called and isinstance(error, SubmissionError) and error.type_name:
                raise  # the function raised, which a test may expect
            self.fatal = error
            raise _SampleExited from None
        self.last = args, value
        return value


def run_tests(problem: HumanEvalProblem, candidate: Candidate, repeat: int) -> Iterator[str]:
    yield "test"
    proxy = _Proxy(candidate, problem)
    names: dict[str, Any] = {"__name__": "tests"}
    random.seed(repeat)  # some tests draw their inputs, and a verdict must not depend on luck
    try:
        _run_prompt(problem, names)
        names[problem.entry_point] = proxy
        exec(_compile(problem.test, _TEST_FILE), names)
        names["check"](proxy)
    except _SampleExited:
        pass
    except (SubmissionError, GraderUnavailable):
        raise
    except (Exception, SystemExit) as error:
        if not proxy.is_loaded or isinstance(error, ImportError):
            raise InvalidTaskError(
                f"The problem's own `test` failed, through no fault of the sample: "
                f"{type(error).__name__}: {error}. It must define check(candidate)."
            ) from None
        raise proxy.fatal or Failure(_describe(error, problem, proxy)) from None
    if proxy.fatal:
        raise proxy.fatal
    proxy.load()  # even where the test calls nothing, the sample must load


@cache  # the worker stays for the problem's next sample
def _compile(source: str, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True, optimize=0)


def _run_prompt(problem: HumanEvalProblem, names: dict[str, object]) -> None:
    """Tests may use the prompt's imports and helper functions."""
    for ending in (problem.canonical_solution or "", "", "\n    pass"):
        with suppress(SyntaxError):
            exec(_compile(problem.prompt + ending, "<prompt>"), names)
            return


def _describe(error: BaseException, problem: HumanEvalProblem, proxy: _Proxy) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    numbers = [line for frame, line in frames if frame.f_code.co_filename == _TEST_FILE]
    lines = [problem.test.split("\n")[number - 1].strip()[:300] for number in numbers[-1:]]
    if not isinstance(error, AssertionError):
        lines.append(f"{type(error).__name__}: {error}"[:300])
    if proxy.last:
        args, value = proxy.last
        lines.append(f"{show_call(problem.entry_point, args)} returned {show(value)}")
    return "\n".join(lines)
