"""Reading, writing, copying, digesting and removing files, with the awkward cases in one place."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import io
import json
import os
import stat
import time
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, SetupError, UsageError

SKIPPED_NAMES = frozenset(
    {".git", ".venv", ".coral", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
    | {".hypothesis", ".tox", ".nox", ".ipynb_checkpoints", ".DS_Store"}
)
"""Version control, environments and caches: never copied, and part of no digest."""

Status = tuple[int, int, int, int, int, int]

_CHUNK = 2**20
_LARGE_FILE = 16 * 2**20
_MAX_REMEMBERED = 200_000
_MAX_OPEN_FOLDERS = 32
_digests: dict[Status, str] = {}


def read_text(path: Path, max_bytes: int | None = None) -> str:
    """Read a user's text file, whatever its BOM, Unicode encoding and line ends."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise InvalidTaskError(f"{path}: this is not a plain file. Name a text file.")
        with open(path, "rb") as stream:
            data = stream.read(-1 if max_bytes is None else max_bytes + 1)
    except OSError as error:
        raise InvalidTaskError(
            f"{path}: cannot read this file: {error.strerror}. Check its path and permissions."
        ) from None
    if max_bytes is not None and len(data) > max_bytes:
        raise InvalidTaskError(
            f"{path}: the file is over {max_bytes / 2**20:g} MB. Move bulky data to another file."
        )
    return decode_text(data, path)


def decode_text(data: bytes, path: Path | str, *, may_be_cut: bool = False) -> str:
    """Decode Unicode text as `json.loads` does bytes, with every line end as a newline."""
    encoding = json.detect_encoding(data)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    try:
        return decoder.decode(data, final=not may_be_cut)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidTaskError(
            f"{path}:{line}: byte 0x{error.object[error.start]:02x} is not valid "
            f"{error.encoding.upper()}. Save the file with the UTF-8 encoding."
        ) from None


def write_atomic(path: Path, data: str | bytes) -> None:
    """Replace a file in one step, making its folder: a reader sees the old file or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:64]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            stream.write(data.encode() if isinstance(data, str) else data)
        os.replace(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def need_new_folder(path: Path) -> None:
    """Raise UsageError unless a command may fill this folder: it is absent, or empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists and is not an empty folder. Name a new one.")


