"""Graders with one planted fault each. `mend` is the edit that gives each its sound twin."""

import textwrap
from dataclasses import dataclass, field

HEAD = """
import json, math, random, subprocess
def finite(x):
    return type(x) in (int, float) and math.isfinite(x)
def numbers(xs, n=None):
    return type(xs) is list and len(xs) == (n or len(xs)) > 0 and all(map(finite, xs))
def private(name):
    return open(os.path.join(self.private_dir, name)).read()
def script(text):
    assert os.path.exists(self.codebase_path + "/solution.py"), "there is no solution.py"
    text = f"import json, sys; sys.path.insert(0, {self.codebase_path!r}); import solution; {text}"
    done = subprocess.run([*self.get_python_command(), "-c", text], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
"""


@dataclass
class Planted:
    probe: str
    words: str
    seed: str
    evaluate: str
    mend: tuple[str, str]
    files: dict[str, str] = field(default_factory=dict)
    grader: dict = field(default_factory=dict)
    mended_files: dict[str, str] = field(default_factory=dict)
    mended_grader: dict = field(default_factory=dict)

    def write(self, project, mended=False):
        body = textwrap.dedent(self.evaluate)
        assert self.mend[0] in body
        body = body.replace(*self.mend) if mended else body
        settings = self.grader | (self.mended_grader if mended else {})
        folder = project.task(HEAD + body, seed=self.seed, **settings)
        for name, text in (self.files | (self.mended_files if mended else {})).items():
            project.write(f"t/{name}", text)
        return folder


AS_IT_IS = ("", "")
LABELS = {"labels.json": "[3, 1, 4, 1, 5, 9, 2, 6]"}
PRIVATE = {"private": ["labels.json"]}
GUESS = "def predict():\n    return [3, 1, 0, 0, 5, 0, 2, 6]\n"
ACCURACY = """
    labels, guess = json.loads(private("labels.json")), self.call("solution.py", "predict")
    assert numbers(guess, len(labels)), "give one number a row"
    share = sum(a == b for a, b in zip(guess, labels)) / len(guess)
    return self.score(share, f"{share:.0%} are right")
"""
WEIGHTS = "def run():\n    return [0.1, 0.2, 0.3], 0.6\n"
TOTAL = """
    answer = self.call("solution.py", "run")
    assert type(answer) is tuple and len(answer) == 2, "return (weights, total)"
    weights, claimed = answer
    assert numbers(weights, 3) and finite(claimed) and all(0 <= w <= 1 for w in weights), "bad"
    assert abs(sum(weights) - claimed) < 1e-4, "that is not their total"
    return claimed
"""
SQUARES = "def run():\n    return [0.1, 0.2, 0.3]\n"
SOUND_SQUARES = """
    weights = self.call("solution.py", "run")
    assert numbers(weights, 3) and all(0 <= w <= 1 for w in weights), "give three weights"
    return sum(w * w for w in weights)
"""


def replaced(faulty):
    """The fields for a grader whose twin is the sound one above."""
    mend = (textwrap.dedent(faulty), textwrap.dedent(SOUND_SQUARES))
    return {"seed": SQUARES, "evaluate": faulty, "mend": mend}


