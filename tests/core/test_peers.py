"""With real peers: an installed wheel, an ordinary user, sshd and OpenEvolve."""

import asyncio
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import uv

from tests.docs import run_page
from tests.project import REPOSITORY, Project, untimed

pytestmark = pytest.mark.peers
UV = uv.find_uv_bin()


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run(
        [UV, "build", "-q", "--python", sys.executable, "-o", folder, REPOSITORY], check=True
    )
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(project, wheel, source):
    if source == "git" and not (REPOSITORY / ".git").exists():
        pytest.skip("this is not a git checkout")
    venv = project.root / "an env"
    wanted = wheel if source == "wheel" else f"git+{REPOSITORY.as_uri()}"
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, venv], check=True)
    subprocess.run(
        [UV, "pip", "install", "-q", "--python", venv / "bin/python", wanted], check=True
    )
    env = {"PATH": "/usr/bin:/bin", "CORAL_CACHE_DIR": str(project.root / "a cache")}
    for template in ("class", "suite", "pack", "tira")[: 4 if source == "wheel" else 1]:
        assert (
            project.run(
                venv / "bin/coral", "init", template, "--template", template, env=env
            ).status
            == 0
        )
        done = project.run(venv / "bin/coral", "validate", template, env=env)
        assert done.status == 0, done.text
    again = project.run(venv / "bin/coral", "validate", "class", "--verbose", env=env)
    assert ("score 1.0" in again.stdout, again.stderr) == (True, "")
    assert project.run(venv / "bin/python", "-c", "import coral").status == 1


def test_the_sandbox_suite_as_an_ordinary_user(wheel):
    if os.getuid():
        pytest.skip("the whole run is already an ordinary user's")
    if subprocess.run(["/usr/bin/python3", "-c", "import tomllib"]).returncode:
        pytest.skip("the system's Python, which any user can run, is too old")
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        subprocess.run(
            [UV, "venv", "-q", "--python", "/usr/bin/python3", home / "venv"], check=True
        )
        install = [
            UV,
            "pip",
            "install",
            "-q",
            "--link-mode=copy",
            "--python",
            home / "venv/bin/python",
        ]
        subprocess.run([*install, wheel, "hypothesis", "numpy", "psutil"], check=True)
        shutil.copytree(
            REPOSITORY / "tests", home / "tests", ignore=shutil.ignore_patterns("__pycache__")
        )
        for name in ("conftest.py", "pyproject.toml"):
            shutil.copy(REPOSITORY / name, home)
        (home / "tmp").mkdir()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "UV_CACHE"))}
        subprocess.run(["chown", "-R", "65534:65534", home], check=True)
        done = subprocess.run(
            [home / "venv/bin/python", "-m", "pytest", "-q", "tests/sandbox", "--basetemp=base"],
            cwd=home,
            env={**inherited, "HOME": folder, "TMPDIR": f"{folder}/tmp", "PATH": "/usr/bin:/bin"},
            user=65534,
            group=65534,
            extra_groups=[],
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout[-6000:]
    assert " passed" in done.stdout


@pytest.fixture
def ssh(tmp_path):
    """The options that reach an sshd of this test's own, on loopback."""
    sshd, folder = program("sshd"), tmp_path / "ssh"
    folder.mkdir()
    for name in ("host", "user"):
        subprocess.run(
            [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name],
            check=True,
        )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {"ListenAddress": f"127.0.0.1:{port}", "HostKey": folder / "host", "PidFile": "none"}
    settings |= {"AuthorizedKeysFile": folder / "user.pub", "StrictModes": "no", "UsePAM": "yes"}
    settings |= {"PasswordAuthentication": "no", "KbdInteractiveAuthentication": "no"}
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    options = [f"-o{key}={value}" for key, value in settings.items()]
    server = subprocess.Popen(
        [sshd, "-D", "-e", "-f", os.devnull, *options], stderr=subprocess.PIPE
    )
    try:
        assert b"listening" in server.stderr.readline()
        yield (
            f"-F /dev/null -p {port} -i {folder}/user -oStrictHostKeyChecking=no "
            f"-oUserKnownHostsFile=/dev/null -oLogLevel=ERROR {getpass.getuser()}@127.0.0.1"
        )
    finally:
        server.terminate()
        server.communicate()


def test_two_ssh_workers_give_the_local_results(project, tmp_path, ssh):
    body = "(self.eval_logs_dir / 'log').write_text(open('solution.py').read())\nreturn float(self.run_program('solution.py').stdout)"
    project.task(body, setup=["true"])
    # It shares the folder, and has another grader version.
    project.write("t/other.yaml", "preset: task.yaml\ntask: {name: other}\ngrader: {timeout: 99}")
    for number in range(6):
        project.write(f"c/{number}.py", f"print({number})")
    wanted = ("SSL_", "PYTEST_ADDOPTS")  # the workers must switch off the same plugins
    passed_on = "".join(f"//env:{k}={v}" for k, v in os.environ.items() if k.startswith(wanted))
    machines = []
    for name in ("one", "two"):
        checkout = shutil.copytree(project.root, tmp_path / name)
        spec = f"ssh={ssh}//python={shlex.quote(sys.executable)}//chdir={checkout}"
        machines.append(f"--tx={spec}//env:CORAL_CACHE_DIR={tmp_path}/cache-{name}{passed_on}")
    arguments = ["--coral-task=t", "--coral-submission=c/*.py"]
    assert project.pytest(*arguments, "--coral-json=base.json").status == 0
    arguments.append("--coral-baseline=base.json")
    assert project.pytest(*arguments, "--coral-json=local.json").status == 0
    shutil.rmtree(project.root / ".coral")

    done = project.pytest(*arguments, "--dist=load", *machines)
    assert done.status == 0, done.text
    assert untimed(project.report()) == untimed(project.report("local.json"))
    assert (project.root / project.results()["c/4.py"]["logs"] / "log").read_text() == "print(4)"
    assert "c/4.py" in project.coral("history").stdout
    assert all(list((tmp_path / f"cache-{name}/environments").iterdir()) for name in ("one", "two"))

    both = ("--coral-task=t", "--coral-task=t/other.yaml")
    assert project.pytest(*both, "--dist=load", *machines).status == 0

    Project(tmp_path / "two").task("return 100", setup=["true"])
    assert project.pytest(*arguments, "--dist=load", *machines).status == 1
    results = project.report()["results"]
    assert {result["verdict"] for result in results} == {"passed", "error"}
    assert all("worker is refused" in r["feedback"] for r in results if r["verdict"] == "error")


def test_openevolves_own_evaluator_follows_the_recipe(project):
    evaluator = pytest.importorskip("openevolve.evaluator")
    config = pytest.importorskip("openevolve.config")
    run_page(project, "guides/search-loops.md")
    theirs = evaluator.Evaluator(config.EvaluatorConfig(cascade_evaluation=False), "evaluator.py")
    programs = ["print(3)", "print(-1e9)", "raise SystemExit(1)"]
    high, low, failed = (
        asyncio.run(theirs.evaluate_program(p, "id"))["combined_score"] for p in programs
    )
    assert (high, low) == (3, -1e9)
    assert failed < low