def cache_folder() -> Path:
    """Where environments and digests are cached. It may not exist yet."""
    if chosen := os.environ.get("CORAL_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("pytest-coral", appauthor=False)


def bytes_digest(data: bytes) -> str:
    """The digest that `file_digest` gives for a file with this content."""
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def status_of(info: os.stat_result) -> Status:
    """What changes when a file does. No user can set the change time back."""
    return info.st_dev, info.st_ino, info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def current_status(path: Path | str) -> Status | None:
    """The status of a file, or None if it cannot be reached."""
    try:
        return status_of(os.stat(path))
    except OSError:
        return None


def is_settled(info: os.stat_result, now_ns: int) -> bool:
    """Whether any edit after `now_ns` must show in the status.

    File times move in ticks, of a few milliseconds or of whole seconds, so a second edit within
    the tick of the first leaves them as they were.
    """
    tick = 30_000_000 if info.st_ctime_ns % 1_000_000_000 else 2_100_000_000
    return info.st_ctime_ns + tick < now_ns


def file_digest(path: Path | str) -> str:
    """Return "sha256:…" of a file's content, which is read again only when its status changes."""
    if known := _digests.get(status_of(os.stat(path))):
        return known
    now = time.time_ns()
    with open(path, "rb", buffering=0) as stream:
        info = os.fstat(stream.fileno())
        status = status_of(info)
        cached = _cached_digest_path(status) if info.st_size >= _LARGE_FILE else None
        digest = _read_cached_digest(cached) if cached else None
        if digest is None:
            hasher = hashlib.sha256()
            while chunk := stream.read(min(_CHUNK, info.st_size + 4096)):
                hasher.update(chunk)
            digest = f"sha256:{hasher.hexdigest()}"
            if not is_settled(info, now) or status_of(os.fstat(stream.fileno())) != status:
                return digest
            if cached:
                with contextlib.suppress(OSError):  # A cache that is read-only costs only time.
                    write_atomic(cached, digest)
    if len(_digests) >= _MAX_REMEMBERED:
        _digests.clear()
    _digests[status] = digest
    return digest


def _cached_digest_path(status: Status) -> Path:
    return cache_folder() / "digests" / "-".join(f"{number:x}" for number in status)


def _read_cached_digest(cached: Path) -> str | None:
    try:
        digest = cached.read_text("ascii", "replace")
    except OSError:
        return None
    return digest if digest.startswith("sha256:") and len(digest) == 71 else None


def copy_file(source: Path | str, target: Path | str, executable: bool) -> os.stat_result:
    """Copy to a file that the user may write, and return the source's status after the copy."""
    reader = os.open(source, os.O_RDONLY | os.O_NONBLOCK)
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW
        writer = os.open(target, flags, 0o755 if executable else 0o644)
        try:
            _copy_content(reader, writer)
        finally:
            os.close(writer)
        return os.fstat(reader)
    finally:
        os.close(reader)


def _copy_content(reader: int, writer: int) -> None:
    if hasattr(os, "copy_file_range"):
        # Some file systems share the blocks. Others refuse, and the loop below carries on.
        with contextlib.suppress(OSError):
            while os.copy_file_range(reader, writer, 2**30):
                pass
    while chunk := os.read(reader, 2**16):
        while chunk:
            chunk = chunk[os.write(writer, chunk) :]


def copy_tree(source: Path, target: Path) -> None:
    """Copy a task's own file or folder to `target`, following its links.

    Dangling links, links back to a folder above, special files and caches are left out.
    """
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _copy(str(source), str(target), os.stat(source), ())
    except OSError as error:
        raise SetupError(
            f"Cannot copy {error.filename or source}: {error.strerror}. "
            "Check its permissions and the free disk space."
        ) from None


def _copy(source: str, target: str, info: os.stat_result, above: tuple[object, ...]) -> None:
    identity = (info.st_dev, info.st_ino)
    if stat.S_ISREG(info.st_mode):
        copy_file(source, target, bool(info.st_mode & stat.S_IXUSR))
    elif stat.S_ISDIR(info.st_mode) and identity not in above:
        with contextlib.suppress(FileExistsError):
            os.mkdir(target)
        with os.scandir(source) as found:
            entries = [entry for entry in found if entry.name not in SKIPPED_NAMES]
        for entry in entries:
            if not entry.is_symlink() or os.path.exists(entry.path):
                _copy(entry.path, f"{target}/{entry.name}", entry.stat(), (*above, identity))


def remove_tree(path: Path | str) -> None:
    """Remove a file or a folder, if it exists, however a submission left it. No link is followed.

    Very deep folders are first moved up to the top, so that neither the stack, the
    number of open files nor the length of a path sets a limit.
    """
    try:
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
        top = _open_folder(os.fspath(path), None)
    except FileNotFoundError:
        return
    try:
        while _empty(top, top, 0):
            pass
    finally:
        os.close(top)
    with contextlib.suppress(FileNotFoundError):
        os.rmdir(path)


def _open_folder(name: str, parent: int | None) -> int:
    flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
    try:
        folder = os.open(name, flags, dir_fd=parent)
    except PermissionError:
        os.chmod(name, 0o700, dir_fd=parent)
        folder = os.open(name, flags, dir_fd=parent)
    if os.fstat(folder).st_mode & 0o700 != 0o700:
        os.fchmod(folder, 0o700)
    return folder


def _empty(folder: int, top: int, depth: int) -> bool:
    """Empty a folder, and say whether anything was moved to `top` instead of being removed."""
    with os.scandir(folder) as found:
        entries = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in found]
    moved = False
    for name, is_folder in entries:
        with contextlib.suppress(FileNotFoundError):  # Another process is clearing up too.
            if not is_folder:
                os.unlink(name, dir_fd=folder)
                continue
            with contextlib.suppress(OSError):  # Most are empty, and need not be opened.
                os.rmdir(name, dir_fd=folder)
                continue
            inner = _open_folder(name, folder)
            try:
                if depth < _MAX_OPEN_FOLDERS:
                    moved |= _empty(inner, top, depth + 1)
                    os.rmdir(name, dir_fd=folder)
                else:
                    os.rename(name, os.urandom(12).hex(), src_dir_fd=folder, dst_dir_fd=top)
                    moved = True
            finally:
                os.close(inner)
    return moved
