"""A model that diverged."""

import numpy as np


def run(train_path, test_path):
    count = len(np.load(test_path)["images"])
    return np.full(count, np.nan)
