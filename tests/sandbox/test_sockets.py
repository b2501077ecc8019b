"""Unix sockets join a submission's own processes, and never reach the host's."""

import socket
import tempfile

import pytest

from pytest_coral import grade, open_task
from pytest_coral.sdk.coral.sandbox import landlock
from tests.sandbox.test_contract import ATTEMPTS

OWN_PROCESSES = """
import asyncio, multiprocessing, socket

def square(n): return n * n

async def echo():
    await asyncio.start_unix_server(lambda _, out: out.write(b"4"), "echo")
    reader, writer = await asyncio.open_unix_connection("echo")
    return int(await reader.read(1))

def run():
    context = multiprocessing.get_context("forkserver")
    with context.Manager() as manager, context.Pool(1) as pool:
        squares = list(manager.list(pool.map(square, [2, 3])))
    server, client = (socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in "12")
    server.bind("packets"), server.listen(), client.connect("packets"), client.send(b"abc")
    return sum(squares) + asyncio.run(echo()) + len(server.accept()[0].recv(9))
"""
CALL = "return self.call('solution.py', 'run')"


def test_a_submissions_own_processes_can_talk(project, level):
    result = grade(project.task(CALL, seed=OWN_PROCESSES), sandbox=level)
    assert result.score == 13 + 4 + 3, result.feedback


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])
def test_under_a_long_temp_path_too(project, usable, sandbox):
    temp = project.write("long-" * 30 + "/note").parent
    body = """
        import multiprocessing
        with multiprocessing.Manager():
            assert open(self.call("solution.py", "note")).read() == "kept"
        return self.call("solution.py", "run")
    """
    note = "def note():\n import os\n with open(os.environ['TMPDIR'] + '/n', 'w') as f: f.write('kept')\n return f.name"
    project.task(body, seed=OWN_PROCESSES + note)
    done = project.coral("grade", "t", f"--sandbox={usable(sandbox)}", env={"TMPDIR": str(temp)})
    assert project.results()["seed"]["score"] == 20, done.text


SWAPPING = """
import ctypes, sys, threading

def swapping(theirs):
    '''Connect again and again, while a thread changes the address under the call.'''
    own = socket.socket(socket.AF_UNIX)
    own.bind("own"), own.listen(1000)
    names = [b"\\1\\0" + name.encode().ljust(100, b"\\0") for name in ("own", theirs)]
    address, libc, done = ctypes.create_string_buffer(names[0]), ctypes.CDLL(None), []
    def swap():
        while not done:
            for name in names: ctypes.memmove(address, name, 102)
    connected = 0
    sys.setswitchinterval(1e-4)
    for attempt in range(200):
        if attempt == 1: threading.Thread(target=swap).start()
        with socket.socket(socket.AF_UNIX) as client:
            connected += libc.connect(client.fileno(), address, 102) == 0
    done.append(True)
    return connected
"""


def test_the_network_does_not_open_the_hosts_unix_sockets(project, level):
    body = """
        assert self.call("solution.py", "run", "tcp", self.args["port"])
        assert self.call("solution.py", "swapping", self.args["path"])
        return sum(self.call("solution.py", "run", "unix", at) for at in self.args["addresses"])
    """
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as by_path,
        socket.create_server(f"\0{folder}", family=socket.AF_UNIX) as abstract,
    ):
        args = {"port": tcp.getsockname()[1], "path": f"{folder}/s", "addresses": [f"{folder}/s"]}
        if level == "landlock" or landlock.abi() >= 6:
            args["addresses"].append(f"\0{folder}")
        task = project.task(body, seed=ATTEMPTS + SWAPPING, args=args, sandbox={"network": True})
        result = grade(task, sandbox=level)
        assert result.score == 0, result.feedback
        for server in (by_path, abstract):
            server.setblocking(False)
            with pytest.raises(BlockingIOError):
                server.accept()


def test_what_only_landlock_refuses_is_put_down_to_that_level(project, usable):
    sources = {
        "loopback": "import socket; socket.create_server(('127.0.0.1', 0))",
        "/tmp": f"import os; open('/tmp/{project.root.parent.name}.txt', 'w')",
        "terminals": "import pty; pty.openpty()",
    }
    task = project.task()
    with (
        open_task(task, sandbox=usable("landlock")) as weaker,
        open_task(task, sandbox=usable("namespaces")) as stronger,
    ):
        for what, source in sources.items():
            file = project.write("c.py", f"{source}\nprint(1)")
            assert stronger.grade(file).score == 1
            hint = weaker.grade(file).feedback.partition("The sandbox may be the cause.")[2]
            assert all(text in hint for text in (what, "landlock", "--coral-sandbox=namespaces"))
            assert "network: true" not in hint
