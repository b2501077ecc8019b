from coral.grader import TaskGrader


class Grader(TaskGrader):
    def evaluate(self):
        return float(self.run_program("solution.py").stdout)
