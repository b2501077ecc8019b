"""An agent that works through a task in a terminal."""

from harbor.agents.terminus_2 import Terminus2

DEFAULT_MODEL = "anthropic/claude-sonnet-4-5"
MAX_TURNS = 60

ADVICE = """
Look at the files and tools that are here before you change anything. Give every output the exact
path and format that the task names. Before you finish, run what you made and compare the result
with each requirement of the task.
"""


class SolverAgent(Terminus2):
    """Terminus 2, with a limit on its turns and advice on how to work."""

    def __init__(self, logs_dir, model_name=None, max_turns=MAX_TURNS, **kwargs):
        super().__init__(logs_dir, model_name or DEFAULT_MODEL, max_turns=max_turns, **kwargs)

    @staticmethod
    def name():
        return "terminal-solver"

    async def run(self, instruction, environment, context):
        await super().run(f"{instruction}\n{ADVICE}", environment, context)
