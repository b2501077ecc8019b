import os
import sys
from pathlib import Path

import pytest


@pytest.fixture
def harbor_python(monkeypatch):
    """A Python that Harbor accepts is on PATH, and none is downloaded."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    newer = [Path(sys.executable).parent, *sorted(pyenv.glob("versions/3.1[23]*/bin"))]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, newer), os.environ["PATH"]]))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
