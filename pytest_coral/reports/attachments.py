"""What a grader left in its logs folder, read for a page: no link followed, within a budget."""

from __future__ import annotations

import base64
import os
import stat
from dataclasses import dataclass

MAX_IMAGE_BYTES = 2 * 2**20
MAX_FILES = 40
_MAX_TEXT_BYTES = 32 * 2**10
_MAX_DEPTH = 6
_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}
_NO_LINKS = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)

Files = list[dict[str, object]]


@dataclass
class Attachments:
    """Reads logs folders until `budget` bytes are spent; after that, files are only named."""

    budget: int = 20 * 2**20

    def read(self, folder: str | os.PathLike[str] | None) -> Files:
        """Each file as {name, size}, with `text` or `image` (a data URL) where it can be shown."""
        files: Files = []
        if folder is not None and os.open in os.supports_dir_fd:
            self._visit(os.fspath(folder), None, "", files)
        return files

    def _visit(self, path: str, parent: int | None, name: str, files: Files) -> None:
        try:
            descriptor = os.open(path, _NO_LINKS, dir_fd=parent)
        except (OSError, ValueError):
            return  # A link, or logs that were pruned or are on another machine.
        try:
            info = os.fstat(descriptor)
            if stat.S_ISREG(info.st_mode) and parent is not None:
                content = self._content(descriptor, name, info.st_size)
                files.append({"name": name, "size": info.st_size, **content})
            elif stat.S_ISDIR(info.st_mode) and name.count("/") < _MAX_DEPTH:
                with os.scandir(descriptor) as found:
                    children = sorted((e.is_dir(follow_symlinks=False), e.name) for e in found)
                for _, child in children:
                    if len(files) < MAX_FILES:
                        self._visit(child, descriptor, f"{name}/{child}".lstrip("/"), files)
        finally:
            os.close(descriptor)

    def _content(self, descriptor: int, name: str, size: int) -> dict[str, str]:
        if self.budget <= 0:
            return {}
        head = os.pread(descriptor, _MAX_TEXT_BYTES, 0)
        if kind := _image_kind(name, head):
            if size > min(MAX_IMAGE_BYTES, self.budget):
                return {}
            encoded = base64.b64encode(os.pread(descriptor, size, 0)).decode()
            self.budget -= len(encoded)
            return {"image": f"data:image/{kind};base64,{encoded}"}
        if b"\0" in head:
            return {}
        if size > _MAX_TEXT_BYTES:
            half = _MAX_TEXT_BYTES // 2
            gap = f"\n[... {size - 2 * half:,} bytes left out ...]\n".encode()
            head = head[:half] + gap + os.pread(descriptor, half, size - half)
        self.budget -= len(head)
        return {"text": head.decode(errors="replace")}


def _image_kind(name: str, head: bytes) -> str | None:
    """By content. An SVG is safe too: in an <img>, it runs no script and fetches nothing."""
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "webp"
    if name.lower().endswith(".svg") and b"<svg" in head:
        return "svg+xml"
    return next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)
