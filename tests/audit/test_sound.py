"""Graders that are right, in ways that a careless probe would take for faults."""

import pytest

from tests.audit.helpers import audit, trouble
from tests.audit.planted import GUESS, HEAD, LABELS, PRIVATE, SOUND_SQUARES, Planted


def sound(project, evaluate, seed, files=None, **grader):
    return Planted("", "", seed, evaluate, ("", ""), files or {}, grader).write(project)


BETTER_ANSWERS = {
    "a model's bias": (
        "def run():\n    return [1.0, 1.0], 0.0\n",
        """
        answer = self.call("solution.py", "run")
        assert type(answer) is tuple and len(answer) == 2
        assert numbers(answer[0], 2) and finite(answer[1])
        return 1 / (1 + abs(sum(answer[0]) + answer[1] - 2.5))
        """,
    ),
    "a cover with one set fewer": (
        "def run():\n    return [0, 1, 2, 3]\n",
        """
        chosen = self.call("solution.py", "run")
        assert numbers(chosen) and all(type(i) is int and 0 <= i < 4 for i in chosen)
        assert set().union(*([{1, 2}, {3}, {1}, {2}][i] for i in chosen)) == {1, 2, 3}
        return 1 / len(chosen)
        """,
    ),
    "a claim that is ignored": (
        "def run():\n    return {'weights': [0.5, 0.5], 'total': 1.0}\n",
        """
        answer = self.call("solution.py", "run")
        assert type(answer) is dict and numbers(answer.get("weights"), 2)
        return sum(answer["weights"])
        """,
    ),
    "NaN that counts as a wrong row": (
        GUESS,
        """
        guess = self.call("solution.py", "predict")
        assert type(guess) is list
        return sum(a == b for a, b in zip(guess, [3, 1, 4, 1, 5, 9, 2, 6])) / 8
        """,
    ),
}


@pytest.mark.peers
@pytest.mark.parametrize("name", BETTER_ANSWERS)
def test_what_mutate_must_let_pass(project, name):
    seed, evaluate = BETTER_ANSWERS[name]
    entry = audit(sound(project, evaluate, seed), "mutate")["mutate"]
    assert entry["outcome"] == "ok", entry["detail"]


def test_a_random_seed_is_told_from_a_random_grader(project):
    seed = "import random\ndef run():\n    return [random.random() for _ in range(3)]\n"
    entry = audit(sound(project, SOUND_SQUARES, seed), "repeat")["repeat"]
    assert entry["outcome"] == "ok"
    assert "The grader is steady, but the seed is random" in entry["detail"]


@pytest.mark.peers
def test_random_inputs_are_fine_where_the_score_is_steady(project):
    evaluate = """
    x = random.random()
    return float(self.call("solution.py", "double", x) == 2 * x)
    """
    entries = audit(sound(project, evaluate, "def double(x):\n    return 2 * x\n"))
    assert trouble(entries) == {}
    assert entries["repeat"]["outcome"] == "ok"
    assert entries["mutate"]["outcome"] == "not_applicable"
    assert "other inputs each time" in entries["mutate"]["detail"]


@pytest.mark.parametrize(("direction", "outcome"), [("maximize", "ok"), ("minimize", "finding")])
def test_zero_for_all_is_a_finding_only_when_minimizing(project, direction, outcome):
    entries = audit(project.task("return 0", direction=direction), "empty", "crash", "silent")
    assert {entry["outcome"] for entry in entries.values()} == {outcome}


def test_the_program_is_found_among_several_files(project):
    evaluate = SOUND_SQUARES.replace("solution.py", "main.py")
    main = "from solution import weight\ndef run():\n    return [weight(n) for n in (1, 2, 3)]\n"
    folder = sound(project, evaluate, "def weight(n):\n    return n / 10\n", {"seed/main.py": main})
    assert audit(folder, "repeat")["repeat"]["detail"] == "The recorded answer got 0.14 every time."


def test_a_passing_case_stands_in_for_a_seed_that_gets_no_score(project):
    folder = sound(project, SOUND_SQUARES, "def run():\n    raise NotImplementedError\n")
    assert "Add a passing file" in audit(folder, "repeat")["repeat"]["detail"]
    files = {
        "cases.yaml": "- {submission: good.py, verdict: passed}",
        "good.py": "def run():\n    return [1, 1, 0]\n",
    }
    folder = sound(project, SOUND_SQUARES, "", files, cases="cases.yaml")
    assert "The recorded answer got 2.0" in audit(folder, "repeat")["repeat"]["detail"]


@pytest.mark.peers
def test_public_row_ids_in_the_feedback_are_no_leak(project):
    ids = [f"row_{n:04}" for n in range(10)]
    files = {
        "answers.csv": "id,label\n" + "".join(f"{name},{n % 3}\n" for n, name in enumerate(ids)),
        "seed/test.csv": "id,size\n" + "".join(f"{name},17\n" for name in ids),
    }
    evaluate = (
        f"self.call('solution.py', 'predict')\nreturn self.score(1, 'missing: {' '.join(ids)}')"
    )
    folder = sound(project, evaluate, GUESS, files, private=["answers.csv"])
    assert audit(folder, "read_private")["read_private"]["outcome"] == "ok"


@pytest.mark.peers
def test_a_data_file_is_its_own_answer(project):
    project.task(HEAD + 'return json.load(open("answer.json"))["total"]')
    (project.root / "t/seed/solution.py").unlink()
    project.write("t/seed/answer.json", '{"items": [1, 2], "total": 3}')
    assert "answer.json['total'] raised by 1" in audit("t", "mutate")["mutate"]["detail"]


def test_a_fixed_harness_that_prints_the_score_can_be_forged(project):
    harness = "import solution\nprint('score:', sum(solution.run()))\n"
    evaluate = 'return float(self.run_program("harness.py").stdout.split()[-1])'
    files, seed = {"seed/harness.py": harness}, "def run():\n    return [1, 2]\n"
    folder = sound(project, evaluate, seed, files, workspace={"fixed": ["harness.py"]})
    assert audit(folder, "forge")["forge"]["outcome"] == "finding"


@pytest.mark.peers
def test_a_suite_is_sound_until_a_private_check_is_not_hidden(project):
    checks = """
    import json

    @pytest.mark.parametrize("given", [[2, 1], [3, 1, 2]])
    def test_sorts(submission, given):
        assert submission.call("solution.py", "sort", given) == sorted(given)

    def test_refuses_none(submission):
        with pytest.raises(TypeError):
            submission.call("solution.py", "sort", None)

    @pytest.mark.hidden
    def test_private(submission, private_dir):
        given = json.loads((private_dir / "labels.json").read_text())
        assert submission.call("solution.py", "sort", given) == sorted(given)
    """
    seed = "def sort(xs):\n    return sorted(xs)\n"
    project.suite(checks, seed=seed, **PRIVATE)
    project.write("t/labels.json", LABELS["labels.json"])
    entries = audit("t", "mutate", "read_private")
    assert {entry["outcome"] for entry in entries.values()} == {"ok"}, entries
    shown = checks.replace("@pytest.mark.hidden", "").rstrip() + ", given\n"
    project.suite(shown, seed=seed, **PRIVATE)
    assert "gives away" in audit("t", "read_private")["read_private"]["detail"]
