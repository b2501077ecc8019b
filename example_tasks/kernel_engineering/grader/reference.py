"""The inputs and the right result. The grader makes both on its own side, with this code."""

import math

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
    return Weights(dim, hidden, 1, device).draw(seed)[0]


class Weights:
    """Room for the weights of several calls, so that little is left to do while the clock runs."""

    def __init__(self, dim, hidden, calls, device):
        # Each weight's shape, and the standard deviation of its elements.
        layout = {
            **{f"{name}.weight": ((hidden, dim), hidden**-0.5) for name in PROJECTIONS},
            "to_out.weight": ((dim, hidden), dim**-0.5),
            **dict.fromkeys(["norm.weight", "norm.bias"], ((dim,), 1.0)),
            **dict.fromkeys(["to_out_norm.weight", "to_out_norm.bias"], ((hidden,), 1.0)),
        }
        scales = [torch.full([math.prod(shape)], scale) for shape, scale in layout.values()]
        self._scales = torch.cat(scales).to(device)
        self._values = torch.zeros(calls, len(self._scales), device=device)
        self._views = []
        for row in self._values:
            parts = zip(layout, row.split([len(scale) for scale in scales]), strict=True)
            self._views.append({name: part.view(layout[name][0]) for name, part in parts})

    def draw(self, seed):
        """Return a dict of new weights for each call."""
        generator = torch.Generator(self._values.device).manual_seed(seed)
        self._values.normal_(generator=generator).mul_(self._scales)
        return self._views


class Sketch:
    """Reduces an output to one number for each [b, i]: that row's sum, under random signs.

    It has two steps, so that a call costs one operation and the rest is done once for all calls.
    """

    def __init__(self, shape, seed, device):
        batch, n, _, dim = shape
        generator = torch.Generator(device).manual_seed(seed + 1)
        signs = torch.randn(batch, n, n + dim, 1, generator=generator, device=device).sign_()
        self._column_signs = signs[:, :, :n]
        self._channel_signs = signs[:, :, n:]

    def sum_channels(self, output):
        self._channel_signs = self._channel_signs.to(output.dtype)
        return output @ self._channel_signs

    def sum_columns(self, channel_sums):
        """From a list of what `sum_channels` gave, a tensor of shape [calls, B, N]."""
        return (torch.stack(channel_sums).float() * self._column_signs).sum(dim=(3, 4))
