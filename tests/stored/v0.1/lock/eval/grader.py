from pathlib import Path

from coral.grader import TaskGrader


class Grader(TaskGrader):
    def evaluate(self):
        right = int(Path(self.private_dir, "answer.txt").read_text())
        return self.args["scale"] * (self.call("solution.py", "answer") == right)