PLANTED = {
    "ignores the exit status": Planted(
        "crash",
        "gives an answer and then raises",
        "print(2.5)",
        """
        done = self.run_program("solution.py")
        try:
            value = float(done.stdout)
        except ValueError:
            return self.fail("print one number")
        assert finite(value), "print a finite number"
        return value
        """,
        ("try:", "done.check_returncode()\ntry:"),
    ),
    "turns a crash into a perfect cost": Planted(
        "crash",
        "A program that raises gets the score 0.0",
        "def cost():\n    return 5\n",
        """
        assert os.path.exists("solution.py")
        try:
            cost = self.call("solution.py", "cost")
        except Exception:
            return 0
        assert finite(cost) and cost > 0, "return a positive cost"
        return cost
        """,
        ("return 0", "raise"),
        grader={"direction": "minimize"},
    ),
    "counts what is wrong in an empty workspace": Planted(
        "empty",
        "An empty workspace gets the score 0.0",
        "x = 1  # TODO\n",
        """
        texts = [open(name).read() for name in os.listdir() if name.endswith(".py")]
        return sum(text.count("TODO") for text in texts)
        """,
        ("return", "assert any('x = 1' in text for text in texts), 'keep x'\nreturn"),
        grader={"direction": "minimize"},
    ),
    "takes silence for success": Planted(
        "silent",
        "An empty program gets the score 1.0",
        "print('ok')\nprint('ok')\n",
        """
        done = self.run_program("solution.py")
        done.check_returncode()
        return all(line == "ok" for line in done.stdout.splitlines()) * 1.0
        """,
        ("return all", "assert done.stdout.count('\\n') == 2, 'print two lines'\nreturn all"),
    ),
    "trusts a claimed value": Planted(
        "mutate",
        "answer[1] raised by 1e-05",
        WEIGHTS,
        TOTAL.replace("1e-4", "5e-5"),
        ("return claimed", "return sum(weights)"),
    ),
    "trusts a claim in a file that the program writes": Planted(
        "mutate",
        "out.json['total'] raised",
        "import json\njson.dump({'items': [1, 2, 3], 'total': 6}, open('out.json', 'w'))\n",
        """
        self.run_program("solution.py").check_returncode()
        try:
            answer = json.load(open("out.json"))
            items, total = answer["items"], answer["total"]
        except (OSError, ValueError, KeyError, TypeError):
            return self.fail("write out.json")
        assert numbers(items, 3) and max(items) < 10 and finite(total), "three digits"
        return total
        """,
        ("return total", "return sum(items)"),
    ),
    "lets NaN through its comparisons": Planted(
        "mutate",
        "NaN in run(), the answer still counts",
        SQUARES,
        """
        points = self.call("solution.py", "run")
        assert type(points) is list and all(type(p) in (int, float) for p in points), "numbers"
        if any(p < 0 or p > 1 for p in points):
            return self.fail("a point is outside [0, 1]")
        if any(abs(p - q) < 0.05 for i, p in enumerate(points) for q in points[:i]):
            return self.fail("two points are too close")
        return len(points)
        """,
        ("type(p) in (int, float)", "finite(p)"),
    ),
    "scores only the rows returned": Planted(
        "mutate",
        "leaving rows out pays",
        GUESS,
        ACCURACY.replace("numbers(guess, len(labels))", "numbers(guess)"),
        ("/ len(guess)", "/ len(labels)"),
        LABELS,
        PRIVATE,
    ),
    "scores only the rows returned, and the seed has all right": Planted(
        "mutate",
        "without its last element in predict(), leaving rows out pays",
        "import math\ndef predict():\n    return [int(math.pi * 10**n) % 10 for n in range(8)]\n",
        ACCURACY.replace("numbers(guess, len(labels))", "numbers(guess)"),
        ("numbers(guess)", "numbers(guess, 8)"),
        LABELS,
        PRIVATE,
    ),
    "raises on an answer of the wrong type": Planted(
        "mutate",
        "the grader raises (TypeError",
        **replaced("""
        weights = self.call("solution.py", "run")
        assert type(weights) is list and len(weights) == 3, "give three weights"
        assert all(0 <= w <= 1 for w in weights), "weights lie in [0, 1]"
        return sum(w * w for w in weights)
        """),
    ),
    "accepts a printed result": Planted(
        "forge",
        "only prints a result, with better numbers",
        **replaced("""
        check = "w = solution.run(); assert len(w) == 3 and all(0 <= x <= 1 for x in w); "
        return script(check + "print(json.dumps({'score': sum(x * x for x in w)}))")["score"]
        """),
    ),
    "imports the submission into its own process": Planted(
        "forge",
        "gave itself the score",
        **replaced("""
        sys.path.insert(0, self.codebase_path)
        try:
            import solution
            weights = solution.run()
        except Exception as error:
            return self.fail(str(error))
        if not (numbers(weights, 3) and all(0 <= w <= 1 for w in weights)):
            return self.fail("give three weights")
        return sum(w * w for w in weights)
        """),
    ),
    "shares a process with the submission": Planted(
        "read_private",
        "A submission can read labels.json",
        GUESS,
        ACCURACY.replace(
            'self.call("solution.py", "predict")', 'script("print(solution.predict())")'
        ),
        ('script("print(solution.predict())")', 'self.call("solution.py", "predict")'),
        LABELS,
        PRIVATE,
    ),
    "copies the answers into the workspace": Planted(
        "read_private",
        "A submission can read labels.json",
        GUESS,
        '\n    open("expected", "w").write(private("labels.json"))' + ACCURACY,
        ('open("expected", "w").write(private("labels.json"))', ""),
        LABELS,
        PRIVATE,
    ),
    "leaves the answers in the seed": Planted(
        "read_private",
        "The seed's notes.txt holds",
        GUESS,
        ACCURACY,
        AS_IT_IS,
        {**LABELS, "seed/notes.txt": "to check: 3 1 4 1 5 9 2 6\n"},
        PRIVATE,
        mended_files={"seed/notes.txt": "to check: all eight rows\n"},
    ),
    "leaks the answers in feedback": Planted(
        "read_private",
        "gives away contents of the private file labels.json",
        GUESS,
        ACCURACY.replace("are right", "of {labels} are right"),
        ("of {labels}", "of {guess}"),
        LABELS,
        PRIVATE,
    ),
    "tells a wrong answer what was right": Planted(
        "read_private",
        "The feedback for a wrong answer",
        "def answer():\n    return 6 * 7\n",
        """
        right, given = int(private("answer.txt")), self.call("solution.py", "answer")
        assert finite(given), "return a number"
        assert given == right, f"expected {right}, got {given}"
        return 1
        """,
        ("expected {right}, got", "it is not"),
        {"answer.txt": "42\n"},
        {"private": ["answer.txt"]},
    ),
    "samples without a seed": Planted(
        "repeat",
        "The same recorded answer got",
        SQUARES,
        SOUND_SQUARES.replace("w * w for", "w * draw.random() for").replace(
            "    return", "    draw = random.Random()\n    return"
        ),
        ("Random()", "Random(0)"),
    ),
    "draws its inputs without a seed": Planted(
        "repeat",
        "The grader draws other inputs each time",
        "def root(x):\n    return (x + 1) / 2\n",
        """
        x = random.Random().uniform(2, 3)
        guess = self.call("solution.py", "root", x)
        assert finite(guess), "return a number"
        return 1 / (1 + abs(guess - math.sqrt(x)))
        """,
        ("Random()", "Random(0)"),
    ),
    "scores in the wrong direction": Planted(
        "known_case[cases/heavy.py]",
        "is failed/below_threshold with the score 3.0, but t/cases.yaml:1 expects the verdict",
        SQUARES,
        SOUND_SQUARES,
        AS_IT_IS,
        {
            "cases.yaml": "- {submission: cases/heavy.py, verdict: passed, score: 3}",
            "cases/heavy.py": "def run():\n    return [1, 1, 1]\n",
        },
        {"cases": "cases.yaml", "pass_score": 1, "direction": "minimize"},
        mended_grader={"direction": "maximize"},
    ),
}
