import json
import os
import shutil

import pytest
import yaml

from tests.project import EXAMPLES, serving
from tests.tira.model import Model


@pytest.fixture(autouse=True)
def _nothing_real(monkeypatch):
    """No model host or key of the user's is within a test's reach."""
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def model():
    with serving(Model()) as server:
        yield server


class DemoTask:
    """A copy of one of the demo's tasks, to change."""

    def __init__(self, project, name):
        self.project = project
        self.folder = shutil.copytree(EXAMPLES / "tira_demo" / name, project.root / "set" / name)
        self.readme = self.folder / "README.md"

    def edit(self, old, new):
        text = self.readme.read_text()
        assert old in text
        self.readme.write_text(text.replace(old, new, 1))

    def configure(self, **sections):
        """Replace sections of `tira_configs`."""
        _, front, text = self.readme.read_text().split("---\n", 2)
        card = yaml.safe_load(front)
        card["tira_configs"].update(sections)
        self.readme.write_text(f"---\n{yaml.safe_dump(card)}---\n{text}")

    def lines(self, name):
        return (self.folder / "data" / name).read_text().splitlines()

    def software(self, command, files=None, name="software", **manifest):
        for file, content in (files or {}).items():
            self.project.write(f"{name}/{file}", content)
        text = json.dumps({"command": command, **manifest})
        return self.project.write(f"{name}/submission.json", text).parent

    def answering(self, lines, file="predictions.jsonl", name="software"):
        """Software that writes these lines, or these bytes."""
        content = lines if isinstance(lines, bytes) else "\n".join(lines).encode()
        return self.software(f"cp {file} $outputDir", {file: content}, name)


@pytest.fixture
def sentiment(project):
    return DemoTask(project, "sentiment")


@pytest.fixture
def search(project):
    return DemoTask(project, "search")
