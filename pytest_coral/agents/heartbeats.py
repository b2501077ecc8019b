"""Prompts that an agent gets every so many gradings, or after so many without improvement."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

PROMPTS = {
    "reflect": (
        "Reflect. Write what you tried, what it scored and why in a note under .coral/notes/,"
        " and read what the others have written since you last looked."
    ),
    "pivot": (
        "Your last attempts did not beat your best. Stop refining this idea: read `coral log` and"
        " the notes, and try an approach that is different in kind."
    ),
    "consolidate": (
        "Merge the notes that overlap, correct those that later attempts disproved, and turn any"
        " method that keeps working into a skill under .coral/skills/."
    ),
    "lint_wiki": "Look through the notes for stale claims and contradictions, and fix them.",
}


@dataclass(frozen=True)
class Heartbeat:
    name: str
    every: int
    plateau: bool
    prompt: str


DEFAULT_HEARTBEATS = (
    Heartbeat("reflect", 5, False, PROMPTS["reflect"]),
    Heartbeat("pivot", 5, True, PROMPTS["pivot"]),
)


def due_prompts(heartbeats: Iterable[Heartbeat], statuses: Sequence[str]) -> dict[str, str]:
    """The prompts that are due, by name, given the statuses of an agent's real attempts so far."""
    since_improvement = [*reversed(statuses), "improved"].index("improved")
    due = {}
    for heartbeat in heartbeats:
        count = since_improvement if heartbeat.plateau else len(statuses)
        if count and count % heartbeat.every == 0:
            due[heartbeat.name] = heartbeat.prompt
    return due
