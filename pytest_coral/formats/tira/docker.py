"""Run one container, and see that none is left behind."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import os
import socket
import subprocess
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_coral.formats.tira.client import docker, engine_error, if_killed
from pytest_coral.formats.tira.software import OverLimitError
from pytest_coral.sdk.coral.text import end_of, size
from pytest_coral.tasks.model import Limits

_PREFIX = "coral-tira-"
_MACHINE, _PROCESS = "pytest-coral.machine", "pytest-coral.process"
_REMOVE = ("rm", "--force", "--volumes")
# The client would add the user's proxies, which hold passwords and lead past the relay.
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")


@dataclass(frozen=True)
class Container:
    name: str
    client: subprocess.Popen[bytes]
    log: Path
    limits: Limits

    def poll(self) -> int | None:
        """The command's status, once it has ended. Raises where the engine failed instead."""
        status = self.client.poll()
        if status is None:
            return None
        # The client's own failures have statuses that a command can give too.
        done = docker(["container", "inspect", "--format={{json .State}}", self.name])
        if done.returncode:
            raise engine_error(f"The container was lost while it ran: {done.stderr.strip()}")
        state = json.loads(done.stdout)
        if (state["Status"], state["ExitCode"], state["Error"]) != ("exited", status, ""):
            cause = state["Error"] or end_of(self.log)
            raise engine_error(f"The engine could not run the container: {cause}")
        if status and state["OOMKilled"]:
            raise OverLimitError(f"It used more than {size(self.limits.memory)} of memory.")
        return status


@contextlib.contextmanager
def container(
    image: str,
    argv: Sequence[str],
    *,
    read: Mapping[str, Path],
    write: Mapping[str, Path],
    env: Mapping[str, str],
    limits: Limits,
    log: Path,
    cwd: Path | None = None,
    on_start: Callable[[list[str]], None] | None = None,
) -> Iterator[Container]:
    """Run a command with no network and no privileges. `read` and `write` map paths inside.

    In case this process is killed, `on_start` gets the command that removes the container, or else
    a shell waits to run it.
    """
    name = f"{_PREFIX}{uuid.uuid4().hex}"
    no_proxies = {key: "" for proxy in _PROXIES for key in (proxy, proxy.upper())}
    options = [
        *(f"--name={name}", "--init", "--pull=never", "--log-driver=none", "--no-healthcheck"),
        *(f"--label={_MACHINE}={_machine()}", f"--label={_PROCESS}={_process(os.getpid())}"),
        *("--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges"),
        f"--user={os.getuid()}:{os.getgid()}",  # so that what it writes can be removed
        *(f"--memory={limits.memory}", f"--memory-swap={limits.memory}"),
        *(f"--pids-limit={limits.processes}", f"--ulimit=fsize={limits.file_size}"),
        *(_mount(source, target, "readonly") for target, source in read.items()),
        *(_mount(source, target) for target, source in write.items()),
        *(f"--env={key}={value}" for key, value in {**no_proxies, **env}.items()),
        *([f"--workdir={cwd}"] if cwd else []),
        f"--entrypoint={argv[0]}",
    ]
    with contextlib.ExitStack() as stack:
        if on_start:
            on_start(["docker", *_REMOVE, name])
        else:
            stack.enter_context(if_killed(["docker", *_REMOVE, name]))
        stack.callback(docker, [*_REMOVE, name])
        created = docker(["create", *options, "--", image, *argv[1:]])
        if created.returncode:
            raise engine_error(f"The engine could not create a container: {created.stderr.strip()}")
        with log.open("ab") as file:
            client = subprocess.Popen(
                ["docker", "start", "--attach", name],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,  # It would pass Ctrl-C on, which would look like a crash.
            )
        stack.callback(client.wait)
        stack.callback(client.kill)
        yield Container(name, client, log, limits)


def remove_abandoned() -> None:
    """Remove the containers whose labels name a process of this machine that has ended."""
    filters = [f"--filter=name=^/?{_PREFIX}", f"--filter=label={_MACHINE}={_machine()}"]
    columns = f'--format={{{{.ID}}}} {{{{.Label "{_PROCESS}"}}}}'
    for line in docker(["ps", "--all", *filters, columns]).stdout.splitlines():
        container_id, _, owner = line.partition(" ")
        pid = owner.partition("@")[0]
        if pid.isdecimal() and _process(int(pid)) != owner:
            docker([*_REMOVE, container_id])


def _machine() -> str:
    """A name for all the processes that see the same process ids, and have the same user."""
    namespace = os.path.basename(os.path.realpath("/proc/self/ns/pid"))
    return f"{socket.gethostname()}/{namespace}/{os.getuid()}"


def _process(pid: int) -> str:
    """A live process's id and start time, since an id is used again. Empty without /proc."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ""
    state, started = fields[0], int(fields[19])
    return "" if state == b"Z" else f"{pid}@{started}"


def _mount(source: Path, target: str, *flags: str) -> str:
    """The option's value is one line of CSV, so a comma in a path needs quotes."""
    line = io.StringIO()
    fields = ["type=bind", f"source={source}", f"target={target}", *flags]
    csv.writer(line, lineterminator="").writerow(fields)
    return f"--mount={line.getvalue()}"
