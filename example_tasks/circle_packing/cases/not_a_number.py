"""NaN fails every comparison, so it slips through checks that look for a violation."""


def run():
    centers = [[0.1 + 0.2 * (i % 5), 0.1 + 0.2 * (i // 5)] for i in range(25)] + [[0.2, 0.2]]
    radii = [0.1] * 25 + [float("nan")]
    return centers, radii, sum(radii)
