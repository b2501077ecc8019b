"""A network namespace is used again only where its last launch left nothing in it."""

import glob
import os
import socket

import psutil
import pytest

from pytest_coral import open_task
from tests.project import eventually
from tests.sandbox.test_descriptors import coral_without

GRADER = "return self.score(1, metadata=self.call('solution.py', 'run'))"
PROGRAM = """
import array, ctypes, os, socket, time

def run():
    with socket.socket() as server, socket.socket(socket.AF_UNIX) as named:
        server.bind(("127.0.0.1", 8000))
        named.bind("\\0name")
        network = server.getsockopt(socket.SOL_SOCKET, 71, 8).hex()
        packets = next(line for line in open("/proc/net/dev") if "lo:" in line).split()[2]
        {leave}
    return {{"network": network, "packets": int(packets)}}
"""
LEFT_BEHIND = {
    "a port in TIME_WAIT": (
        "server.listen(); client = socket.create_connection(('127.0.0.1', 8000)); "
        "server.accept()[0].close(); client.close()"
    ),
    "a count of packets": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', 9))",
    "sockets in flight that outlive their process": (
        "a, b = socket.socketpair(); "
        "socket.send_fds(a, [b'x'], [each.fileno() for each in (a, b, server, named)])"
    ),
    "a process that holds a port": "os.fork() or (os.setsid(), time.sleep(600))",
}


@pytest.fixture(autouse=True)
def needs_network_cookies():
    with socket.socket() as probe:
        try:
            probe.getsockopt(socket.SOL_SOCKET, 71, 8)
        except OSError:
            pytest.skip("SO_NETNS_COOKIE needs Linux 5.14")


def grade_eight_times(project, sandbox, leave):
    folder = project.task(GRADER, seed=PROGRAM.format(leave=leave))
    with open_task(folder, sandbox=sandbox) as task:
        results = [task.grade() for _ in range(8)]
    assert [result.score for result in results] == [1] * 8, [each.feedback for each in results]
    return [result.metadata for result in results]


def test_a_network_with_nothing_left_in_it_is_used_again(project, usable):
    seen = grade_eight_times(project, usable("namespaces"), "pass")
    assert len({each["network"] for each in seen}) < 8


@pytest.mark.parametrize("leave", LEFT_BEHIND.values(), ids=LEFT_BEHIND)
def test_a_later_submission_finds_its_ports_free(project, usable, leave):
    seen = grade_eight_times(project, usable("namespaces"), leave)
    assert [each["packets"] for each in seen] == [0] * 8


def test_a_socket_that_the_grader_still_holds_keeps_its_network_from_others(project, usable):
    body = """
        import socket
        ours = socket.socket(socket.AF_UNIX)
        ours.bind(self.codebase_path + "/s"), ours.listen()
        self.run_program("solution.py", "give").check_returncode()
        held = socket.recv_fds(ours.accept()[0], 1, 1)[1]
        return len(held) + sum(self.run_program("solution.py").returncode == 0 for _ in range(6))
    """
    seed = """
import os, socket, sys
port = socket.socket()
port.bind(("127.0.0.1", 8000))
if sys.argv[1:]:
    grader = socket.socket(socket.AF_UNIX)
    grader.connect("s"), os.unlink("s")
    socket.send_fds(grader, [b"x"], [port.fileno()])
"""
    with open_task(project.task(body, seed=seed), sandbox=usable("namespaces")) as task:
        result = task.grade()
    assert result.score == 7, result.feedback


def test_where_setns_is_forbidden_each_launch_gets_a_new_network(project, usable):
    body = "return len({self.call('solution.py', 'run')['network'] for _ in range(6)})"
    project.task(body, seed=PROGRAM.format(leave="pass"))
    done = coral_without(project, "setns", "grade", "t", "--sandbox", usable("namespaces"))
    assert project.results()["seed"]["score"] == 6, done.text


def test_launches_at_the_same_time_never_share_a_network(project, usable):
    """Twelve is more than the server keeps."""
    checks = """
        import pytest

        @pytest.mark.parametrize("turn", [1, 2])
        def test_own_network(submission, turn):
            live = [submission.module(f"m{number}.py") for number in range(12)]
            assert len({module.network() for module in live}) == 12
    """
    folder = project.suite(checks)
    for number in range(12):
        project.write(
            f"t/seed/m{number}.py",
            "import socket\n"
            "def network(): return socket.socket().getsockopt(socket.SOL_SOCKET, 71, 8).hex()",
        )
    sandbox, others = usable("namespaces"), psutil.Process().children()
    with open_task(folder, sandbox=sandbox) as task:
        result = task.grade()
        assert result.score == 1, result.feedback
        started = [each for each in psutil.Process().children() if each not in others]
        (server,) = (each for each in started if "coral.sandbox.server" in each.cmdline())
        assert eventually(lambda: 1 <= networks_held_by(server) <= 3)  # the next one, and two spare


def networks_held_by(process):
    links = [os.path.realpath(fd) for fd in glob.glob(f"/proc/{process.pid}/fd/*")]
    return sum("net:[" in link for link in links)
