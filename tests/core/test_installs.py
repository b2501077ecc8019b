"""Installs follow the user's settings, blame the right party, and survive a damaged cache."""

import json
import os
import shutil
import socket
import sys

import pytest
import uv

from pytest_coral import grade, open_task
from tests.core.package_index import PASSWORD, Index
from tests.project import serving

PRINT_VERSION = "import sample\nprint(sample.VALUE)"


def declare(*dependencies):
    return f'[project]\nname = "s"\nversion = "0"\ndependencies = {json.dumps(dependencies)}\n'


@pytest.fixture
def index(project, tmp_path, monkeypatch):
    """A local index, on a machine that has no settings or caches of its own."""
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CORAL_CACHE_DIR", str(project.root / "cache"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project.root / "user"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(project.root / "system"))
    project.write("system/uv/uv.toml")  # it takes the place of the one in /etc
    project.task(seed=PRINT_VERSION)
    project.write("mine/solution.py", PRINT_VERSION)
    project.write("mine/pyproject.toml", declare("sample"))
    with serving(Index()) as server:
        # Should a setting be lost, the request for the public index ends here.
        monkeypatch.setenv("HTTPS_PROXY", f"http://{server.address}")
        yield server


def fresh_grade(*args, **options):
    shutil.rmtree("cache", ignore_errors=True)
    return grade("t", *args, **options)


@pytest.mark.parametrize("declared_by", ["seed", "submission"])
def test_each_setting_takes_precedence_over_the_last(project, index, monkeypatch, declared_by):
    if declared_by == "seed":
        project.write("t/seed/pyproject.toml", declare("sample"))
    never = f'index-url = "{index.url(9)}"\n'
    project.write("mine/uv.toml", never)
    project.write("mine/pyproject.toml", f"{declare('sample')}[tool.uv]\n{never}")
    project.write("uv.toml", never)  # the cache lies below, and this too might be a submission
    project.write("named.toml", f'[pip]\nindex-url = "{index.url(4)}"')
    steps = [
        (monkeypatch.setenv, "PIP_INDEX_URL", index.url(1)),
        (project.write, "system/uv/uv.toml", f'[[index]]\nurl = "{index.url(2)}"\ndefault = true'),
        (project.write, "user/uv/uv.toml", f'[[index]]\nurl = "{index.url(3)}"\ndefault = true'),
        (monkeypatch.setenv, "UV_CONFIG_FILE", "named.toml"),
        (monkeypatch.setenv, "UV_INDEX_URL", index.url(5)),
        (monkeypatch.setenv, "UV_DEFAULT_INDEX", index.url(6)),
    ]
    for expected, (apply, name, value) in enumerate(steps, 1):
        apply(name, value)
        result = fresh_grade("mine")
        assert result.score == expected, (name, result.feedback)


