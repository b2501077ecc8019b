"""What agents are told: their instructions file, and the prompt that each start gets."""

from __future__ import annotations

from pathlib import Path

from pytest_coral.agents.attempts import SHORT_HASH
from pytest_coral.agents.settings import AgentRunSettings, AgentSettings
from pytest_coral.results.items import show_score
from pytest_coral.sdk.coral.text import cut
from pytest_coral.sdk.coral.types import Attempt
from pytest_coral.tasks.model import Task

_TEMPLATE = Path(__file__).parent / "templates" / "instructions.md"
_MAX_FEEDBACK_LENGTH = 4000


def instructions(
    task: Task, settings: AgentRunSettings, agent: AgentSettings, seed_score: float | None
) -> str:
    from jinja2 import StrictUndefined, Template

    template: Template = Template(
        _TEMPLATE.read_text(),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=StrictUndefined,
    )
    seed = None if seed_score is None else show_score(seed_score)
    return template.render(
        task=task, agent=agent, agents=len(settings.agents), stop=settings.stop, seed_score=seed
    )


def prompt(file: str, last: Attempt | None, notices: list[str]) -> str:
    """`notices` are messages from the user or the supervisor, for this start only."""
    parts = [f"Follow the instructions in {file}: improve the solution, and use `coral eval`."]
    if last:
        subject = f"Your last attempt, {last.commit_hash[:SHORT_HASH]},"
        if last.status == "pending":
            parts.append(f"{subject} is being graded. `coral show` will have its score.")
        else:
            score = "had no score" if last.score is None else f"scored {show_score(last.score)}"
            parts.append(f"{subject} {score} ({last.status}).")
            parts.append(cut(last.feedback, _MAX_FEEDBACK_LENGTH))
            parts.extend(last.metadata.get("heartbeats", {}).values())
    # The prompt is a command's argument, which cannot hold a NUL.
    text = "\n\n".join(filter(None, [*parts, *notices])).replace("\0", "")
    return text.encode(errors="replace").decode()
