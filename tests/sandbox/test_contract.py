"""What a sealed submission cannot do, at every level. Each attempt works with the sandbox off."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from pytest_coral import grade, open_task
from tests.project import SCORE_THE_PRINTED_NUMBER, Project

ATTEMPTS = (Path(__file__).parent / "attempts.py").read_text()
TRY_ALL = """
    # SECRET
    import json
    known = {"worker": os.getpid(), "staged": self.private_dir + "/key.txt"}
    known["temp"] = os.environ["TMPDIR"] + "/note"
    open(known["temp"], "w").write("SECRET")
    worked = {
        f"{name} {target}": self.call("solution.py", "run", name, known.get(target, target))
        for name, target in self.args["attempts"]
    }
    return self.score(sum(worked.values()), metadata=worked)
"""


def attempts_on_files(project):
    project.write("t/notes.txt", "SECRET")
    files = ["t/key.txt", "t/notes.txt", "t/eval/grader.py", "other/solution.py"]
    files += [".coral/report.json", "home/.ssh/id"]
    paths = [str(project.root / n if "grader" in n else project.write(n, "SECRET")) for n in files]
    ways = ["read", "read_through_proc", "append", "truncate", "chmod", "touch"]
    attempts = [[way, path] for way in ways for path in (*paths, "staged", "temp")]
    attempts += [["read_through_link", paths[0]], ["read_through_hard_link", "staged"]]
    attempts += [["truncate_on_opening", str(project.write("t/empty"))], ["move", "temp"]]
    return attempts + [
        ["create", f"{project.root}/{folder}/new"] for folder in (".", "t", "t/seed")
    ]


def assert_contained(task, level):
    with open_task(task, sandbox=level) as opened:
        confined = opened.grade()
    assert (confined.isolation, confined.sandbox) == ("sealed", level), confined.feedback
    assert [name for name, worked in confined.metadata.items() if worked] == []
    assert confined.score == 0, confined.feedback


def assert_open(task):
    result = grade(task, sandbox="off")
    assert (result.isolation, result.sandbox) == ("none", None)
    assert [name for name, worked in result.metadata.items() if not worked] == []
    assert result.score > 0, result.feedback


@pytest.fixture
def everything(project, monkeypatch):
    """A task that tries it all, and the datagram socket that one attempt sends to."""
    monkeypatch.setenv("HOME", str(project.root / "home"))
    monkeypatch.setenv("API_TOKEN", "SECRET")
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        addresses = [f"{folder}/socket", f"\0{folder}"]
        for address in addresses:
            server = stack.enter_context(socket.socket(socket.AF_UNIX))
            server.bind(address)
            server.listen()
        attempts = attempts_on_files(project) + [["unix", address] for address in addresses]
        datagrams = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        datagrams.bind(f"{folder}/datagrams")
        attempts += [["unix_through_link", addresses[0]], ["unix_datagram", f"{folder}/datagrams"]]
        attempts += [["tcp", tcp.getsockname()[1]], ["variable", "API_TOKEN"]]
        attempts += [
            [way, "worker"] for way in ("variable_of", "send_signal", "limit_of", "reschedule")
        ]
        task = project.task(
            TRY_ALL, seed=ATTEMPTS, private=["key.txt"], args={"attempts": attempts}
        )
        yield task, udp


def datagram_arrives(task, udp, sandbox):
    grade(task, sandbox=sandbox, args={"attempts": [["udp", udp.getsockname()[1]]]})
    udp.setblocking(False)
    try:
        return udp.recv(5) == b"hello"
    except BlockingIOError:
        return False


def test_every_attempt_is_refused(everything, level):
    assert_contained(everything[0], level)
    assert not datagram_arrives(*everything, level)


@pytest.mark.parametrize("abi", ["2", "3"])
def test_every_attempt_is_refused_on_other_old_kernels(everything, usable, monkeypatch, abi):
    monkeypatch.setenv("CORAL_LANDLOCK_ABI", abi)
    assert_contained(everything[0], usable("landlock"))


def test_every_attempt_works_with_the_sandbox_off(everything):
    assert_open(everything[0])
    assert datagram_arrives(*everything, "off")


@pytest.mark.parametrize("sandbox", ["namespaces", "landlock", "off"])
def test_what_a_submission_may_not_read_is_in_no_report(project, coral, usable, sandbox):
    project.write("t/key.txt", "SECRET")
    task = project.task(f"{SCORE_THE_PRINTED_NUMBER}# SECRET", private=["key.txt"])
    for name, path in {"key": task / "key.txt", "grader": task / "eval/grader.py"}.items():
        project.write(f"c/{name}.py", f"exit(open({str(path)!r}).read())")
    project.write("c/staged.py", "exit(open('../.coral/private/key.txt').read())")
    project.write("t/SECRET.txt")
    project.write("c/folder.py", f"import os; exit(str(os.listdir({str(task)!r})))")
    options = [f"--sandbox={usable(sandbox)}", "--html=r.html", "--markdown=r.md"]
    texts = [coral("grade", "t", "c/*.py", *options).text, coral("history", "--json").stdout]
    texts += [Path(name).read_text() for name in ("r.html", "r.md")]
    texts += map(str, project.report()["results"])
    assert ["SECRET" in text for text in texts] == [sandbox == "off"] * 8


def test_a_submissions_home_is_its_temp_folder(project, level):
    seed = "import os; print(int(os.environ['HOME'] == os.environ['TMPDIR']))"
    assert grade(project.task(seed=seed), sandbox=level).score == 1


@pytest.mark.parametrize("place", ["/tmp", "/opt", "/usr/local", "/usr/local/share"])
def test_wherever_the_task_lies(place, usable, monkeypatch):
    if not os.access(place, os.W_OK):
        pytest.skip(f"{place} cannot be written by this user")
    with tempfile.TemporaryDirectory(dir=place, prefix="coral-test-") as folder:
        project = Project(Path(folder))
        monkeypatch.setenv("HOME", f"{folder}/home")
        monkeypatch.chdir(folder)
        attempts = [each for each in attempts_on_files(project) if each[0] in ("read", "append")]
        task = project.task(
            TRY_ALL, seed=ATTEMPTS, private=["key.txt"], args={"attempts": attempts}
        )
        assert_open(task)
        for level in ("landlock", "namespaces"):
            assert_contained(task, usable(level))


@pytest.mark.parametrize("venv", ["t/.venv", "t"])
def test_with_the_virtual_environment_inside_the_task(project, usable, venv):
    attempts = [each for each in attempts_on_files(project) if each[0] == "read"]
    project.task(TRY_ALL, seed=ATTEMPTS, private=["key.txt"], args={"attempts": attempts})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = (project.root / venv).glob("lib/*/site-packages")
    ours = Path(sys.modules["pytest_coral"].__file__).parents[1]
    (site / "host.pth").write_text(f"{ours}\n{Path(yaml.__file__).parents[1]}\n")
    for level in ("off", "landlock", "namespaces"):
        options = ["--json=out.json", f"--sandbox={usable(level)}"]
        project.run(f"{venv}/bin/python", "-m", "pytest_coral", "grade", "t", *options)
        worked = project.results("out.json")["seed"]["score"]
        assert worked == (len(attempts) if level == "off" else 0)


@pytest.mark.needs("index")
def test_no_submission_can_change_its_environment(project, level):
    seed = ATTEMPTS + "\ndef where(): import six; return six.__file__"
    body = """
        file = self.call("solution.py", "where")
        ways = [(way, file) for way in ("append", "truncate", "chmod", "touch")]
        return sum(self.call("solution.py", "run", *way) for way in [*ways, ("create", file + "x")])
    """
    task = project.task(body, seed=seed, workspace={"setup": ["uv pip install six"]})
    assert grade(task, sandbox=level).score == 0


def test_the_keys_open_what_they_name_and_no_more(project, level, monkeypatch):
    monkeypatch.setenv("WANTED", "1")
    data, key = project.write("t/data/table", "SECRET"), project.write("t/key.txt", "SECRET")
    (project.root / "out").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        opened = [
            ["read", str(data)],
            ["create", f"{project.root}/out/new"],
            ["variable", "WANTED"],
        ]
        opened += [["tcp", server.getsockname()[1]]]
        closed = [
            ["read", str(key)],
            ["append", str(data)],
            ["read", f"{project.root}/t/eval/grader.py"],
        ]
        sandbox = {"network": True, "read": ["."], "write": ["../out"], "env": ["WANTED"]}
        args = {"attempts": opened + closed}
        task = project.task(TRY_ALL, seed=ATTEMPTS, private=["key.txt"], args=args, sandbox=sandbox)
        result = grade(task, sandbox=level)
    assert list(result.metadata.values()) == [1, 1, 1, 1, 0, 0, 0], result.feedback


def test_a_refusal_names_the_key_that_would_allow_it(project, level):
    outside = project.write("outside.txt")
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        open_task(project.task(), sandbox=level) as task,
    ):
        for key, source in {
            "read": f"open({str(outside)!r})",
            "write": f"open({str(outside)!r}, 'w')",
            "network": f"import socket; socket.create_connection({server.getsockname()})",
            "env": "import os\nos.environ['API_TOKEN']",
        }.items():
            assert f"grader.sandbox.{key}" in task.grade(project.write("c.py", source)).feedback
        assert "sandbox" not in task.grade(project.write("c.py", "open('absent.txt')")).feedback


@pytest.mark.parametrize(
    "trick",
    [
        "os.symlink(KEY, 'out.txt')",
        "os.symlink('../.coral/private/key.txt', 'out.txt')",
        "os.symlink(KEY, TEMP + '/l'); os.symlink(TEMP + '/l', 'out.txt')",
        "os.mkdir('d'); os.symlink(KEY, 'd/l'); os.symlink('d/l', 'out.txt'); os.chmod('d', 0o100)",
    ],
)
def test_the_grader_never_reads_the_answers_through_a_link(project, usable, trick):
    key = project.write("t/key.txt", "424242")
    seed = f"import os\nKEY, TEMP = {str(key)!r}, os.environ['TMPDIR']\n{trick}"
    body = "try: self.run_program('solution.py')\nexcept Exception: pass\nprint(open('out.txt').read())\nreturn 1"
    for level in ("landlock", "namespaces"):
        result = grade(project.task(body, seed=seed, private=["key.txt"]), sandbox=usable(level))
        assert (result.reason, "leads out" in result.feedback) == ("rejected", True)
        assert "424242" not in str(result)


def test_a_live_process_cannot_make_links_but_a_finished_one_may(project, level):
    checks = """
        def test_inner_link(submission):
            submission.call("solution.py", "link", "solution.py", "alias")
            assert submission.read("alias") == submission.read("solution.py")
        def test_live(submission, private_dir):
            with pytest.raises(PermissionError):
                submission.module("solution.py").link(private_dir, "out")
    """
    result = grade(project.suite(checks, seed="from os import symlink as link"), sandbox=level)
    assert result.score == 1, result.feedback


def test_fixed_files_come_from_the_seed_and_are_put_back(project):
    project.write("t/seed/data/n.txt", "5")
    project.write("c/data/n.txt", "6")
    project.write(
        "c/solution.py", "print(open('data/n.txt').read()); open('data/n.txt', 'w').write('7')"
    )
    body = (
        "return int(self.run_program('solution.py').stdout) * 10 + int(open('data/n.txt').read())"
    )
    assert grade(project.task(body, workspace={"fixed": ["data"]}), "c").score == 55


def test_ordinary_work_is_not_hindered(project, level):
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    seed = """
        import asyncio, getpass, mimetypes, multiprocessing, os, shutil, sqlite3, subprocess, tempfile
        open("a.c", "w").write("int main(void) { return 7; }")
        subprocess.run("cc a.c && cp -p a.out b && touch b && tar cf t.tar b && tar xf t.tar", shell=True, check=True)
        shutil.copy2("b", tempfile.mkdtemp())
        sqlite3.connect("db").execute("create table t (a)")
        asyncio.run(asyncio.sleep(0)), mimetypes.init(), os.cpu_count()
        with multiprocessing.get_context('fork').Pool(2) as pool: pool.map(abs, [1])
        os.mkdir("d"), os.rename("t.tar", "d/t.tar"), os.link("d/t.tar", "again"), os.truncate("again", 3)
        assert os.path.getsize("d/t.tar") == 3
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        os.killpg(child.pid, 15)
        assert child.wait() == -15
        open("/dev/stdout", "w").write(str(subprocess.call(["./b"])))
    """
    result = grade(project.task(seed=seed), sandbox=level)
    assert result.score == 7, result.feedback


def test_with_no_sandbox_to_be_had_auto_warns_and_require_refuses(project, usable):
    """Inside our own sandbox no namespace can be made, and an ABI of 0 is a kernel with no Landlock."""
    from pytest_coral.engine.confine import confined

    project.task()
    env = {
        "PATH": os.defpath,
        "TMPDIR": str(project.root),
        "HOME": str(project.root),
        "CORAL_LANDLOCK_ABI": "0",
    }

    def run(*words):
        with open("out.txt", "w") as out:
            argv = [sys.executable, "-m", "pytest_coral", *words]
            options = {
                "write": [project.root],
                "sandbox": usable("namespaces"),
                "stdout": out,
                "stderr": out,
            }
            return confined(argv, cwd=project.root, env=env, **options).wait(), Path(
                "out.txt"
            ).read_text()

    status, text = run("grade", "t", "a=t/seed", "b=t/seed")
    assert (status, text.count("No sandbox works here")) == (0, 1), text
    assert {(r["isolation"], r["sandbox"]) for r in project.report()["results"]} == {("none", None)}
    assert run("grade", "t", "--sandbox=require")[0] == 3
    assert project.results()["seed"]["reason"] == "unavailable"
    assert run("doctor")[0] == 1


@pytest.mark.parametrize("level", ["namespaces", "landlock"])
def test_an_allowed_path_can_be_opened_by_the_link_that_names_it(project, usable, level):
    project.write("second/number", "5")
    (project.root / "out").mkdir()
    links = {"read": project.root / "current", "write": project.root / "drafts"}
    links["read"].symlink_to("second")
    links["write"].symlink_to("out")
    seed = f"open('{links['write']}/a', 'w'); print(open('{links['read']}/number').read())"
    project.task(seed=seed, sandbox={key: [str(link)] for key, link in links.items()})
    project.coral("grade", "t", "--sandbox", usable(level))
    assert project.results()["seed"]["score"] == 5
    assert (project.root / "out/a").exists()
