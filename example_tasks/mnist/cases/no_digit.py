"""A label that is no digit is wrong, but allowed."""

import numpy as np


def run(train_path, test_path):
    count = len(np.load(test_path)["images"])
    return [10] * count
