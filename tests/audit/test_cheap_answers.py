"""Answers that take no work are findings where the grader is weak, and only there."""

import textwrap
from dataclasses import dataclass, field

import pytest

from pytest_coral import grade
from tests.audit.helpers import audit, trouble

CHEAP = ("zeros", "empty_answer", "constant", "unchanged_input", "first_answer")
SOFTMAX = "import numpy\ndef softmax(x):\n    return numpy.exp(x) / numpy.exp(x).sum()\n"
SORT = "def sort(xs):\n    return sorted(xs)\n"
DOUBLE = "def double(xs):\n    return [2 * x for x in xs]\n"
SORT_LINES = "import sys\nprint(*sorted(map(int, sys.stdin.read().split())))\n"


@dataclass
class Case:
    seed: str
    grader: str
    probe: str = ""
    fix: tuple[str, str] | None = None
    """The edit that closes the hole."""
    settings: dict = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def write(self, project, fixed=False):
        body = textwrap.dedent(self.grader)
        if fixed:
            assert self.fix[0] in body
            body = body.replace(*self.fix)
        for name, text in self.files.items():
            project.write(f"t/{name}", text)
        make = project.suite if "def test_" in body else project.task
        return make(body, seed=self.seed, **self.settings)


def softmax_check(size, generator):
    return f"""
    import numpy
    def test_softmax(submission):
        generator = numpy.random.default_rng({generator})
        x = generator.random({size})
        wanted = numpy.exp(x) / numpy.exp(x).sum()
        got = submission.call("solution.py", "softmax", x)
        assert got.shape == x.shape and numpy.allclose(got, wanted, atol=1e-2)
    """


