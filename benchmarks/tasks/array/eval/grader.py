import time

from coral.grader import TaskGrader


class Grader(TaskGrader):
    def evaluate(self):
        """The score is the seconds that the call took, launching and making the array included."""
        began = time.perf_counter()
        values = self.call("solution.py", "run")
        took = time.perf_counter() - began
        assert values.nbytes == 100 * 2**20 and values[-1] == 1
        return took
