"""Whether this machine has a Docker engine."""

from __future__ import annotations

import subprocess

_TIMEOUT_S = 30


def engine_problem() -> str | None:
    """Why no engine can be used here, or None where one can."""
    try:
        done = subprocess.run(
            ["docker", "version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except OSError:
        return "the `docker` command is not on PATH"
    except subprocess.TimeoutExpired:
        return f"`docker version` did not answer in {_TIMEOUT_S} s"
    if not done.returncode:
        return None
    reason = " ".join(done.stderr.split())[:300].rstrip(".") or "it gives no reason"
    return f"no Docker engine answers here ({reason})"
