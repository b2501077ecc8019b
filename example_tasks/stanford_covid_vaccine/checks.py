"""Score predictions by the mean of three columns' root mean squared errors."""

import math

import numpy as np
import pandas as pd
import pytest
from coral.datasets import match_rows, open_dataset

TARGETS = ["reactivity", "deg_Mg_pH10", "deg_pH10", "deg_Mg_50C", "deg_50C"]
SCORED = ["reactivity", "deg_Mg_pH10", "deg_Mg_50C"]


@pytest.fixture
def dataset(submission, private_dir, task_args):
    answers = private_dir / "answers" / "test.csv"
    data = open_dataset(submission.path, task_args, answers)
    return data, pd.read_csv(answers, dtype={"id_seqpos": str})


def test_error(submission, task_args, dataset, score):
    data, key = dataset
    frame = submission.call(task_args["program_file"], "run", data.train, data.test)
    predictions = match_rows(frame, "id_seqpos", key["id_seqpos"].tolist(), TARGETS)

    kept = key[key["keep"]]
    errors = {}
    for name in SCORED:
        values = [number(predictions[name][row], name, at) for row, at in kept["id_seqpos"].items()]
        errors[name] = float(np.sqrt(np.mean((kept[name].to_numpy() - values) ** 2)))
        if not math.isfinite(errors[name]):
            raise AssertionError(f"{name} holds values too large to square")
    parts = ", ".join(f"{name} {error:.5f}" for name, error in errors.items())
    metadata = {"comparable": data.comparable, "rmse": errors}
    score(round(sum(errors.values()) / len(errors), 5), f"{parts}. {data.note}", metadata=metadata)


def number(value, name, at):
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise AssertionError(f"{name} must be a finite number, but is {value!r:.80} for {at}")
    return result
