"""Grading on a real Ray cluster.

A Ray head asks cloud metadata addresses who it is, unless it believes that it runs on Kubernetes.
So Ray is only ever imported in `scenario.py`, with that variable, where there is only loopback.
"""

import os
import shutil
import sys
import tempfile
from importlib.util import find_spec

import pytest

from tests.project import REPOSITORY

pytestmark = [pytest.mark.peers, pytest.mark.needs("unshare", "ip")]


def test_a_cluster_grades_as_this_machine_does(project, usable):
    usable("landlock")
    if find_spec("ray") is None:
        pytest.skip("ray is not installed")
    isolated = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    if project.run(*isolated, "true").status:
        pytest.skip("no network namespace here")
    temp = tempfile.mkdtemp()  # a short path, for Ray's sockets
    env = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ADDRESS": "",
        "RAY_TMPDIR": temp,
        "TMPDIR": temp,
        "PYTHONPATH": str(REPOSITORY),
    }
    script = 'ip link set lo up && exec "$0" -m tests.cluster.scenario'
    try:
        done = project.run(*isolated, "sh", "-c", script, sys.executable, env=env, timeout=1800)
    finally:
        shutil.rmtree(temp, ignore_errors=True)
    print(done.stdout)
    assert done.status == 0, done.text[-6000:]
    assert "All steps ran." in done.stdout
