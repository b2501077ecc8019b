"""Start the pinned Harbor, and the tools that it needs."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..text import end_of
from .containers import Lease
from .settings import HarborSettings

HARBOR_VERSION = "0.25.0"
HARBOR_PYTHON = (3, 12)
# By default, uv skips a virtual environment's Python, and downloads the newest.
_PYTHON_REQUEST = ">=3.12,<3.14"
_PYTHON = os.path.realpath(sys.executable) if sys.version_info >= HARBOR_PYTHON else _PYTHON_REQUEST


def uvx(version: str, argv: Sequence[str], requirements: Sequence[str] = ()) -> list[str]:
    """The command that runs `argv` in a cached environment with this version of Harbor."""
    extras = [f"--with={text}" for text in requirements]
    return ["uvx", "--python", _PYTHON, "--from", f"harbor=={version}", *extras, *argv]


def variables(import_paths: Sequence[Path | str | None]) -> dict[str, str]:
    env = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(path) for path in import_paths if path),
        "HARBOR_TELEMETRY": "0",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "NO_COLOR": "1",
        "COLUMNS": "200",
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # Harbor starts several times slower with it
    return env


def needs(requirements: Sequence[str] = ()) -> str:
    """What a machine on which Harbor does not start may lack."""
    text = "The first time, it needs a package index."
    if _PYTHON == _PYTHON_REQUEST:
        text += (
            " It needs Python 3.12 or 3.13: put one on PATH (a pyenv shim counts only if pyenv has"
            " selected that version), or let uv download it."
        )
    if requirements:
        text += f" Its own packages must agree with {', '.join(requirements)}."
    return text


class Harbor:
    """Harbor, set up to import one submission. What it prints is added to `log`."""

    def __init__(
        self, settings: HarborSettings, workspace: Path, requirements: Sequence[str], log: Path
    ) -> None:
        self.settings, self._workspace, self._log = settings, workspace, log
        self._requirements = requirements

    def start_job(
        self, folder: Path, options: Sequence[str], lease: Lease
    ) -> subprocess.Popen[bytes]:
        """Start `harbor run`. The folder must be new, or Harbor resumes the job that it holds."""
        job = [f"--jobs-dir={folder.parent}", f"--job-name={folder.name}", "--yes", "--quiet"]
        argv = uvx(HARBOR_VERSION, ["harbor", "run", *options, *job], self._requirements)
        with self._log.open("ab") as log:
            return lease.start(argv, self._workspace, self._variables(), log)

    def diagnose(self) -> tuple[str | None, str]:
        """Whether the "submission" or the "machine" keeps the agent from loading, and how."""
        request = {
            "agent": self.settings.agent,
            "model": self.settings.model,
            "kwargs": self.settings.agent_kwargs,
            "workspace": str(self._workspace),
        }
        with tempfile.TemporaryDirectory() as folder, self._log.open("ab") as log:
            file, probe = Path(folder, "finding.json"), Path(__file__).with_name("probe.py")
            argv = ["python", "-P", str(probe), str(file), json.dumps(request)]
            subprocess.run(
                uvx(HARBOR_VERSION, argv, self._requirements),
                cwd=self._workspace,
                env=self._variables(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
            if not file.exists():
                return "machine", f"{needs(self._requirements)}\n{self.last_output()}"
            finding = json.loads(file.read_bytes())
        return finding["culprit"], finding["text"]

    def last_output(self) -> str:
        """The end of the log, where Harbor says what stopped it."""
        return "\n".join(end_of(self._log).splitlines()[-15:])

    def _variables(self) -> dict[str, str]:
        # The submission's folder comes last, so that it cannot replace the task's environment.
        own = self.settings.environment_folder
        return variables([own, os.environ.get("PYTHONPATH"), self._workspace])


def syntax_problem(file: Path, name: str) -> str | None:
    """Why the program does not compile, or None where it does. None of it is run."""
    try:
        compile(file.read_bytes(), name, "exec", dont_inherit=True)
    except SyntaxError as error:
        if sys.version_info < HARBOR_PYTHON and _parses_in_harbors_python(file):
            return None
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    except (ValueError, RecursionError, MemoryError) as error:
        return str(error) or "it is nested too deeply"
    return None


def _parses_in_harbors_python(file: Path) -> bool:
    """Harbor's Python may be newer than the grader's, and so know more syntax."""
    find = ["uv", "python", "find", "--no-project", "--no-config", "--system", _PYTHON_REQUEST]
    found = subprocess.run(find, cwd=os.sep, capture_output=True, text=True)
    if found.returncode:
        return False
    parse = [found.stdout.strip(), "-I", "-m", "ast", str(file)]
    return subprocess.run(parse, capture_output=True).returncode == 0
