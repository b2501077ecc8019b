"""A linear classifier on the raw pixels."""

import numpy as np
from sklearn.linear_model import RidgeClassifier


def run(train_path, test_path):
    train, test = np.load(train_path), np.load(test_path)
    model = RidgeClassifier(alpha=30).fit(train["images"] / 255, train["labels"])
    return model.predict(test["images"] / 255)
