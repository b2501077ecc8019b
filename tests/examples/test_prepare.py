"""Each data task's prepare.py, run on a copy of the task."""

import gzip
import json
import shutil
import signal
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from pytest_coral.errors import UsageError
from pytest_coral.prepare.install import Prepared, install
from pytest_coral.sdk.coral.datasets import open_dataset
from pytest_coral.sdk.coral.errors import GraderUnavailable
from tests.project import EXAMPLES, REPOSITORY

SPACESHIP, COVID = "spaceship_titanic", "stanford_covid_vaccine"


def about(task):
    return json.loads((task.data / "about.json").read_text())


def lines(path):
    return path.read_text().splitlines()


@pytest.mark.parametrize("name", ["mnist", SPACESHIP, COVID])
def test_the_bundled_sample_is_small_and_says_what_it_is(name):
    task = EXAMPLES / name
    (answers,) = (task / "answers").iterdir()
    assert sum(path.stat().st_size for path in [answers, *task.glob("seed/data/*")]) <= 1_500_000
    args = {f"{part}_file": next(task.glob(f"seed/data/{part}.*")) for part in ("train", "test")}
    data = open_dataset(task / "seed", args, answers)
    assert "sample" in data.note and not data.comparable


@pytest.mark.parametrize("name", [SPACESHIP, COVID])
def test_a_generated_sample_is_what_its_generator_writes(project, copy_of, name):
    task = copy_of(name)
    before = task.files()
    shutil.rmtree(task.data)
    assert project.run(sys.executable, task.folder / "make_sample.py").status == 0
    assert task.files() == before


def test_kaggles_archive_becomes_corals_files_even_through_a_spreadsheet(copy_of, shared_data):
    coral, task = shared_data(SPACESHIP), copy_of(SPACESHIP)
    header, *rows = lines(coral / "train.csv") + lines(coral / "answers.csv")[1:]
    saved = "\r\n".join([header, *sorted(rows)]).replace(",", ";").replace(".0;", ",00;")
    with zipfile.ZipFile("spaceship-titanic.zip", "w") as archive:
        archive.writestr("train.csv", saved.replace("True", "TRUE").encode("utf-8-sig"))
        archive.writestr("test.csv", "Kaggle's own test set has no labels")
    assert task.prepare("spaceship-titanic.zip").status == 0
    for name in ("train.csv", "test.csv"):
        assert (task.data / name).read_bytes() == (coral / name).read_bytes()
    assert lines(task.folder / "answers/test.csv") == lines(coral / "answers.csv")
    assert about(task)["comparable"]


@pytest.mark.parametrize("name", ["mnist", SPACESHIP, COVID])
def test_a_task_folder_laid_out_like_corals(copy_of, name):
    task = copy_of(name)
    before = task.files()
    shutil.copytree(task.data, "coral/seed/data")
    shutil.move(task.folder / "answers", Path("coral/eval/answers"))
    shutil.rmtree(task.data)
    assert task.prepare("coral").status == 0
    changed = [path.name for path, data in task.files().items() if before[path] != data]
    assert changed == ["about.json"] and "not comparable" in about(task)["note"]


def test_covid_holds_out_a_tenth_from_the_clean_molecules(copy_of):
    task = copy_of(COVID)
    published = {m["id"]: m for m in map(json.loads, lines(task.data / "train.json"))}
    assert task.prepare(shutil.copy(task.data / "train.json", "download.json")).status == 0
    train, test = ([*map(json.loads, lines(task.data / n))] for n in ("train.json", "test.json"))
    assert len(test) == 9 and sorted(m["id"] for m in train + test) == sorted(published)
    assert all(published[m["id"]]["SN_filter"] and "reactivity" not in m for m in test)
    first = published[test[0]["id"]]
    assert lines(task.folder / "answers/test.csv")[1].startswith(
        f"{first['id']}_0,{first['reactivity'][0]},{first['deg_Mg_pH10'][0]},"
    )


