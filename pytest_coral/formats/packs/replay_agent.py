"""The agent that stands in for a recorded run: it makes the calls in `recorded.json`."""

import contextlib
import json
from pathlib import Path
from typing import Any


def run(task: dict[str, Any], tools: Any) -> None:
    recorded = json.loads(Path(__file__).with_name("recorded.json").read_text())
    for action, arguments in recorded["calls"]:
        with contextlib.suppress(tools.Error):
            tools.call(action, arguments)
    if recorded["out_of_steps"]:
        raise tools.OutOfSteps
