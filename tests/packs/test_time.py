"""A pack's own code runs in the worker, under a deadline of its own."""

import sys

import pytest

from pytest_coral import grade, open_task

SLOW_ACTION = '''

@action
def get_order(world, order_id: str) -> dict:
    """Look an order up."""
    import signal, time
    {}
    return world.get("orders", order_id)
'''


@pytest.fixture
def shop(project, coral):
    assert coral("init", "shop", "--template", "pack").status == 0

    def with_action(line):
        file = project.root / "shop/actions.py"
        file.write_text(file.read_text() + SLOW_ACTION.format(line))

    project.write("agent.py", 'def run(task, tools): tools.get_order(order_id="A-101")')
    return with_action


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("time.sleep(600)", "in the pack's action get_order"),
        ("signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(600)", "grader's own code"),
        ("import os; os._exit(0)", "before it gave a result"),
    ],
)
def test_an_action_that_hangs_or_exits_is_an_error_that_counts_as_a_loss(shop, line, said):
    shop(line)
    result = grade("shop", "agent.py", case="order-1", timeout=2)
    assert (result.verdict, result.reason, result.fault) == ("error", "grader", "unclear")
    assert said in result.feedback


@pytest.mark.parametrize(
    ("line", "agents_seconds"),
    [
        ("time.sleep(600)", 2.5),
        ("signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(6)", 0),
    ],
)
def test_an_action_that_ends_long_after_the_agents_deadline_is_not_blamed_on_the_agent(
    shop, project, line, agents_seconds
):
    shop(line)
    agent = (project.root / "agent.py").read_text()
    project.write("agent.py", f"import time; time.sleep({agents_seconds})\n{agent}")
    result = grade("shop", "agent.py", case="order-1", timeout=3.5)
    assert (result.verdict, result.reason) == ("error", "grader")
    assert "the pack's own code has run for more than 3.5 s" in result.feedback


def test_a_hook_that_raises_after_a_crash_with_no_calls_counts_as_a_loss(shop, project):
    project.write("shop/hooks.py", "def pytest_coral_post_run(run): run.world.events[-1]")
    settings = project.root / "shop/task.yaml"
    settings.write_text(settings.read_text().replace("\npack:\n", "\npack:\n  hooks: hooks.py\n"))
    project.write("agent.py", "import os; os._exit(1)")
    result = grade("shop", "agent.py", case="order-1")
    assert (result.verdict, result.fault) == ("error", "unclear")
    assert "IndexError" in result.feedback


def test_an_edit_to_an_action_reaches_a_task_that_is_open(shop):
    with open_task("shop") as task:
        before = task.grade(case="order-1")
        shop("raise KeyError('edited')")
        after = task.grade(case="order-1")
    assert before.score == 1
    assert "edited" in after.feedback and after.grader_version != before.grader_version


def test_a_slow_action_uses_none_of_the_agents_time(shop, project):
    shop("time.sleep(3)")
    project.write(
        "agent.py",
        """
        import time
        def run(task, tools):
            tools.get_order(order_id="A-101")
            time.sleep(2.5)
        """,
    )
    result = grade("shop", "agent.py", case="order-1", timeout=5)
    assert result.reason != "timeout" and result.verdict == "failed"


def test_the_host_never_imports_a_packs_code(shop):
    shop("pass")
    before = set(sys.modules)
    with open_task("shop") as first, open_task("shop") as second:
        scores = [task.grade(case="order-1").score for task in (first, second, first)]
    assert scores == [1, 1, 1]
    assert not [name for name in set(sys.modules) - before if name.startswith("_coral_pack")]


def test_a_pack_that_exits_as_it_loads_is_an_invalid_task(project, shop):
    project.write("shop/actions.py", "import os; os._exit(7)")
    result = grade("shop", case="order-1")
    assert result.reason == "invalid_task" and "exited with status 7" in result.feedback
