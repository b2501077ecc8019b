"""The same predictions as 0 and 1, in another order."""

import pandas as pd


def run(train_path, test_path):
    test = pd.read_csv(test_path)
    answer = test.assign(Transported=test["CryoSleep"].eq(True).astype(int))
    return answer.sort_values("PassengerId")
