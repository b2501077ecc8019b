"""Skip a test, with a reason, where the machine lacks something that it needs.

Mark it `@pytest.mark.needs("cc", "git", "index", "sandbox")`, or call `needs(...)` in a test or a
fixture. `index` is a package index that answers, and `sandbox` is either sandbox level. Any other
name is a program on PATH.
"""

import functools
import os
import shutil
import subprocess
import sys

import pytest
import uv

from pytest_coral.engine.confine import trial

sandbox_problem = functools.cache(trial)
# Read before any test changes it, since the answer about the index is kept for the whole run.
_ENVIRONMENT = dict(os.environ)
ENGINE_ADDRESS = _ENVIRONMENT.get("DOCKER_HOST", "")


def needs(*names):
    for name in names:
        if name == "index":
            if problem := _index_problem():
                pytest.skip(f"no package index here: {problem}")
        elif name == "sandbox":
            if sandbox_problem("namespaces") and sandbox_problem("landlock"):
                pytest.skip(f"no sandbox here: {sandbox_problem('landlock')}")
        elif not shutil.which(name):
            pytest.skip(f"{name} is not on PATH")


@functools.cache
def engine_problem():
    """Why the tests marked `engine` cannot run. They use no engine but that of `.ci/engine`."""
    if _ENVIRONMENT.get("CORAL_TEST_DOCKER") != "1":
        return "CORAL_TEST_DOCKER is not 1"
    if not ENGINE_ADDRESS.startswith("unix://"):
        return "DOCKER_HOST names no Unix socket"
    if not shutil.which("docker"):
        return "docker is not on PATH"
    argv = ["docker", "info", "--format={{json .Labels}}"]
    done = subprocess.run(argv, env=_ENVIRONMENT, capture_output=True, text=True, timeout=60)
    if '"pytest-coral=tests"' not in done.stdout:
        return f"no engine from .ci/engine answers at {ENGINE_ADDRESS}"
    return None


@functools.cache
def _index_problem():
    """Resolve one small package, without uv's cache, from the index that gradings would use."""
    env = dict(_ENVIRONMENT, UV_HTTP_RETRIES="0")
    if "PIP_INDEX_URL" in env and "UV_INDEX_URL" not in env:
        env.setdefault("UV_DEFAULT_INDEX", env["PIP_INDEX_URL"])
    if "PIP_CERT" in env:
        env.setdefault("SSL_CERT_FILE", env["PIP_CERT"])
    argv = [uv.find_uv_bin(), "pip", "compile", "--no-cache", "--python", sys.executable, "-"]
    done = subprocess.run(argv, input="iniconfig", env=env, cwd="/", capture_output=True, text=True)
    if done.returncode:
        return " ".join(done.stderr.split())[:200]
    return None
