"""Runs beside the kernel in the sandbox, and does what the grader asks. It keeps no time.

The submission can rewrite all of this, so the grader trusts nothing that comes from here.
"""

from importlib import import_module
from pathlib import Path

import torch
from reference import HIDDEN, make_pairs, make_weights, sketch

_state = {}


def load(program_file, device):
    if device == "cpu":
        torch.set_num_threads(1)
    kernel = getattr(import_module(Path(program_file).stem), "custom_kernel", None)
    if not callable(kernel):
        raise NameError(f"{program_file} does not define the function custom_kernel")
    _state.update(kernel=kernel, device=device)


def stage(case):
    """Make the large inputs before the clock starts."""
    _state["pairs"] = _state["output"] = None
    _state["pairs"] = make_pairs(*case, _state["device"])
    _wait()


def run(seed):
    """The timed step: draw the weights, call the kernel, and sum up its output."""
    x, mask = _state["pairs"]
    shape, dim = x.shape, x.shape[-1]
    weights = make_weights(dim, HIDDEN, seed, _state["device"])
    output = _state["kernel"]((x, mask, weights, {"dim": dim, "hidden_dim": HIDDEN}))
    _wait()
    if not isinstance(output, torch.Tensor):
        return f"a {type(output).__name__}"
    if output.shape != shape:
        return f"shape {tuple(output.shape)}"
    _state["output"] = output = output.detach()
    return sketch(output, seed).cpu().numpy()


def rows(batch, start, stop):
    """Part of the last output."""
    return _state["output"][batch, start:stop].float().cpu().numpy()


def _wait():
    if _state["device"] == "cuda":
        torch.cuda.synchronize()
