"""Calls every image a 1."""

import numpy as np


def run(train_path, test_path):
    count = len(np.load(test_path)["images"])
    return [1] * count
