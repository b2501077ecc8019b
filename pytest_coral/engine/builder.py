"""Run uv and a task's set-up commands to fill one environment."""

from __future__ import annotations

import csv
import glob
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from pytest_coral.engine.indexes import from_pip, index_problem, redact
from pytest_coral.engine.interpreter import Environment
from pytest_coral.engine.output import Printers
from pytest_coral.engine.variables import uv_program
from pytest_coral.engine.wheels import write_sdk
from pytest_coral.errors import SetupError
from pytest_coral.sdk.coral.sandbox.policy import BOOT
from pytest_coral.sdk.coral.sandbox.tree import kill_group
from pytest_coral.sdk.coral.text import cut, ending

_NOT_INHERITED = (
    *("PYTHONPATH", "PYTHONHOME", "CONDA_PREFIX"),
    *("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_PROJECT", "UV_WORKING_DIR"),
)
# With uv's defaults, an index that never answers takes two minutes to report.
_SHORT_WAIT = {"UV_HTTP_TIMEOUT": "10", "UV_HTTP_RETRIES": "1"}
_SLOW_DOWNLOAD = re.compile(r"(?s)\.(whl|tar\.gz|zip)\b.*(timed out|timeout)")
# uv takes settings from its working folder and those above, which might be a submission's.
_NO_PROJECT = Path("/")
# Without this, `pip` would be another Python's, and would install there.
_PIP = '#!/bin/sh\nexec {uv} pip "$@"\n'


class CommandFailed(SetupError):
    """A set-up command ended with a non-zero status."""

    output = ""


