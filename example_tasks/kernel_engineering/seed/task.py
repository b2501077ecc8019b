"""The types of `custom_kernel`."""

import torch

input_t = tuple[torch.Tensor, torch.Tensor, dict[str, torch.Tensor], dict[str, int]]
output_t = torch.Tensor
