"""Every option, once. pytest spells it `--coral-NAME`, the command `--NAME`, an ini `coral_NAME`.

This module loads in every pytest run, so it imports nothing of ours.
"""

from __future__ import annotations

from typing import Any, NamedTuple

OptionValues = dict[str, Any]
"""By each option's name: a string, a list of them or True, and None where it is not given."""

_LIST_INIS = {
    "task": "coral_tasks",
    "submission": "coral_submissions",
    "arg": "coral_args",
    "with": "coral_with",
}
_NO_INI = ("tune", "shard", "keep", "check", "audit")


class Option(NamedTuple):
    name: str
    value: str | None
    """What `--help` calls its value; None for a flag."""
    help: str

    @property
    def dest(self) -> str:
        return f"coral_{self.name.replace('-', '_')}"

    @property
    def repeatable(self) -> bool:
        return self.name in _LIST_INIS

    @property
    def ini(self) -> str | None:
        return None if self.name in _NO_INI else _LIST_INIS.get(self.name, self.dest)

    def keywords(self) -> dict[str, Any]:
        """For argparse, and for pytest's parser, which wraps it."""
        if self.value is None:
            return {"dest": self.dest, "help": self.help, "action": "store_true", "default": None}
        action = "append" if self.repeatable else "store"
        return {"dest": self.dest, "help": self.help, "action": action, "metavar": self.value}


OPTIONS = (
    Option("task", "PATH", "a task's folder or file, a problems file, or a folder of tasks"),
    Option(
        "submission",
        "SPEC",
        "what to grade: a file, folder, patch, glob, git:REV[:PATH] or NAME=SPEC; write it with =",
    ),
    Option("arg", "KEY=VALUE", "override one of grader.args"),
    Option("tune", None, "ask the grader for a cheaper evaluation"),
    Option("with", "PACKAGE", "add a package to the grader's and the submission's environments"),
    Option("sandbox", "LEVEL", "auto (the default), require, namespaces, landlock or off"),
    Option("min-score", "X", "fail a score below X"),
    Option("max-score", "X", "fail a score above X"),
    Option("baseline", "FILE", "fail a score that is worse than in this earlier JSON report"),
    Option("tolerance", "X", "how much worse than the baseline is allowed: 0.01, or 2%%"),
    Option("repeat", "N", "grade each submission N times, and gate on the mean"),
    Option("k", "LIST", "for a data set, the k of each pass@k (default: 1,10,100)"),
    Option("resume", None, "reuse the stored results of gradings that have not changed"),
    Option("shard", "K/N", "grade only the Kth of N shares of the items"),
    Option("json", "FILE", "where the JSON report goes (default: .coral/report.json)"),
    Option("html", "FILE", "write a self-contained HTML report"),
    Option("markdown", "FILE", "write a Markdown report"),
    Option("keep", None, "keep each workspace, and say how to run it again"),
    Option(
        "check", "EXPR", "run only the checks that match, as -k does; nothing is stored or gated"
    ),
    Option("audit", None, "look for holes in the grader, in place of grading"),
    Option("locked", None, "refuse a grader that differs from its grader.lock"),
    Option("dir", "FOLDER", "where the history, logs and default report go (default: .coral)"),
)
