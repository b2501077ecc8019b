"""Measure each row against its baseline, interleaved, and print a Markdown table.

Example:
  python -m benchmarks            # every row; about 40 minutes on two cores
  python -m benchmarks validate suite --sandbox landlock
"""

import argparse
import os
import platform
import statistics
import tempfile
from pathlib import Path

from benchmarks.datasets import Unavailable
from benchmarks.rows import ROWS, Bench


def spread(values):
    """The median, and half the distance between the quartiles."""
    low, middle, high = statistics.quantiles(values, n=4) if len(values) > 1 else values * 3
    return middle, (high - low) / 2


def show(values, unit):
    middle, around = spread(values)
    if unit == "s" and middle < 1:
        middle, around, unit = middle * 1000, around * 1000, "ms"
    around = float(f"{around:.2g}")  # so that 100 is not shown as 1e+02
    return f"{middle:.3g} ± {around:g} {unit}" if len(values) > 1 else f"{middle:.3g} {unit}"


def hardware():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"{platform.system()} {platform.release().partition('-')[0]}, "
        f"Python {platform.python_version()}"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="*", help=f"some of: {', '.join(ROWS)}")
    parser.add_argument("--sandbox", default="auto")
    parser.add_argument("--count", type=int, default=5000, help="gradings in the `growth` rows")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"{hardware()}\n\n| Measure | Ours | Baseline | Result | Target | Met |\n{'|---' * 6}|")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        bench = Bench(args.sandbox, args.count)
        for name in args.rows or ROWS:
            row = ROWS[name]
            try:
                ours, baseline = row.measure(bench)
            except Unavailable as why:
                print(f"| {row.title} | not measured: {why} | | | | |", flush=True)
                continue
            figure = row.combine(spread(ours)[0], spread(baseline)[0] if baseline else None)
            met = figure >= row.target if row.at_least else figure <= row.target
            cells = [row.title, show(ours, row.unit), show(baseline, row.unit) if baseline else ""]
            cells += [
                f"{figure:.3g}{row.suffix}",
                f"{'≥' if row.at_least else '≤'} {row.target}{row.suffix}",
            ]
            print(f"| {' | '.join(cells)} | {'yes' if met else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