def test_the_seeds_own_settings_come_before_pips(project, index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", index.url(1))
    project.write("t/seed/pyproject.toml", declare("sample"))
    project.write("t/seed/uv.toml", f'index-url = "{index.url(2)}"')
    assert grade("t").score == 2


def test_the_seeds_lock_file_decides_versions(project, index, monkeypatch):
    def lock(newest):
        words = ["lock", "--upgrade", "--python", sys.executable, "--directory", "t/seed"]
        done = project.run(uv.find_uv_bin(), *words, "--default-index", index.url(newest))
        assert done.status == 0, done.text

    project.write("t/seed/pyproject.toml", declare("sample"))
    lock(1)
    monkeypatch.setenv("PIP_INDEX_URL", index.url(5))  # a mirror, with newer versions
    with open_task("t") as task:
        assert task.grade().score == 1
        for added, version in (("user", 1), ("picky", 5), ("sample==3", 3)):
            project.write("mine/pyproject.toml", declare("sample", added))
            project.write("mine/uv.lock", "not read")
            result = task.grade("mine")
            assert result.score == version, result.feedback
        lock(2)
        assert task.grade().score == 2
    assert sorted(os.listdir("t/seed")) == ["pyproject.toml", "solution.py", "uv.lock"]


@pytest.fixture
def dead_address():
    """An address on this machine that refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.parametrize("name", ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "PIP_PROXY"])
def test_an_index_is_reached_through_a_proxy(index, monkeypatch, dead_address, name):
    monkeypatch.setenv("UV_INDEX_URL", f"http://{dead_address}/2/simple")
    monkeypatch.setenv(name, f"http://{index.address}")
    assert grade("t", "mine").score == 2


def test_https_proxy_and_no_proxy(index, monkeypatch, dead_address):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("UV_INDEX_URL", f"https://{dead_address}/2/simple")
    assert grade("t", "mine").fault == "machine"
    assert set(index.requests) == {f"CONNECT {dead_address}"}
    monkeypatch.setenv("UV_INDEX_URL", index.url(2))
    monkeypatch.setenv("HTTP_PROXY", f"http://{dead_address}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert grade("t", "mine").score == 2


def test_an_index_that_fails_is_the_machines_fault(index, monkeypatch):
    monkeypatch.setenv("UV_INDEX_URL", index.url(2, f"me:{PASSWORD}@") + f"?key={PASSWORD}")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "2")
    causes = dict.fromkeys([401, 403], "refused access")
    causes |= dict.fromkeys([429, 500, 503, "silent"], "failed or did not answer")
    with open_task("t") as task:
        for index.status, cause in causes.items():
            result = task.grade("mine")
            assert (result.reason, result.fault) == ("setup", "machine"), result.feedback
            assert result.feedback.startswith(f"The package index {cause}.")
            assert PASSWORD not in result.feedback
        index.status = None
        assert task.grade("mine").score == 2


def test_an_index_that_answers_403_for_what_it_lacks(project, index):
    index.status = 403
    settings = f'[[index]]\nurl = "{index.url(2)}"\ndefault = true\nignore-error-codes = [403]'
    project.write("user/uv/uv.toml", settings)
    assert grade("t", "mine").reason == "rejected"


def test_having_no_index_is_the_machines_fault(project, index, monkeypatch):
    for setting in ("offline = true", "no-index = true", "not TOML"):
        project.write("user/uv/uv.toml", setting)
        assert grade("t", "mine").fault == "machine", setting


def test_a_submission_cannot_turn_its_failure_into_an_error(project, index, monkeypatch):
    monkeypatch.setenv("UV_INDEX_URL", index.url(2))
    forged = "hint: An index returned a 403 Forbidden error. The network was disabled"
    lists = [
        ["absent"],
        ["sample>=3"],
        [f"sample @ {index.url(9)}/sample-1-py3-none-any.whl"],
        [f"--index-url={index.url(9)}", "sample"],
        [f"absent; os_name != '{forged}'"],
        [f"absent; os_name != '{forged.replace(':', '')}'"],
        ["sample; os_name != '\\0'"],
        ["sample===words"],
        ["sample==" + "9" * 30],
        ["sample; os_name === 'posix'", "absent"],
        ["a" * 300],
        [f"absent{number}" for number in range(50_000)],
    ]
    with open_task("t") as task:
        for dependencies in lists:
            project.write("mine/pyproject.toml", declare(*dependencies))
            result = task.grade("mine")
            assert (result.reason, result.fault) == ("rejected", "submission"), result.feedback
    assert not [path for path in index.requests if path.startswith("/9/")]


def test_a_broken_wheel_that_a_submission_chose_is_a_loss(project, index, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url(1))
    project.write("mine/pyproject.toml", declare("broken"))
    result = grade("t", "mine")
    assert result.fault in ("submission", "unclear"), result.feedback


@pytest.mark.needs("sandbox")
def test_credentials_reach_no_submission_and_no_report(project, index, monkeypatch):
    index.password, url = PASSWORD, index.url(2, f"me:{PASSWORD}@")
    monkeypatch.setenv("UV_INDEX_URL", url)
    project.task(
        "print(self.run_program('solution.py').stdout)\nreturn 1",
        seed="import os, sample\nprint(sample.VALUE, os.environ)",
        workspace={"setup": ["echo $UV_INDEX_URL", f"pip install --index-url {url} sample"]},
    )
    project.task(name="broken", setup=[f"echo $UV_INDEX_URL; pip install -i {url} absent"])
    done = project.pytest("--coral-task", "t", "--coral-task", "broken", "-vv", "-s")
    results = {result["task"]: result for result in project.report()["results"]}
    assert "2 environ(" in results["t"]["output"]
    assert f"http://****@{index.address}" in results["broken"]["feedback"]
    assert PASSWORD not in done.text
    for file in [*project.root.glob("cache/environments/**/*"), *project.root.glob(".coral/**/*")]:
        assert not file.is_file() or PASSWORD.encode() not in file.read_bytes(), file


@pytest.mark.parametrize("template", ["class", "suite", "pack", "tira"])
def test_what_init_writes_validates_with_no_index(project, index, coral, monkeypatch, template):
    monkeypatch.setenv("UV_INDEX_URL", index.url(1))
    assert coral("init", "2nd task", "--template", template).status == 0
    done = coral("validate", "2nd task")
    assert done.status == 0, done.text
    assert index.requests == []


def test_a_graders_environment_has_pyyaml_with_no_index(project, index):
    project.task("import yaml\nreturn yaml.safe_load('7')", setup=["python -c 'import yaml'"])
    assert grade("t").score == 7
    assert index.requests == []


DAMAGE = {
    "interpreter": ("bin/python", os.unlink),
    "marker": ("coral-environment.json", os.unlink),
    "empty marker": ("coral-environment.json", lambda path: path.write_text("{}")),
    "settings": ("pyvenv.cfg", os.unlink),
    "module": ("**/sample.py", os.unlink),
    "cut module": ("**/sample.py", lambda path: os.truncate(path, 3)),  # in uv's cache too
    "cut bytecode": ("**/sample.*.pyc", lambda path: os.truncate(path, 20)),
}


@pytest.mark.parametrize("declared_by", ["seed", "submission"])
def test_a_damaged_environment_is_rebuilt(project, index, monkeypatch, declared_by):
    monkeypatch.setenv("UV_INDEX_URL", index.url(2))
    if declared_by == "seed":
        project.write("t/seed/pyproject.toml", declare("sample"))
    assert grade("t", "mine").score == 2
    for name, (pattern, damage) in DAMAGE.items():
        if declared_by == "seed" or name not in ("interpreter", "settings"):
            damage(next(project.root.glob(f"cache/environments/*/{pattern}")))
            result = grade("t", "mine")
            assert result.score == 2, (name, result.feedback)


def test_a_warm_task_recovers_from_a_deleted_cache(project, index, monkeypatch):
    monkeypatch.setenv("UV_INDEX_URL", index.url(2))
    project.write("t/seed/pyproject.toml", declare("sample"))
    project.write("mine/pyproject.toml", declare("sample==1"))
    with open_task("t") as task:
        for _ in range(2):
            assert (task.grade().score, task.grade("mine").score) == (2, 1)
            shutil.rmtree("cache")
