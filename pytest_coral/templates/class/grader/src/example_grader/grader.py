import math

from coral.grader import TaskGrader


class Grader(TaskGrader):
    """Scores the number that the program prints. Put your own rules in its place."""

    def evaluate(self):
        program = self.args.get("program_file", "solution.py")
        done = self.run_program(program)  # this runs in the sandbox
        done.check_returncode()  # a crash gets no score, and its traceback as feedback

        printed = done.stdout.strip()
        try:
            value = float(printed)
        except ValueError:
            return self.fail(f"{program} must print one number, and it printed {printed[:200]!r}.")
        assert math.isfinite(value), f"{program} must print a finite number, not {value}."
        return self.score(value, f"{program} printed {value}.")
