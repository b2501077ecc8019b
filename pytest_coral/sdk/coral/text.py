"""Text that goes into feedback."""

from __future__ import annotations

import os
import signal


def cut(text: str, size: int) -> str:
    """Shorten text to at most `size` characters by leaving out its middle."""
    if len(text) <= size:
        return text
    keep = size - 50
    head, tail = keep // 3, keep - keep // 3
    return f"{text[:head]}\n[... {len(text) - keep} characters cut ...]\n{text[-tail:]}"


def decode(data: bytes | bytearray) -> str:
    """A process's output as `text=True` gives it, with bytes that are not UTF-8 replaced."""
    return data.decode("utf-8", "replace").replace("\r\n", "\n").replace("\r", "\n")


def end_of(log: os.PathLike[str], size: int = 4000) -> str:
    """The end of a log, which usually has the cause of a failure."""
    with open(log, "rb") as file:
        file.seek(max(0, os.path.getsize(log) - size))
        return file.read().decode(errors="replace").strip()


def ending(status: int) -> str:
    """Say how a process ended, given its status as `subprocess` reports one."""
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name} ({signal.strsignal(-status)})"
    except ValueError:
        return f"was killed by signal {-status}"


def size(count: int) -> str:
    """A number of bytes as task.yaml spells it."""
    for unit, power in (("GB", 30), ("MB", 20), ("KB", 10)):
        if count >= 2**power:
            return f"{count / 2**power:.4g}{unit}"
    return f"{count}B"


def timed_out(seconds: float) -> str:
    return f"Evaluation timed out after {seconds:g}s"
