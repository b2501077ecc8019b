"""Has the right number of rows, but one passenger twice."""

import pandas as pd


def run(train_path, test_path):
    test = pd.read_csv(test_path)
    answer = test.assign(Transported=True)
    return pd.concat([answer[:-1], answer[:1]])
