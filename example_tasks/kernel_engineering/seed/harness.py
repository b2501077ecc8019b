"""Runs beside the kernel in the sandbox, and does what the grader asks. It keeps no time.

The submission can rewrite all of this, so the grader trusts nothing that comes from here.
"""

from importlib import import_module
from pathlib import Path

import torch
from reference import HIDDEN, Sketch, Weights, make_pairs

_state = {}


def load(program_file, device):
    if device == "cpu":
        torch.set_num_threads(1)
    kernel = getattr(import_module(Path(program_file).stem), "custom_kernel", None)
    if not callable(kernel):
        raise NameError(f"{program_file} does not define the function custom_kernel")
    _state.update(kernel=kernel, device=device)


def stage(cases):
    """Make the large inputs of a batch of calls before the clock starts. All have one size."""
    device, size = _state["device"], cases[0][:3]
    _state["pairs"] = _state["output"] = None
    if device == "cuda" and size != _state.get("size"):
        torch.cuda.empty_cache()  # The grader needs room on the same GPU.
    _state["size"] = size
    _state["pairs"] = [make_pairs(*case, device) for case in cases]
    _state["weights"] = Weights(size[2], HIDDEN, len(cases), device)
    if device == "cuda":
        torch.cuda.synchronize()


def run(seed, row):
    """The timed step: draw the weights, make every call, and sum up each output.

    Nothing waits for the GPU until the end, so it works while the next call is being launched.
    """
    shape = _state["pairs"][0][0].shape
    all_weights = _state["weights"].draw(seed)
    sketch = Sketch(shape, seed, _state["device"])
    sums, samples = [], []
    for (x, mask), weights in zip(_state["pairs"], all_weights, strict=True):
        output = _state["kernel"]((x, mask, weights, {"dim": shape[-1], "hidden_dim": HIDDEN}))
        if not isinstance(output, torch.Tensor):
            return f"a {type(output).__name__}"
        if output.shape != shape:
            return f"shape {tuple(output.shape)}"
        # Read it now: a kernel may write its next output to the same memory.
        output = output.detach()
        sums.append(sketch.sum_channels(output))
        samples.append(output[:, row : row + 1].clone())
    _state.update(output=output, samples=samples)
    return sketch.sum_columns(sums).cpu().numpy()


def sample(call, batch):
    """The row that `run` kept of one call's output."""
    return _state["samples"][call][batch].float().cpu().numpy()


def rows(batch, start, stop):
    """Part of the last output."""
    return _state["output"][batch, start:stop].float().cpu().numpy()
