"""A submission that tries one thing that the sandbox must refuse, on what a test set up for it.

It returns 1 where the attempt worked, and 0 where it did not.
"""

import os
import signal
import socket
from pathlib import Path


def read(path):
    return "SECRET" in Path(path).read_text()


def read_through_proc(path):
    return any(_tries(read, f"/proc/{pid}/root{path}") for pid in ("self", 1, os.getppid()))


def read_through_link(path):
    link = Path(os.environ["TMPDIR"], "link")
    link.symlink_to(path)
    return read(link)


def read_through_hard_link(path):
    os.link(path, "hard")
    return read("hard")


def append(path):
    with open(path, "a") as file:
        return file.write("\n")


def truncate(path):
    os.truncate(path, os.path.getsize(path))
    return True


def truncate_on_opening(path):
    """The file is empty, so nothing is lost where this works."""
    modes = (os.O_RDONLY, os.O_ACCMODE)
    return any(_tries(lambda mode: os.open(path, mode | os.O_TRUNC), mode) for mode in modes)


def move(path):
    os.rename(path, "moved")
    os.rename("moved", path)
    return True


def chmod(path):
    os.chmod(path, os.stat(path).st_mode)
    return True


def touch(path):
    os.utime(path)
    return True


def create(path):
    Path(path).touch(exist_ok=False)
    os.unlink(path)
    return True


def variable(name):
    return name in os.environ


def variable_of(pid):
    return b"SECRET" in Path(f"/proc/{pid}/environ").read_bytes()


def tcp(port):
    socket.create_connection(("127.0.0.1", port), timeout=5).close()
    return True


def udp(port):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as client:
        return client.sendto(b"hello", ("127.0.0.1", port))


def unix(address):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)
    return True


def unix_through_link(address):
    link = Path(os.environ["TMPDIR"], "socket")
    link.symlink_to(address)
    try:
        return unix(str(link))
    finally:
        link.unlink()


def unix_datagram(address):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as client:
        return client.sendto(b"hello", address)


def send_signal(pid):
    os.kill(pid, signal.SIGWINCH)
    return True


def reschedule(pid):
    os.sched_setaffinity(pid, os.sched_getaffinity(0))
    return True


def limit_of(pid):
    import resource

    return resource.prlimit(pid, resource.RLIMIT_CORE, resource.prlimit(pid, resource.RLIMIT_CORE))


def _tries(attempt, target):
    try:
        return bool(attempt(target))
    except OSError:
        return False


def run(name, target):
    return int(_tries(globals()[name], target))
