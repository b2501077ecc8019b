"""A Harbor environment with no container: each trial gets a scratch folder for a root.

It isolates nothing. Harbor imports this file; the tests do not.
"""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

CONTAINER_PATH = re.compile(r"(?<![\w/.$-])/(?=(?:app|logs|tests|solution|tmp)\b)")


class Scratch(BaseEnvironment):
    root = None

    @staticmethod
    def type():
        return "scratch"

    def _validate_definition(self):
        pass

    async def start(self, force_build):
        if (self.environment_dir / "broken").exists():
            raise RuntimeError("the image could not be built")
        self.root = Path(tempfile.mkdtemp(dir=os.environ["HARBOR_TEST_SCRATCH"]))
        for name in ("app", "tests", "tmp", "logs/agent", "logs/verifier", "logs/artifacts"):
            (self.root / name).mkdir(parents=True)

    async def stop(self, delete):
        if self.root:
            await self.exec("tmux kill-server")  # the trial's own: see TMUX_TMPDIR below
            shutil.rmtree(self.root, ignore_errors=True)
            self.root = None

    def _inside(self, path):
        return self.root / str(path).lstrip("/")

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._inside(target_path))

    async def download_file(self, source_path, target_path):
        shutil.copy(self._inside(source_path), target_path)

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._inside(target_dir), dirs_exist_ok=True)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._inside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        own = dict.fromkeys(("ROOT", "HOME", "TMUX_TMPDIR"), str(self.root))
        process = await asyncio.create_subprocess_exec(
            *("bash", "-c", CONTAINER_PATH.sub(f"{self.root}/", command)),
            cwd=self._inside(cwd or "/app"),
            env={"PATH": os.defpath, "LANG": "C.UTF-8", **(self._merge_env(env) or {}), **own},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        try:
            stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        except (TimeoutError, asyncio.CancelledError):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        return ExecResult(
            stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode
        )
