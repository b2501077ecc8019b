"""Predicts 0 everywhere."""

from pathlib import Path

import pandas as pd


def run(train_path, test_path):
    return pd.read_csv(Path(test_path).with_name("sample_submission.csv"))
