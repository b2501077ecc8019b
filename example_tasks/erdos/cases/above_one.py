"""One value is a rounding error above 1, for which there is no tolerance."""


def run():
    return [0.0, 1.0000000000000002, 1.0, 0.0], 0.5, 4
