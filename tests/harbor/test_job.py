"""Reading a job folder: what counts as 0, what is lost, and what is no job at all."""

import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.sdk.coral.harbor.job import JobError, read_job
from tests.harbor.jobs import trial, write_job


def test_a_job_that_harbor_wrote_reads_as_its_own_mean(shared_data, tmp_path):
    source = shared_data("harbor")
    shutil.copy(source / "job.result.json", tmp_path / "result.json")
    for file in source.glob("trial-*.json"):
        (tmp_path / file.stem).mkdir()
        shutil.copy(file, tmp_path / file.stem / "result.json")
    job = read_job(tmp_path)
    assert job.mean == 0.4
    assert [t.outcome for t in job.trials] == ["passed", "failed", "crashed", "passed", "lost"]
    assert job.trials[2].error == "RuntimeError: agent crashed on purpose"
    assert job.trials[4].lost_to == "verifier"


@pytest.mark.parametrize("name", ["job-aborted", "job-interrupted"])
def test_jobs_that_harbor_left_unfinished(shared_data, tmp_path, name):
    shutil.copy(shared_data(f"harbor/{name}.result.json"), tmp_path / "result.json")
    with pytest.raises(JobError, match="unfinished: 0 of"):
        read_job(tmp_path)


@pytest.mark.parametrize(
    ("data", "outcome", "lost_to"),
    [
        (trial(0.25), "partial", None),
        (trial({"accuracy": 1}), "passed", None),
        (trial({"reward": 0, "style": 1}), "failed", None),
        (trial(1, "AgentTimeoutError"), "passed", None),
        (trial(None, "KeyError"), "crashed", None),
        (trial(None, "KeyError", frame="_setup_agent"), "crashed", None),
        (trial(None, "ContextLengthExceededError"), "crashed", None),
        (trial(None, "RuntimeError", frame="_setup_agent_environment"), "lost", "sandbox"),
        (trial(None, "OSError", frame="_upload_agent_logs"), "lost", "sandbox"),
        (trial(None, "AgentTimeoutError"), "lost", "sandbox"),
        (trial(None, "AgentTimeoutError", verified=True), "lost", "verifier"),
        (trial(None, "RateLimitError"), "lost", "model provider"),
        (trial(0, "ApiOverloadedError"), "lost", "model provider"),
        (trial(math.nan), "lost", "verifier"),
        (trial({}), "lost", "verifier"),
        (trial(), "lost", "verifier"),
        (trial(0.5, step_results=[trial(1), trial(None, "KeyError")]), "partial", None),
        (trial(0.5, step_results=[trial(1), trial(verified=True)]), "lost", "verifier"),
    ],
)
def test_whose_fault_a_trial_is(tmp_path, data, outcome, lost_to):
    (found,) = read_job(write_job(tmp_path / "job", data)).trials
    assert (found.outcome, found.lost_to) == (outcome, lost_to)


def test_several_rewards_need_a_choice(tmp_path):
    folder = write_job(tmp_path / "job", trial({"tests": 1, "style": 0.5}))
    assert read_job(folder, "style").mean == 0.5
    with pytest.raises(JobError, match="reward_key to one of: style, tests"):
        read_job(folder)


@given(st.lists(st.sampled_from([0, 0.5, 1, None]), min_size=1, max_size=5))
def test_a_crash_is_worth_what_a_failure_is(tmp_path_factory, rewards):
    trials = [trial(reward, "KeyError" if reward is None else None) for reward in rewards]
    job = read_job(write_job(tmp_path_factory.mktemp("jobs") / "job", *trials))
    assert job.mean == sum(reward or 0 for reward in rewards) / len(rewards)


@pytest.mark.parametrize("file", ["result.json", "case-1__abc/result.json"])
@pytest.mark.parametrize("text", [None, "", '{"stats": ', "[]", "{}"])
def test_a_missing_or_damaged_file_gives_no_score(tmp_path, file, text):
    folder = write_job(tmp_path / "job", trial(1), trial(0))
    (folder / file).unlink()
    if text is not None:
        (folder / file).write_text(text)
    with pytest.raises(JobError):
        read_job(folder)
