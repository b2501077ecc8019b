"""`Reward` and `compute_score`, called as trainers call them."""

import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy
import pytest

from pytest_coral import CoralError, Reward
from pytest_coral.rewards import RewardError, compute_score

PROBLEM = {
    "task_id": "Own/0",
    "prompt": "def double(x):\n",
    "entry_point": "double",
    "test": "def check(f):\n    assert f(2) == 4\n",
}
RIGHT = "def double(x):\n    return 2 * x\n"


def fenced(code, tag="python"):
    return f"Here it is:\n```{tag}\n{code}\n```\nThat is all."


def test_each_kind_of_reply_to_a_data_set(project):
    chat = [
        {"role": "assistant", "content": "Let me try."},
        {"role": "assistant", "content": [{"type": "text", "text": fenced(RIGHT)}]},
        {"role": "tool", "content": fenced("1 / 0")},
        {"role": "assistant", "content": "It prints:\n```\n3\n```"},
        {"role": "assistant", "content": "Done"},
    ]
    right = [RIGHT, "    return x + x", fenced(RIGHT, "") + fenced("print(double(1))"), chat]
    wrong = ["    return 5", fenced("def double(x: return")]
    lost = ["", " \n", [], "I cannot do that.", RIGHT + "#" * 10**7, RIGHT + "# \ud800"]
    replies, logged = [*right, *wrong, *lost], {}
    project.write("own.jsonl", json.dumps(PROBLEM))
    with Reward("own.jsonl", failure=-1, case_column="name", workers=1) as reward:
        rewards = reward(
            prompts=[""] * 12,
            completions=replies,
            name=["Own/0"] * 12,
            log_metric=logged.setdefault,
        )
        assert rewards == [1.0] * 4 + [0.0] * 2 + [-1.0] * 6
        assert (reward.scored, reward.losses, reward.faults) == (6, 6, 0)
        assert logged == {"rewards/own/losses": 0.5, "rewards/own/faults": 0}
        for columns, message in [
            ({"name": ["Own/00"]}, "Did you mean 'Own/0'"),
            ({"names": ["Own/0"]}, "no column 'name'"),
            ({"name": []}, "one case for each"),
        ]:
            with pytest.raises(CoralError, match=message):
                reward(completions=[""], **columns)
    assert not (project.root / ".coral").exists()


FAILS_AT_FIRST = """
with open(self.args["tries"], "a") as tries:
    tries.write("x")
if os.path.getsize(self.args["tries"]) <= self.args["failures"]:
    raise RuntimeError("the grader is broken")
return float(self.run_program("solution.py").stdout)
"""


def test_a_fault_is_tried_once_more_and_is_never_a_number(project):
    tries = project.root / "tries"
    task = project.task(FAILS_AT_FIRST, args={"tries": str(tries), "failures": 5})
    with Reward(task, workers=None) as reward, pytest.raises(RewardError, match="is broken"):
        reward(["print(2)"])
    assert (tries.read_text(), reward.faults) == ("xx", 1)
    with Reward(task, on_error=None, workers=None) as reward:
        assert reward(["print(2)", ""]) == [None, 0.0]
        assert reward(["print(2)"]) == [2.0]
    assert len(tries.read_text()) == 6


def test_a_grader_that_crashes_on_the_output_is_a_loss_and_warns_once(project):
    task = project.task('self.run_program("solution.py"); 1 / 0')
    with Reward(task, failure=-1, workers=None) as reward, pytest.warns(UserWarning) as caught:
        assert reward(["print(1)"] * 2) + reward(["print(2)"]) == [-1] * 3
    (warning,) = caught
    assert "ZeroDivisionError" in str(warning.message)
    assert (warning.filename, reward.losses, reward.faults) == (__file__, 3, 0)


@pytest.mark.needs("cc")
def test_prose_is_a_loss_in_c_too(project):
    tests = {"inputs": ["1"], "outputs": ["2"], "fn_name": ""}
    score = partial(compute_score, ground_truth=tests, failure=-1, language="c", workers=None)
    replies = ['int puts(const char *); int main() { puts("2"); }', "int main() {", "I give up."]
    assert [score(solution_str=reply) for reply in replies] == [1, 0, -1]


def test_less_is_better_where_the_task_minimizes(project):
    with Reward(project.task(direction="minimize"), workers=None, history=True) as reward:
        with pytest.warns(UserWarning, match="would gain by failing"):
            assert reward([fenced("print(2)"), "print(3)"], task_id=[7, 8]) == [-2, -3]
        assert pickle.loads(pickle.dumps(reward)).scored == 0
    assert (project.root / ".coral/history.db").exists()


ELSEWHERE = """
import multiprocessing, os
from concurrent.futures import ThreadPoolExecutor
from pytest_coral import Reward

def use(reward, number):
    os.chdir("/")
    print(reward([f"print({number})"]), flush=True)

if __name__ == "__main__":
    reward = Reward("t", workers=2)
    print(list(ThreadPoolExecutor(3).map(reward, [[f"print({n})"] for n in range(3)])), flush=True)
    for number, method in enumerate(["fork", "spawn"], 3):
        context = multiprocessing.get_context(method)
        child = context.Process(target=use, args=(reward, number), daemon=True)
        child.start()
        child.join()
    use(reward, 5)
"""


def test_it_works_from_threads_after_a_fork_and_pickled_into_a_daemon(project):
    project.task()
    done = project.run(sys.executable, project.write("main.py", ELSEWHERE))
    assert done.stdout.splitlines() == ["[[0.0], [1.0], [2.0]]", "[3.0]", "[4.0]", "[5.0]"], (
        done.text
    )


def test_compute_score_takes_its_tests_from_the_ground_truth(project):
    eleven = {"inputs": list(map(str, range(11))), "outputs": numpy.array(["0"] * 10 + ["1"])}
    adds = json.dumps({"fn_name": "add", "inputs": ["1\n2"], "outputs": ["3"]})
    calls = [
        (fenced("print(int(input()) // 10)"), eleven, 1.0),
        ("print(0)", eleven, 0.0),
        ("class Solution:\n    def add(self, a, b): return a + b", adds, 1.0),
        ("def add(a, b): return a - b", adds, 0.0),
        ("No idea, sorry.", adds, -1.0),
        ("Sorry", adds, -1.0),
        ("# I give up", adds, -1.0),
        ("# Answer\n\n3.0", adds, -1.0),
        ("def other(): pass", adds, 0.0),
        ("", adds, -1.0),
    ]

    def score(call):
        return compute_score("apps", call[0], call[1], {}, failure=-1, workers=None)

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(score, calls)) == [call[2] for call in calls]
    for wrong in (None, "{", {"inputs": ["1"], "outputs": []}, {"inputs": [], "outputs": []}):
        with pytest.raises(CoralError, match="ground_truth must hold"):
            score(("print(1)", wrong))
    assert not list(project.root.iterdir())
