"""Draw a step function as SVG, so that the grader needs no plotting library."""

import numpy as np

LEFT, TOP, WIDTH, HEIGHT = 50, 40, 640, 240


def step_function_svg(h, title):
    """A picture of h on [0, 2]. Steps too narrow to see are drawn as their mean."""
    heights = [part.mean() for part in np.array_split(h, min(len(h), 2 * WIDTH))]
    edges = np.linspace(0, 2, len(heights) + 1)[1:]
    steps = "".join(f"V{_y(y):.1f}H{_x(x):.1f}" for y, x in zip(heights, edges, strict=True))
    labels = [(LEFT + WIDTH / 2, TOP - 15, title)]
    labels += [(_x(x), _y(0) + 20, x) for x in (0, 0.5, 1, 1.5, 2)]
    labels += [(LEFT - 20, _y(y) + 5, y) for y in (0, 0.5, 1)]
    return "\n".join(
        [
            '<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="14"'
            f' text-anchor="middle" viewBox="0 0 {WIDTH + 2 * LEFT} {HEIGHT + 2 * TOP}">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<path d="M{_x(0)} {_y(0)}{steps}V{_y(0)}Z" fill="#bcd7f0" stroke="#1f5f9f"/>',
            f'<path d="M{LEFT} {TOP}v{HEIGHT}h{WIDTH}" fill="none" stroke="#444"/>',
            *(f'<text x="{x}" y="{y}">{text}</text>' for x, y, text in labels),
            "</svg>\n",
        ]
    )


def _x(x):
    return LEFT + WIDTH * x / 2


def _y(y):
    return TOP + HEIGHT * (1 - y)
