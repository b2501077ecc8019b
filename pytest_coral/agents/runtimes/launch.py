"""Turn a runtime's `Invocation` into exactly what the sandbox is given."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pytest_coral.agents.runtimes.protocol import Invocation, Runtime, Turn, json_object
from pytest_coral.agents.untrusted import UntrustedFolder
from pytest_coral.errors import InvalidTaskError, UnavailableError

_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE")
_INHERITED = ("LANG", "LC_*", "TZ", "USER", "LOGNAME", "*_PROXY", "*_proxy", *_CERTIFICATES)
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|^access$|^refresh$", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8


@dataclass(frozen=True)
class Launch:
    """The arguments for `engine.confine.confined`, beside the workspace as `cwd`."""

    argv: list[str]
    env: dict[str, str]
    read: tuple[Path, ...]
    write: tuple[Path, ...]
    """The workspace, the home, and the login files."""
    secrets: tuple[str, ...]
    login_hint: str

    def redact(self, text: str) -> str:
        """The text without the credentials that the agent was started with."""
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return text


def prepare_launch(runtime: Runtime, turn: Turn, home: Path, path: Sequence[Path] = ()) -> Launch:
    """Find the program and prepare the agent's home. `path` goes first on its `PATH`.

    Every runtime takes the options `env` (names to pass on), `read` and `write` (more paths).
    """
    invocation = runtime.invocation(turn)
    search_path = os.pathsep.join([*map(str, path), *_user_path(turn)])
    program, installed = _find_program(runtime, invocation, turn, search_path)
    _prepare_home(home, invocation, search_path)
    patterns = (*_INHERITED, *invocation.inherit, *_strings(turn, "env"))
    env = {k: v for k, v in turn.environ.items() if any(fnmatchcase(k, p) for p in patterns)}
    env |= {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": search_path, "TERM": "dumb"}
    # git stops where it can see /etc/gitconfig and may not read it, as under Landlock.
    env |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", **invocation.env}
    logins = [file for file in invocation.credentials.values() if file.is_file()]
    certificates = [Path(env[name]) for name in _CERTIFICATES if os.path.exists(env.get(name, ""))]
    copied = [file for file in invocation.settings.values() if file.is_file()]
    texts = [file.read_text(errors="replace") for file in (*logins, *copied)]
    return Launch(
        argv=[program, *invocation.argv[1:]],
        env=env,
        read=(*installed, *invocation.read, *certificates, *_paths(turn, "read")),
        write=(turn.workspace, home, *logins, *_paths(turn, "write")),
        secrets=_secrets(env, [*texts, *invocation.files.values()]),
        login_hint=invocation.login_hint,
    )


def check_program(runtime: Runtime, turn: Turn) -> None:
    """Raise what `prepare_launch` would for a missing program, without making anything."""
    _find_program(runtime, runtime.invocation(turn), turn, os.pathsep.join(_user_path(turn)))


def _user_path(turn: Turn) -> list[str]:
    """Our own Python comes first, since that is the one which the sandbox lets an agent run."""
    folders = turn.environ.get("PATH", os.defpath).split(os.pathsep)
    return [os.path.dirname(sys.executable), *filter(os.path.isabs, folders)]


def _find_program(
    runtime: Runtime, invocation: Invocation, turn: Turn, search_path: str
) -> tuple[str, list[Path]]:
    name = invocation.argv[0]
    is_relative = "/" in name and not os.path.isabs(name)
    if is_relative and os.path.lexists(turn.workspace / name):
        return name, []  # The agent's own file. If it is a link, its target stays hidden.
    found = shutil.which(name, path=search_path)
    if found is None or is_relative:
        raise UnavailableError(
            f"the {runtime.name} runtime needs the program {name!r}, which is not on PATH or"
            f" cannot be run. {invocation.install_hint}".rstrip()
        )
    installed = _installation(Path(found))
    if interpreter := _interpreter(found, search_path):
        installed += _installation(Path(interpreter))
    return found, installed


def _installation(program: Path) -> list[Path]:
    """What must be readable for a program to run, wherever the user installed it."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    paths = [program, packages[-1] if packages else real]
    if (program.parent.parent / "pyvenv.cfg").is_file():
        paths.append(program.parent.parent)
    if real.name.startswith("python") and (real.parent.parent / "lib").is_dir():
        paths.append(real.parent.parent / "lib")
    return paths


def _interpreter(program: str, search_path: str) -> str | None:
    """The path of the program that a script's first line names."""
    with open(program, "rb") as file:
        first = re.match(rb"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(\S+)", file.readline(256))
    return shutil.which(os.fsdecode(first[1]), path=search_path) if first else None


def _prepare_home(home: Path, invocation: Invocation, search_path: str) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = UntrustedFolder(home)
    try:
        folder.write("tmp/.keep", b"")
        # Some programs run each command in a login shell, whose system profile resets PATH.
        for profile in (".profile", ".zprofile"):
            folder.write(profile, os.fsencode(f"export PATH={shlex.quote(search_path)}\n"))
        for name, source in invocation.settings.items():
            if source.is_file():
                folder.write(name, source.read_bytes())
        for name, text in invocation.files.items():
            folder.write(name, text.encode())
        for name, source in invocation.credentials.items():
            if source.is_file() and not _is_renewed(folder, name, source):
                folder.link(name, source)
    except OSError as error:
        raise UnavailableError(
            f"cannot put the program's settings in {home}: {error}. Remove that folder."
        ) from None


def _is_renewed(folder: UntrustedFolder, name: str, source: Path) -> bool:
    """A program that saves a token by renaming replaces our link, and has the live token."""
    try:
        return folder.status(name).st_mtime > source.stat().st_mtime
    except FileNotFoundError:
        return False


def _strings(turn: Turn, key: str) -> list[str]:
    value = turn.options.get(key) or []
    values = [value] if isinstance(value, str) else value
    if not (isinstance(values, list) and all(isinstance(item, str) for item in values)):
        raise InvalidTaskError(f"agents.runtime_options.{key} must be a list, not {value!r}")
    return values


def _paths(turn: Turn, key: str) -> list[Path]:
    paths = [turn.base / os.path.expanduser(name) for name in _strings(turn, key)]
    for path in paths:
        if not path.exists():
            raise InvalidTaskError(f"agents.runtime_options.{key}: {path} does not exist")
    return paths


def _secrets(env: dict[str, str], texts: list[str]) -> tuple[str, ...]:
    """The values in the environment and JSON files whose names suggest a secret, longest first."""
    tables: list[Mapping[str, object] | None] = [env, *map(json_object, texts)]
    found = set()
    while tables:
        for name, value in (tables.pop() or {}).items():
            if isinstance(value, dict):
                tables.append(value)
            elif isinstance(value, str) and _SECRET_NAME.search(name):
                found.add(value)
    return tuple(sorted((s for s in found if len(s) >= _MIN_SECRET_LENGTH), key=len, reverse=True))
