"""The rules that need no process: ranking, back-off, heartbeats and reading a program's output."""

import json

from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.agents.attempts import best_of, comparable, ranked
from pytest_coral.agents.heartbeats import Heartbeat, due_prompts
from pytest_coral.agents.restarts import Backoff, RestartRules
from pytest_coral.agents.runtimes.launch import prepare_launch
from pytest_coral.agents.runtimes.protocol import Turn
from pytest_coral.agents.runtimes.registry import BUILT_IN, find_runtime
from pytest_coral.sdk.coral.types import Attempt

KEYS = st.sampled_from(["type", "subtype", "message", "content", "error", "item", "part", "name"])
EVENTS = st.recursive(
    st.sampled_from([None, 401, "assistant", "api_retry", "item.started", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


def attempts_of(rows):
    return [
        Attempt(f"{place:040}", "a", "", score, "", None, "", metadata=facts)
        for place, (score, budget, version) in enumerate(rows)
        for facts in [{"budget_class": budget, "grader_version": version}]
    ]


@given(
    st.lists(st.tuples(st.none() | st.integers(-3, 3), st.sampled_from(["real", "tune"]))),
    st.sampled_from(["maximize", "minimize"]),
)
def test_real_scores_rank_first_and_in_order(rows, direction):
    attempts = attempts_of((*row, "v1") for row in rows)
    real = [score for score, budget in rows if score is not None and budget == "real"]
    order = ranked(attempts, direction)
    assert len(order) == len(attempts)
    assert [a.score for a in order[: len(real)]] == sorted(real, reverse=direction == "maximize")
    assert best_of(comparable(attempts), direction) == (order[0] if real else None)


def test_the_scores_of_an_earlier_grader_do_not_compete():
    attempts = attempts_of([(9, "real", "v1"), (1, "real", "v2"), (None, "real", None)])
    assert [attempt.score for attempt in ranked(attempts, "maximize")] == [1, 9, None]
    assert best_of(comparable(attempts), "maximize").score == 1


def test_an_unclear_error_ranks_among_the_losses_and_the_machines_fault_after_them():
    attempts = attempts_of([(None, "real", "v1")] * 3 + [(-5, "real", "v1")])
    for attempt, fault in zip(attempts, ("machine", "unclear"), strict=False):
        attempt.metadata.update(verdict="error", fault=fault)
    assert ranked(attempts, "maximize") == [attempts[place] for place in (3, 1, 2, 0)]


def test_the_wait_doubles_until_an_attempt_is_made():
    backoff = Backoff(RestartRules())
    waits = [backoff.exited(clean=True, now=0)[1] for _ in range(2000)]
    assert (waits[:4], waits[-1]) == ([0.5, 1, 2, 4], 60)
    backoff.made_attempt()
    assert backoff.exited(clean=True, now=0) == ("restarting", 0.5)


def test_three_crashes_in_thirty_seconds_pause_an_agent_and_nine_end_it():
    backoff = Backoff(RestartRules(), has_attempts=True)
    states = [backoff.exited(clean=False, now=now) for now in (0, 20, 40, 45, 400, 401, 402, 900)]
    assert [place for place, state in enumerate(states) if state == ("paused", 300)] == [3, 6]
    assert backoff.exited(clean=False, now=2000)[0] == "failed"


def test_the_wait_for_a_limit_doubles_or_lasts_until_its_reset_and_never_ends_the_agent():
    backoff = Backoff(RestartRules())
    waits = [backoff.rate_limited(None) for _ in range(2000)]
    assert (waits[:3], waits[-1]) == ([5, 10, 20], 300)
    assert backoff.exited(clean=False, now=0) == ("restarting", 0.5)
    assert [backoff.rate_limited(reset) for reset in (-60, 900, 10**6)] == [5, 900, 3600]


def test_a_plateau_counts_from_the_last_improvement():
    beats = [Heartbeat("stuck", 2, True, "Change.")]
    statuses = ["crashed", "crashed", "improved", "baseline", "regressed", "timeout", "regressed"]
    due = [n for n in range(len(statuses) + 1) if due_prompts(beats, statuses[:n])]
    assert due == [2, 5, 7]


@given(st.sampled_from(BUILT_IN), st.text() | EVENTS.map(json.dumps))
def test_any_line_of_output_can_be_read(runtime, line):
    event = runtime.read_line(line)
    assert isinstance(event.text, str)
    assert isinstance(event.session, str | None)


def test_an_agent_gets_copies_of_settings_and_can_write_only_the_login(project):
    settings = project.write("user/.config/opencode/opencode.json", "")
    login = project.write(
        "user/.local/share/opencode/auth.json", '{"a": {"accessToken": "made-up-token"}}'
    )
    project.write("bin/opencode", "#!/bin/sh\n").chmod(0o755)
    environ = {"HOME": str(project.root / "user"), "PATH": str(project.root / "bin"), "OTHER": "1"}
    workspace, home = project.root / "copy", project.root / "home"
    turn = Turn(prompt="Go.", workspace=workspace, base=project.root, environ=environ)
    launch = prepare_launch(find_runtime("opencode"), turn, home)
    assert launch.write == (workspace, home, login)
    assert "OTHER" not in launch.env
    assert (home / ".local/share/opencode/auth.json").resolve() == login
    assert not (home / ".config/opencode/opencode.json").samefile(settings)
    assert launch.redact("Bearer made-up-token") == "Bearer [redacted]"


def test_an_installed_package_can_add_a_runtime(project, runs):
    project.write("site/more-1.dist-info/METADATA", "Name: more\nVersion: 1\n")
    project.write("site/more-1.dist-info/entry_points.txt", "[pytest_coral]\nmore = more\n")
    project.write(
        "site/more.py",
        """
        from pytest_coral.agents.runtimes.protocol import Event, Invocation
        from pytest_coral.hookspecs import hookimpl

        class Shell:
            name = "shell"
            instructions_file = "SHELL.md"

            def invocation(self, turn):
                return Invocation(argv=["sh", "-c", turn.options["script"]])

            def read_line(self, line):
                return Event(line)

        @hookimpl
        def pytest_coral_runtimes():
            return [Shell()]
        """,
    )
    script = "test -f SHELL.md && echo 'print(8)' > solution.py && coral eval -m eight"
    options = {"script": script}
    runs.configure(runtime="shell", runtime_options=options, stop={"max_real_attempts": 1})
    done = runs.start("--skip-seed", env={"PYTHONPATH": str(project.root / "site")})
    assert (done.status, done.stderr) == (0, "")
    assert [attempt["score"] for attempt in runs.attempts()] == [8]
