"""One call of the kernel: timed and checked here, outside the submission's process.

The clock runs from when the seed of the weights is sent until a sketch of the whole output comes
back. Before the seed, the work cannot start; without the work, the sketch cannot be right.
"""

import secrets
import time

import numpy as np
import torch
from reference import HIDDEN, make_pairs, make_weights, ref_kernel, sketch

TOLERANCE = 0.02
ELEMENTS_A_FETCH = 2**22


def run_test(harness, case, device):
    """Compare every element, on the case's own inputs."""
    _, expected = _call(harness, case, case.seed + 1, device)
    step = max(1, ELEMENTS_A_FETCH // (case.seqlen * case.dim))
    for batch in range(case.batch):
        for start in range(0, case.seqlen, step):
            _compare_rows(harness, case, expected, batch, start, start + step)


def run_timed(harness, case, device):
    """Return the seconds of one call on inputs that nobody could foresee."""
    case = case._replace(seed=secrets.randbits(62))
    seconds, expected = _call(harness, case, secrets.randbits(62), device)
    for batch in range(case.batch):
        row = secrets.randbelow(case.seqlen)
        _compare_rows(harness, case, expected, batch, row, row + 1)
    return seconds


def _call(harness, case, seed, device):
    harness.stage(tuple(case))
    started = time.perf_counter()
    reply = harness.run(seed)
    seconds = time.perf_counter() - started

    # Only now does the grader use the GPU. Reading its results back leaves the GPU idle again.
    weights = make_weights(case.dim, HIDDEN, seed, device)
    expected = ref_kernel((*make_pairs(*case, device), weights, None))
    if isinstance(reply, str):
        raise AssertionError(
            f"{case}: custom_kernel must return a tensor of shape {tuple(expected.shape)}, "
            f"but returned {reply:.80}"
        )
    error = (_tensor(reply, expected.shape[:2], device) - sketch(expected, seed)).norm().item()
    allowed = _sketch_tolerance(expected)
    if not error <= allowed:
        _compare_rows(harness, case, expected, 0, 0, 1)  # An element says more than a sum.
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


def _compare_rows(harness, case, expected, batch, start, stop):
    wanted = expected[batch, start:stop]
    found = _tensor(harness.rows(batch, start, stop), wanted.shape, wanted.device)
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
