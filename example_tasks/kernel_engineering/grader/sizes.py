"""The cases, by device."""

from typing import NamedTuple


class Case(NamedTuple):
    seqlen: int
    batch: int
    dim: int
    seed: int
    nomask: bool
    distribution: str

    @property
    def input_bytes(self):
        return 4 * self.batch * self.seqlen**2 * self.dim

    def __str__(self):
        mask = "unmasked" if self.nomask else "masked"
        return f"N={self.seqlen} B={self.batch} D={self.dim} {self.distribution} {mask}"


TESTS = {
    "cuda": [
        Case(32, 1, 128, 9371, True, "normal"),
        Case(32, 1, 128, 1092, False, "normal"),
        Case(64, 2, 256, 2291, True, "normal"),
        Case(64, 2, 256, 210284, False, "normal"),
        Case(128, 1, 768, 81934, True, "normal"),
        Case(256, 1, 128, 1932, True, "normal"),
        Case(256, 1, 128, 10432, False, "normal"),
        Case(768, 2, 128, 731, True, "normal"),
        Case(1024, 1, 384, 53121, False, "normal"),
        Case(1024, 1, 768, 31, True, "normal"),
        Case(1024, 1, 768, 4921, False, "normal"),
        Case(32, 1, 128, 937321, True, "cauchy"),
        Case(64, 2, 256, 2291, True, "cauchy"),
        Case(128, 1, 768, 8134, True, "cauchy"),
        Case(256, 1, 128, 932, True, "cauchy"),
        Case(768, 2, 128, 31, True, "cauchy"),
        Case(1024, 1, 384, 5321, False, "cauchy"),
        Case(1024, 1, 768, 491, False, "cauchy"),
    ],
    "cpu": [
        Case(32, 1, 128, 9371, True, "normal"),
        Case(32, 1, 128, 1092, False, "normal"),
        Case(32, 1, 128, 937321, True, "cauchy"),
        Case(16, 2, 256, 2291, False, "cauchy"),
    ],
}

BENCHMARKS = {
    "cuda": [
        Case(256, 2, 128, 9371, True, "normal"),
        Case(768, 1, 128, 381, True, "cauchy"),
        Case(256, 2, 384, 2301, False, "normal"),
        Case(512, 1, 128, 12819, True, "normal"),
        Case(1024, 1, 128, 381, True, "cauchy"),
        Case(768, 1, 384, 481, False, "normal"),
        Case(1024, 1, 384, 23291, True, "normal"),
    ],
    "cpu": [
        Case(32, 1, 128, 9371, True, "cauchy"),
        Case(24, 2, 256, 2301, False, "normal"),
    ],
}

MOST_TIMED_BATCHES = {"cuda": 10, "cpu": 3}

# Calls are timed in batches of about this many seconds, as far as the two limits allow.
BATCH_SECONDS = 0.1
MOST_CALLS_IN_BATCH = 64
MOST_INPUT_BYTES_IN_BATCH = 12 * 2**30
