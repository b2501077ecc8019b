"""Stands in for `uvx` and Harbor's Python. It leaves the trial that a test has prepared."""

import json
import shutil
import sys
from pathlib import Path

if "--from" in sys.argv:
    print(sys.argv[0])
    sys.exit()
here, request = Path(sys.argv[0]).parent, json.loads(sys.argv[-1])
config = request["config"]
agent = config["agent"].get("name", "script")
with (here / "calls").open("a") as calls:
    print(agent, config["agent"].get("model_name"), file=calls)
shutil.copytree(here / agent, Path(config["trials_dir"], config["trial_name"]), symlinks=True)
Path(request["notes"]).write_text('{"started": true}')
