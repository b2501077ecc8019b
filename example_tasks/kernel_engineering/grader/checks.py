"""Test the kernel, then time it. reference.py and utils.py are links to the seed's."""

import statistics
import time

import pytest
import torch
from coral.errors import GraderUnavailable, MissingProgram
from sizes import (
    BATCH_SECONDS,
    BENCHMARKS,
    MOST_CALLS_IN_BATCH,
    MOST_INPUT_BYTES_IN_BATCH,
    MOST_TIMED_BATCHES,
    TESTS,
)
from trial import run_test, run_timed


@pytest.fixture
def device(task_args):
    name = task_args["device"]
    if name not in ("cuda", "cpu"):
        raise GraderUnavailable(f"The argument device must be cuda or cpu, not {name!r}.")
    if name == "cuda" and not torch.cuda.is_available():
        raise GraderUnavailable("PyTorch finds no GPU. For small cases, set device=cpu.")
    if name == "cpu":
        torch.set_num_threads(1)  # Idle threads spin, and would slow the submission down.
    return name


def test_kernel(submission, task_args, device, score):
    name = task_args["program_file"]
    if not (submission.path / name).is_file():
        raise MissingProgram(name)
    harness = submission.module("harness.py")
    harness.load(name, device)
    try:
        for case in TESTS[device]:
            run_test(harness, case, device)
        times = {str(c): 1e6 * mean_seconds(harness, c, device) for c in BENCHMARKS[device]}
    except torch.OutOfMemoryError as error:
        raise GraderUnavailable(f"The GPU has no room for the reference: {error}") from None

    mean = statistics.geometric_mean(times.values())
    hardware = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    lines = [f"Geometric mean: {mean:.0f} µs on {hardware}."]
    if device == "cpu":
        lines.append("These are small cases, so the score is not comparable with a GPU's.")
    lines += [f"{case}: {microseconds:.0f} µs" for case, microseconds in times.items()]
    metadata = {"comparable": device == "cuda", "hardware": hardware, "microseconds": times}
    score(1000 / mean, "\n".join(lines), metadata=metadata)


def mean_seconds(harness, case, device):
    """Time batches of calls until the mean of one call is steady, or their budget is spent."""
    run_timed(harness, case, 1, device)  # The first call may compile, and does not count.
    calls = batch_size(case, run_timed(harness, case, 1, device))
    run_timed(harness, case, calls, device)  # Nor does the first batch, which allocates memory.
    times, deadline = [], time.monotonic() + 120
    while len(times) < MOST_TIMED_BATCHES[device]:
        times.append(run_timed(harness, case, calls, device))
        if calls * sum(times) > 30 or time.monotonic() > deadline:
            break
        if len(times) >= 3:
            standard_error = statistics.stdev(times) / len(times) ** 0.5
            if standard_error < 0.001 * statistics.mean(times):
                break
    return statistics.mean(times)


def batch_size(case, seconds):
    """A submission that is slow in the call that `seconds` comes from only harms its own score."""
    most = min(MOST_CALLS_IN_BATCH, MOST_INPUT_BYTES_IN_BATCH // case.input_bytes)
    return max(2, min(most, round(BATCH_SECONDS / seconds)))
