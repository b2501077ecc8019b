"""The inputs and the right result. The grader makes both on its own side, with this code."""

import math
from functools import cache

import torch
from torch.nn.functional import layer_norm, linear
from utils import DisableCuDNNTF32

HIDDEN = 128
PROJECTIONS = ["left_proj", "right_proj", "left_gate", "right_gate", "out_gate"]


def ref_kernel(data):
    x, mask, weights, _ = data

    def norm(value, name):
        return layer_norm(
            value, value.shape[-1:], weights[f"{name}.weight"], weights[f"{name}.bias"]
        )

    def project(value, name):
        return linear(value, weights[f"{name}.weight"])

    with DisableCuDNNTF32():
        z = norm(x, "norm")
        left = project(z, "left_proj") * mask[..., None] * project(z, "left_gate").sigmoid()
        right = project(z, "right_proj") * mask[..., None] * project(z, "right_gate").sigmoid()
        triangles = torch.einsum("bikh,bjkh->bijh", left, right)
        return project(norm(triangles, "to_out_norm") * project(z, "out_gate").sigmoid(), "to_out")


def generate_input(seqlen, bs, dim, hiddendim, seed, nomask, distribution, device="cuda"):
    """An argument for `custom_kernel`. `distribution` is "normal" or "cauchy"."""
    x, mask = make_pairs(seqlen, bs, dim, seed, nomask, distribution, device)
    weights = make_weights(dim, hiddendim, seed + 1, device)
    return x, mask, weights, {"dim": dim, "hidden_dim": hiddendim}


def make_pairs(seqlen, bs, dim, seed, nomask, distribution, device):
    drawn = {"generator": torch.Generator(device).manual_seed(seed), "device": device}
    pairs = (bs, seqlen, seqlen)
    if distribution == "cauchy":
        x = torch.rand(*pairs, dim, **drawn).sub_(0.5).mul_(math.pi).tan_().mul_(2)
    else:
        x = torch.randn(*pairs, dim, **drawn)
    return x, torch.ones(pairs, device=device) if nomask else torch.randint(2, pairs, **drawn)


def make_weights(dim, hidden, seed, device):
    """All the weights in one draw, since this runs while the clock does."""
    shapes, scales = _layout(dim, hidden, device)
    generator = torch.Generator(device).manual_seed(seed)
    flat = torch.randn(len(scales), generator=generator, device=device).mul_(scales)
    parts = flat.split([math.prod(shape) for shape in shapes.values()])
    return {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


@cache
def _layout(dim, hidden, device):
    """Each weight's shape, and the standard deviation of each of their elements."""
    layout = {
        **{f"{name}.weight": ((hidden, dim), hidden**-0.5) for name in PROJECTIONS},
        "to_out.weight": ((dim, hidden), dim**-0.5),
        **dict.fromkeys(["norm.weight", "norm.bias"], ((dim,), 1.0)),
        **dict.fromkeys(["to_out_norm.weight", "to_out_norm.bias"], ((hidden,), 1.0)),
    }
    scales = torch.cat([torch.full([math.prod(shape)], scale) for shape, scale in layout.values()])
    return {name: shape for name, (shape, _) in layout.items()}, scales.to(device)


def sketch(output, seed):
    """One number for each [b, i]: the sum of that whole row, with random signs of its own."""
    batch, n, _, dim = output.shape
    generator = torch.Generator(output.device).manual_seed(seed + 1)
    signs = torch.randn(batch, n, n + dim, 1, generator=generator, device=output.device).sign_()
    sums = (output @ signs[:, :, n:].to(output.dtype)).float()
    return (sums * signs[:, :, :n]).sum(dim=(2, 3))
