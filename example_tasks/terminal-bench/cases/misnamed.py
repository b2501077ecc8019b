"""A working agent that the grader cannot find."""

from harbor.agents.terminus_2 import Terminus2


class Solver(Terminus2):
    pass
