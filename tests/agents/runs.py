"""Helpers that start runs as a user does, and watch them."""

import json
import os
import subprocess
import sys
import textwrap

import yaml

from tests.machine import needs
from tests.project import eventually, processes_marked

SCREENS = {
    "desktop": {"viewport": {"width": 1400, "height": 900}},
    "phone": {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True},
}
PRELUDE = """
import json, os, subprocess, sys, time
from pathlib import Path

NAME, PROMPT = os.environ["CORAL_AGENT_ID"], os.environ["CORAL_PROMPT"]

def coral(*words):
    done = subprocess.run(["coral", *words], capture_output=True, text=True)
    return {"status": done.returncode, "text": done.stdout + done.stderr}

def send(program, *words, title="an attempt"):
    Path("solution.py").write_text(program)
    return coral("eval", "-m", title, *words)

def idle():
    # Until the run ends. One that only sleeps makes the supervisor wait out its grace.
    while json.loads(Path("../../.coral/public/state.json").read_text())["state"] != "stopping":
        time.sleep(0.05)
    sys.exit()

def tell(**facts):
    print(json.dumps(facts))
"""


class Runs:
    """The runs of the task `t` in a project."""

    def __init__(self, project):
        needs("git")
        self.project = project
        self.supervisors = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.supervisors:
            process.kill()
            process.communicate()

    def configure(self, script=None, *, stop=None, more=None, **agents):
        """Give the task an agent with this script, after `PRELUDE`, and these settings."""
        file = self.project.root / "t" / "task.yaml"
        if not file.exists():
            self.project.task()
        if script is not None:
            self.project.write("t/agent.py", PRELUDE + textwrap.dedent(script))
            options = {"command": ["python", "agent.py"], **agents.pop("runtime_options", {})}
            agents = {"runtime": "command", "runtime_options": options, **agents}
        added = {"agents": agents, "run": {"stop": stop or {}}, **(more or {})}
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | added))

    def start(self, *words, **options):
        return self.project.coral("start", "-c", "t/task.yaml", *words, timeout=100, **options)

    def start_bare(self, *words, wait=True, **env):
        """Start with only these variables, so that no login of this machine's can be used."""
        env = {"HOME": self.project.root, "CORAL_CACHE_DIR": os.environ["CORAL_CACHE_DIR"], **env}
        words = ["start", "-c", "t", "--skip-seed", *words]
        if not wait:
            return self.background(*words, env=env, inherit=False)
        command = [sys.executable, "-m", "pytest_coral", *words]
        return self.project.run("env", "-i", *(f"{k}={v}" for k, v in env.items()), *command)

    def background(self, *words, env=None, inherit=True):
        """Run a command that does not return by itself. It is killed when the test ends."""
        process = subprocess.Popen(
            [sys.executable, "-m", "pytest_coral", *words],
            cwd=self.project.root,
            env={**(os.environ if inherit else {}), **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.supervisors.append(process)
        return process

    @property
    def folder(self):
        return (self.project.root / "t" / "results" / "t" / "latest").resolve()

    @property
    def public(self):
        return self.folder / ".coral" / "public"

    def state(self):
        """Read from the file, since asking by command twenty times a second is slow."""
        file = self.public / "state.json"
        return json.loads(file.read_text()) if file.exists() else {"state": None, "agents": []}

    def agent(self):
        """The state of the first agent."""
        return next(iter(self.state()["agents"]), {"state": None, "activity": ""})

    def dashboard(self):
        """The address of the dashboard, once it is served."""
        return eventually(lambda: self.state().get("dashboard"))

    def attempts(self):
        found = [json.loads(file.read_text()) for file in self.public.glob("attempts/*.json")]
        return sorted(found, key=lambda attempt: attempt["timestamp"])

    def output(self, agent="agent-1"):
        file = self.public / "logs" / f"{agent}.log"
        return file.read_text() if file.exists() else ""

    def told(self, agent="agent-1"):
        """Everything that the agent's script passed to `tell`."""
        facts = {}
        for line in self.output(agent).splitlines(keepends=True):
            if line.startswith("{") and line.endswith("\n"):
                facts |= json.loads(line)
        return facts

    def leftovers(self):
        """The processes that still run in the project, or carry its path."""
        return processes_marked(self.project.root)
