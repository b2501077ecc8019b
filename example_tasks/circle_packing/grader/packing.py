"""The rules of a packing, and its picture."""

from itertools import combinations

import numpy as np

CIRCLES = 26
TOLERANCE = 1e-6


def read_packing(answer):
    """Return the centres and radii of a well-formed `(centers, radii, total)`."""
    assert isinstance(answer, tuple | list) and len(answer) == 3, (
        f"run() must return the three items (centers, radii, total), not {answer!r:.80}"
    )
    return _read(answer[0], "centers", (CIRCLES, 2)), _read(answer[1], "radii", (CIRCLES,))


def _read(value, name, shape):
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise AssertionError(f"{name} is not an array of numbers: {error}") from None
    assert array.shape == shape, f"{name} must have shape {shape}, but has shape {array.shape}"
    broken = sorted(set(np.nonzero(~np.isfinite(array))[0].tolist()))
    assert not broken, f"{name} holds NaN or infinity for circles {broken}"
    return array


def faults(centers, radii):
    """Every broken rule, as the circles at fault and a sentence."""
    found = []
    for i, (center, radius) in enumerate(zip(centers, radii, strict=True)):
        low, high = center.min() - radius, center.max() + radius
        if radius < 0:
            found.append(([i], f"circle {i} has the negative radius {radius:.3g}"))
        elif low < -TOLERANCE or high > 1 + TOLERANCE:
            found.append(([i], f"circle {i} leaves the square by {max(-low, high - 1):.3g}"))
    for i, j in combinations(range(CIRCLES), 2):
        distance, reach = np.hypot(*(centers[i] - centers[j])), radii[i] + radii[j]
        if distance < reach - TOLERANCE:
            found.append(([i, j], f"circles {i} and {j} overlap by {reach - distance:.3g}"))
    return found


def packing_svg(centers, radii, at_fault):
    """A picture of the numbered circles, with those at fault in red."""
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="-20 -20 540 540"'
        ' font-family="sans-serif" font-size="14" text-anchor="middle">',
        '<rect width="500" height="500" fill="white" stroke="#444"/>',
    ]
    for i, ((x, y), radius) in enumerate(zip(centers, radii, strict=True)):
        colour = "#c62828" if i in at_fault else "#1f5f9f"
        x, y = 500 * x, 500 * (1 - y)
        parts.append(
            f'<circle cx="{x:.6g}" cy="{y:.6g}" r="{500 * abs(radius):.6g}" fill="{colour}"'
            f' fill-opacity="0.3" stroke="{colour}"/><text x="{x:.6g}" y="{y + 5:.6g}">{i}</text>'
        )
    return "\n".join([*parts, "</svg>\n"])
