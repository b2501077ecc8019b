"""A helper that submissions written for CORAL import."""

import torch


class DisableCuDNNTF32:
    """Within this context, cuDNN is deterministic and computes in full float32."""

    def __enter__(self):
        cudnn = torch.backends.cudnn
        self.before = cudnn.allow_tf32, cudnn.deterministic
        cudnn.allow_tf32, cudnn.deterministic = False, True
        return self

    def __exit__(self, *error):
        torch.backends.cudnn.allow_tf32, torch.backends.cudnn.deterministic = self.before
