"""The evaluation phase, in the sandbox: what software writes, and what that is worth."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from pytest_coral import grade, open_task
from pytest_coral.formats.tira import prototext
from pytest_coral.formats.tira.software import read_manifest
from tests.project import EXAMPLES, REPOSITORY

DEMO = EXAMPLES / "tira_demo/sentiment"
RIGHT = (DEMO / "data/test-truths.jsonl").read_text().splitlines()
TEXT = "\n".join(RIGHT) + "\n"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's classification task, kept warm."""
    folder = tmp_path_factory.mktemp("reports")
    with open_task(DEMO, args={"backend": "sandbox"}, coral_dir=folder, history=False) as task:
        yield task


@pytest.mark.needs("sandbox")
def test_the_baseline_is_the_seed(demo):
    result = demo.grade()
    assert (result.score, result.isolation) == (44 / 60, "sealed")
    assert list(result.scores) == ["accuracy", "f1", "precision", "recall"]
    assert result.metadata["image"] is None
    assert "No image was used" in result.feedback
    written = prototext.loads(Path(result.logs, "evaluation.prototext").read_text())
    assert {name: float(value) for name, value in written.items()} == result.scores


@pytest.mark.parametrize(
    ("lines", "score"),
    [
        (RIGHT[::-1], 1.0),
        (RIGHT[:30], 0.5),
        ([*RIGHT[:30], *(f'{{"id": {n}, "label": "positive"}}' for n in range(99))], 0.5),
        (TEXT.encode("utf-8-sig"), 1.0),
        (TEXT.encode("utf-16"), 1.0),
        (TEXT.replace("\n", " \r\n\r\n").encode(), 1.0),
        (TEXT.replace('"positive"', "1.0").replace('"negative"', "false").encode(), 1.0),
        (TEXT.replace('"positive"', '"1"').replace('"negative"', '"0"').encode(), 1.0),
    ],
    ids=lambda value: str(len(value)) if isinstance(value, list | bytes) else None,
)
def test_rows_are_matched_by_id_however_they_are_saved(demo, sentiment, lines, score):
    result = demo.grade(sentiment.answering(lines))
    assert result.score == score, result.feedback


def test_a_label_that_no_truth_has_is_wrong_and_pointed_out(demo, sentiment):
    result = demo.grade(sentiment.answering(TEXT.replace("positive", "Positive").encode()))
    assert result.score == 31 / 60
    assert "29 rows have a label that no truth has, first 'Positive'" in result.feedback


