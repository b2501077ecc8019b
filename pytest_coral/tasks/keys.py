"""Every key of `task.yaml`. The loader and the JSON Schema both come from this table."""

from __future__ import annotations

from pytest_coral.tasks import values
from pytest_coral.tasks.values import ValueType

KEYS: dict[str, tuple[ValueType, str]] = {
    "preset": (values.PATH, "A YAML file of defaults, or the name of one of CORAL's presets."),
    "task.name": (values.NAME, "The name that reports and baselines know the task by."),
    "task.description": (values.TEXT, "What agents are asked to do."),
    "task.tips": (values.TEXT, "More advice for agents."),
    "grader.entrypoint": (values.ENTRYPOINT, "The TaskGrader class, as package.module:Class."),
    "grader.tests": (values.PATH, "A file or folder of pytest checks, in place of entrypoint."),
    "grader.setup": (values.COMMANDS, "Shell commands that fill the grader's environment."),
    "grader.timeout": (values.SECONDS, "The time limit of one grading; 0 is none. Default: 300."),
    "grader.direction": (values.DIRECTION, "Which way is better. Default: maximize."),
    "grader.args": (values.ARGUMENTS, "Free-form arguments for the grader."),
    "grader.private": (values.PATHS, "Files and folders that only the grader may read."),
    "grader.pass_score": (values.NUMBER, "The least score that passes; the most, if minimizing."),
    "grader.parallel.max_workers": (values.COUNT, "The most gradings of this task at once."),
    "grader.max_pending_per_agent": (values.COUNT_OR_ZERO, "The most attempts an agent queues."),
    "grader.limits.memory": (values.MEMORY, "The submission's memory."),
    "grader.limits.output": (values.SIZE, "How much the submission may print."),
    "grader.limits.file_size": (values.SIZE, "How much the submission may write."),
    "grader.limits.processes": (values.COUNT, "How many processes the submission may have."),
    "grader.limits.stack": (values.STACK, "The size of the stack. Default: 8MB."),
    "grader.sandbox.network": (values.BOOLEAN, "Whether the submission may use the network."),
    "grader.sandbox.read": (values.PATHS, "More paths that the submission may read."),
    "grader.sandbox.write": (values.PATHS, "More paths that the submission may write."),
    "grader.sandbox.env": (values.VARIABLES, "Environment variables that the submission sees."),
    "grader.preload": (values.MODULES, "Modules to import once, before submissions are forked."),
    "grader.cases": (values.PATH, "A YAML file of submissions with known results, for the audit."),
    "grader.requires": (values.PROGRAMS, "What the machine must have: docker, gpu or a program."),
    "workspace.repo_path": (values.PATH, "The seed, where there is no seed/ beside this file."),
    "workspace.setup": (values.COMMANDS, "Shell commands that fill the submission's environment."),
    "workspace.fixed": (values.PATHS, "Paths in the seed that no submission can replace."),
    "workspace.results_dir": (values.PATH, "Where agent runs go. Default: ./results."),
    "workspace.base_dir": (values.TEXT, "Accepted for CORAL's tasks."),
    "workspace.run_dir": (values.TEXT, "Accepted for CORAL's tasks."),
}

OPEN_SECTIONS = {
    "pack": "Makes the task a task pack.",
    "agents": "The agents that `coral start` runs.",
    "run": "How an agent run behaves, and when it stops.",
    "sharing": "What agents share with each other.",
    "islands": "Groups of agents; accepted for CORAL's tasks.",
}
"""Sections that the code which uses them checks. Nothing in the last four stops a grading."""

PRESETS = ("local-claude", "docker-opencode", "multi-island", "sandbox")
"""CORAL's own presets. They set only agent options."""


def names_under(section: str) -> list[str]:
    """The valid names directly under a dotted section, or at the top for ""."""
    prefix = f"{section}." if section else ""
    below = [key.removeprefix(prefix) for key in (*KEYS, *OPEN_SECTIONS) if key.startswith(prefix)]
    return list(dict.fromkeys(key.partition(".")[0] for key in below))