class Builder:
    def __init__(self, folder: Path, lock: int, printers: Printers, *, cached: bool = True) -> None:
        """`cached` says whether uv may use its own cache of packages."""
        self.folder = folder
        self.python = str(folder / "bin" / "python")
        self._lock, self._printers = lock, printers
        self._env = {k: v for k, v in os.environ.items() if k not in _NOT_INHERITED}
        if settings := self._env.get("UV_CONFIG_FILE"):
            self._env["UV_CONFIG_FILE"] = os.path.abspath(settings)
        if not cached:
            self._env["UV_NO_CACHE"] = "1"
        path = [folder / "bin", Path(uv_program()).parent, os.environ.get("PATH", os.defpath)]
        self._env |= {
            "VIRTUAL_ENV": str(folder),
            "UV_PROJECT_ENVIRONMENT": str(folder),
            "UV_COMPILE_BYTECODE": "1",  # the sandbox cannot write it later
            "UV_NO_WRAP": "1",  # its messages and URLs are matched line by line
            "PATH": os.pathsep.join(map(str, path)),
        }

    def create(self, python: str, commands: Sequence[str] = ()) -> None:
        """Make an empty environment. `python` is an interpreter, or a range of versions."""
        pyenv = os.environ.get("PYENV_ROOT")  # glob skips it if it is not readable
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
        run = partial(self._run, argv, shlex.join(["uv", *argv[1:]]), cwd or _NO_PROJECT)
        short_wait = {name: value for name, value in _SHORT_WAIT.items() if name not in self._env}
        try:
            run(short_wait | env)
        except CommandFailed as error:
            # A mirror may be silent for long while it fetches a large file for the first time.
            if not (short_wait and _SLOW_DOWNLOAD.search(error.output)):
                raise
            run(env)

    def install(self, *words: object, cwd: Path | None = None) -> None:
        self.uv("pip", "install", "--python", self.python, *words, cwd=cwd)

    def shell(self, command: str, cwd: Path) -> None:
        self._run(["/bin/sh", "-c", command], command, cwd, {})

    def linked_damaged_files(self) -> bool:
        """Whether a package's file is still a link into uv's cache, and shorter than recorded.

        uv installs hard links, so a file that was cut short in one environment is so in the next.
        """
        sites = [self.folder, *self.folder.glob("lib/*/site-packages")]
        for record in (file for site in sites for file in site.glob("*.dist-info/RECORD")):
            for row in csv.reader(record.read_text("utf-8", "replace").splitlines()):
                with suppress(OSError, ValueError, IndexError):  # set-up may have removed it
                    status = (record.parent.parent / row[0]).stat()
                    if status.st_nlink > 1 and status.st_size < int(row[2]):
                        return True
        return False

    def describe(self) -> Environment:
        argv = [self.python, "-I", BOOT, "coral.probe"]
        done = subprocess.run(argv, capture_output=True, text=True, cwd="/", check=False)
        if done.returncode:
            raise SetupError(f"The environment's Python does not start:\n{cut(done.stderr, 2000)}")
        return Environment(**json.loads(done.stdout.splitlines()[-1]))

    @contextmanager
    def sdk(self, *, needs_pyyaml: bool = True) -> Iterator[Path]:
        """Make `coral` mean our SDK to uv, whatever flags a command has: PyPI's is unrelated."""
        wheel = write_sdk(self.folder, needs_pyyaml=needs_pyyaml)
        with self.text_file([f"coral @ {wheel.as_uri()}"]) as pin:
            before = self._env.copy()
            self._env["UV_OVERRIDE"] = f"{self._env.get('UV_OVERRIDE', '')} {pin}".strip()
            self._env["PIP_CONSTRAINT"] = pin
            try:
                yield wheel
            finally:
                self._env = before

    @contextmanager
    def text_file(self, lines: Sequence[str]) -> Iterator[str]:
        """A temporary file for uv, which splits some paths at spaces. The cache's may have one."""
        temp = "/tmp" if " " in tempfile.gettempdir() else None
        with tempfile.NamedTemporaryFile("w", suffix=".txt", dir=temp) as file:
            file.write("".join(f"{line}\n" for line in lines))
            file.flush()
            yield file.name

    def _run(self, argv: list[str], shown: str, cwd: Path, env: dict[str, str]) -> None:
        say = self._printers.setup or (lambda _: None)
        shown = redact(shown)
        say(f"$ {shown}")
        last: deque[str] = deque(maxlen=60)
        # A file, since a pipe would stay open for as long as any daemon that the command starts.
        with tempfile.NamedTemporaryFile("ab") as log, open(log.name, errors="replace") as reader:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=self._env | from_pip(self._env, cwd) | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[self._lock],
                start_new_session=True,
            )
            # Ctrl-C raises only in the main thread. In any other, this runs when Python exits.
            kill = weakref.finalize(process, _kill, process.pid, os.getpid())
            try:
                for line in map(redact, _follow(process, reader)):
                    last.append(line)
                    say(line)
            except BaseException:
                kill()
                process.wait()
                raise
            kill.detach()
        if process.returncode:
            output = cut("\n".join(last), 4000)
            lines = [f"The set-up command `{shown}` {ending(process.returncode)}:", output]
            if "No space left on device" in output:
                lines.append(
                    "Free some disk space, or move TMPDIR, CORAL_CACHE_DIR or UV_CACHE_DIR."
                )
            failure = CommandFailed("\n".join(filter(None, [index_problem(output), *lines])))
            failure.output = output
            raise failure


def _kill(group: int, owner: int) -> None:
    if os.getpid() == owner:  # a fork that exits must not end its parent's command
        kill_group(group)


def _follow(process: subprocess.Popen[bytes], log: Iterator[str]) -> Iterator[str]:
    """The lines of a log, as they are written, until the process has ended."""
    pending = ""
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.05)
        *lines, pending = (pending + "".join(log)).split("\n")
        yield from lines
    if pending:
        yield pending


def python_for(requirements: Sequence[str]) -> str:
    """Our own interpreter where it meets every `requires-python`; else the range, for uv."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    wanted = ",".join(requirements)
    try:
        fits = ".".join(map(str, sys.version_info[:3])) in SpecifierSet(wanted)
    except InvalidSpecifier:
        raise SetupError(f"requires-python is not a range of versions: {wanted!r}.") from None
    return sys.executable if fits else wanted
