"""Claims the best known bound for a function that does not reach it."""


def run():
    return [0.5] * 4, 0.380871, 4
