"""Has no value for the last scored position of one molecule."""

from pathlib import Path

import pandas as pd


def run(train_path, test_path):
    answer = pd.read_csv(Path(test_path).with_name("sample_submission.csv"))
    answer.loc[67, "reactivity"] = float("nan")
    return answer
