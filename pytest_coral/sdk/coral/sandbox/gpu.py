"""The program of a trial launch: open the GPU as a submission would, or exit with the reason."""

from __future__ import annotations

import ctypes
import os
import sys


def main(*devices: str) -> None:
    if any(os.path.basename(device).startswith("nvidia") for device in devices):
        _start_cuda()
        return
    for device in devices:
        try:
            if not os.path.isdir(device):
                os.close(os.open(device, os.O_RDWR))
        except OSError as error:
            sys.exit(f"{device} cannot be opened ({error.strerror}). Check its group and its mode")


def _start_cuda() -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        sys.exit(f"{error}. Install NVIDIA's driver, or add its folder to LD_LIBRARY_PATH")
    if code := driver.cuInit(0):
        sys.exit(f"cuInit returned {code}. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES")
