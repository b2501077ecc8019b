"""The environment variables of workers and of submissions."""

from __future__ import annotations

import os
import shutil
import site
import threading
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache

from pytest_coral.errors import SetupError
from pytest_coral.sdk.coral.sandbox.policy import BOOT

SDK_FOLDER = os.path.dirname(BOOT)
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")

_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON")
_HARMLESS = (
    "LANG",
    "LC_*",
    "TZ",
    "LD_LIBRARY_PATH",
    "*_NUM_THREADS",
    "OPENBLAS_*",
    "CORAL_LANDLOCK_ABI",
)
_FOR_NETWORK = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_FOR_GPU = ("CUDA_VISIBLE_DEVICES", "CUDA_HOME", "NVIDIA_VISIBLE_DEVICES")
# PYTHONOPTIMIZE would delete every assert, and so every check.
_NOT_FOR_WORKERS = ("PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTHONDONTWRITEBYTECODE", "PYTHONWARNINGS")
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
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def current() -> dict[str, str]:
    """The host's variables, less the one that pytest changes for every item."""
    variables = dict(os.environ)
    variables.pop("PYTEST_CURRENT_TEST", None)
    return variables


def hash_seed(repeat: int = 1) -> dict[str, str]:
    """Grader and submission order a set alike, in every run. Each repeat has another order."""
    return {"PYTHONHASHSEED": str(repeat - 1)}


def _share_of_cores(parallel: int) -> dict[str, str]:
    share = str(max(1, core_count() // parallel))
    return {f"{name}_NUM_THREADS": share for name in _THREADS} if parallel > 1 else {}


def for_worker(host: dict[str, str], folder: str | None, parallel: int) -> dict[str, str]:
    """The user's own variables, as a grader may run `docker`. `folder` is its environment."""
    dropped = (*_NOT_FOR_WORKERS, *(("PYTHONPATH", "PYTHONHOME") if folder else ()))
    env = _share_of_cores(parallel) | {k: v for k, v in host.items() if k not in dropped}
    path = [env.get("PATH", os.defpath), os.path.dirname(uv_program())]
    if folder:
        env["VIRTUAL_ENV"] = folder
        path.insert(0, f"{folder}/bin")
    return env | hash_seed() | {"PATH": os.pathsep.join(path)}


def for_submission(
    host: dict[str, str],
    path: Iterable[str],
    *,
    passed: Iterable[str] = (),
    network: bool = False,
    gpu: bool = False,
    parallel: int = 1,
) -> dict[str, str]:
    """A short list with no secret in it, and the names in `grader.sandbox.env`."""
    env = {"LANG": "C.UTF-8", "PATH": os.pathsep.join(dict.fromkeys([*path, *SYSTEM_PATH]))}
    if site.ENABLE_USER_SITE:
        env["PYTHONUSERBASE"] = site.getuserbase()
    env |= _share_of_cores(parallel) | passed_on(host, passed, network=network, gpu=gpu)
    return env | hash_seed()


def passed_on(
    host: dict[str, str], passed: Iterable[str], *, network: bool = False, gpu: bool = False
) -> dict[str, str]:
    """Those of the host's own variables that a submission gets."""
    patterns = [*_HARMLESS, *passed, *(_FOR_NETWORK * network), *(_FOR_GPU * gpu)]
    chosen = {k: v for k, v in host.items() if any(fnmatchcase(k, p) for p in patterns)}
    for name in (*_NOT_FOR_WORKERS, "PYTHONPATH", "PYTHONHOME", "PYTHONHASHSEED", "PATH"):
        chosen.pop(name, None)  # these are ours to set
    return chosen
