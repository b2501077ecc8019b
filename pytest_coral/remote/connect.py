"""Join a Ray cluster that is already running. We never start one."""

from __future__ import annotations

import os
import socket
from importlib.util import find_spec
from urllib.parse import urlsplit

from pytest_coral.engine.request import Options
from pytest_coral.errors import UsageError
from pytest_coral.executor import Executor

_PORT_TIMEOUT_S = 5
_JOIN_TIMEOUT_S = 30


def ray_executor(address: str, workers: int | None, options: Options) -> Executor:
    if options.keep or options.pdb:
        raise UsageError("keep and pdb need the workspace on this machine. Use them without Ray.")
    _connect(address)
    from pytest_coral.remote.cluster import RayExecutor

    return RayExecutor(workers)


def _connect(address: str) -> None:
    """Raises UsageError. A program that has called `ray.init` itself keeps that connection."""
    if find_spec("ray") is None:
        raise UsageError("Ray is not installed. Install pytest-coral with the extra `ray`.")
    import ray

    if ray.is_initialized():
        return
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    try:
        if address != "auto":  # Ray itself would go on trying for minutes
            socket.create_connection(_host_and_port(address), _PORT_TIMEOUT_S).close()
        joining = Executor().submit(
            lambda: ray.init(address, logging_level="ERROR", log_to_driver=False)
        )
        joining.result(_JOIN_TIMEOUT_S)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UsageError(
            f"Cannot reach a Ray cluster at {address}: {str(error) or 'it does not answer'}. "
            "Check the address with `ray status`, or start a cluster with `ray start --head`."
        ) from None


def _host_and_port(address: object) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("an address is `auto` or HOST:PORT")
    return parts.hostname, parts.port
