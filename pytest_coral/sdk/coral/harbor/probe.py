"""Find out whether the submission is why a job did not run. It runs in Harbor's own Python.

Harbor exits 1 both for an agent that cannot be imported and for a registry that is down. This
script repeats only the steps that load the submission, and leaves its finding in a file.
"""

from __future__ import annotations

import json
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Any


def main(finding: Path, request: dict[str, Any]) -> None:
    from harbor.agents.agent_auth_resolution import MissingModelCredentialError
    from harbor.agents.base import BaseAgent
    from harbor.agents.factory import AgentFactory
    from harbor.models.trial.config import AgentConfig
    from harbor.utils.import_path import import_class

    def report(culprit: str | None, text: str = "") -> None:
        finding.write_text(json.dumps({"culprit": culprit, "text": text}), encoding="utf-8")

    config = AgentConfig(
        name=request["agent"], model_name=request["model"], kwargs=request["kwargs"]
    )
    report("submission", "It ended the process while it was being loaded.")
    try:
        import_class(request["agent"], base=BaseAgent, label="agent")
        AgentFactory.run_preflight(config)
        with tempfile.TemporaryDirectory() as logs:
            AgentFactory.create_agent_from_config(config, logs_dir=Path(logs))
    except MissingModelCredentialError as error:
        report("machine", str(error))
    except (Exception, SystemExit) as error:  # whatever the submission raises is the finding
        report("submission", _describe(error.__cause__ or error, request["workspace"]))
    else:
        report(None)


def _describe(error: BaseException, workspace: str) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(workspace)]
    text = "".join(traceback.format_list(own) + traceback.format_exception_only(error))
    return text.replace(f"{workspace}/", "").rstrip()


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
