"""An agent that gives up by raising."""

from harbor.agents.nop import NopAgent


class SolverAgent(NopAgent):
    async def run(self, instruction, environment, context):
        raise RuntimeError("too hard")
