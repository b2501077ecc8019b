"""Gradient descent on a smoothed maximum of the overlaps, from a fixed start."""

import numpy as np

STEPS = 64
ITERATIONS = 600


def overlaps(h):
    """The overlap of h with 1 - h at each of the 2n - 1 shifts."""
    return np.correlate(h, 1 - h, mode="full") * 2 / len(h)


def gradient(h, sharpness):
    """The gradient of a soft maximum of the overlaps, up to a constant factor."""
    values = overlaps(h)
    weights = np.exp(sharpness * (values - values.max()))
    weights /= weights.sum()
    return np.convolve(weights, 1 - h, "valid") - np.convolve(weights[::-1], h, "valid")


def project(h):
    """The nearest function with values in [0, 1] and integral 1: h, lowered and then clipped."""
    kinks = np.sort(np.concatenate([h, h - 1]))[::-1]
    means = np.clip(h - kinks[:, None], 0, 1).mean(axis=1)
    return np.clip(h - np.interp(0.5, means, kinks), 0, 1)


def run():
    x = (np.arange(STEPS) + 0.5) / STEPS
    h = project(np.sin(np.pi * x))
    velocity = np.zeros(STEPS)
    for sharpness in np.geomspace(50, 1000, ITERATIONS):
        velocity = 0.9 * velocity - gradient(h, sharpness) * 10 / sharpness
        h = project(h + velocity)
    return h, float(overlaps(h).max()), STEPS


if __name__ == "__main__":
    print("C5 =", run()[1])
