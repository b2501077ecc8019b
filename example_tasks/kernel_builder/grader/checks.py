"""Build the program in the sandbox, then run it here, where it cannot touch the cycle count.

The two modules beside this file are links to the simulator that the seed ships.
"""

import random
import sys

from coral.errors import MissingProgram
from frozen_problem import run_trial
from vliw import MachineFault

FOREST_HEIGHT = 10
BEST_KNOWN = 1363
INPUT_SEED = "5d1c7be0a94f4e62"


def test_kernel(submission, task_args, tune, score):
    batch_size, rounds, trials = (64, 4, 2) if tune else (256, 16, 8)
    sizes = (FOREST_HEIGHT, 2 ** (FOREST_HEIGHT + 1) - 1, batch_size, rounds)
    name = task_args["program_file"]
    if not (submission.path / name).is_file():
        raise MissingProgram(name)
    program = submission.call("simulator/harness.py", "build", name, sizes)
    assert isinstance(program, tuple), f"instrs must be a list of bundles, not {program!r:.80}"
    sys.set_int_max_str_digits(0)  # A literal may be of any size.

    # The data depends on the program. So a program always gets the same score, and not even
    # someone who has read this file can write the answers into one.
    rng = random.Random(f"{INPUT_SEED} {program}")
    for _ in range(trials):
        try:
            cycles = run_trial(program, FOREST_HEIGHT, batch_size, rounds, rng)
        except MachineFault as fault:
            raise AssertionError(f"The program is illegal: {fault}") from None

    explanation = f"{cycles} cycles for {batch_size} walkers and {rounds} rounds."
    score(float(cycles), explanation if tune else f"{explanation} The best known is {BEST_KNOWN}.")
