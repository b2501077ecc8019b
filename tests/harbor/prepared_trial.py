"""Stands in for `uvx`: it leaves the trial that a test has prepared for the agent it is given."""

import json
import shutil
import sys
from pathlib import Path

here, request = Path(sys.argv[0]).parent, json.loads(sys.argv[-1])
config = request["config"]
agent = config["agent"].get("name", "script")
with (here / "calls").open("a") as calls:
    print(agent, config["agent"].get("model_name"), file=calls)
shutil.copytree(here / agent, Path(config["trials_dir"], config["trial_name"]), symlinks=True)
Path(request["notes"]).write_text('{"started": true}')
