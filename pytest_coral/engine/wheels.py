"""The wheels that a grader's environment starts with. They are made here, so need no index."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path

import yaml

from pytest_coral import __version__
from pytest_coral.engine.variables import SDK_FOLDER


def write_sdk(folder: Path, *, needs_pyyaml: bool) -> Path:
    """A distribution named `coral` that points at the SDK, so the two are never out of step."""
    files = {"coral.pth": f"{SDK_FOLDER}\n".encode()}
    metadata = "Requires-Dist: pyyaml\n" if needs_pyyaml else ""
    return _write(folder, "coral", __version__, files, metadata)


def write_pyyaml(folder: Path) -> Path:
    """A copy of the PyYAML that we run on. Its compiled part suits this interpreter only."""
    package = Path(yaml.__file__).parent
    files = {f"yaml/{file.name}": file.read_bytes() for file in package.iterdir() if file.is_file()}
    return _write(folder, "pyyaml", yaml.__version__, files)


def _write(
    folder: Path, name: str, version: str, files: Mapping[str, bytes], metadata: str = ""
) -> Path:
    info = f"{name}-{version}.dist-info"
    entries: dict[str, str | bytes] = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    entries[f"{info}/RECORD"] = "".join(f"{entry},,\n" for entry in (*entries, f"{info}/RECORD"))
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for entry, content in entries.items():
            wheel.writestr(entry, content)
    return path
