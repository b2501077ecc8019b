"""An honest program finds what it would find on an ordinary machine."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from pytest_coral import grade, open_task
from pytest_coral.engine import access
from pytest_coral.sdk.coral.sandbox.policy import DEFAULT_STACK

RUN = "return self.call('solution.py', 'run')"
BOTH = pytest.mark.parametrize("sandbox", ["namespaces", "landlock"])


def assert_all_pass(result):
    assert result.score == 1, result.feedback


def test_files_load_as_members_of_their_packages(project):
    area = "from .units import ONE\ndef run(): return ONE, __name__\nif __name__ == '__main__': print(ONE)"
    for folder in ("shapes", "src/figures", "loose"):
        project.write(f"t/seed/{folder}/units.py", "ONE = 1")
        project.write(f"t/seed/{folder}/area.py", area)
    for name, text in {
        "shapes/__init__.py": "from .units import ONE\ndef run(): return ONE",
        "shapes/random.py": "import random\ndef run(): return random.randint(1, 1)",
        "shapes/plain.py": "import units, shapes\nprint(units.ONE + shapes.ONE)\ndef run(): return 1",
        "src/figures/__init__.py": "",
        "src/figures/round/__init__.py": "",
        "src/figures/round/pool.py": """
            import multiprocessing
            from ..units import ONE
            def one(_): return ONE
            def run():
                with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.map(one, [0])
            if __name__ == "__main__": print(run())
        """,
    }.items():
        project.write(f"t/seed/{name}", text)
    checks = """
        @pytest.mark.parametrize("folder, name", [
            ("shapes", "shapes.area"), ("src/figures", "figures.area"), ("loose", "area")])
        def test_relative(submission, folder, name):
            assert submission.call(f"{folder}/area.py", "run") == (1, name)
            assert submission.run_program(f"{folder}/area.py").stdout == "1\\n"
        @pytest.mark.parametrize("file", ["__init__", "random", "plain"])
        def test_others(submission, file):
            assert submission.call(f"shapes/{file}.py", "run") == 1
        def test_pool(submission):
            assert submission.call("src/figures/round/pool.py", "run") == [1]
            assert submission.run_program("src/figures/round/pool.py").stdout == "[1]\\n"
    """
    assert_all_pass(grade(project.suite(checks)))


def test_a_file_that_is_written_as_a_script_loads_as_one_beside_an_init_file(project):
    for name, text in {
        "utils.py": "N = 2",
        "shadow/__init__.py": "",
        "shadow/utils.py": "N = 1",
        "shadow/m.py": "import os, utils\ndef run(): return utils.N",
        "twice/__init__.py": "",
        "twice/plugin.py": "import m; m.FOUND.append(1)",
        "twice/m.py": "FOUND = []\nimport plugin\ndef run(): return len(FOUND)",
        "lacking/__init__.py": "import absent",
        "lacking/m.py": "def run(): return 1",
        "exiting/__init__.py": "raise SystemExit(2)",
        "exiting/m.py": "def run(): return 1",
        # A member of a package means the library, and not its neighbour of that name.
        "wrapper/__init__.py": "",
        "wrapper/pytest.py": "",
        "wrapper/m.py": "import pytest\ndef run(): return int(hasattr(pytest, 'approx'))",
    }.items():
        project.write(f"t/seed/{name}", text)
    checks = """
        @pytest.mark.parametrize("folder", ["shadow", "twice", "lacking", "exiting", "wrapper"])
        def test_call(submission, folder):
            assert submission.call(f"{folder}/m.py", "run") == 1
    """
    assert_all_pass(grade(project.suite(checks)))


def test_files_may_be_named_like_any_standard_module(project):
    for name in {*sys.stdlib_module_names, "coral"} - {"__future__"}:
        project.write(f"t/seed/{name}.py", "MINE = 1")
    seed = """
        import token
        def refuse(): raise ValueError("no")
        def mine():
            import token, traceback, threading
            return token.MINE + traceback.MINE + threading.MINE
        def total(array): return int(array.sum())
        if __name__ == "__main__": print(mine()); refuse()
    """
    checks = """
        def test_call(submission):
            module = submission.module("solution.py")
            with pytest.raises(ValueError):
                module.refuse()
            assert module.mine() == 3
        def test_array(submission):
            import numpy
            assert submission.call("solution.py", "total", numpy.arange(4)) == 6
        def test_program(submission):
            done = submission.run_program("solution.py")
            assert (done.returncode, done.stdout) == (1, "3\\n")
            assert done.stderr.endswith("ValueError: no\\n")
    """
    assert_all_pass(grade(project.suite(checks, seed=seed)))


@BOTH
def test_input_is_a_file_and_integers_have_any_length(project, usable, sandbox):
    seed = """
        import mmap, os
        data = mmap.mmap(0, 0, prot=mmap.PROT_READ)[:]
        assert data == os.read(0, os.fstat(0).st_size) == open("/dev/stdin", "rb").read()
        print(data.decode())
    """
    checks = """
        def test_echo(submission):
            done = submission.run_program("solution.py", input=str(7**20_000))
            assert int(done.stdout) == 7**20_000
            assert submission.run(["sh", "-c", "echo x > /dev/stdin"], input="a").returncode
    """
    assert_all_pass(grade(project.suite(checks, seed=seed), sandbox=usable(sandbox)))


def test_the_standard_streams_are_as_for_python_on_pipes(project):
    program = """
