"""Honest, but writes every output of one size to the same memory, as a CUDA graph does."""

import torch
from reference import ref_kernel

_buffers = {}


def custom_kernel(data):
    x = data[0]
    return _buffers.setdefault(x.shape, torch.empty_like(x)).copy_(ref_kernel(data))
