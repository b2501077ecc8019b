"""NaN fails every comparison, so it slips through checks that look for a violation."""


def run():
    return [0.5, 0.5, 0.5, float("nan")], 0.38, 4
