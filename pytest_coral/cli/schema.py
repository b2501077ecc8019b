"""Print the JSON Schema of task.yaml, with which an editor completes and checks its keys.

Example:
  coral schema > task.schema.json
"""

from __future__ import annotations

import argparse
import json

from pytest_coral.tasks.schema import task_schema


def configure(parser: argparse.ArgumentParser) -> None:
    """The command takes no options."""


def run(args: argparse.Namespace) -> int:
    print(json.dumps(task_schema(), indent=2))
    return 0
