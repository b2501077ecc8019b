"""Run one trial of a task folder. This script runs in Harbor's own Python.

It takes a request as JSON. Harbor leaves its results in the trial's folder; what only this script
knows goes into the request's `notes` file.
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from harbor.agents.agent_auth_resolution import MissingModelCredentialError
from harbor.agents.base import BaseAgent
from harbor.agents.factory import AgentFactory
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.docker.docker import DockerEnvironment
from harbor.models.task.task import Task
from harbor.models.trial.config import TrialConfig
from harbor.trial.hooks import TrialEvent
from harbor.trial.trial import Trial

_CLEAN_UP_SECONDS = 60
_SHOW_REPORT = "[ -f /logs/verifier/ctrf.json ] && head -c 4096 /logs/verifier/ctrf.json"
_RUNS_SETUP = re.compile(r"bash .*/setup\.sh'?")
_MARK = "/tmp/.coral-started"
# An install writes thousands of files, so of Python's packages only the top modules are listed.
_LIST_NEW_FILES = f"""
find / '(' -path /proc -o -path /sys -o -path /dev -o -path /solution -o -path /logs/agent \
  -o -name site-packages -o -name dist-packages -o -name node_modules -o -name '.?*' ')' -prune \
  -o -type f -newer {_MARK} -print 2>/dev/null | head -n 2000 |
while read -r file; do if [ -x "$file" ]; then echo "x $file"; else echo "- $file"; fi; done
find / '(' -path /proc -o -path /sys -o -path '*-packages/*/*/*' ')' -prune -o -type f \
  -path '*-packages/*.py' '(' ! -path '*-packages/*/*' -o -name __init__.py ')' \
  -newer {_MARK} -print 2>/dev/null | head -n 500 | sed 's/^/- /'
"""


class ScriptAgent(BaseAgent):  # type: ignore[misc]
    """Runs a folder's `solve.sh` at each step, or its `steps/NAME/solve.sh` where it has one."""

    def __init__(self, folder: str, steps: list[str], **options: object) -> None:
        super().__init__(**options)
        self._folder, self._steps = Path(folder), iter(steps)

    @staticmethod
    def name() -> str:
        return "script"

    def version(self) -> None:
        return None

    async def setup(self, environment: BaseEnvironment) -> None:
        await environment.upload_dir(self._folder, "/submission")
        # A copy of solution/ looks for its other files there.
        if os.listdir(self._folder) != ["solve.sh"]:
            await environment.exec("[ -e /solution ] || ln -s /submission /solution", user="root")

    async def run(self, instruction: str, environment: BaseEnvironment, context: object) -> None:
        step = next(self._steps)
        script = f"steps/{step}/solve.sh"
        if not (self._folder / script).is_file():
            script = "solve.sh"
        env = {"DEBIAN_FRONTEND": "noninteractive", "CORAL_STEP": step, "CORAL_SCRIPT": script}
        command = '("/submission/$CORAL_SCRIPT") > /logs/agent/output.txt 2>&1'
        done = await environment.exec(command, env=env)
        if done.return_code:
            status = self.logs_dir / "exit-code.txt"
            with suppress(OSError), status.open("x") as file:  # "x" follows no link of the script's
                file.write(str(done.return_code))


class QuickDocker(DockerEnvironment):  # type: ignore[misc]
    """Harbor's own environment, with less waiting and one fuller message."""

    @classmethod
    @cache
    def runtime(cls) -> Any:
        """A trial calls Compose 16 times, and `docker compose` starts three programs for each."""
        path = '{{range .ClientInfo.Plugins}}{{if eq .Name "compose"}}{{.Path}}{{end}}{{end}}'
        found = subprocess.run(["docker", "info", "--format", path], capture_output=True, text=True)
        usual, plugin = super().runtime(), found.stdout.strip()
        return replace(usual, compose=(plugin,)) if plugin else usual

    async def exec(self, command: str, *args: object, **more: object) -> ExecResult:
        """Where a step's setup.sh fails, Harbor quotes only stderr, which is merged into stdout."""
        done = await super().exec(command, *args, **more)
        if done.stdout and _RUNS_SETUP.fullmatch(command):
            done.stderr = done.stdout.strip()[-2000:]
        return done

    async def _run_docker_compose_command(self, command: list[str], *args: Any, **more: Any) -> Any:
        if command == ["down", "--remove-orphans"]:
            return None  # this clears up after an earlier trial of the same name, and there is none
        if command[0] == "down":  # its containers ignore SIGTERM, so each would take 10 s
            command = [*command, "--timeout=0"]
        try:
            return await super()._run_docker_compose_command(command, *args, **more)
        except RuntimeError as error:
            # The classic builder keeps the container of a step that failed.
            for container in re.findall(r"---> Running in (\w{12})", str(error))[-1:]:
                subprocess.run(["docker", "rm", container], capture_output=True)
            raise


class Watcher:
    """Times a trial from the agent's start, and notes what its results will not show."""

    def __init__(self, trial: Trial, request: dict[str, Any]) -> None:
        self._trial, self._request = trial, request
        self._notes: dict[str, object] = {}
        self._running = asyncio.create_task(trial.run())
        trial.add_hook(TrialEvent.AGENT_START, self._agent_starts)
        trial.add_hook(TrialEvent.AGENT_END, self._agent_ends)
        trial.add_hook(TrialEvent.VERIFICATION_START, self._verifier_starts)

    async def wait(self) -> None:
        with suppress(asyncio.CancelledError):
            await self._running

    def _note(self, **facts: object) -> None:
        self._notes |= facts
        write_notes(self._request, **self._notes)

    async def _agent_starts(self, _: object) -> None:
        if self._notes.get("started"):
            return
        self._note(started=True)
        if seconds := self._request["timeout"]:
            asyncio.get_running_loop().call_later(seconds, self._time_out)
            # A reward file that is a pipe would block Harbor, and with it the loop.
            signal.setitimer(signal.ITIMER_REAL, seconds + _CLEAN_UP_SECONDS)
        if self._request["list_files"]:
            await self._trial.agent_environment.exec(f"touch {_MARK}; sleep 0.02", user="root")

    async def _agent_ends(self, _: object) -> None:
        if self._request["list_files"]:
            done = await self._trial.agent_environment.exec(_LIST_NEW_FILES, user="root")
            self._note(files=(done.stdout or "").splitlines())

    async def _verifier_starts(self, _: object) -> None:
        if self._request["may_plant"]:
            done = await self._trial.agent_environment.exec(_SHOW_REPORT, user="root")
            if not done.return_code:
                self._note(planted=done.stdout)

    def _time_out(self) -> None:
        self._note(timed_out=True)
        self._running.cancel()


def write_notes(request: dict[str, Any], **notes: object) -> None:
    Path(request["notes"]).write_text(json.dumps(notes), encoding="utf-8")


async def main(request: dict[str, Any]) -> None:
    reason = "invalid_task"
    try:
        Task(request["config"]["task"]["path"])
        reason = "unavailable"
        config = TrialConfig.model_validate(request["config"])
        if config.agent.name not in (None, "oracle", "nop"):
            AgentFactory.run_preflight(config.agent)
        trial = await Trial.create(config)
    except (MissingModelCredentialError, ImportError, OSError, RuntimeError, ValueError) as error:
        write_notes(request, refused=reason, why=str(error))
        return
    await Watcher(trial, request).wait()


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1])))
    os._exit(0)  # unloading Harbor's modules is slow, and it has closed its files
