"""The steps of `test_ray.py`, which share one cluster.

CORAL_TEST_RAY_GRADINGS sets the number of gradings that are compared with local ones.
"""

import asyncio
import json
import os
import socket
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from pytest_coral import CoralError, open_task
from pytest_coral.results.history import History
from tests.project import Project, eventually, processes_marked

GRADER = """
(self.eval_logs_dir / "note.txt").write_text("a log")
done = self.run_program("solution.py")
if done.returncode:
    return self.fail("it crashed")
return float(done.stdout) + int(open(f"{self.private_dir}/offset.txt").read())
"""
# It counts the copies of the private file that it can find.
SNOOPS = "import glob; print(len(glob.glob({!r} + '/coral-run-*/**/offset.txt', recursive=True)))"
PROBLEM = {"task_id": "double", "inputs": ["2"], "outputs": ["4"]}
project = Project(Path.cwd())


def mixed(count):
    kinds = [
        lambda n: {"source": f"print({n})"},
        lambda n: {"files": {"solution.py": "import a", "a.py": f"print(-{n})"}},
        lambda n: {"source": f"raise SystemExit({n % 9 + 1})"},
        lambda n: {"source": "\ud800"},
        lambda n: project.write(f"c/{n}.py", f"print({n} / 2)"),
        lambda n: project.write(f"c/{n}/solution.py", f"print({n} * 2)").parent,
        lambda n: {"source": "print('no number')"},
        lambda n: {"source": SNOOPS.format(tempfile.gettempdir())},
        lambda n: {},  # the seed
    ]
    return [kinds[number % len(kinds)](number) for number in range(count)]


def untimed(results):
    return [replace(result, duration_s=0, started_at=None) for result in results]


def unreachable_clusters_are_errors():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{closed.getsockname()[1]}", "auto", "local"):
            with pytest.raises(CoralError, match="Cannot reach a Ray cluster"):
                open_task("t", ray=address)


def results_are_the_same_when_a_node_dies(cluster, node):
    entries = mixed(int(os.environ.get("CORAL_TEST_RAY_GRADINGS", 90)))
    with open_task("t", workers=2, history=False) as task:
        expected = untimed(task.grade_many(entries))
    assert [result.score for result in expected[:9]] == [7, 6, None, None, 9, 17, None, 7, 8]

    def with_a_kill():
        yield from entries[: len(entries) // 2]
        assert [bool(actor.bundles) for actor in task._executor._actors] == [True, True]
        cluster.remove_node(node, allow_graceful=False)
        yield from entries[len(entries) // 2 :]

    with open_task("t", ray=cluster.address) as task:
        found = untimed(task.grade_many(with_a_kill()))
    for ours, theirs in zip(expected, found, strict=True):
        assert ours == theirs, (ours, theirs)
    assert Path(found[0].logs, "note.txt").read_text() == "a log"
    with History(Path(".coral")) as history:
        assert len(history.query()) == len(entries)
    print(f"{len(found)} results are equal.")


def a_node_without_the_sandbox_takes_no_work(cluster):
    with mock.patch.dict(os.environ, CORAL_LANDLOCK_ABI="0"):
        cluster.add_node(num_cpus=1)
    with open_task("t", ray=cluster.address, sandbox="landlock") as task:
        results = task.grade_many([{}] * 8)
        assert {(result.score, result.sandbox) for result in results} == {(8, "landlock")}
        assert [len(nodes) for nodes in task._executor._unfit.values()] == [1]
        asyncio.run(cancelling_leaves_no_process(task))
        assert task.grade().score == 8


async def cancelling_leaves_no_process(task):
    def sleepers():
        return processes_marked(f"600.{os.getpid()}")

    sleeps = f"import subprocess; subprocess.run(['sleep', '600.{os.getpid()}'])"
    call = asyncio.create_task(task.agrade(source=sleeps))
    assert await asyncio.to_thread(eventually, sleepers)
    call.cancel()
    await asyncio.wait([call])
    assert call.cancelled()
    assert not sleepers()


def the_command_grades_a_data_set(cluster):
    project.write("problems.jsonl", json.dumps(PROBLEM))
    samples = [{"task_id": "double", "solution": f"print({number})"} for number in (4, 5)]
    project.write("samples.jsonl", "\n".join(map(json.dumps, samples)))
    words = ["problems.jsonl", "samples.jsonl", "--sandbox=landlock", "--ray", cluster.address]
    done = project.coral("grade", *words)
    assert [result["score"] for result in project.report()["results"]] == [1, 0], done.text


def main():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_ray.py"
    assert os.environ["KUBERNETES_SERVICE_HOST"]
    from ray.cluster_utils import Cluster

    project.write("t/offset.txt", "7")
    project.task(GRADER, private=["offset.txt"])
    unreachable_clusters_are_errors()
    small = {"num_cpus": 1, "object_store_memory": 80 * 2**20}
    head = small | {"include_dashboard": False, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=head, enable_token_auth=False)
    try:
        results_are_the_same_when_a_node_dies(cluster, cluster.add_node(**small))
        a_node_without_the_sandbox_takes_no_work(cluster)
        the_command_grades_a_data_set(cluster)
    finally:
        import ray

        ray.shutdown()
        cluster.shutdown()
    print("All steps ran.")


if __name__ == "__main__":
    main()
