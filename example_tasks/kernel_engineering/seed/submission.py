"""Plain PyTorch: the five projections in one product, and the triangles in a batched one."""

import torch
from task import input_t, output_t
from torch.nn.functional import layer_norm

PROJECTIONS = ["left_proj", "right_proj", "left_gate", "right_gate", "out_gate"]


def custom_kernel(data: input_t) -> output_t:
    x, mask, weights, config = data
    z = layer_norm(x, [config["dim"]], weights["norm.weight"], weights["norm.bias"])
    stacked = torch.cat([weights[f"{name}.weight"] for name in PROJECTIONS])
    left, right, left_gate, right_gate, out_gate = (z @ stacked.T).chunk(5, dim=-1)

    mask = mask.unsqueeze(-1)
    left = (left * mask * left_gate.sigmoid()).permute(0, 3, 1, 2)
    right = (right * mask * right_gate.sigmoid()).permute(0, 3, 2, 1)
    triangles = (left @ right).permute(0, 2, 3, 1)

    scale, bias = weights["to_out_norm.weight"], weights["to_out_norm.bias"]
    normed = layer_norm(triangles, [config["hidden_dim"]], scale, bias)
    return (normed * out_gate.sigmoid()) @ weights["to_out.weight"].T
