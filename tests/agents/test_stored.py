"""A run that release 0.1 wrote still opens, and can be resumed in another place."""

import json
import tarfile

import pytest

from pytest_coral.cli import main
from tests.project import REPOSITORY


@pytest.fixture
def stored(project, runs):
    with tarfile.open(REPOSITORY / "tests/stored/v0.1/run/project.tar.gz") as archive:
        archive.extractall(project.root, filter="data")
    return runs


@pytest.mark.needs("git")
def test_it_opens_and_resumes(stored, project, capsys):
    assert main(["show", stored.attempts()[0]["commit_hash"], "--diff"]) == 0
    assert "+print(2)" in capsys.readouterr().out
    assert project.coral("resume", "run.stop.max_real_attempts=3").status == 0
    assert main(["log", "--json"]) == 0
    attempts = json.loads(capsys.readouterr().out)
    assert [(a["score"], a["status"]) for a in attempts] == [
        (3, "improved"),
        (2, "improved"),
        (2, "regressed"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"schema": 1', '"schema": 2', "a newer pytest-coral wrote this run"),
        ('"score": 2.0', '"score": NaN', "is damaged"),
        ('"score": 2.0', '"score": "2"', "is damaged"),
        ("}", "", "is damaged"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_named(stored, capsys, old, new, message):
    file = stored.public / "attempts" / f"{stored.attempts()[0]['commit_hash']}.json"
    file.write_text(file.read_text().replace(old, new))
    assert main(["log"]) == 2
    said = capsys.readouterr().err
    assert message in said
    assert file.name in said
