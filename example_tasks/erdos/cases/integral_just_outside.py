"""An integral of 0.9989, outside the tolerance."""


def run():
    return [0.49945] * 4, 0.5, 4
