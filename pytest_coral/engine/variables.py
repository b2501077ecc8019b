"""The environment variables of workers and of submissions."""

from __future__ import annotations

import os
import re
import shutil
import site
import sys
import threading
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from pytest_coral.engine.requires import SYSTEM_PATH, toolchain_variables
from pytest_coral.errors import SetupError
from pytest_coral.sdk.coral.sandbox.policy import BOOT

SDK_FOLDER = os.path.dirname(BOOT)
_STARTUP_FOLDER = os.path.join(SDK_FOLDER, "startup")

_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON")
_LOCALE = ("LANG", "LC_*", "TZ")
_HARMLESS = (*_LOCALE, "LD_LIBRARY_PATH", "*_NUM_THREADS", "OPENBLAS_*", "CORAL_LANDLOCK_ABI")
_FOR_NETWORK = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_FOR_GPU = ("CUDA_VISIBLE_DEVICES", "CUDA_HOME", "NVIDIA_VISIBLE_DEVICES")
# PYTHONOPTIMIZE would delete every assert, and so every check.
_NOT_FOR_WORKERS = ("PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTHONDONTWRITEBYTECODE", "PYTHONWARNINGS")
# Variables that say where to load code from. A relative entry would name the workspace.
_SEARCH_PATHS = (
    *("PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH", "GCONV_PATH", "DYLD_*_PATH", "DYLD_*_LIBRARIES"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONPYCACHEPREFIX", "PYTHONSTARTUP"),
    *("CPATH", "*_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "PKG_CONFIG_PATH"),
    *("CMAKE_PREFIX_PATH", "CMAKE_MODULE_PATH", "CLASSPATH", "NODE_PATH", "GOPATH", "MYPYPATH"),
    *("PERL5LIB", "PERLLIB", "RUBYLIB", "RUBYPATH", "GEM_PATH", "GEM_HOME", "R_LIBS", "R_LIBS_*"),
    *("QT_PLUGIN_PATH", "OCAMLPATH", "BASH_ENV"),
)
_LIBRARY_LISTS = ("LD_PRELOAD", "LD_AUDIT")
_FINDING_UV = threading.Lock()  # it starts sysconfig, which a second thread can find half-filled


@cache
def uv_program() -> str:
    import uv

    try:
        with _FINDING_UV:
            return uv.find_uv_bin()
    except FileNotFoundError:
        if found := shutil.which("uv"):
            return found
        raise SetupError("The uv program is missing. Run `pip install --force uv`.") from None


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def current() -> dict[str, str]:
    """The host's variables, less the one that pytest changes for every item."""
    # Reading os.environ itself decodes every variable, which is a twelfth of the engine's work.
    encoded = dict(os.environ._data)  # type: ignore[attr-defined]
    encoded.pop(b"PYTEST_CURRENT_TEST", None)
    return dict(_decoded(tuple(encoded.items())))


@lru_cache(maxsize=1)
def _decoded(variables: tuple[tuple[bytes, bytes], ...]) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in variables}


def hash_seed(repeat: int = 1) -> dict[str, str]:
    """Make the order of sets the same in every run, and different in each repeat."""
    return {"PYTHONHASHSEED": str(repeat - 1)}


def _share_of_cores(parallel: int) -> dict[str, str]:
    share = str(max(1, core_count() // parallel))
    return {f"{name}_NUM_THREADS": share for name in _THREADS} if parallel > 1 else {}


def for_worker(host: dict[str, str], folder: str | None, parallel: int) -> dict[str, str]:
    """The user's own variables, as a grader may run `docker`. `folder` is its environment."""
    dropped = [*_NOT_FOR_WORKERS, "PYTHONPATH", "PYTHONHOME"] if folder else _NOT_FOR_WORKERS
    env = _share_of_cores(parallel) | {k: v for k, v in host.items() if k not in dropped}
    env = _without_relative_entries(env)
    path = [env.get("PATH", os.defpath), os.path.dirname(uv_program())]
    if folder:
        env["VIRTUAL_ENV"] = folder
        path.insert(0, f"{folder}/bin")
    env["PATH"] = os.pathsep.join(path)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP_FOLDER, env.get("PYTHONPATH")]))
    env["PYTHONINTMAXSTRDIGITS"] = "0"  # a right answer may have more than 4,300 digits
    return env | hash_seed()


def for_host_python(host: dict[str, str], parallel: int) -> dict[str, str]:
    """As `for_worker`, for a process that must be able to import whatever the host can."""
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    return for_worker(host | {"PYTHONPATH": path}, None, parallel)


def _without_relative_entries(env: dict[str, str]) -> dict[str, str]:
    """A worker's working folder is the workspace, from which it must load nothing by accident."""
    cleaned = {}
    for name, value in env.items():
        if name in _LIBRARY_LISTS:  # a bare name is searched for, and not in the working folder
            entries = [e for e in re.split("[: ]", value) if e and e.find("/") <= 0]
        elif _matches(name, _SEARCH_PATHS):
            separators = "[:;]" if name == "LD_LIBRARY_PATH" else ":"
            entries = [entry for entry in re.split(separators, value) if os.path.isabs(entry)]
        else:
            cleaned[name] = value
            continue
        if entries:
            cleaned[name] = os.pathsep.join(entries)
    return cleaned


def _matches(name: str, patterns: Sequence[str]) -> bool:
    """Most patterns are plain names, for which fnmatch would compile a regular expression each."""
    return any(name == p if p.isidentifier() else fnmatchcase(name, p) for p in patterns)


def for_submission(
    host: dict[str, str],
    path: Sequence[str],
    *,
    passed: Iterable[str] = (),
    network: bool = False,
    gpu: bool = False,
    parallel: int = 1,
) -> dict[str, str]:
    """A short list with no secret in it, and the names in `grader.sandbox.env`."""
    env = {"LANG": "C.UTF-8", "PATH": os.pathsep.join(dict.fromkeys([*path, *SYSTEM_PATH]))}
    # A pytest in the sandbox would load our plugin, whose source it cannot read if it is editable.
    env["PYTEST_ADDOPTS"] = "-p no:coral"
    if site.ENABLE_USER_SITE:
        env["PYTHONUSERBASE"] = site.getuserbase()
    env |= _share_of_cores(parallel) | passed_on(host, passed, network=network, gpu=gpu)
    return env | toolchain_variables(path, host) | hash_seed()


def passed_on(
    host: dict[str, str], passed: Iterable[str], *, network: bool = False, gpu: bool = False
) -> dict[str, str]:
    """Those of the host's own variables that a submission gets."""
    patterns = [*_HARMLESS, *passed]
    if network:
        patterns += _FOR_NETWORK
    if gpu:
        patterns += _FOR_GPU
    chosen = {k: v for k, v in host.items() if _matches(k, patterns)}
    for name in (*_NOT_FOR_WORKERS, "PYTHONPATH", "PYTHONHOME", "PYTHONHASHSEED", "PATH"):
        chosen.pop(name, None)  # these are ours to set
    return chosen
