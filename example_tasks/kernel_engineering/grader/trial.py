"""A batch of calls of the kernel: timed and checked here, outside the submission's process.

The clock runs from when the seed of the weights is sent until a sketch of every output comes
back. Before the seed, the work cannot start; without the work, the sketches cannot be right.

The two messages cost about a millisecond, which a batch spreads over many calls. Subtracting that
cost would be unsafe: a submission that made the harness faster could bring its time down to zero.
"""

import secrets
import time

import numpy as np
import torch
from reference import HIDDEN, Sketch, Weights, make_pairs, ref_kernel

TOLERANCE = 0.02
ELEMENTS_A_FETCH = 2**22


def run_test(harness, case, device):
    """Compare every element, on the case's own inputs."""
    _, expected = _run_batch(harness, [case], case.seed + 1, 0, device)
    step = max(1, ELEMENTS_A_FETCH // (case.seqlen * case.dim))
    for batch in range(case.batch):
        for start in range(0, case.seqlen, step):
            reply = harness.rows(batch, start, start + step)
            _compare_rows(case, reply, expected[batch, start : start + step], batch, start)


def run_timed(harness, case, calls, device):
    """Return the mean seconds of this many calls, each on inputs that nobody could foresee."""
    cases = [case._replace(seed=secrets.randbits(62)) for _ in range(calls)]
    row = secrets.randbelow(case.seqlen)
    seconds, _ = _run_batch(harness, cases, secrets.randbits(62), row, device)
    return seconds / calls


def _run_batch(harness, cases, seed, row, device):
    """Check each call's sketch and one of its rows. Return the seconds, and the last reference."""
    harness.stage([tuple(case) for case in cases])
    started = time.perf_counter()
    reply = harness.run(seed, row)
    seconds = time.perf_counter() - started

    # Only now does the grader use the GPU. Reading its results back leaves the GPU idle again.
    first = cases[0]
    shape = (first.batch, first.seqlen, first.seqlen, first.dim)
    if isinstance(reply, str):
        raise AssertionError(
            f"{first}: custom_kernel must return a tensor of shape {shape}, "
            f"but returned {reply:.80}"
        )
    sketches = _tensor(reply, (len(cases), *shape[:2]), device)
    weights = Weights(first.dim, HIDDEN, len(cases), device).draw(seed)
    sketch = Sketch(shape, seed, device)
    for call, case in enumerate(cases):
        expected = ref_kernel((*make_pairs(*case, device), weights[call], None))
        # An element says more than a sum, so a wrong one is reported first.
        for batch in range(case.batch):
            wanted = expected[batch, row : row + 1]
            _compare_rows(case, harness.sample(call, batch), wanted, batch, row)
        (sums,) = sketch.sum_columns([sketch.sum_channels(expected)])
        error, allowed = (sketches[call] - sums).norm().item(), _sketch_tolerance(expected)
        if not error <= allowed:
            raise AssertionError(
                f"{case}: the output was wrong when the clock stopped. Its row sums are off by "
                f"{error:.3g}, and the tolerance allows {allowed:.3g}"
            )
    return seconds, expected


def _sketch_tolerance(expected):
    """How far off the sketch of an output may be, if all its elements are within tolerance.

    Under random signs, errors add in squares, so at worst about the length of the tolerances.
    The margin is for chance, which evens out as the rows grow in number.
    """
    margin = 1.5 + 14 / (expected.shape[0] * expected.shape[1]) ** 0.5
    return margin * TOLERANCE * expected.abs().add_(1).norm().item()


def _compare_rows(case, reply, wanted, batch, start):
    found = _tensor(reply, wanted.shape, wanted.device)
    wrong = ~torch.isclose(found, wanted, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
    if wrong.any():
        i, j, d = wrong.nonzero()[0].tolist()
        raise AssertionError(
            f"{case}: output[{batch}, {start + i}, {j}, {d}] is {found[i, j, d].item():.5g}, "
            f"but must be {wanted[i, j, d].item():.5g}"
        )


def _tensor(reply, shape, device):
    if not (isinstance(reply, np.ndarray) and reply.dtype == np.float32 and reply.shape == shape):
        raise AssertionError(f"The harness did not send float32 values of shape {tuple(shape)}")
    return torch.tensor(reply, device=device)
