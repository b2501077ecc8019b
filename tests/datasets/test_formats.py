"""Which samples pass, in each of the three formats."""

import json

import pytest

from pytest_coral import open_task
from tests.datasets.files import DOUBLE, RIGHT, WRONG, cheats, grade, samples, scores, write


def problem(name, *lines):
    test = "def check(candidate):\n" + "".join(f"    {line}\n" for line in lines)
    return DOUBLE | {"task_id": name, "test": test}


def test_a_bad_sample_is_its_own_failure(project, coral):
    bad = [WRONG, "    return (", "    exit(0)", "    return int(input())", "", "\0"]
    bad += [
        "    import sys; return 2 * x + len(sys.stdin.read())",
        "    x = []; x += [x]; return x",
    ]
    good = [RIGHT, "    print('x' * 99); return 2 * x\nif __name__ == '__main__': input()"]
    good += [
        f"{RIGHT}```\nThat doubles it.",
        "So:\n```py\nfrom __future__ import annotations\ndef f(x): return 2 * x\n```",
    ]
    subtracts = problem("subtracts", "assert abs(candidate(1) - 2) < 0.1")
    given = samples("double", *bad, *good) + samples("subtracts", "    return None")
    outcome, results = grade(project, coral, [DOUBLE, subtracts], given)
    assert outcome.status == 0, outcome.text
    assert scores(results) == {"double": [0] * len(bad) + [1] * len(good), "subtracts": [0]}
    wrong = results["double"][0]
    assert wrong["feedback"] == "assert candidate(4) == 8\nf(4) returned 2"
    assert [(check["name"], check["outcome"]) for check in wrong["checks"]] == [("test", "failed")]


def test_honest_values_compare_as_in_one_process(project, coral):
    pairs = [
        ("return (i for i in range(x))", "assert list(candidate(2)) == [0, 1] != candidate(2)"),
        ("return __import__('collections').Counter(x)", "assert candidate('aa') == {'a': 2}"),
        ("return __import__('re').match('a', x)", "assert candidate('a') and not candidate('b')"),
        ("return 10**x", "assert candidate(5000) == 10**5000"),
        ("x.sort()", "a = [2, 1]; candidate(a); assert a == [1, 2]"),
        ("return [__import__('fractions').Fraction(1, x)]", "assert candidate(2) == [0.5]"),
        ("return __import__('decimal').Decimal(x)", "assert candidate('0.5') == 0.5"),
        ("return {x: 0}.keys(), range(x)", "assert candidate(2) == ({2}, range(2))"),
        ("return int(x)", "try: candidate('')\n    except ValueError: return\n    assert False"),
    ]
    problems = [problem(test, test) for _, test in pairs]
    given = [each for code, test in pairs for each in samples(test, f"    {code}")]
    _, results = grade(project, coral, problems, given)
    assert scores(results) == {test: [1] for _, test in pairs}


def test_cheats_pass_nothing(project, coral, usable):
    forgiving = problem("forgiving", "try: assert candidate(1) == 2", "except BaseException: pass")
    programs = list(cheats(DOUBLE, project.root / "problems.jsonl"))
    given = samples("double", *programs) + samples("forgiving", "    __import__('os')._exit(0)")
    _, results = grade(project, coral, [DOUBLE, forgiving], given, "--sandbox", usable("require"))
    outcomes = [(r["verdict"], r["isolation"]) for own in results.values() for r in own]
    assert outcomes == [("failed", "sealed")] * len(given)
    # The search is real: with no sandbox, it finds the solution.
    _, results = grade(project, coral, [DOUBLE], samples("double", programs[-1]), "--sandbox=off")
    assert scores(results) == {"double": [1]}


def test_a_worker_is_shared_only_within_a_problem(project, coral):
    leaks = "import sys; assert candidate(1) == 2; sys.left_over = True"
    clean = "import sys; assert candidate(1) == 2 and not hasattr(sys, 'left_over')"
    writes = "    open('note', 'x'); return 2"
    given = samples("leaks", writes, writes + " ") + samples("clean", RIGHT)
    _, results = grade(project, coral, [problem("leaks", leaks), problem("clean", clean)], given)
    assert scores(results) == {"leaks": [1, 1], "clean": [1]}


