"""The `coral` command. Each command is a module with `configure(parser)` and `run(args)`."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from pytest_coral import __version__
from pytest_coral.cli._parsers import new_parser, parse
from pytest_coral.errors import CoralError, NoScoreError, RefusedError, nearest

# A command's module is imported only when it runs: start-up time is part of every score's cost.
COMMANDS = {
    "Write a task": {
        "init": "start a new task from a template",
        "validate": "check a task by grading its seed",
        "schema": "print the JSON Schema of task.yaml",
        "doctor": "say what this machine can do",
        "cache": "list or prune the cached environments",
    },
    "Grade and read results": {
        "grade": "grade submissions",
        "report": "merge and render JSON reports",
        "compare": "show the differences between two reports",
        "history": "list, show or prune stored results",
    },
    "Trust a grader": {
        "audit": "look for holes in a grader",
        "regrade": "grade the stored submissions under today's grader",
    },
    "Task packs and TIRA datasets": {
        "pack": "generate, check or replay a task pack",
        "tira": "check a TIRA dataset, or run an agent on it",
    },
    "Run agents": {
        "start": "start agents on a task",
        "eval": "commit an agent's copy and have it graded",
        "log": "list a run's attempts, best first",
        "show": "show one attempt",
        "status": "show the state of a run and its agents",
        "diff": "show the changes in an agent's copy",
        "checkout": "move an agent's copy to an attempt",
        "revert": "drop the last commit of an agent's copy",
        "notes": "list, search or read the agents' notes",
        "skills": "list, search or read the agents' skills",
        "runs": "list the runs",
        "export": "put an attempt on a git branch",
        "stop": "stop a run",
        "resume": "carry on with a stopped run",
        "ui": "serve a run's dashboard",
    },
}
_SUMMARIES = {name: text for group in COMMANDS.values() for name, text in group.items()}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 for passed, 1 failed, 2 a usage error and 3 an `error`."""
    if argv is None:  # the process is ours, and searching its modules for garbage wastes 50 ms
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        argv = sys.argv[1:]
    name, *rest = argv or ["--help"]
    if name in ("-h", "--help", "--version"):
        print(f"pytest-coral {__version__}" if name == "--version" else _overview())
        return 0
    if name not in _SUMMARIES:
        hint = nearest(name, _SUMMARIES) or " `coral --help` lists the commands."
        print(f"coral: there is no command {name!r}.{hint}", file=sys.stderr)
        return 2
    command = import_module(f"{__name__}.{name}")
    parser = new_parser(f"coral {name}", description=command.__doc__)
    command.configure(parser)
    try:
        status: int = command.run(parse(parser, rest))
        sys.stdout.flush()
    except CoralError as error:
        print(f"coral {name}: {error}", file=sys.stderr)
        if isinstance(error, NoScoreError):
            return 1 if isinstance(error, RefusedError) else 3
        return 2
    except KeyboardInterrupt:
        print(f"coral {name}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, which would print another error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _overview() -> str:
    lines = ["usage: coral COMMAND [options]", "", "Grade the programs that coding agents write."]
    for title, group in COMMANDS.items():
        lines += ["", f"{title}:", *(f"  {name:<10}{text}" for name, text in group.items())]
    return "\n".join([*lines, "", "Example:", "  coral init mytask && coral validate mytask"])
