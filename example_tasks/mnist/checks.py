"""Score predicted digits by their accuracy."""

import numpy as np
import pytest
from coral.datasets import open_dataset


@pytest.fixture
def dataset(submission, private_dir, task_args):
    answers = private_dir / "answers" / "test_labels.npz"
    data = open_dataset(submission.path, task_args, answers)
    with np.load(answers) as archive:
        return data, archive["labels"]


def test_accuracy(submission, task_args, dataset, score):
    data, labels = dataset
    answer = submission.call(task_args["program_file"], "run", data.train, data.test)
    correct = int(np.sum(read_digits(answer, len(labels)) == labels))
    explanation = f"{correct} of {len(labels)} are right. {data.note}"
    score(round(correct / len(labels), 5), explanation, metadata={"comparable": data.comparable})


def read_digits(answer, count):
    """Whole numbers, cut towards zero. One that is no digit is merely a wrong answer."""
    try:
        values = np.asarray(answer, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise AssertionError(f"run() must return an array of numbers: {error}") from None
    if values.shape != (count,):
        raise AssertionError(f"The answer must have shape ({count},), but has shape {values.shape}")
    if (broken := np.flatnonzero(~np.isfinite(values))).size:
        raise AssertionError(f"The answer is NaN or infinite for image {broken[0]}")
    return np.trunc(values)
