"""The guide's commands, which run four local agents on circle_packing."""

import json

import pytest

from tests.docs import run_page


@pytest.mark.peers
def test_four_local_agents_improve_on_the_seed_and_leave_no_process(project, runs):
    run_page(project, "guides/agents.md")
    status = json.loads(project.coral("status", "--json", "--task", "Circle packing").stdout)
    assert (status["state"], status["real_attempts"], status["pending"]) == ("finished", 8, 0)
    assert len(status["agents"]) == 4
    assert status["best"]["score"] > 0.9 > status["seed_score"]
    assert runs.leftovers() == []
