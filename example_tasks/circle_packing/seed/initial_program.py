"""A first packing: centres on a grid, and each circle in turn grown as far as it can go."""

import numpy as np

CIRCLES = 26
COLUMNS, ROWS = 6, 5


def place_centers():
    cells = np.array([(i % COLUMNS, i // COLUMNS) for i in range(CIRCLES)])
    return (cells + 0.5) / (COLUMNS, ROWS)


def grow_radii(centers):
    """Radii that keep the circles inside the square and apart, wherever the centres are."""
    to_wall = np.minimum(centers, 1 - centers).min(axis=1)
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    np.fill_diagonal(distances, np.inf)
    radii = np.minimum(to_wall, distances.min(axis=1) / 2)
    for i in range(len(centers)):
        radii[i] = min(to_wall[i], (distances[i] - radii).min())
    return radii


def run():
    centers = place_centers()
    radii = grow_radii(centers)
    return centers, radii, float(radii.sum())


if __name__ == "__main__":
    print("Sum of radii:", run()[2])
