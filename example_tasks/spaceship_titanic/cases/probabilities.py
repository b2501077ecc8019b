"""Returns probabilities in place of decisions."""

import pandas as pd


def run(train_path, test_path):
    test = pd.read_csv(test_path)
    return test.assign(Transported=0.5)