def test_packed_predictions(demo, sentiment):
    software = sentiment.answering(gzip.compress(TEXT.encode()), "predictions.jsonl.gz")
    assert demo.grade(software).score == 1.0


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        ([*RIGHT, RIGHT[0]], "predictions.jsonl:61: 'r120' is repeated from line 1"),
        ([RIGHT[0], "{'id': 1}"], "predictions.jsonl:2: this is not JSON"),
        ([RIGHT[0], '{"id": "r121"}'], "predictions.jsonl:2: the field 'label' is missing"),
        ([RIGHT[0], '{"id": "r121", "label": NaN}'], "predictions.jsonl:2: a label must be"),
        ([RIGHT[0], '{"id": [], "label": 1}'], "predictions.jsonl:2: the field 'id' must be"),
        ([f"[{','.join(RIGHT)}]"], "predictions.jsonl:1: this is not a JSON object"),
        (['{"id": 1, "label": 1}', '{"id": 2, "label": 1}'], "has none of the ids of the truths"),
        ([], "has 0 rows"),
        (b"\xe9\xe9\xe9", "not valid UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_output_in_the_wrong_format(demo, sentiment, lines, text):
    result = demo.grade(sentiment.answering(lines))
    assert (result.verdict, result.reason, result.score) == ("failed", "rejected", None)
    assert text in result.feedback


@pytest.mark.parametrize(
    ("command", "reason", "text"),
    [
        ("echo thinking", "rejected", "wrote nothing into $outputDir.\nthinking"),
        ("touch $outputDir/answers.csv", "rejected", "one *.jsonl file, outside any folder"),
        ("cp p.jsonl $outputDir; echo oops >&2; exit 3", "crashed", "oops"),
        (f"cp {DEMO}/data/test-truths.jsonl $outputDir", "crashed", "test-truths.jsonl"),
        (f"ln -s {DEMO}/data/test-truths.jsonl $outputDir", "rejected", "is a link"),
        ("cp $inputDataset/../truths/* $outputDir", "crashed", "truths"),
        ("mkfifo $outputDir/$(printf '\\377')", "rejected", "or a pipe"),
        ("mkfifo $outputDir/p.jsonl", "rejected", "or a pipe"),
    ],
)
@pytest.mark.needs("sandbox")
def test_software_that_gives_no_output(demo, sentiment, command, reason, text):
    result = demo.grade(sentiment.software(command, {"p.jsonl": TEXT}))
    assert (result.verdict, result.reason, result.score) == ("failed", reason, None)
    assert text in result.feedback


@pytest.mark.parametrize(
    "command",
    [
        "cp /app/p.jsonl '${outputDir}'",
        'test -f "$TIRA_INPUT_DATASET"/test-inputs.jsonl && cp p.jsonl "$TIRA_OUTPUT_DIR"',
    ],
)
def test_commands_as_they_are_written_for_tira(demo, sentiment, command):
    assert demo.grade(sentiment.software(command, {"p.jsonl": TEXT})).score == 1.0


@pytest.mark.parametrize(
    ("manifest", "reason", "text"),
    [
        (None, "missing_program", "Program file not found: submission.json"),
        ('{"command": "x",\n image}', "rejected", "submission.json:2: this is not valid JSON"),
        ('{"comand": "x"}', "rejected", "Did you mean 'command'"),
        ('{"command": ["python"]}', "rejected", "`command` must be one string"),
        ('{"command": "x", "schema": 2}', "rejected", "`schema` must be 1"),
        ('{"command": "x", "image": "--rm"}', "rejected", "`image` must be a name"),
        ('{"command": "x", "dockerfile": "../journal"}', "rejected", "`dockerfile` is no file"),
        ('{"command": "/run.sh", "image": "theirs:1"}', "unavailable", "needs a container engine"),
    ],
)
def test_a_manifest_that_cannot_be_run(demo, project, manifest, reason, text):
    file = project.write("s/submission.json", manifest) if manifest else project.write("s/x.py")
    result = demo.grade(file.parent)
    assert (result.reason, result.score) == (reason, None)
    assert text in result.feedback


def test_a_stored_manifest_opens(project):
    shutil.copy(REPOSITORY / "tests/stored/v0.1/tira/submission.json", project.root)
    project.write("Dockerfile")
    assert read_manifest(project.root).command == "python predict.py $inputDataset $outputDir"


def test_software_that_never_stops(sentiment):
    result = grade(DEMO, sentiment.software("sleep 60"), timeout=0.3)
    assert (result.verdict, result.reason) == ("failed", "timeout")


@pytest.mark.parametrize(
    ("file", "old", "new", "text"),
    [
        ("data/test-truths.jsonl", '"r121"', '"r120"', "truth_format` does not fit the split"),
        ("data/test-truths.jsonl", "positive", "mixed", "must set `average: macro`"),
        ("README.md", "data/test-inputs.jsonl", "data/test-*", "gives away the truths of 'test'"),
        ("README.md", "inputs_to: data", "inputs_to: .", "resolve_inputs_to` leaves a folder"),
    ],
)
def test_a_fault_in_the_data_is_not_the_softwares(sentiment, file, old, new, text):
    path = sentiment.folder / file
    path.write_text(path.read_text().replace(old, new, 1))
    result = grade(sentiment.folder)
    assert (result.verdict, result.reason) == ("error", "invalid_task")
    assert text in result.feedback


def add_dev_split(sentiment):
    for side in ("inputs", "truths"):
        name = f"{side}.jsonl"
        lines = sentiment.lines(f"test-{name}")[:2]
        sentiment.project.write(f"set/sentiment/data/dev-{name}", "\n".join(lines))
        sentiment.edit(
            f"test-{name}\n", f"test-{name}\n      - {{split: dev, path: data/dev-{name}}}\n"
        )


def test_each_test_split_is_a_case(sentiment):
    add_dev_split(sentiment)
    software = sentiment.answering(RIGHT[:6])
    with open_task(sentiment.folder) as task:
        scores = {case: task.grade(software, case=case).score for case in task.cases()}
    assert scores == {"test": 0.1, "dev": 1.0}


@pytest.mark.parametrize(
    ("evaluator", "means"),
    [
        ({"measures": ["accuracy"]}, {"honest": 1.0, "crashing": 0.5}),
        (
            {"image": "data", "command": "cp /loglik $outputDir/evaluation.prototext"},
            {"honest": -3.0, "crashing": -3.0},
        ),
    ],
)
def test_a_crash_on_one_split_raises_no_mean_even_of_negative_scores(
    project, sentiment, evaluator, means
):
    add_dev_split(sentiment)
    project.write("set/sentiment/data/loglik", 'measure { key: "loglik" value: "-3" }')
    sentiment.configure(evaluator=evaluator)
    sentiment.answering(RIGHT, name="honest")
    only_dev = "test $(cat $inputDataset/* | wc -l) -lt 9 && cp predictions.jsonl $outputDir"
    sentiment.software(only_dev, {"predictions.jsonl": TEXT}, "crashing")
    done = project.coral("grade", "set/sentiment", "crashing", "honest", "--repeat=2")
    whole = [entry for entry in project.report()["stats"] if entry["case"] is None]
    assert {entry["submission"]: entry["mean"] for entry in whole} == means
    assert {entry["submission"]: entry["lost"] for entry in whole} == {"honest": 0, "crashing": 2}
    assert re.search(r"^ +1 +honest ", done.stdout, re.M)


def test_measures_that_count(sentiment, search):
    sentiment.configure(evaluator={"measures": ["Words (Avg)", "Words (Max)"]})
    rows = [json.loads(line) | {"label": "a b"} for line in RIGHT]
    rows[0]["label"] = "a b c d e"
    result = grade(sentiment.folder, sentiment.answering(map(json.dumps, rows)))
    assert result.scores == {"Words (Avg)": 2.05, "Words (Max)": 5}
    search.configure(evaluator={"measures": ["NumQueries", "Docs Per Query (Avg)"]})
    run = [f"q{query} Q0 d{n} {n} 1 mine" for query in (50, 51, 52, 99) for n in range(2)]
    result = grade(search.folder, search.answering(run, "run.txt", "other"))
    assert result.scores == {"NumQueries": 3, "Docs Per Query (Avg)": 0.5}


BY_POSITION = """
    import json, sys
    run, truths = ([json.loads(row)["label"] for row in open(name)] for name in sys.argv[1:3])
    share = sum(a == b for a, b in zip(run, truths)) / len(run)
    with open(sys.argv[3], "w") as file:
        file.write(f'measure {{ key: "F-measure" value: "{share}" }}')
        file.write('measure { key: "note" value: "text" } measure { key: "n" value: "2" }')
"""


def test_a_cards_own_evaluator_gets_every_row_in_order(project, sentiment):
    project.write("set/sentiment/judge/score.py", BY_POSITION)
    command = "python /score.py $inputRun/*.jsonl $inputDataset/* $outputDir/evaluation.prototext"
    sentiment.configure(evaluator={"image": "judge", "command": command})
    with open_task(sentiment.folder) as task:
        backwards = task.grade(sentiment.answering("\n".join(RIGHT[::-1]).encode("utf-16")))
        half = task.grade(sentiment.answering(RIGHT[:30]))
    assert (backwards.score, backwards.scores) == (1.0, {"F-measure": 1.0, "n": 2.0})
    assert (half.reason, half.score) == ("rejected", None)
    assert "lacks 30 of the 60 ids" in half.feedback


def test_a_cards_own_evaluator_gets_every_judgment_of_a_run_of_qrels(search):
    same = "cmp $inputRun/qrels.txt $inputDataset/qrels.txt"
    command = f"""{same} && echo 'measure{{key:"a" value:"1"}}' >$outputDir/e.prototext"""
    baseline = {"link": "baseline", "format": {"name": "qrels.txt"}}
    search.configure(baseline=baseline, evaluator={"image": "data", "command": command})
    lines = search.lines("qrels.txt")
    with open_task(search.folder) as task:
        backwards = task.grade(search.answering(lines[::-1], "qrels.txt"))
        short = task.grade(search.answering(lines[1:], "qrels.txt"))
    assert backwards.score == 1.0, backwards.feedback
    assert (short.reason, short.score) == ("rejected", None)
    assert f"lacks 1 of the {len(lines)} ids" in short.feedback


@pytest.mark.parametrize(
    ("image", "command", "reason", "text"),
    [
        ("data", "exit 4", "grader", "status 4"),
        (
            "data",
            """echo 'measure{key:"a" value:"nan"}' >$outputDir/e.prototext""",
            "grader",
            "fin",
        ),
        ("theirs:1", "/evaluate", "unavailable", "needs a container engine"),
    ],
)
def test_an_evaluator_that_fails_gives_an_error(sentiment, image, command, reason, text):
    sentiment.configure(evaluator={"image": image, "command": command})
    result = grade(sentiment.folder)
    assert (result.verdict, result.reason, result.score) == ("error", reason, None)
    assert text in result.feedback


@pytest.mark.peers
def test_requirements_are_installed_for_the_software(demo, sentiment):
    files = {"p.jsonl": TEXT, "requirements.txt": "# pinned\r\nsix==1.16.0\r\n"}
    command = """python -c "import six; assert six.__version__ == '1.16.0'" && cp p* $outputDir"""
    result = demo.grade(sentiment.software(command, files))
    assert result.score == 1.0, result.feedback


def test_containers_can_be_required(sentiment):
    result = grade(sentiment.folder, args={"backend": "container"})
    assert (result.verdict, result.reason) == ("error", "unavailable")