def idx(array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


@pytest.mark.parametrize("source", ["idx", "mnist.npz"])
def test_mnist_as_its_publishers_ship_it(project, copy_of, source):
    task, rng = copy_of("mnist"), np.random.default_rng(0)
    images, labels = rng.integers(256, size=(30, 28, 28)), rng.integers(10, size=30)
    np.savez(
        "mnist.npz", x_train=images[5:], y_train=labels[5:], x_test=images[:5], y_test=labels[:5]
    )
    for part, rows in [("train", slice(5, None)), ("t10k", slice(5))]:
        project.write(f"idx/{part}-images-idx3-ubyte.gz", gzip.compress(idx(images[rows])))
        project.write(f"idx/raw/{part}-labels.idx1-ubyte", idx(labels[rows]))
    assert task.prepare(source).status == 0
    with np.load(task.data / "train.npz") as train, np.load(task.data / "test.npz") as test:
        assert list(test) == ["images"] and test["images"].dtype == train["labels"].dtype == "int64"
        assert np.array_equal(np.vstack([test["images"], train["images"]]), images.reshape(30, 784))
        assert train["labels"].tolist() == labels[5:].tolist()
    with np.load(task.folder / "answers/test_labels.npz") as answers:
        assert answers["labels"].tolist() == labels[:5].tolist()


def drop_last_line(data):
    return data[: data.rindex(b"\n", 0, -1)]


@pytest.mark.parametrize(
    ("name", "file", "spoil", "message"),
    [
        (SPACESHIP, "train.csv", None, "there is no train.csv in it"),
        (SPACESHIP, "answers/test.csv", drop_last_line, "must list the same passengers"),
        (SPACESHIP, "train.csv", lambda data: gzip.compress(data)[:99], "Download it again"),
        (SPACESHIP, "train.csv", "answers/test.csv", "are in the training data"),
        (SPACESHIP, "old/train.csv", "test.csv", "either could be meant"),
        (COVID, "answers/test.csv", drop_last_line, "id_sample109_106 has no row"),
        (COVID, "test.json", lambda data: data[:-9], "test.json:20: this is not whole"),
        (COVID, "train.json", "test.json", "train.json:1: SN_filter is missing"),
        ("mnist", "test.npz", lambda data: data[:999], "test.npz: not an .npz file"),
        ("mnist", "test.npz", "train.npz", "there are 3000 images"),
    ],
)
def test_bad_data_changes_nothing(project, copy_of, name, file, spoil, message):
    task = copy_of(name)
    source = shutil.copytree(task.data, project.root / "source")
    shutil.copytree(task.folder / "answers", source / "answers")
    if spoil is None:
        (source / file).unlink()
    else:
        data = spoil((source / file).read_bytes()) if callable(spoil) else None
        project.write(f"source/{file}", data or (source / spoil).read_bytes())
    before = task.files()
    outcome = task.prepare(source)
    assert outcome.status == 2 and message in outcome.stderr and "Traceback" not in outcome.stderr
    assert task.files() == before


@pytest.mark.parametrize("failing", range(4))
def test_a_swap_that_fails_at_any_step_is_undone(copy_of, monkeypatch, failing):
    task, rename, calls = copy_of(SPACESHIP), Path.rename, iter(range(99))
    before = task.files()

    def unreliable(source, target):
        if next(calls) == failing:
            raise OSError(5, "Input/output error")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", unreliable)
    with pytest.raises(UsageError, match="Input/output error"):
        install(task.folder, Prepared({"train.csv": b"new"}, "test.csv", b"new", "New."))
    assert task.files() == before


STOPPED_AT_THE_SECOND_MOVE = """
import os, pathlib, runpy, sys, time
rename, calls, number = pathlib.Path.rename, iter(range(99)), int(sys.argv.pop(1))
def stop_and_rename(*paths):
    if next(calls) == 1:
        os.kill(os.getpid(), number)
        time.sleep(0.1)
    return rename(*paths)
pathlib.Path.rename = stop_and_rename
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_swap_leaves_nothing_behind(copy_of, number):
    task, source = copy_of(SPACESHIP), EXAMPLES / SPACESHIP / "seed/data/train.csv"
    script = [STOPPED_AT_THE_SECOND_MOVE, str(number.value), task.folder / "prepare.py", source]
    done = subprocess.run([sys.executable, "-c", *script], capture_output=True, text=True)
    assert done.returncode in (-number, 128 + number) and "Traceback" not in done.stderr
    interrupted = task.files()
    assert task.prepare(source).status == 0
    assert (interrupted == task.files()) == (number != signal.SIGKILL)
    assert list(task.folder.glob(".*")) == []


def test_answers_from_other_data_give_no_score(copy_of):
    task = copy_of(SPACESHIP)
    answers = task.folder / "answers/test.csv"
    answers.write_bytes(drop_last_line(answers.read_bytes()))
    args = {"train_file": "data/train.csv", "test_file": "data/test.csv"}
    with pytest.raises(GraderUnavailable, match=r"Run its prepare\.py again"):
        open_dataset(task.folder / "seed", args, answers)


def test_data_that_version_0_1_prepared_still_opens():
    task = REPOSITORY / "tests/stored/v0.1/prepared_data"
    args = {"train_file": "data/train.csv", "test_file": "data/test.csv"}
    data = open_dataset(task / "seed", args, task / "answers/test.csv")
    assert (data.note, data.comparable) == ("The data is two generated rows.", False)
