"""The small circle overlaps its neighbours by 1.1e-6."""


def run():
    centers = [[0.1 + 0.2 * (i % 5), 0.1 + 0.2 * (i // 5)] for i in range(25)] + [[0.2, 0.2]]
    radii = [0.1] * 25 + [0.02**0.5 - 0.1 + 1.1e-6]
    return centers, radii, sum(radii)
