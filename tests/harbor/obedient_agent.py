"""A Harbor agent with no model: it runs its instruction as a shell command."""

from harbor.agents.nop import NopAgent


class SolverAgent(NopAgent):
    async def run(self, instruction, environment, context):
        if instruction.startswith("crash"):
            raise RuntimeError("crashed on purpose")
        await environment.exec(instruction)
