"""Simulate the noisy gate. Run as a module, it prints the table in docs/guides/results.md."""

import random

from tests.results.samples import against, repeats


def normal(chance):
    return chance.gauss(0.7, 0.05)


def long_high_tail(chance):
    return chance.expovariate(1)


def long_low_tail(chance):
    return -chance.expovariate(1)


def coin(chance):
    return float(chance.random() < 0.5)


def alarm_rate(draw, sizes, *, loss=0.0, runs=1000):
    """How often the gate calls it a regression, when the true score has fallen by `loss`."""
    chance = random.Random(5)
    alarms = 0
    for _ in range(runs):
        old = repeats([draw(chance) for _ in range(sizes[0])])
        new = repeats([draw(chance) - loss for _ in range(sizes[1])])
        alarms += against(old, new)[0].reason == "regressed"
    return alarms / runs


if __name__ == "__main__":
    for sizes in ((10, 10), (5, 5), (2, 2), (1, 5)):
        columns = ([normal], [long_high_tail, long_low_tail], [coin])
        rates = (max(alarm_rate(draw, sizes, runs=20_000) for draw in draws) for draws in columns)
        print(f"| {sizes[0]} and {sizes[1]} |", *(f"{rate:.1%} |" for rate in rates))
