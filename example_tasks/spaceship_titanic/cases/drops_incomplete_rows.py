"""Answers only for the passengers with no empty cell."""

import pandas as pd


def run(train_path, test_path):
    test = pd.read_csv(test_path)
    answer = test.assign(Transported=True)
    return answer.dropna()
