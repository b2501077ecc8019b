"""A valid packing, but of 25 circles."""


def run():
    centers = [[0.1 + 0.2 * (i % 5), 0.1 + 0.2 * (i // 5)] for i in range(25)] + [[0.2, 0.2]]
    radii = [0.1] * 25
    return centers[:25], radii, sum(radii)
