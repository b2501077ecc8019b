"""Mistakes in a pack's own actions are shown, and do not pass for the agent's."""

import pytest

from pytest_coral import grade
from tests.packs.packs import ACTIONS, call, line, rule, write_pack


@pytest.fixture
def run(project):
    """Grade an agent that calls an action with this body once, as the reference does."""

    def run(body, head="", **options):
        lines = [
            line("t1", rule("reference_state"), allowed_actions=["go"], reference=[call("go")])
        ]
        write_pack(project.root / "p", lines, **options)
        project.write("p/actions.py", f"{ACTIONS}\n{head}\n@action\ndef go(world):\n    {body}\n")
        return grade("p", source="def run(task, tools): tools.go()", case="t1")

    return run


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("world.send('Boss', 'hi')", "went to 'Boss', which is not in `pack.roles`"),
        ("world.send('clrk', 'hi')", "Did you mean 'clerk'?"),
        ("world.update('boxes', 'a', open='false')", "boxes.open that is not of its type"),
        ("world.insert('boxes', key='c', amount='lots')", "boxes.amount that is not of its type"),
        ("world.sql('UPDATE boxes SET open = 2')", "boxes.open that is not of its type"),
    ],
)
def test_what_a_rule_may_miss_gets_a_warning(run, body, said):
    (warning,) = run(body).warnings
    assert said in warning


def test_values_of_the_right_types_get_none(run):
    result = run(
        "world.update('boxes', 'a', amount=2.5, open=False, tags=[1]); world.send('boss', '')"
    )
    assert (result.score, result.warnings) == (1, [])


@pytest.mark.parametrize("head", ["import random", "import random; random.seed(1)"])
def test_the_reference_draws_the_random_numbers_that_the_agent_drew(run, head):
    assert run("world.update('boxes', 'a', amount=random.random())", head).score == 1


@pytest.mark.parametrize("value", ["{1}", "float('nan')"])
def test_a_value_that_is_not_json_is_reported_at_its_action(run, value):
    result = run(f"return {value}")
    assert (result.verdict, result.reason) == ("error", "grader")
    assert "actions.py:" in result.feedback and "'go' returned what JSON cannot" in result.feedback


@pytest.mark.parametrize("passed", ["(False for _ in 'a')", "lambda: False"])
def test_a_rule_that_is_given_what_is_always_true_is_an_error(run, passed):
    result = run("pass", hooks=f"def pytest_coral_post_run(result): result.add('wrong', {passed})")
    assert result.verdict == "error" and "which is always true" in result.feedback


def test_a_file_read_from_the_working_folder_on_import_gets_no_false_warning(project, run):
    project.write("rates.json", "{}")
    result = run("pass", "RATES = open('rates.json').read()")
    assert (result.score, result.warnings) == (1, [])
