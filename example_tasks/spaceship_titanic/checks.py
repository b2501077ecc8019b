"""Score predictions by their accuracy, matching rows by id."""

import csv
from numbers import Real

import numpy as np
import pytest
from coral.datasets import match_rows, open_dataset


@pytest.fixture
def dataset(submission, private_dir, task_args):
    answers = private_dir / "answers" / "test.csv"
    data = open_dataset(submission.path, task_args, answers)
    with answers.open(encoding="utf-8", newline="") as file:
        return data, list(csv.DictReader(file))


def test_accuracy(submission, task_args, dataset, score):
    data, key = dataset
    frame = submission.call(task_args["program_file"], "run", data.train, data.test)
    ids = [row["PassengerId"] for row in key]
    predictions = match_rows(frame, "PassengerId", ids, ["Transported"])["Transported"]

    correct = 0
    for row, value in zip(key, predictions, strict=True):
        if not (isinstance(value, Real | np.bool_) and value in (0, 1)):
            raise AssertionError(
                f"Transported must be True or False, but is {value!r:.80} for {row['PassengerId']}"
            )
        correct += bool(value) == (row["Transported"] == "True")
    explanation = f"{correct} of {len(key)} are right. {data.note}"
    score(round(correct / len(key), 5), explanation, metadata={"comparable": data.comparable})
