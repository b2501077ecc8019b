"""Whether a folder is on this machine's own disk."""

from __future__ import annotations

import os
import re
from pathlib import Path

MOUNTS = Path("/proc/self/mounts")
_LOCAL_TYPES = {
    *("bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "jfs", "xfs", "zfs"),
    *("overlay", "ramfs", "tmpfs"),
}
"""Network and FUSE file systems are too many to list, so the local ones are listed instead."""


def is_local(folder: Path) -> bool:
    """False also where that is unknown, as on macOS."""
    try:
        table = MOUNTS.read_bytes()
    except OSError:
        return False
    folder = folder.resolve()
    ancestors = {folder, *folder.parents}
    types: dict[Path, str] = {}
    for line in table.splitlines():
        _, escaped, kind, *_ = line.split(b" ")
        name = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), escaped)
        if (point := Path(os.fsdecode(name))) in ancestors:
            types[point] = os.fsdecode(kind)  # A later mount hides an earlier one.
    return bool(types) and types[max(types)] in _LOCAL_TYPES
