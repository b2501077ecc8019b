"""Grows a corner circle into the room of its shrunken neighbours, and forgets the walls."""


def run():
    centers = [[0.1 + 0.2 * (i % 5), 0.1 + 0.2 * (i // 5)] for i in range(25)] + [[0.2, 0.2]]
    radii = [0.11] + [0.09] * 24 + [0.0]
    return centers, radii, sum(radii)
