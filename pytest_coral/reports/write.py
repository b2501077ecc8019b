"""The files that a run's report goes to: checked before grading, and written atomically."""

from __future__ import annotations

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from pytest_coral.errors import UnavailableError, UsageError
from pytest_coral.results.folder import make_coral_dir
from pytest_coral.results.report import Report
from pytest_coral.tasks.files import write_atomic


@dataclass(frozen=True)
class Targets:
    """Where each kind of report goes, if it is wanted."""

    json: Path | None = None
    html: Path | None = None
    markdown: Path | None = None

    def check(self) -> None:
        """Raise UsageError now for a path that could not be written after hours of grading."""
        seen: dict[str, str] = {}
        for kind, path in self._wanted():
            try:
                if path.is_dir():
                    raise UsageError(f"{path}: this is a folder. Name the {kind} report's file.")
                if _is_device(path):
                    continue
                if (other := seen.setdefault(os.path.realpath(path), kind)) != kind:
                    raise UsageError(f"{path}: the {other} and {kind} reports need a file each.")
                _make_folder(path.parent)
                probe = Path(os.path.realpath(path)).with_name(f".coral-{os.urandom(6).hex()}")
                try:
                    probe.write_bytes(b"\n")
                finally:
                    probe.unlink(missing_ok=True)
            except OSError as error:
                raise UsageError(_error_message(kind, path, error)) from None

    def write(self, report: Report) -> None:
        """Write all that can be written, then raise UnavailableError if any could not."""
        errors = []
        for kind, path in self._wanted():
            data = _render(kind, report)
            try:
                if _is_device(path):
                    path.write_bytes(data)
                else:
                    _make_folder(path.parent)
                    write_atomic(Path(os.path.realpath(path)), data)
            except OSError as error:
                errors.append(_error_message(kind, path, error))
        if errors:
            raise UnavailableError("\n".join(errors))

    def _wanted(self) -> list[tuple[str, Path]]:
        paths = {"JSON": self.json, "Markdown": self.markdown, "HTML": self.html}
        return [(kind, Path(path)) for kind, path in paths.items() if path is not None]


def _render(kind: str, report: Report) -> bytes:
    if kind == "JSON":
        return report.to_json_bytes()
    # Imported on demand, as Jinja is slow to load.
    text: str = import_module(f"pytest_coral.reports.{kind.lower()}").render(report)
    return text.encode()


def _is_device(path: Path) -> bool:
    """Such as /dev/null or a pipe, which must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _make_folder(folder: Path) -> None:
    if folder.name == ".coral":
        make_coral_dir(folder)
    else:
        folder.mkdir(parents=True, exist_ok=True)


def _error_message(kind: str, path: Path, error: OSError) -> str:
    blocked = isinstance(error, FileExistsError | NotADirectoryError)
    cause = "a file is in the place of its folder" if blocked else error.strerror
    return (
        f"{path}: the {kind} report cannot be written ({cause}). "
        "Check that the disk has room and that the folder can be written, or choose another path."
    )
