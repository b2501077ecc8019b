"""Passes on a column that has empty cells."""

import pandas as pd


def run(train_path, test_path):
    test = pd.read_csv(test_path)
    return test.assign(Transported=test["CryoSleep"])
