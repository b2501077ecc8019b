"""Cards and devcontainers: as people save them, and as they get them wrong."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.errors import InvalidTaskError
from pytest_coral.formats.tira.devcontainer import read_devcontainer
from pytest_coral.formats.tira.jsonc import read_object
from pytest_coral.loading import find_tasks, load_task
from pytest_coral.tasks.version import grader_version

TEST_INPUTS = "      - split: test\n        path: data/test-inputs.jsonl\n"
TEST_TRUTHS = "      - split: test\n        path: data/test-truths.jsonl\n"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text.replace("---\n", "--- \n")).encode(),
        lambda text: text.replace('name: "*.jsonl"', "name: ['*.jsonl']").encode(),
        lambda text: text.replace("to: data", "to: ./data/").encode(),
        lambda text: text.replace("data/test-inputs.jsonl", "['**/test-i*']").encode(),
        lambda text: (text + "\n---\n\nMore prose.\n").encode(),
    ],
)
def test_a_card_saved_another_way_is_the_same_task(sentiment, save):
    clean = grader_version(load_task(sentiment.readme))
    sentiment.readme.write_bytes(save(sentiment.readme.read_text()))
    assert find_tasks(sentiment.folder.parent) == [sentiment.readme]
    task = load_task(sentiment.readme)
    assert grader_version(task) == clean
    assert task.description.startswith("# Sentiment")


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("README.md", "[accuracy, f1,", "[f1, accuracy,"),
        ("README.md", "negative: 0, positive: 1", "negative: 1, positive: 0"),
        ("data/test-truths.jsonl", "positive", "negative"),
        ("data/test-inputs.jsonl", "lamp", "tent"),
    ],
)
def test_what_decides_a_score_changes_the_version(sentiment, file, old, new):
    before = grader_version(load_task(sentiment.readme)).digest
    path = sentiment.folder / file
    path.write_text(path.read_text().replace(old, new))
    assert grader_version(load_task(sentiment.readme)).digest != before


@pytest.mark.parametrize(
    ("old", "new", "line", "text"),
    [
        (TEST_INPUTS, "", 4, "`configs.data_files` of `inputs` has no test split"),
        (TEST_TRUTHS, "", 10, "`configs.data_files` of `truths` lacks the split 'test'"),
        (TEST_INPUTS, TEST_INPUTS * 2, 9, "repeats the split 'test'"),
        ("test-inputs.jsonl", "test-*.json", 8, "`configs.data_files.path` 'data/test-*.json'"),
        ("config_name: truths", "config_name: truth", 2, "`config_name: truths`"),
        ("[accuracy,", "[Accuracy,", 36, "unknown measure 'Accuracy'. Did you mean 'accuracy'"),
        ("[accuracy, f1, precision, recall]", "[]", 36, "`tira_configs.evaluator.measures` must"),
        ("[accuracy, f1, precision, recall]", "RR", 30, "format.name` must be run.txt for RR"),
        ("value_field: label\n", "value_field:\n", 33, "config.value_field` is empty"),
        ("measures:", "metrics:", 35, "`tira_configs.evaluator` needs `measures`"),
        ("truth_format:", "truths_format:", 16, "misspelt as 'truths_format'"),
        ('"*.jsonl"', "jsonl", 21, "unknown format 'jsonl'. Did you mean '*.jsonl'"),
        ("id_field: id, value_field: label", "id_field: id", 25, "needs both"),
        ("{id_field: id, value_field: label}", "{}", 25, "`value_field` for accuracy"),
        ("inputs_to: data", "inputs_to: in", 17, "`tira_configs.resolve_inputs_to` is 'in'"),
        ("link: baseline", "link: nowhere", 27, "`tira_configs.baseline.link` names no folder"),
        ("re_map: {", "additional_args: {average: mean}\n        x: {", 34, "one of: binary"),
        ("tira_configs:", "coral: {direction: up}\ntira_configs:", 16, "`coral.direction` must"),
        ("recall]\n---", "recall]\n", 1, "there is no dataset card"),
        ("  evaluator:", "\tevaluator:", 35, "tab"),
    ],
)
def test_a_fault_is_named_with_its_line(sentiment, old, new, line, text):
    sentiment.edit(old, new)
    assert find_tasks(sentiment.folder) == [sentiment.readme]
    with pytest.raises(InvalidTaskError) as caught:
        load_task(sentiment.readme)
    assert f"README.md:{line}: " in str(caught.value)
    assert text in str(caught.value)


def test_only_cards_are_found(project, sentiment):
    project.write("set/README.md", "# A dataset\nEach card has `tira_configs:`.\n")
    shutil.copytree(sentiment.folder, project.root / "set/other/seed")
    project.write("set/other/task.yaml")
    (project.root / "set/zlink").symlink_to(sentiment.folder)
    assert find_tasks(project.root / "set") == [
        project.root / "set/other/task.yaml",
        sentiment.readme,
    ]


JSON = st.recursive(
    st.none() | st.integers() | st.text(alphabet='/*,]}"\\ a\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("/*a"), inner, max_size=3),
    max_leaves=8,
)


@given(JSON)
def test_comments_and_trailing_commas_change_nothing(tmp_path_factory, value):
    lines = json.dumps({"key": value}, indent=1).splitlines()
    lines[-2] += ","
    file = tmp_path_factory.getbasetemp() / "commented.json"
    file.write_text("".join(f'/* "a, */ {line} // b",\r\n' for line in lines))
    assert read_object(file) == {"key": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('/* two\nlines */\n{"image": python}', "devcontainer.json:3: this is not valid JSON"),
        ('{"dockerComposeFile": "x.yml"}', "give `image` or `build.dockerfile`"),
        ('{"build": {"dockerfile": "Nope"}}', "Nope, which is missing"),
        ('{"image": ["python"]}', "`image` must be text"),
    ],
)
def test_a_bad_devcontainer(project, text, message):
    project.write(".devcontainer/devcontainer.json", text)
    with pytest.raises(InvalidTaskError, match=message):
        read_devcontainer(project.root)
