import pytest


@pytest.fixture(autouse=True)
def _no_docker(tmp_path, monkeypatch):
    """Whatever the machine has, `docker` finds no engine."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