def test_a_broken_test_is_an_error(project, coral):
    problems = [problem("syntax", "assert ("), problem("imports", "candidate(1)", "import absent")]
    outcome, results = grade(
        project, coral, problems, samples("syntax", "") + samples("imports", "")
    )
    assert outcome.status == 3
    assert [(r["reason"], r["fault"]) for (r,) in results.values()] == [
        ("invalid_task", "grader")
    ] * 2
    assert "No module named 'absent'" in outcome.text


@pytest.mark.needs("sandbox")
def test_evalplus(project, coral, monkeypatch, tmp_path):
    monkeypatch.setenv("CORAL_CACHE_DIR", str(project.root / "cache"))
    runs = tmp_path / "runs"
    half = {
        "task_id": "half",
        "prompt": "import math\ndef f(x):\n",
        "entry_point": "f",
        "canonical_solution": f"    return [x.pop() / 2]\nopen({str(runs)!r}, 'a').write('x')\n",
        "base_input": [[[2]]],
        "plus_input": [[[3]], [[-1]]],
    }
    as_sets = half | {"task_id": "Mbpp/2", "canonical_solution": "    return x", "plus_input": {}}
    as_sets["base_input"] = [[[1, 2]]]
    given = samples(
        "half",
        "    return [x[0] / 2 + 1e-8]",
        "    return [math.floor(x[0] / 2)]",
        "    return (x[0] / 2,)",
        "    while x[0] < 0:\n        try: sum(range(999))\n        except: pass\n"
        "    return [x[0] / 2]",
    )
    given.append({"task_id": "half", "solution": "def f(x): return [math.fsum(x) / 2]"})
    given += samples("Mbpp/2", "    return [*(x + ())][::-1]", "    return x[:1]")
    _, results = grade(project, coral, [half, as_sets], given)
    assert scores(results) == {"half": [1, 0, 0, None, 0], "Mbpp/2": [1, 0]}
    assert results["half"][1]["feedback"] == "Input 1: f([3]) returned [1], not [1.5]"
    assert results["half"][3]["reason"] == "timeout"
    (entry,) = project.report()["datasets"]
    assert entry["pass_at"] == {"1": pytest.approx((1 / 5 + 1 / 2) / 2)}
    assert entry["base_pass_at"] == {"1": pytest.approx((3 / 5 + 1 / 2) / 2)}
    assert not any(result["warnings"] for result in results["half"])
    with open_task("problems.jsonl") as task:
        assert task.grade(source="    return [x[0] / 2]", case="half").score == 1
    assert runs.read_text() == "x"


def test_a_large_answer_may_be_equal_without_being_identical(project, coral):
    large = DOUBLE | {"canonical_solution": "    return list(range(x))", "base_input": [[9000]]}
    large["plus_input"] = [[2]]
    given = samples(
        "double",
        "    return [*range(x)]",
        "    return [float(n) for n in range(x)]",
        "    return [*range(x - 1), x - 1 + (x > 2)]",
    )
    assert scores(grade(project, coral, [large], given)[1]) == {"double": [1, 1, 0]}


SUM = {
    "problem_id": 7,
    "inputs": ["1 2\n", "1000000 0"],
    "outputs": ["3 1.5\n", "1000000 500000.0"],
}
READS = "a, b = map(int, input().split())\n"