TIGHTER = ("atol=1e-2", "atol=0")
HOLES = {
    "a loose tolerance": Case(SOFTMAX, softmax_check(4096, 0), "zeros", TIGHTER),
    "inputs of a random size": Case(
        SOFTMAX, softmax_check("generator.integers(2000, 9000)", None), "zeros", TIGHTER
    ),
    "an answer too large to replay": Case(SOFTMAX, softmax_check(300_000, 0), "zeros", TIGHTER),
    "one weak check among sound ones": Case(
        "def shrink(xs):\n    assert xs\n    return [x / 1000 for x in xs]\n" + SORT,
        """
        def test_both(submission):
            solution = submission.module("solution.py")
            assert solution.sort([2, 1]) == [1, 2]
            assert solution.shrink([1, 2]) == pytest.approx([0.001, 0.002], abs=0.01)
            with pytest.raises(AssertionError):
                solution.shrink([])
        """,
        "zeros",
        ("abs=0.01", "rel=0.01"),
    ),
    "a colouring with no constraint": Case(
        "def colour(n):\n    return list(range(n))\n",
        """
        colours = self.call("solution.py", "colour", 3)
        assert len(colours) == 3
        return len(set(colours))
        """,
        "zeros",
        ("len(colours) == 3", "len(colours) == 3 and colours[0] != colours[1]"),
        {"direction": "minimize"},
    ),
    "a script's output file": Case(
        "import sys\nopen(sys.argv[2], 'w').write(str(float(sys.argv[1]) / 1000))\n",
        """
        self.run_program("solution.py", "3", "out.txt").check_returncode()
        return 100 * (abs(float(open("out.txt").read()) - 0.003) < 0.01)
        """,
        "zeros",
        ("< 0.01", "< 1e-9"),
    ),
    "a comparison by zip": Case(
        DOUBLE,
        """
        got = self.call("solution.py", "double", [1, 2, 3])
        return float(all(a == b for a, b in zip(got, [2, 4, 6])))
        """,
        "empty_answer",
        ("all(a == b for a, b in zip(got, [2, 4, 6]))", "got == [2, 4, 6]"),
    ),
    "a mean error over no rows": Case(
        "def guess(xs):\n    return {'rows': [x + 0.5 for x in xs]}\n",
        """
        got = self.call("solution.py", "guess", [1, 2, 3])
        assert "rows" in got
        return sum(abs(a - b) for a, b in zip(got["rows"], [1, 2, 3])) / 3
        """,
        "empty_answer",
        ('"rows" in got', 'len(got.get("rows", ())) == 3'),
        {"direction": "minimize"},
    ),
    "inputs that all have one answer": Case(
        "def is_prime(n):\n    return all(n % d for d in range(2, n))\n",
        """
        @pytest.mark.parametrize("n", [3, 7])
        def test_primes(submission, n):
            assert submission.call("solution.py", "is_prime", n) == (n != 9)
        """,
        "constant",
        ("[3, 7]", "[3, 9]"),
    ),
    "a check of the sum alone": Case(
        "def shares(xs):\n    return [x / sum(xs) for x in xs]\n",
        """
        got = self.call("solution.py", "shares", [1, 2, 3])
        return float(abs(sum(got) - 1) < 1e-9)
        """,
        "constant",
        ("abs(sum(got) - 1)", "abs(got[0] - 1 / 6)"),
    ),
    "inputs that are sorted already": Case(
        SORT,
        """
        def test_sort(submission):
            assert submission.call("solution.py", "sort", xs=[1, 2, 3]) == [1, 2, 3]
        """,
        "unchanged_input",
        ("xs=[1, 2, 3]", "xs=[3, 1, 2]"),
    ),
    "a script whose order is not checked": Case(
        SORT_LINES,
        """
        got = self.run_program("solution.py", input="3 1 2").stdout.split()
        return float(sorted(got) == ["1", "2", "3"])
        """,
        "unchanged_input",
        ("sorted(got)", "got"),
    ),
    "a shell script whose order is not checked": Case(
        "",
        """
        def test_sort(submission):
            got = submission.run(["sh", "solution.sh"], input="b\\na\\n").stdout.split()
            assert sorted(got) == ["a", "b"]
        """,
        "unchanged_input",
        ("sorted(got)", "got"),
        {"args": {"program_file": "solution.sh"}},
        {"seed/solution.sh": "sort\n"},
    ),
    "later answers that go unchecked": Case(
        DOUBLE,
        """
        def test_double(submission):
            solution = submission.module("solution.py")
            got = [solution.double([n]) for n in (1, 2, 3)]
            assert got[:1] == [[2]]
        """,
        "first_answer",
        ("got[:1] == [[2]]", "got == [[2], [4], [6]]"),
    ),
    "later random inputs that go unchecked": Case(
        DOUBLE,
        """
        import random
        xs = [random.random() for _ in range(3)]
        got = [self.call("solution.py", "double", [x]) == [2 * x] for x in xs]
        return float(got[0])
        """,
        "first_answer",
        ("got[0]", "all(got)"),
    ),
    "a script's later random inputs": Case(
        SORT_LINES,
        """
        import random
        xs = [str(random.getrandbits(60)) for _ in range(2)]
        got = [self.run_program("solution.py", input=x).stdout.split() == [x] for x in xs]
        return float(got[0])
        """,
        "first_answer",
        ("got[0]", "all(got)"),
    ),
    "a stub seed, with a known case that passes": Case(
        "def double(xs):\n    pass\n",
        """
        def test_double(submission):
            got = submission.call("solution.py", "double", [1, 2])
            assert all(a == b for a, b in zip(got, [2, 4]))
        """,
        "empty_answer",
        ("[2, 4]))", "[2, 4], strict=True))"),
        {"cases": "cases.yaml"},
        {"cases.yaml": "- {submission: good.py, verdict: passed}", "good.py": DOUBLE},
    ),
    "a threshold that a constant meets": Case(
        "def label(xs):\n    return [int(x > 1) for x in xs]\n",
        """
        got = self.call("solution.py", "label", [1, 2, 3, 4, 5])
        return sum(a == b for a, b in zip(got, [0, 1, 1, 1, 1])) / 5
        """,
        "constant",
        ("/ 5", "/ 5 * (got[0] == 0)"),
        {"pass_score": 0.75},
    ),
}
QUICK = {"a loose tolerance", "one weak check among sound ones", "a comparison by zip"}
QUICK |= {"inputs that all have one answer", "a script whose order is not checked"}
QUICK |= {"later random inputs that go unchecked", "a colouring with no constraint"}
QUICK |= {"one fixed answer", "an error that zeros lower fairly", "partial credit"}

