"""Run uv and a task's set-up commands to fill one environment."""

from __future__ import annotations

import glob
import json
import os
import shlex
import subprocess
import sys
import tempfile
import zipfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_coral import __version__
from pytest_coral.engine.options import Options
from pytest_coral.engine.variables import SDK_FOLDER, uv_program
from pytest_coral.errors import SetupError
from pytest_coral.sdk.coral.sandbox.policy import BOOT
from pytest_coral.sdk.coral.sandbox.tree import kill_group
from pytest_coral.sdk.coral.text import cut, ending

# uv does not read pip's settings, and many machines have only those.
_FROM_PIP = {
    "PIP_INDEX_URL": "UV_DEFAULT_INDEX",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS": "UV_FIND_LINKS",
    "PIP_CERT": "SSL_CERT_FILE",
}
_NOT_INHERITED = ("PYTHONPATH", "PYTHONHOME", "UV_PYTHON", "UV_SYSTEM_PYTHON", "CONDA_PREFIX")
# Without this, `pip` would be another Python's, and would install there.
_PIP = '#!/bin/sh\nexec {uv} pip "$@"\n'


class CommandFailed(SetupError):
    """A set-up command ended with a non-zero status."""


class Builder:
    def __init__(self, folder: Path, lock: int, options: Options) -> None:
        self.folder = folder
        self.python = str(folder / "bin" / "python")
        self._lock, self._options = lock, options
        self._env = {k: v for k, v in os.environ.items() if k not in _NOT_INHERITED}
        for pip_name, uv_name in _FROM_PIP.items():
            if value := os.environ.get(pip_name):
                links = ",".join(value.split()) if uv_name == "UV_FIND_LINKS" else value
                self._env.setdefault(uv_name, links)
        path = [folder / "bin", Path(uv_program()).parent, os.environ.get("PATH", os.defpath)]
        self._env |= {
            "VIRTUAL_ENV": str(folder),
            "UV_PROJECT_ENVIRONMENT": str(folder),
            "UV_COMPILE_BYTECODE": "1",  # the sandbox cannot write it later
            "PATH": os.pathsep.join(map(str, path)),
        }

    def create(self, python: str, commands: Sequence[str] = ()) -> None:
        """Make an empty environment. `python` is an interpreter, or a range of versions."""
        pyenv = os.environ.get("PYENV_ROOT")  # it may be another user's, which glob passes over
        versions = sorted(glob.glob(f"{pyenv}/versions/*/bin")) if pyenv else []
        path = os.pathsep.join([os.environ.get("PATH", os.defpath), *versions])
        seed = ["--seed"] if any("-m pip" in command for command in commands) else []
        self.uv("venv", "-q", "--no-project", *seed, "--python", python, self.folder, PATH=path)
        if not seed:
            for name in ("pip", "pip3"):
                (self.folder / "bin" / name).write_text(_PIP.format(uv=shlex.quote(uv_program())))
                (self.folder / "bin" / name).chmod(0o755)

    def uv(self, *words: object, cwd: Path | None = None, **env: str) -> None:
        argv = [uv_program(), *map(str, words)]
        self._run(argv, shlex.join(["uv", *argv[1:]]), cwd or self.folder, env)

    def install(self, *words: object, cwd: Path | None = None) -> None:
        self.uv("pip", "install", "--python", self.python, *words, cwd=cwd)

    def shell(self, command: str, cwd: Path) -> None:
        self._run(["/bin/sh", "-c", command], command, cwd, {})

    def describe(self) -> dict[str, Any]:
        argv = [self.python, "-I", BOOT, "coral.probe"]
        done = subprocess.run(argv, capture_output=True, text=True, cwd="/", check=False)
        if done.returncode:
            raise SetupError(f"The environment's Python does not start:\n{cut(done.stderr, 2000)}")
        facts: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
        return facts

    @contextmanager
    def sdk(self) -> Iterator[Path]:
        """Make `coral` mean our SDK to uv, whatever flags a command has: PyPI's is unrelated."""
        wheel = _write_sdk_wheel(self.folder)
        # uv splits this variable at spaces, which the cache's path may have.
        temp = "/tmp" if " " in tempfile.gettempdir() else None
        with tempfile.NamedTemporaryFile("w", suffix=".txt", dir=temp) as pin:
            pin.write(f"coral @ {wheel.as_uri()}\n")
            pin.flush()
            self._env["UV_OVERRIDE"] = f"{self._env.get('UV_OVERRIDE', '')} {pin.name}".strip()
            self._env["PIP_CONSTRAINT"] = pin.name
            yield wheel

    def _run(self, argv: list[str], shown: str, cwd: Path, env: dict[str, str]) -> None:
        say = self._options.setup_output or (lambda _: None)
        say(f"$ {shown}")
        last: deque[str] = deque(maxlen=60)
        # A file, since a pipe would stay open for as long as any daemon that the command starts.
        with tempfile.NamedTemporaryFile("ab") as log, open(log.name, errors="replace") as reader:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=self._env | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[self._lock],
                start_new_session=True,
            )
            try:
                for line in _follow(process, reader):
                    last.append(line)
                    say(line)
            except BaseException:
                kill_group(process.pid)
                process.wait()
                raise
        if process.returncode:
            output = cut("\n".join(last), 4000)
            raise CommandFailed(
                f"The set-up command `{shown}` {ending(process.returncode)}:\n{output}"
            )


def _follow(process: subprocess.Popen[bytes], log: Iterator[str]) -> Iterator[str]:
    """The lines of a log, as they are written, until the process has ended."""
    pending, running = "", True
    while running:
        try:
            process.wait(0.05)
            running = False
        except subprocess.TimeoutExpired:
            pass
        *lines, pending = (pending + "".join(log)).split("\n")
        yield from lines
    if pending:
        yield pending


def _write_sdk_wheel(folder: Path) -> Path:
    """A distribution named `coral` that points at the SDK, so the two are never out of step."""
    info = f"coral-{__version__}.dist-info"
    files = {
        "coral.pth": f"{SDK_FOLDER}\n",
        f"{info}/METADATA": (
            f"Metadata-Version: 2.1\nName: coral\nVersion: {__version__}\nRequires-Dist: pyyaml\n"
        ),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in (*files, f"{info}/RECORD"))
    path = folder / f"coral-{__version__}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


def python_for(requirements: Sequence[str]) -> str:
    """Our own interpreter where it meets every `requires-python`; else the range, for uv."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    wanted = ",".join(requirements)
    try:
        fits = ".".join(map(str, sys.version_info[:3])) in SpecifierSet(wanted)
    except InvalidSpecifier:
        raise SetupError(f"requires-python is not a range of versions: {wanted!r}.") from None
    return sys.executable if fits else wanted
