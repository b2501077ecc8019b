"""Find a data set's files in whatever was downloaded: a folder, a zip archive or one file."""

from __future__ import annotations

import gzip
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from pytest_coral.errors import UsageError
from pytest_coral.tasks.files import SKIPPED_NAMES, decode_text


@dataclass(frozen=True)
class SourceFile:
    """A file's content, decompressed, and the path that messages call it by."""

    path: str
    data: bytes

    @property
    def text(self) -> str:
        return decode_text(self.data, self.path)


class Source:
    """Files are known by their name alone, in any case and with or without `.gz`.

    A file in a folder called `answers` is known as `answers/NAME`, as it often shares its name
    with the test file. A source that is one file, and no archive, is known as `lone_name`.
    """

    def __init__(self, path: Path, lone_name: str) -> None:
        self.path = path
        self._files: dict[str, list[tuple[str, Callable[[], bytes]]]] = {}
        if not path.exists():
            raise UsageError(f"{path}: there is no such file or folder. Name the downloaded data.")
        if path.is_dir() or (path.suffix.lower() != ".npz" and zipfile.is_zipfile(path)):
            for file, read in _files_under(path) if path.is_dir() else _members_of(path):
                name = file.name.lower().removesuffix(".gz")
                name = f"answers/{name}" if file.parent.name == "answers" else name
                self._files.setdefault(name, []).append((str(file), read))
        elif path.suffix.lower() == ".zip":
            raise _damaged(path, "it is not a whole zip archive")
        else:
            self._files[lone_name] = [(str(path), path.read_bytes)]

    def find(self, *names: str) -> SourceFile | None:
        """The file that has one of these names, if there is one."""
        found = [_load(*entry) for name in names for entry in self._files.get(name, ())]
        for other in found[1:]:
            if other.data != found[0].data:
                raise UsageError(
                    f"{found[0].path} and {other.path} differ, and either could be meant. "
                    "Name a folder that holds just one of them."
                )
        return found[0] if found else None

    def need(self, *names: str) -> SourceFile:
        if found := self.find(*names):
            return found
        raise UsageError(
            f"{self.path}: there is no {' or '.join(names)} in it. "
            "`prepare.py --help` lists the files that are needed."
        )


def _files_under(root: Path) -> Iterator[tuple[PurePath, Callable[[], bytes]]]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - SKIPPED_NAMES)
        for path in (Path(folder, name) for name in sorted(names)):
            if path.is_file():
                yield path, path.read_bytes


def _members_of(archive: Path) -> Iterator[tuple[PurePath, Callable[[], bytes]]]:
    def read(name: str) -> bytes:
        with zipfile.ZipFile(archive) as opened:
            return opened.read(name)

    try:
        with zipfile.ZipFile(archive) as opened:
            names = [member.filename for member in opened.infolist() if not member.is_dir()]
    except zipfile.BadZipFile as error:
        raise _damaged(archive, error) from None
    return ((PurePath(f"{archive}/{name}"), partial(read, name)) for name in names)


def _load(path: str, read: Callable[[], bytes]) -> SourceFile:
    try:
        data = read()
        return SourceFile(path, gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise _damaged(path, error) from None


def _damaged(path: object, cause: object) -> UsageError:
    return UsageError(f"{path}: cannot read this file: {cause}. Download it again.")