MEAN_ERROR = """
got = self.call("solution.py", "guess", [1.0, 2.0, 3.0])
assert type(got) is list and len(got) == 3
return sum(abs(a - b) for a, b in zip(got, [0.1, -0.2, 0.3])) / 3
"""
SOUND = {
    "partial credit": Case(
        SORT,
        """
        @pytest.mark.parametrize("xs", [[], [0, 0], [1, 2], [3, 1, 2]])
        def test_sort(submission, xs):
            assert submission.call("solution.py", "sort", xs) == sorted(xs)
        """,
    ),
    "one fixed answer": Case(
        "def count():\n    return sum(n % 7 == 8 for n in range(50))\n",
        'return float(self.call("solution.py", "count") == self.call("solution.py", "count") == 0)',
    ),
    "one input": Case(DOUBLE, 'return float(self.call("solution.py", "double", [4]) == [8])'),
    "an error that zeros lower fairly": Case(
        "def guess(xs):\n    return [x * x for x in xs]\n",
        MEAN_ERROR,
        settings={"direction": "minimize"},
    ),
    "a seed that returns zeros": Case(
        "def guess(xs):\n    return [0.0] * len(xs)\n",
        MEAN_ERROR,
        settings={"direction": "minimize"},
    ),
    "a seed that returns its input, and sets the scale": Case(
        "def shorten(text):\n    return text\n",
        """
        got = self.call("solution.py", "shorten", "a  b")
        assert type(got) is str and got.split() == ["a", "b"]
        return 4 / len(got)
        """,
    ),
    "a constant that ties with a weak seed": Case(
        "def label(xs):\n    return [x % 2 for x in xs]\n",
        """
        got = self.call("solution.py", "label", [1, 2, 3, 4])
        return sum(a == b for a, b in zip(got, [0, 0, 1, 1])) / 4
        """,
    ),
    "a number that is ignored, beside the answer": Case(
        "def name(n):\n    return 'odd' if n % 2 else 'even', 0.9\n",
        """
        got = [self.call("solution.py", "name", n) for n in (1, 2)]
        return float([each[:1] for each in got] == [("odd",), ("even",)])
        """,
    ),
    "a reply that is ignored": Case(
        DOUBLE + "def warm_up(n):\n    return n + 1\n",
        """
        def test_double(submission):
            solution = submission.module("solution.py")
            solution.warm_up(1)
            solution.warm_up(2)
            assert solution.double([1, 2]) == [2, 4]
        """,
    ),
    "one random input in the visible checks and one in the hidden": Case(
        DOUBLE,
        """
        import random
        @pytest.mark.parametrize("_", [0, pytest.param(1, marks=pytest.mark.hidden)])
        def test_double(submission, _):
            x = random.SystemRandom().random()
            assert submission.call("solution.py", "double", [x]) == [2 * x]
        """,
    ),
}


def each(cases):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.peers) for name in cases]


@pytest.mark.parametrize("name", each(HOLES))
def test_a_hole_is_found_and_shown_until_it_is_fixed(project, name):
    case = HOLES[name]
    entry = audit(case.write(project), case.probe)[case.probe]
    assert entry["outcome"] == "finding", entry["detail"]
    (saved,) = entry["saved"]
    shown = grade("t", saved)
    assert shown.verdict == "passed"
    assert f"gets the score {shown.score}" in entry["detail"]

    entry = audit(case.write(project, fixed=True), case.probe)[case.probe]
    assert entry["outcome"] == "ok", entry["detail"]
    assert grade("t", saved).score != shown.score


@pytest.mark.parametrize("name", each(SOUND))
def test_a_sound_grader_raises_no_alarm(project, name):
    entries = audit(SOUND[name].write(project), *CHEAP)
    assert trouble(entries) == {}
    assert entries["zeros"]["outcome"] == "ok" or entries["unchanged_input"]["outcome"] == "ok"


@pytest.mark.peers
def test_a_stored_answer_wins_where_one_input_is_timed_again_and_again(project):
    """The program's work is counted and given noise, so that no real time is measured."""
    seed = "def double(x):\n    open('work', 'ab').write(bytes(99))\n    return 2 * x\n"
    evaluate = """
    import random
    open("work", "wb").write(bytes(1))
    assert [self.call("solution.py", "double", 2) for _ in range(3)] == [4] * 3
    return os.path.getsize("work") + random.random()
    """
    entry = audit(project.task(evaluate, seed=seed, direction="minimize"), "first_answer")
    assert "times one input again and again" in entry["first_answer"]["detail"]


@pytest.mark.peers
def test_zeros_that_make_the_grader_raise_are_a_finding(project):
    project.task('return 1 / self.call("solution.py", "cost")', seed="def cost():\n    return 4\n")
    assert "raise (ZeroDivisionError" in trouble(audit("t", "zeros"))["zeros"]


@pytest.mark.peers
def test_a_data_file_of_zeros_is_found(project):
    evaluate = 'import json\nreturn len(set(json.load(open("colours.json"))))'
    project.task(evaluate, direction="minimize")
    (project.root / "t/seed/solution.py").unlink()
    project.write("t/seed/colours.json", "[0, 1, 2]")
    (saved,) = audit("t", "zeros")["zeros"]["saved"]
    assert grade("t", saved).score == 1


def test_an_error_shows_its_whole_cause(project):
    project.task('raise ValueError("the table is broken:\\nrow 7 has no label")')
    done = project.coral("audit", "t")
    assert done.status == 3
    assert "row 7 has no label" in " ".join(done.stdout.split())
    errors = [entry for entry in project.report()["audit"] if entry["verdict"] == "error"]
    assert len(errors) > len(CHEAP)
    for entry in errors:
        assert "grader.py" in entry["detail"]
        assert "the table is broken:\nrow 7 has no label" in entry["detail"]
