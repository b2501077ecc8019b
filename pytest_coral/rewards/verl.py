"""`compute_score`: the call that verl makes, which brings its own tests.

One warm task serves every problem: the tests reach its grader as an argument.
"""

from __future__ import annotations

import atexit
import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pytest_coral.api import Workers, make_executor
from pytest_coral.engine.request import Options
from pytest_coral.errors import UsageError
from pytest_coral.formats.datasets.records import BadFileError
from pytest_coral.loading import case_names, load_task
from pytest_coral.pipeline import Pipeline
from pytest_coral.rewards.ground_truth import ARGUMENT, make_grader, parse
from pytest_coral.rewards.scorer import Scorer, reply_text
from pytest_coral.tasks.in_memory import from_files

_PLACEHOLDER = Path(__file__).with_name("ground_truth.jsonl")
_pipelines: dict[tuple[int, Workers], Pipeline] = {}


def compute_score(
    data_source: object = None,
    solution_str: str = "",
    ground_truth: object = None,
    extra_info: object = None,
    *,
    failure: float = 0.0,
    on_error: Literal["raise"] | None = "raise",
    language: str = "python",
    sandbox: str = "auto",
    workers: Workers = "auto",
    **_: object,
) -> float | None:
    """1 if the reply's code passes every test, 0 if it does not, and `failure` for a loss.

    `ground_truth` has `inputs`, `outputs` and perhaps `fn_name`, as a dict or as its JSON.
    """
    scorer, reply = Scorer(failure, on_error, language), reply_text(solution_str, language)
    options = Options(args={ARGUMENT: _tests_text(ground_truth)}, sandbox=sandbox)
    pipeline = replace(_pipeline(workers), options=options)
    (case,) = case_names(pipeline.task)

    scored = scorer.score(
        [reply],
        lambda places: [
            pipeline.grade(from_files(scorer.sample(reply)), case=case) for _ in places
        ],
    )
    return scorer.rewards(scored)[0]


def _tests_text(ground_truth: object) -> str:
    try:
        tests = json.loads(ground_truth) if isinstance(ground_truth, str) else ground_truth
        if not isinstance(tests, Mapping):
            raise TypeError(f"it is {tests!r:.80}")
        # A row that was read from Parquet holds NumPy arrays in place of lists.
        text = json.dumps(dict(tests), default=lambda array: array.tolist())
        parse(text)
    except (ValueError, TypeError, AttributeError, BadFileError) as error:
        raise UsageError(
            f"ground_truth must hold the lists `inputs` and `outputs`, as a dict or JSON: {error}"
        ) from None
    return text


def _pipeline(workers: Workers) -> Pipeline:
    key = os.getpid(), workers
    if key not in _pipelines:
        task = load_task(_PLACEHOLDER)
        grader = replace(task.grader, module=make_grader.__module__)
        task = replace(task, grader=grader, args={ARGUMENT: None})
        # Of two threads that both get here, only one's executor is kept, and starts processes.
        pipeline = _pipelines.setdefault(key, Pipeline(task, make_executor(workers)))
        atexit.register(pipeline.executor.close)
    return _pipelines[key]
