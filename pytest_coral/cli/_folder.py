"""Find the folder of the history as pytest would, without the time that importing it takes."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

_FILES = "pytest.toml .pytest.toml pytest.ini .pytest.ini pyproject.toml tox.ini setup.cfg"
_SETTING = re.compile(r"""^coral_dir\s*[=:]\s*(?:"([^"]+)"|'([^']+)'|(\S.*?)\s*$)""", re.MULTILINE)


def coral_dir(given: str | Path | None = None) -> Path:
    """The folder given, else the nearest ini option `coral_dir`, else `.coral`."""
    if given:
        return Path(given)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for name in _FILES.split():
            with suppress(OSError):
                text = (folder / name).read_text("utf-8", "replace")
                if found := _SETTING.search(text):
                    return folder / found[found.lastindex or 0]
                if "pytest." in name or re.search(r"^\[(tool[.:])?pytest", text, re.MULTILINE):
                    return Path(".coral")
    return Path(".coral")