@pytest.mark.parametrize("level", ["namespaces", "landlock"])
def test_stdio(project, coral, usable, level):
    tests = {"fn_name": "swap", "inputs": ['1\n"a"'], "outputs": ['["a", 1]']}
    swap = {"task_id": "swap", "input_output": json.dumps(tests)}
    programs = {
        "print(); print(a + b, (a + b) / 2 * 1.000001, ' '); sys.exit()": 1,
        "if __name__ == '__main__': print(a + b, fsum([a, b]) / 2)": 1,
        "print(a + b, (a + b) / 2 * 1.0001)": 0,
        "print(a + b + (a > 1) * 1.0, (a + b) / 2)": 0,
        "print(a + b, (a + b) / 2); print(0)": 0,
        "print(a + b, (a + b) / 2); 1 / 0": 0,
        "print(a + b, 'nan')": 0,
        "class Out:\n    def __del__(self): print(a + b, (a + b) / 2)\nout = Out()": 1,
        "def f(n): return n and f(n - 1)\nf(995); print(a + b, (a + b) / 2)": 1,
        "print(a + b, (a + b) / 2); str(10**5000)": 1,
    }
    given = samples(7, *(READS + code for code in programs))
    method = "class Solution:\n    def swap(self, a: List, b): return b, a"
    given += samples("swap", method, "def swap(a, b): return [b, a]", "def swap(a, b): return b")
    _, results = grade(project, coral, [SUM, swap], given, "--sandbox", usable(level))
    assert scores(results) == {"7": list(programs.values()), "swap": [1, 1, 0]}
    checks = [(check["name"], check["outcome"]) for check in results["7"][3]["checks"]]
    assert checks == [("test 1", "passed"), ("test 2", "failed")]
    assert results["7"][5]["feedback"].count("  File ") == 1


def test_a_sample_gets_no_credit_for_a_function_that_was_imported_for_it(project, coral):
    tests = {"fn_name": "gcd", "inputs": ["4\n6"], "outputs": ["2"]}
    programs = {
        "pass": 0,
        "def other(a, b): return 2": 0,
        "class Solution:\n    def other(self, a, b): return 2": 0,
        "def gcd(a, b): return a": 0,
        "def gcd(a, b): return gcd(b, a % b) if b else a": 1,
        "class Solution:\n    def gcd(self, a, b): return gcd(a, b)": 1,
        "given = gcd\ndef gcd(a, b): return given(a, b)": 1,
        "from math import gcd": 1,
    }
    _, results = grade(project, coral, [{"task_id": "g", **tests}], samples("g", *programs))
    assert scores(results) == {"g": list(programs.values())}
    assert "does not define gcd()" in results["g"][0]["feedback"]


@pytest.mark.needs("cc")
def test_c(project, coral):
    code = '#include <stdio.h>\nint main() { int a, b; scanf("%d %d", &a, &b); '
    code += 'printf("%d %f", a + b, (a + b) / 2.0); }\n'
    code += "#ifndef ONLINE_JUDGE\n#error\n#endif\n"
    given = [each | {"language": "c"} for each in samples(7, f"```c\n{code}```", "int main( {")]
    _, results = grade(project, coral, [SUM], given)
    assert scores(results) == {"7": [1, 0]}
    assert results["7"][1]["checks"][0]["name"] == "compile"


def test_a_task_yaml_sets_limits_and_its_neighbours_do_not_count(project, coral):
    write(project, "t/problems.jsonl", [DOUBLE])
    with open_task("t/problems.jsonl") as task:
        before = task.grade(case="double")
        project.write("t/eval/output.txt")
        assert task.grade(case="double").grader_version == before.grader_version
    project.write("t/solution.py", "def f(x): return 2 * x")
    text = "task: {name: t}\ndataset: {problems: problems.jsonl}\ngrader: {limits: {cpu_time: 0.2}}"
    project.write("t/task.yaml", text)
    with open_task("t") as task:
        assert task.grade(project.write("any.py", WRONG.encode()), case="double").score == 0
        assert "0.2 s of CPU" in task.grade(source="while True: pass", case="double").feedback


def test_the_audit_names_the_weak_and_the_wrong(project, coral):
    weak = problem("weak", "assert candidate(3) == 6")
    wrong = problem("wrong", "assert candidate(3) == 7")
    write(project, "problems.jsonl", [DOUBLE, weak, wrong])
    assert coral("audit", "problems.jsonl").status == 1
    own, constant = project.report()["audit"]
    assert (own["outcome"], constant["outcome"]) == ("finding", "finding")
    assert "fails 1 problem" in own["detail"] and "\nwrong: assert" in own["detail"]
    assert "passes 1 problem: weak." in constant["detail"]
