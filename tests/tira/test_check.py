"""`coral tira check`, collection by pytest, and the template: all without the `tira` extra."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from pytest_coral.cli import main
from pytest_coral.formats.tira import upstream
from pytest_coral.formats.tira.file_formats import lines_of
from tests.project import EXAMPLES


@pytest.fixture(autouse=True)
def _no_extra(monkeypatch):
    monkeypatch.setattr(upstream, "is_installed", lambda: False)


def append(task, name, *lines):
    (task.folder / "data" / name).write_text("\n".join([*task.lines(name), *lines]))


@pytest.mark.needs("sandbox")
def test_the_template_checks_runs_and_audits_clean(project):
    assert main(["init", "my task", "--template", "tira"]) == 0
    assert main(["tira", "check", "my task"]) == 0
    (baseline,) = project.report()["results"]
    assert main(["tira", "run", "my task"]) == 0
    (agent,) = project.report()["results"]
    assert agent["score"] > baseline["score"] > 0.5
    assert main(["audit", "my task"]) == 0
    assert "ok" in {entry["outcome"] for entry in project.report()["audit"]}


def test_test_rows_in_the_training_data_are_found(project, sentiment):
    copied = json.loads(sentiment.lines("test-inputs.jsonl")[4])
    append(sentiment, "train-inputs.jsonl", json.dumps({"text": copied["text"].upper(), "id": 7}))
    assert main(["tira", "check", "set"]) == 1
    (problem,) = project.report()["problems"]
    assert "1 of 60 test rows are in the training data" in problem
    assert "line 5 is data/train-inputs.jsonl:121" in problem


def test_answers_that_are_given_away_are_found(project, sentiment):
    data = sentiment.folder / "data"
    pairs = zip(
        sentiment.lines("test-inputs.jsonl"), sentiment.lines("test-truths.jsonl"), strict=True
    )
    rows = [json.dumps(json.loads(row) | json.loads(truth)) for row, truth in pairs]
    (data / "test-inputs.jsonl").write_text("\n".join(rows))
    shutil.copy(data / "test-truths.jsonl", data / "train-truths.jsonl")
    assert main(["tira", "check", "set"]) == 1
    copy, answer = project.report()["problems"]
    assert "these test truths are training data" in copy
    assert "test-inputs.jsonl:1: this test input holds its own answer" in answer


def test_truths_that_no_input_asks_for_are_the_tasks_fault(project, sentiment):
    kept = sentiment.lines("test-inputs.jsonl")[:9]
    (sentiment.folder / "data/test-inputs.jsonl").write_text("\n".join(kept))
    assert main(["tira", "check", "set"]) == 3
    assert "no input for 51 of the 60 truths" in project.report()["results"][0]["feedback"]


def test_two_labels_of_which_neither_is_the_positive_one_name_pos_label(project, sentiment):
    output = {"name": "*.jsonl", "config": {"id_field": "id", "value_field": "label"}}
    sentiment.configure(baseline={"link": "baseline", "command": "true", "format": output})
    assert main(["grade", "set"]) == 3
    assert "`pos_label` to 'negative' or 'positive'" in project.report()["results"][0]["feedback"]


def test_truths_of_other_ids_altogether_are_not_the_softwares_fault(project, sentiment):
    rows = map(json.loads, sentiment.lines("test-truths.jsonl"))
    renamed = [json.dumps(row | {"id": f"old-{row['id']}"}) for row in rows]
    (sentiment.folder / "data/test-truths.jsonl").write_text("\n".join(renamed))
    assert main(["grade", "set"]) == 3
    (result,) = project.report()["results"]
    assert result["reason"] == "invalid_task"
    assert "no input for 60 of the 60 truths" in result["feedback"]


def test_a_re_map_that_makes_every_answer_right_is_refused(project, sentiment):
    sentiment.edit("negative: 0", "negative: 1")
    assert main(["tira", "check", "set"]) == 3
    assert "re_map` turns all labels into one" in project.report()["results"][0]["feedback"]


def test_test_truths_in_the_readme_are_found(project, sentiment):
    examples = "".join(f"\n    {row}" for row in sentiment.lines("test-truths.jsonl")[:3])
    sentiment.readme.write_text(sentiment.readme.read_text() + examples)
    assert main(["tira", "check", "set"]) == 1
    (problem,) = project.report()["problems"]
    assert "README.md shows the agent 3 lines of the test truths" in problem


def test_truths_in_the_baseline_are_found_under_a_lower_case_card(project, sentiment):
    (truths,) = sentiment.folder.rglob("test-truths.jsonl")
    shutil.copy(truths, sentiment.folder / "baseline")
    sentiment.readme.rename(sentiment.readme.with_name("readme.md"))
    assert main(["tira", "check", "set"]) == 1
    assert "is a copy of the test truths" in project.report()["problems"][0]


@pytest.mark.needs("sandbox")
def test_a_broken_task_is_an_error_and_the_others_are_checked(project, sentiment):
    for name in ("bad-card", "bad-training", "no-devcontainer"):
        shutil.copytree(sentiment.folder, project.root / "set" / name)
    project.write("set/bad-card/README.md", sentiment.readme.read_text().replace("f1", "f2"))
    project.write("set/bad-training/data/train-inputs.jsonl", "id,text")
    shutil.rmtree(project.root / "set/no-devcontainer/.devcontainer")
    sentiment.edit("  default_upload_name: predictions.jsonl\n", "")
    assert main(["tira", "check", "set"]) == 3
    card, training, devcontainer, good = project.report()["results"]
    assert "`tira_configs.evaluator.measures` has the unknown measure 'f2'" in card["feedback"]
    assert "does not fit the split 'train'. train-inputs.jsonl:1:" in training["feedback"]
    assert "devcontainer.json is missing" in devcontainer["feedback"]
    assert good["score"] == 44 / 60
    assert "`tira_configs.default_upload_name` is missing" in good["warnings"][0]


def test_a_baseline_that_is_not_local_is_not_fetched(project, sentiment, capsys):
    sentiment.edit("link: baseline", "link: https://example.invalid/tree/main/baseline")
    assert main(["tira", "check", "set"]) == 0
    assert "Its baseline is not local" in capsys.readouterr().err
    assert main(["grade", "set"]) == 3
    assert main(["grade", "set", "set/sentiment/baseline"]) == 0
    assert project.report()["results"][0]["score"] == 44 / 60


def test_pytest_collects_each_task_and_marks_what_needs_the_extra(project, pytester):
    demo, report = EXAMPLES / "tira_demo", Path("report.json").absolute()
    options = ["-p", "no:cacheprovider", f"--coral-task={demo}", f"--coral-json={report}"]
    pytester.runpytest_inprocess(*options).assert_outcomes(passed=1, errors=1)
    search, _ = json.loads(report.read_text())["results"]
    assert search["reason"] == "unavailable"
    assert "need the `tira` extra" in search["feedback"]
    pytester.runpytest_inprocess(*options, "-m", "not coral_requires").assert_outcomes(passed=1)


def test_the_demos_data_is_what_its_generator_makes(project):
    shutil.copy(EXAMPLES / "tira_demo/generate.py", project.root)
    assert project.run(sys.executable, "generate.py").status == 0
    made = sorted(project.root.glob("*/data/*"))
    assert len(made) == 9
    for file in made:
        committed = EXAMPLES / "tira_demo" / file.relative_to(project.root)
        assert list(lines_of(file)) == list(lines_of(committed))


def test_a_copied_corpus_is_no_leak_but_a_copied_query_is(project, search):
    shutil.copy(search.folder / "data/corpus.tsv", search.folder / "data/train-corpus.tsv")
    search.edit("data/corpus.tsv", "data/train-corpus.tsv")
    append(search, "train-queries.jsonl", search.lines("test-queries.jsonl")[0])
    main(["tira", "check", "set"])
    (problem,) = project.report()["problems"]
    assert "test-queries.jsonl: 1 of 12 test rows" in problem


def test_a_card_can_set_a_gate(project, sentiment):
    sentiment.edit("tira_configs:", "coral: {pass_score: 0.8}\ntira_configs:")
    assert main(["tira", "check", "set"]) == 1
    assert project.report()["results"][0]["reason"] == "below_threshold"
