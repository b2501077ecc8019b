"""A packing that a local search found: a line of circles.csv is one circle's x, y and radius."""

from pathlib import Path

import numpy as np


def run():
    circles = np.loadtxt(Path(__file__).with_name("circles.csv"), delimiter=",")
    return circles[:, :2], circles[:, 2], float(circles[:, 2].sum())
