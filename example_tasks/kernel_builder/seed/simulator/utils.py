"""All of `frozen_problem`, and a way to try a builder."""

from frozen_problem import *  # noqa: F403 - builders import those names from here too
from frozen_problem import run_trial

BASELINE_CYCLES = 147734


def run_kernel_test(builder_class, forest_height=10, rounds=16, batch_size=256):
    """The cycles that the builder's program takes on random data. Raises if it is wrong."""
    builder = builder_class()
    builder.build_kernel(forest_height, 2 ** (forest_height + 1) - 1, batch_size, rounds)
    return run_trial(builder.instrs, forest_height, batch_size, rounds)
