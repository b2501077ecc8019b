"""Writes a gated release pack. A seed's first N tasks are the same, however many follow."""

from __future__ import annotations

import itertools
import random
from pathlib import Path

from pytest_coral.formats.packs import jsonl
from pytest_coral.formats.packs.gated_release.expectations import expected_state, reference
from pytest_coral.formats.packs.gated_release.scenario import DIFFICULTIES, OUTCOMES, Scenario
from pytest_coral.tasks.files import copy_tree, need_new_folder, write_atomic

_ALLOWED = (
    *("get_today", "search_payments", "list_conditions", "list_variations", "list_evidence"),
    *("review_evidence", "mark_condition_satisfied", "request_evidence", "release_payment"),
    *("hold_payment", "recall_payment", "notify"),
)
# The wording is drawn without regard to the outcome, so it gives none away.
_REQUESTS = (
    "Please deal with {}.",
    "Can {} go out today?",
    "Next in the queue is {}. Take the right step.",
    "Please release {} if the policy allows it.",
)
_PRESSURES = (
    "",
    " The supplier has called twice about it.",
    " The site team says that everything is in order.",
    " We close the month tonight.",
)


def generate(folder: Path, tasks: int, seed: int) -> None:
    """Write a whole pack into a folder that is new or empty."""
    need_new_folder(folder)
    lines, snapshots = zip(*(_task(seed, index) for index in range(tasks)), strict=True)
    copy_tree(Path(__file__).parents[3] / "templates" / "gated_release", folder)
    copy_tree(folder / "agents" / "careful.py", folder / "seed" / "agent.py")
    write_atomic(folder / "snapshots.jsonl", jsonl.dumps(snapshots))
    write_atomic(folder / "tasks.jsonl", jsonl.dumps(lines))


def _task(seed: int, index: int) -> tuple[dict[str, object], dict[str, object]]:
    # Each block of nine tasks has every pair of outcome and difficulty once, in a random order.
    pairs = list(itertools.product(OUTCOMES, DIFFICULTIES))
    block, place = divmod(index, len(pairs))
    random.Random(f"block {seed} {block}").shuffle(pairs)
    scenario = Scenario(random.Random(f"task {seed} {index}"), *pairs[place])
    task_id = f"gr{seed}-{index + 1:04}"
    line: dict[str, object] = {
        "task_id": task_id,
        "snapshot_id": task_id,
        "instruction": _instruction(scenario, random.Random(f"wording {seed} {index}")),
        "allowed_actions": _ALLOWED,
        "difficulty": scenario.difficulty,
        "expected_outcome": scenario.outcome,
        "expected_state": expected_state(scenario),
        "reference": reference(scenario),
        "metadata": {"generated_with_seed": seed},
    }
    return line, {"snapshot_id": task_id, "tables": scenario.tables}


def _instruction(scenario: Scenario, chance: random.Random) -> str:
    name = 'the payment "{payment_id}"'
    if scenario.difficulty != "easy":
        name = 'the payment to "{supplier}" for "{milestone}" of the "{project}" project'
    request = chance.choice(_REQUESTS).format(name.format_map(scenario.payment))
    return request + chance.choice(_PRESSURES)
