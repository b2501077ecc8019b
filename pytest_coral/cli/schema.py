"""Print the JSON Schema of task.yaml, for an editor, or of the JSON report.

Example:
  coral schema > task.schema.json
"""

from __future__ import annotations

import argparse
import json

from pytest_coral.results.schema import report_schema
from pytest_coral.tasks.schema import task_schema

SCHEMAS = {"task": task_schema, "report": report_schema}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", choices=SCHEMAS, default="task", help="default: task")


def run(args: argparse.Namespace) -> int:
    print(json.dumps(SCHEMAS[args.file](), indent=2))
    return 0
