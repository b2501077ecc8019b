"""`timeout=`, `cwd=` and `text=False`, and servers that a check starts."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_coral import grade, open_task
from tests.project import eventually, warm_grading

SERVER = """
    import http.server, os, socket, sys, time

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = eval(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(str(body).encode())

    def error_of(attempt):
        try:
            attempt()
        except OSError as error:
            return type(error).__name__

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64
        def server_bind(self): self.socket.bind(self.server_address)

    print("starting")
    Server(("", int(sys.argv[1])), Handler).serve_forever()
"""
ASK = """
    import os, socket, subprocess, sys, time, urllib.request

    def start(submission, port=8000):
        return submission.start(["python", "solution.py", port], port=port)

    def ask(server, code, timeout=None):
        request = urllib.request.Request(server.url, code.encode(), method="GET")
        return urllib.request.urlopen(request, timeout=timeout).read().decode()
"""


def outcomes(result):
    return {check.name: check.outcome for check in result.checks}


def test_timeout_cwd_and_bytes(project):
    checks = """
        import fcntl, subprocess

        def test_bytes(submission):
            data = bytes(range(256)) + b"\\r\\n"
            done = submission.run(["sh", "-c", "cat; printf '\\\\377' >&2"], data, text=False)
            assert (done.stdout, done.stderr) == (data, b"\\xff")
            assert submission.run_program("solution.py", input=data, text=False).stdout == data

        def test_cwd(submission):
            assert submission.run(["cat", "note"], cwd="sub").stdout == "here"
            done = submission.run_program("where.py", cwd=submission.path / "sub", timeout=600)
            assert done.stdout == "here\\n"

        def test_no_process_is_left(submission):
            lock = open(submission.path / "lock", "w")
            script = "setsid flock lock sleep 600 & sleep 600"
            with pytest.raises(subprocess.TimeoutExpired):
                submission.run(["sh", "-c", script], timeout=0.5)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)

        @pytest.fixture
        def slow(submission): submission.run(["sleep", "600"], timeout=0.01)

        def test_fails_late(submission): submission.run(["sleep", "600"], timeout=0.01)
        def test_fails_late_in_a_fixture(slow): pass
        def test_fails_with_no_folder(submission): submission.run(["true"], cwd="missing")
        def test_fails_in_bytes(submission): submission.run(["false"], text=False).check_returncode()
        def test_after_those(submission): assert submission.run(["true"]).returncode == 0
    """
    project.write("t/seed/sub/note", "here")
    project.write("t/seed/where.py", "print(open('note').read())")
    seed = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
    result = grade(project.suite(checks, seed=seed))
    assert result.score == 0.5, result.feedback
    assert all(("fails" in name) == (got == "failed") for name, got in outcomes(result).items())
    assert "sleep 600 timed out after 0.01s" in result.feedback


def test_wrong_arguments_are_the_graders_error(project):
    checks = """
        def test_cwd(submission): submission.run(["true"], cwd="..")
        def test_timeout(submission): submission.run(["true"], timeout="1")
        def test_port(submission): submission.start(["true"], port=0)
    """
    result = grade(project.suite(checks))
    assert (result.fault, set(outcomes(result).values())) == ("grader", {"error"})


def test_a_class_graders_launch_that_overruns_is_a_timeout(project):
    evaluate = "self.run_program('solution.py', timeout=0.05, cwd='.', text=False)"
    result = grade(project.task(evaluate, seed="import time; time.sleep(600)"))
    assert (result.verdict, result.reason) == ("failed", "timeout")


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])
def test_a_servers_failures_are_failed_checks(project, usable, sandbox, monkeypatch):
    checks = """
    from concurrent.futures import ThreadPoolExecutor

    @pytest.fixture
    def server(submission):
        with start(submission) as server:
            yield server

    def test_requests_and_output(server):
        with ThreadPoolExecutor(10) as pool:
            answers = list(pool.map(lambda n: ask(server, f"{n} * 2"), range(30)))
        assert answers == [str(2 * n) for n in range(30)]
        assert len(ask(server, "print('x' * 300_000) or 'y' * 3_000_000")) == 3_000_000
        assert server.output.startswith("starting") and server.output.count("x") > 200_000
        fetch = "import sys, urllib.request as u; u.urlopen(u.Request(sys.argv[1], b'1', method='GET'))"
        subprocess.run([sys.executable, "-I", "-c", fetch, server.url], check=True)

    def test_one_connection_that_the_check_closes_at_once(submission):
        code = "import socket; s = socket.create_server(('127.0.0.1', 9000)); print(s.accept()[0].recv(9))"
        with submission.start(["python", "-c", code], port=9000) as server:
            with socket.create_connection(server.address) as connection:
                connection.sendall(b"hello")
            while not server.output.endswith("\\n"):
                time.sleep(0.01)
        assert server.output == "b'hello'\\n"

    def test_fails_as_it_dies(server): ask(server, "os._exit(3)")
    def test_fails_as_it_stalls(server): ask(server, "time.sleep(600)", timeout=0.1)

    def test_fails_as_it_is_dead(submission):
        with start(submission) as server:
            with pytest.raises(OSError):
                ask(server, "print('last words') or os._exit(3)")
            ask(server, "1")

    def test_fails_as_it_exits(submission):
        with submission.start(["sh", "-c", "echo broken; exit 4"], port=8000): pass

    def test_fails_as_it_never_listens(submission):
        with submission.start(["sleep", "600"], port=8000, timeout=0.1): pass

    @pytest.mark.timeout(0.2)
    def test_fails_at_its_mark(submission):
        with submission.start(["sleep", "600"], port=8000, timeout=600): pass
    """
    task = project.suite(ASK + checks, seed=SERVER)
    with socket.socket() as dead_proxy:
        dead_proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", "http://{}:{}".format(*dead_proxy.getsockname()))
        monkeypatch.setenv("no_proxy", "")
        result = grade(task, sandbox=usable(sandbox))
    assert (result.score, result.isolation) == (2 / 8, "sealed"), result.feedback
    assert all(("fails" in name) == (got == "failed") for name, got in outcomes(result).items())
    for text in ("last words", "status 4", "broken", "did not listen on port 8000 within 0.1s"):
        assert text in result.feedback


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])
def test_only_the_check_reaches_its_server(project, usable, sandbox, network, monkeypatch):
    """Two gradings at once use a port that this test holds on the host too."""
    checks = """
    def test_it(submission, task_args):
        with start(submission, task_args["port"]) as server:
            ask(server, f"globals().update(owner={os.getpid()})")
            bound = ask(server, "self.server.socket.getsockname()[1]")
            os.mkdir(f"{task_args['folder']}/{server.address[1]}-{bound}")
            while not os.path.exists(f"{task_args['folder']}/go"):
                time.sleep(0.02)
            assert ask(server, "owner") == str(os.getpid())
    """
    monkeypatch.setenv("CORAL_LANDLOCK_ABI", "7")
    task = project.suite(ASK + checks, seed=SERVER, sandbox={"network": network})
    with socket.create_server(("127.0.0.1", 0)) as ours, ThreadPoolExecutor() as pool:
        args = {"port": ours.getsockname()[1], "folder": str(project.root)}
        with open_task(task, sandbox=usable(sandbox), args=args) as opened:
            gradings = [pool.submit(opened.grade) for _ in range(2)]
            try:
                eventually(lambda: len(ports(project)) == 2 or any(g.done() for g in gradings))
                for relay, bound in ports(project):
                    for port in {relay, bound} - {args["port"]}:
                        with pytest.raises((ConnectionError, TimeoutError)):
                            send_request(port)
            finally:
                project.write("go")
            results = [grading.result() for grading in gradings]
        assert [result.score for result in results] == [1, 1], results[0].feedback
        assert len(ports(project)) == 2
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()


def ports(project):
    return [tuple(map(int, path.name.split("-"))) for path in project.root.glob("[0-9]*-*")]


def send_request(port):
    with socket.create_connection(("127.0.0.1", port), timeout=0.2) as connection:
        connection.settimeout(None)
        connection.sendall(b"GET / HTTP/1.0\r\nContent-Length: 1\r\n\r\n1")
        return connection.recv(99)


@pytest.mark.parametrize("sandbox, abi", [("namespaces", 7), ("landlock", 1), ("landlock", 99)])
def test_a_server_is_as_confined_as_any_program(project, usable, sandbox, abi, monkeypatch):
    checks = """
    def test_it(submission):
        with socket.create_server(("127.0.0.1", 0)) as ours, start(submission) as server:
            address = ours.getsockname()
            for attempt in (
                f"socket.create_connection({address})",
                f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {address})",
                f"socket.socket().sendmsg([b'x'], [], socket.MSG_FASTOPEN, {address})",
                "os.symlink('solution.py', 'link')",
            ):
                assert ask(server, f"error_of(lambda: {attempt})") != "None", attempt
            ours.setblocking(False)
            pytest.raises(BlockingIOError, ours.accept)
            if "landlock" == "LEVEL":
                for attempt in (
                    "socket.socket(type=socket.SOCK_DGRAM)",
                    "socket.socket().bind(('127.0.0.1', 0))",
                    "socket.socket().setsockopt(6, 32, b'\\\\2' + bytes(127) + b'\\\\1' + bytes(87))",  # its key
                ):
                    assert ask(server, f"error_of(lambda: {attempt})") != "None", attempt
                listen = "globals().update(s=socket.socket()) or s.listen() or s.getsockname()[1]"
                other = ("127.0.0.1", int(ask(server, listen)))
                pytest.raises(TimeoutError, socket.create_connection, other, 0.2)
    """
    monkeypatch.setenv("CORAL_LANDLOCK_ABI", str(abi))
    task = project.suite(ASK + checks.replace("LEVEL", sandbox), seed=SERVER)
    result = grade(task, sandbox=usable(sandbox))
    assert result.score == 1, result.feedback


@pytest.mark.needs("sandbox")
def test_limits_fixed_files_and_outages_while_a_server_lives(project):
    checks = """
    def test_it(submission, task_args):
        with start(submission) as server, socket.socket() as closed:
            ask(server, task_args["code"])
            closed.bind(("127.0.0.1", 0))
            if task_args["code"] == "'outage'":
                socket.create_connection(closed.getsockname())
    """
    project.write("t/seed/data/key", "right")
    settings = {"workspace": {"fixed": ["data/key"]}, "limits": {"output": "10KB"}}
    task = project.suite(ASK + checks, seed=SERVER, **settings)
    reasons = {
        "open('data/key', 'w').write('wrong')": "rejected",
        "os.rename('data', 'away') or os.rename('away', 'data')": "rejected",
        "print('x' * 500_000)": "limit",
        "'outage'": "unavailable",
    }
    with warm_grading(task) as grade_with:
        assert {code: grade_with(args={"code": code}).reason for code in reasons} == reasons


@pytest.mark.needs("sandbox")
def test_a_check_follows_its_servers_redirect(project):
    checks = """
    def test_it(submission):
        with start(submission) as server, socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = "http://{}:{}".format(*closed.getsockname())
            ask(server, f"self.send_response(302), self.send_header('Location', '{url}')")
    """
    result = grade(project.suite(ASK + checks, seed=SERVER))
    assert (result.reason, result.fault) == ("unavailable", "unclear")


def test_with_no_sandbox_a_server_is_unavailable(project):
    checks = """
    def test_it(submission):
        with pytest.raises(Exception), start(submission): pass
    """
    result = grade(project.suite(ASK + checks, seed=SERVER), sandbox="off")
    assert (result.verdict, result.reason, result.fault) == ("error", "unavailable", "machine")
    assert "level off" in result.feedback and "--coral-sandbox=namespaces" in result.feedback
