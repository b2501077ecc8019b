"""An agent that mends a repository, given the text of an issue."""

from harbor.agents.terminus_2 import Terminus2

DEFAULT_MODEL = "anthropic/claude-sonnet-4-5"

BRIEF = """Resolve this issue in the repository that is checked out in the working folder.

<issue>
{issue}
</issue>

Recent commits:
{commits}

First reproduce the fault with a short script. Find its cause, make the smallest change to the
source that mends it, and run the script and the nearby tests again. Leave the tests unchanged.
"""


class SolverAgent(Terminus2):
    """Terminus 2, briefed as a maintainer would be."""

    def __init__(self, logs_dir, model_name=None, **options):
        options.setdefault("max_turns", 100)
        super().__init__(logs_dir, model_name=model_name or DEFAULT_MODEL, **options)

    @staticmethod
    def name():
        return "issue-solver"

    async def run(self, instruction, environment, context):
        log = await environment.exec("git log --oneline -5", timeout_sec=30)
        commits = log.stdout if log.return_code == 0 else "(no history)"
        await super().run(BRIEF.format(issue=instruction, commits=commits), environment, context)
