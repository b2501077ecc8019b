"""The simplest valid answer."""


def run():
    return [0.5] * 4, 0.5, 4
