"""Machines unlike ours: with a GPU, with another kernel, or with a launch that hangs.

Small C libraries stand in for NVIDIA's driver and for the kernel's answers.
"""

import subprocess

import pytest

from pytest_coral import grade
from pytest_coral.engine import access, requires
from pytest_coral.sdk.coral.sandbox import landlock
from tests.sandbox.test_contract import ATTEMPTS

pytestmark = pytest.mark.needs("cc")

DRIVER = """
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
int cuInit(unsigned flags) {
    char path[64];
    sprintf(path, "/proc/self/task/%d/comm", gettid());
    FILE *name = fopen(path, "wb");
    if (!name || fputs("cuda-thread", name) < 0 || fclose(name)) return 304;
    struct sockaddr_un address = {AF_UNIX};
    sprintf(address.sun_path + 1, "coral-test-driver-%d", getpid());
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (fd < 0 || bind(fd, (void *)&address, sizeof address) || listen(fd, 1)) return 304;
    return ALSO ? 0 : 304;
}
"""
USES_THE_DRIVER = """
import ctypes, os, subprocess, sys
def opens(path):
    try: return bool(os.open(path, os.O_WRONLY))
    except OSError: return False
def run():
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    assert open("/proc/self/comm").read() == "cuda-thread\\n"
    again = "import ctypes; exit(ctypes.CDLL('libcuda.so.1').cuInit(0) != 0)"
    subprocess.run([sys.executable, "-c", again], check=True)
    open("ordinary", "w").write(open(os.environ["CUDA_HOME"] + "/version").read())
    parent = os.getppid()
    others = ["self/oom_score_adj", f"{parent}/task/{parent}/comm", f"self/task/{parent}/comm"]
    assert not any(opens(f"/proc/{name}") for name in others)
    return 1
"""
RUN = "return self.call('solution.py', 'run')"


def build(project, name, source, *flags):
    target = project.root.parent / name
    target.parent.mkdir(exist_ok=True)
    argv = ["cc", "-shared", "-fPIC", *flags, "-o", target, "-xc", "-", "-ldl"]
    subprocess.run(argv, input=source, text=True, check=True)
    return target


@pytest.fixture
def driver(project, monkeypatch):
    """A function that installs a driver, whose cuInit also needs a C condition to hold."""
    devices = [str(project.write("dev/nvidia0"))]
    for module in (access, requires):
        monkeypatch.setattr(module, "gpu_devices", lambda: devices)
    monkeypatch.setenv("CUDA_HOME", str(project.write("cuda/version", "13").parent))

    def install(condition):
        library = build(project, "driver/libcuda.so.1", DRIVER, f"-DALSO={condition}")
        monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent), prepend=":")

    return install


def test_the_driver_gets_what_it_needs_and_no_more(project, driver, level):
    driver("1")
    result = grade(project.task(RUN, seed=USES_THE_DRIVER, requires=["gpu"]), sandbox=level)
    assert (result.score, result.isolation) == (1, "sealed"), result.feedback


def test_without_a_gpu_thread_names_stay_closed(project, driver, level):
    driver("1")
    seed = "import ctypes\ndef run(): return ctypes.CDLL('libcuda.so.1').cuInit(0)"
    assert grade(project.task(RUN, seed=seed), sandbox=level).score == 304


@pytest.mark.needs("sandbox")
def test_a_gpu_that_fails_in_the_sandbox_is_an_error(project, driver, coral):
    driver(f'fopen("{project.write("outside")}", "r")')
    task = project.task(requires=["gpu"])
    result = grade(task)
    assert (result.verdict, result.reason) == ("error", "unavailable")
    assert "cuInit returned 304" in result.feedback
    assert "cuInit returned 304" in coral("doctor").stdout
    assert grade(task, sandbox="off").score == 1


def test_library_folders_never_open_the_task_or_the_home_folder(project, level, monkeypatch):
    closed = [project.write(name, "SECRET") for name in ("home/key", "t/lib/key", "notes")]
    opened = project.write("home/lib/library", "SECRET")
    monkeypatch.setenv("HOME", str(project.root / "home"))
    folders = [path.parent for path in (opened, *closed)] + ["/", "", "t"]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(map(str, folders)), prepend=":")
    body = "return self.score(1, metadata={p: self.call('solution.py', 'run', 'read', p) for p in self.args['paths']})"
    task = project.task(body, seed=ATTEMPTS, args={"paths": list(map(str, [opened, *closed]))})
    assert list(grade(task, sandbox=level).metadata.values()) == [1, 0, 0, 0]


KERNEL = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>
long stand_in(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long stand_in(long number, long a, long b, long c, long d, long e, long f) {
    QUIRK;
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, a, b, c, d, e, f);
}
"""


@pytest.fixture
def quirk(project, usable, monkeypatch):
    """A function that runs a C statement before each of the sandbox's own system calls."""
    usable("landlock")

    def install(statement):
        library = build(project, "quirk.so", KERNEL, f"-DQUIRK={statement}")
        monkeypatch.setenv("LD_PRELOAD", str(library))
        return {"env": ["LD_PRELOAD"], "read": [str(library)]}

    return install


def test_a_kernel_that_refuses_the_signal_scope(project, quirk):
    if landlock.abi() < 6:
        pytest.skip("this kernel's Landlock has no scopes")
    settings = quirk("if (number == 444 && a && ((long *)a)[2] & 2) return errno = EINVAL, -1")
    body = "return self.call('solution.py', 'run', 'send_signal', os.getpid())"
    result = grade(project.task(body, seed=ATTEMPTS, sandbox=settings), sandbox="landlock")
    assert (result.score, result.isolation) == (0, "sealed"), result.feedback


def test_a_container_that_forbids_taking_a_socket(project, quirk, monkeypatch):
    monkeypatch.setenv("CORAL_LANDLOCK_ABI", "2")
    settings = quirk("if (number == 438) return errno = EPERM, -1")
    seed = "from multiprocessing import Manager\nif __name__ == '__main__': print(len(Manager().list([0])))"
    assert grade(project.task(seed=seed, sandbox=settings), sandbox="landlock").score == 1
    task = project.task(seed=seed, sandbox=settings | {"network": True})
    assert "Unix socket" in grade(task, sandbox="landlock").feedback


def test_a_trial_that_hangs_is_an_error_and_no_reason_to_go_unconfined(project, quirk, monkeypatch):
    monkeypatch.setenv("CORAL_START_TIMEOUT", "6")
    result = grade(project.task(sandbox=quirk("sleep(60)")))
    assert (result.verdict, result.score) == ("error", None)
    assert "CORAL_START_TIMEOUT" in result.feedback