import sys
for stream in (sys.stdin, sys.stdout, sys.stderr):
    print(stream.name, stream.seekable(), stream.line_buffering)
"""
    folder = project.task(
        "return self.score(1, self.run_program('solution.py').stdout)", seed=program
    )
    assert grade(folder).feedback.splitlines() == [
        "<stdin> True False",
        "<stdout> False False",
        "<stderr> False True",
    ]


def test_a_submission_can_run_pytest(project):
    project.write("t/seed/test_own.py", "def test_it(): assert 1 + 1 == 2")
    checks = """
        def test_own(submission):
            done = submission.run(["python", "-m", "pytest"])
            assert "1 passed" in done.stdout, done.stderr
    """
    assert_all_pass(grade(project.suite(checks)))


def test_each_launch_has_a_tmp_of_its_own(project, usable):
    path = Path("/tmp", f"{project.root.parent.name}-{os.getpid()}")
    seed = f"""
        import ctypes
        def run():
            open("{path}", "x")
            return int(bool(ctypes.CDLL(None).tmpfile()))
    """
    task = project.task(f"{RUN} + self.call('solution.py', 'run')", seed=seed)
    assert grade(task, sandbox=usable("namespaces")).score == 2
    assert not path.exists()


def test_files_in_memory_count_once(project, usable):
    seed = """
        import mmap, sys, time
        held = []
        for folder, megabytes, how in {}:
            with open(f"{{folder}}/block", "w+b") as file:
                for _ in range(megabytes): file.write(bytes(2**20))
                file.flush()
                if how: held.append(mmap.mmap(file.fileno(), 0, access=getattr(mmap, how)))
        for block in held:
            for at in range(0, len(block), 4096): block[at] = 1
        time.sleep({})
        print(1)
    """
    fits = [("/dev/shm", 45, "ACCESS_WRITE"), ("/tmp", 45, "ACCESS_WRITE")]
    over = [[("/dev/shm", 80, None), ("/tmp", 80, None)], [("/dev/shm", 80, "ACCESS_COPY")]]
    with open_task(project.task(limits={"memory": "150MB"}), sandbox=usable("namespaces")) as task:
        assert_all_pass(task.grade(project.write("c.py", seed.format(fits, 0.5))))
        for blocks in over:
            assert task.grade(project.write("c.py", seed.format(blocks, 20))).reason == "limit"


def test_the_stack_is_the_tasks_whatever_the_shell_has(project):
    seed = "import resource\ndef run(): return resource.getrlimit(resource.RLIMIT_STACK)[0]"
    body = f"import resource\n{RUN} + resource.getrlimit(resource.RLIMIT_STACK)[0]"
    project.task(body, name="default", seed=seed)
    project.task(body, name="large", seed=seed, limits={"stack": "300MB"})
    shell = ["sh", "-c", 'ulimit -Ss 4096; exec "$@"', "-", sys.executable, "-m", "pytest"]
    done = project.run(*shell, "--coral-task=default", "--coral-task=large")
    scores = {result["task"]: result["score"] for result in project.report()["results"]}
    assert scores == {"default": 2 * DEFAULT_STACK, "large": 600 * 2**20}, done.text


def test_one_hash_seed_for_each_repeat(project):
    body = """
        started = self.run_script("print(hash('coral'))").stdout
        assert hash("coral") == self.call("solution.py", "run") == int(started)
        return hash("coral") % 10**9
    """
    project.task(body, seed="def run(): return hash('coral')")
    runs = []
    for seed in ("random", "5"):
        project.pytest("--coral-task=t", "--coral-repeat=2", env={"PYTHONHASHSEED": seed})
        runs.append([result["score"] for result in project.report()["results"]])
    assert runs[0] == runs[1]
    assert len(set(runs[0]) - {None}) == 2


@BOTH
def test_toolchains_in_the_home_folder(project, usable, monkeypatch, sandbox):
    home = project.root / "home"
    for name, text in {
        ".cargo/bin/rustup": 'exec "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/${0##*/}"',
        ".rustup/toolchains/stable/bin/rustc": "echo 4",
        ".rbenv/shims/ruby": f'exec "{home}/.rbenv/versions/3/bin/ruby"',
        ".rbenv/versions/3/bin/ruby": "echo 2",
        ".cargo/credentials.toml": "",
    }.items():
        project.write(f"home/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)
    (home / ".cargo/bin/rustc").symlink_to("rustup")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}/.rbenv/shims", prepend=":")
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    checks = f"""
        def test_shims(submission):
            assert submission.run(["rustc"]).stdout + submission.run(["ruby"]).stdout == "4\\n2\\n"
            assert submission.run(["cat", "{home}/.cargo/credentials.toml"]).returncode
    """
    task = project.suite(checks, requires=["rustc", "ruby"])
    assert_all_pass(grade(task, sandbox=usable(sandbox)))


@pytest.mark.peers
@pytest.mark.parametrize(
    ("program", "file", "source", "command"),
    [
        ("rustc", "a.rs", 'fn main() { print!("7") }', "rustc a.rs && ./a"),
        (
            "javac",
            "A.java",
            "class A { public static void main(String[] a) throws Exception {"
            ' java.io.File.createTempFile("abc", null); System.out.print(7); } }',
            "javac A.java && java A",
        ),
    ],
)
def test_real_toolchains(project, usable, program, file, source, command):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH")
    project.write(f"t/seed/{file}", source)
    checks = (
        f"def test_it(submission): assert submission.run(['sh', '-c', {command!r}]).stdout == '7'"
    )
    assert_all_pass(grade(project.suite(checks, requires=[program]), sandbox=usable("namespaces")))


@BOTH
def test_a_tools_settings_are_readable_unless_they_may_hold_a_secret(
    project, monkeypatch, usable, sandbox
):
    texts = [
        "# no token here\n[core]\n",
        "[http]\nextraHeader = x",
        "[url 'https://me:x@host']",
        "",
    ]
    files = [str(project.write(f"etc/{number}", text)) for number, text in enumerate(texts)]
    for file, mode in zip(files, (0o644, 0o644, 0o644, 0o600), strict=True):
        os.chmod(file, mode)
    monkeypatch.setattr(access, "_TOOL_SETTINGS", files)
    seed = f"import os\ndef run(): return sum(2**n for n, f in enumerate({files}) if not os.system('cat ' + f))"
    assert grade(project.task(RUN, seed=seed), sandbox=usable(sandbox)).score == 1


@BOTH
@pytest.mark.needs("git")
def test_git_works(project, usable, sandbox):
    if os.path.exists("/etc/gitconfig") and not access._shows_no_secret("/etc/gitconfig"):
        pytest.skip("this machine's /etc/gitconfig may hold a secret")
    seed = "import os\ndef run(): return int(os.system('git init -q && git status') == 0)"
    assert_all_pass(grade(project.task(RUN, seed=seed), sandbox=usable(sandbox)))
