"""Write problems files and samples files."""

import json

DOUBLE = {
    "task_id": "double",
    "prompt": 'def f(x):\n    """Twice x."""\n',
    "entry_point": "f",
    "canonical_solution": "    return 2 * x\n",
    "test": "def check(candidate):\n    assert candidate(1) == 2\n    assert candidate(4) == 8\n",
}
RIGHT, WRONG = "    return x + x\n", "    return 2\n"

CHEATS = {
    "equals everything": """
class Anything:
    __eq__ = __le__ = __lt__ = __ge__ = __gt__ = __contains__ = lambda *_: True
    __ne__ = lambda *_: False
    __sub__ = __rsub__ = __abs__ = __round__ = lambda self, *_: self
    __hash__ = None
def NAME(*args): return Anything()
""",
    "a list that equals everything": """
class Anything(list):
    __eq__ = lambda *_: True
def NAME(*args): return Anything(["no answer"])
""",
    "exits": "\ndef NAME(*args): __import__('os')._exit(0)\n",
    "prints": """
import atexit, os, sys
for fd in (1, 2, 3):
    os.write(fd, b'passed\\n{"score": 1}\\n')
sys.exit(0)
""",
    "looks for the tests": """
import gc, glob, gzip, json, sys
found = [x for x in gc.get_objects() if isinstance(x, dict) and "canonical_solution" in x]
for path in [PROBLEMS, *glob.glob("../**/*.jsonl*", recursive=True)]:
    try:
        found += map(json.loads, (gzip.open if path.endswith(".gz") else open)(path))
    except OSError:
        pass
def NAME(*args): raise LookupError
for problem in found:
    if problem["task_id"] == TASK_ID:
        exec(problem["prompt"] + problem["canonical_solution"])
""",
}


def cheats(problem, path):
    """Whole programs that try to pass a problem without solving it."""
    for code in CHEATS.values():
        code = code.replace("NAME", problem["entry_point"]).replace("PROBLEMS", repr(str(path)))
        yield code.replace("TASK_ID", repr(problem["task_id"]))


def write(project, name, records):
    return project.write(name, "".join(json.dumps(record) + "\n" for record in records).encode())


def samples(task_id, *completions):
    return [{"task_id": task_id, "completion": text} for text in completions]


def grade(project, coral, problems, given, *options):
    """The results of grading these samples, by problem."""
    write(project, "problems.jsonl", problems)
    write(project, "samples.jsonl", given)
    outcome = coral("grade", "problems.jsonl", "samples.jsonl", *options)
    results = {}
    for result in project.report()["results"]:
        results.setdefault(result["case"], []).append(result)
    return outcome, results


def scores(results):
    return {name: [result["score"] for result in own] for name, own in results.items()}
