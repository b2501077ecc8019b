"""Generate the bundled sample: made-up hairpins in the real fields, with a signal to learn."""

import random

from prepare import TARGETS, TASK, package

from pytest_coral.prepare.install import install

NOTE = "The data is a generated sample, so scores are not comparable with the benchmark's."
LENGTH, SCORED = 107, 68
PARTNER = dict(zip("AGUC", "UCAG", strict=True))
BY_LOOP = {"S": 0.1, "H": 0.6, "X": 0.45, "E": 0.8}
BY_BASE = {"A": 1.3, "G": 1.0, "U": 0.9, "C": 0.5}


def fold(rng):
    """A sequence of hairpins, with its structure and loop types."""
    sequence, structure, loops = "GGAAA", ".....", "EEEEE"
    while len(sequence) < LENGTH - 30:
        stem, turn, gap = rng.randint(4, 9), rng.randint(3, 6), rng.randint(1, 5)
        bases = rng.choices("AGUC", k=stem + turn + gap)
        back = [PARTNER[base] for base in reversed(bases[:stem])]
        sequence += "".join(bases[: stem + turn] + back + bases[stem + turn :])
        structure += "(" * stem + "." * turn + ")" * stem + "." * gap
        loops += "S" * stem + "H" * turn + "S" * stem + "X" * gap
    loops = loops.rstrip("X")
    return sequence.ljust(LENGTH, "A"), structure.ljust(LENGTH, "."), loops.ljust(LENGTH, "E")


def molecule(number, noise, rng):
    sequence, structure, loops = fold(rng)
    signal = [
        BY_LOOP[loops[i]] * BY_BASE[sequence[i]] + 0.4 * (sequence[i : i + 2] == "UA")
        for i in range(SCORED)
    ]
    record = {
        "id": f"id_sample{number:03}",
        "sequence": sequence,
        "structure": structure,
        "predicted_loop_type": loops,
        "signal_to_noise": round(0.4 / noise, 3),
        "SN_filter": int(noise < 0.4),
        "seq_length": LENGTH,
        "seq_scored": SCORED,
    }
    for name, gain in zip(TARGETS, [1.0, 1.3, 1.1, 1.2, 0.9], strict=True):
        errors = name.replace("deg_", "deg_error_") if "deg_" in name else f"{name}_error"
        record[errors] = [noise] * SCORED
        record[name] = [round(gain * value + rng.gauss(0, noise), 3) for value in signal]
    return record


if __name__ == "__main__":
    rng = random.Random(0)
    train = [molecule(number, rng.choice([0.1, 0.15, 0.6]), rng) for number in range(90)]
    test = [molecule(number, 0.1, rng) for number in range(90, 110)]
    install(TASK, package(train, test, NOTE))
