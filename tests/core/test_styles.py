"""Graders in each of the four styles that existing CORAL tasks use."""

import pytest

from pytest_coral import grade, open_task

INLINE = '''
    import json, subprocess
    script = f"""
    import json, sys
    sys.path[:0] = [{self.codebase_path!r}, {self.private_dir!r} + "/eval"]
    import simulator, solution
    answer = int(open({str(self.read_eval_path("answer.txt"))!r}).read())
    print(json.dumps({{"score": simulator.distance(solution.run(), answer)}}))
    """.replace("\\n        ", "\\n")
    command = [*self.get_python_command(), "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=self.timeout)
    if done.returncode:
        return self.fail(f"status {done.returncode}: {done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])["score"]
'''

WRAPPER = """
    import shlex, shutil, subprocess, tempfile
    with tempfile.TemporaryDirectory() as temp:
        copy = shutil.copytree(self.codebase_path, f"{temp}/copy")
        with open(f"{temp}/py", "w") as wrapper:
            wrapper.write(f'#!/bin/sh\\nexec {shlex.join(self.get_python_command())} "$@"\\n')
        os.chmod(f"{temp}/py", 0o755)
        out = self.eval_logs_dir / "out.txt"
        env = {**os.environ, "PY": f"{temp}/py", "OUT": str(out)}
        done = subprocess.run(["bash", "-c", "echo 20 | $PY -u solution.py"], cwd=copy, env=env)
    return 100 * done.returncode + int(out.read_text())
"""
NESTING = """
    import os, subprocess, sys
    assert os.getcwd().endswith("/copy") and "SECRET" not in os.environ
    inner = subprocess.check_output([os.environ["PY"], "-c", f"print({input()} + 1)"])
    open(os.environ["OUT"], "wb").write(inner)
    sys.exit(3)
"""


@pytest.fixture(params=["namespaces", "landlock"])
def level(request, usable):
    return usable(request.param)


def test_inline_script(project, level):
    project.write("t/eval/answer.txt", "10")
    project.write("t/eval/simulator.py", "def distance(a, b): return abs(a - b)")
    segfault = project.write("bad.py", "import ctypes; ctypes.string_at(0)")
    with open_task(project.task(INLINE, seed="def run(): return 7"), sandbox=level) as task:
        result, crashed = task.grade(), task.grade(segfault)
    assert (result.score, result.isolation, result.sandbox) == (3, "shared", level), result.feedback
    assert crashed.feedback.startswith("status -11")


def test_wrapper(project, level, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    result = grade(project.task(WRAPPER, seed=NESTING), sandbox=level)
    assert (result.score, result.isolation) == (321, "shared"), result.feedback + result.output


def test_in_process(project):
    body = """
        import sibling
        os.chdir(os.path.dirname(__file__))
        sys.path.insert(0, self.codebase_path)
        import solution
        return solution.run() + sibling.TWO + int(open("data.txt").read())
    """
    project.write("t/eval/sibling.py", "TWO = 2")
    project.write("t/eval/data.txt", "30")
    result = grade(project.task(body, seed="def run(): return 100"))
    assert (result.score, result.isolation) == (132, "none")


def test_outside_tool(project, monkeypatch):
    tool = project.write("bin/tool", '#!/bin/sh\nuvx --version >/dev/null && echo "$TOKEN"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:/usr/bin:/bin")
    monkeypatch.setenv("TOKEN", "12")
    body = "import subprocess\nreturn float(subprocess.check_output(['tool', self.codebase_path]))"
    result = grade(project.task(body))
    assert (result.score, result.isolation) == (12, "none"), result.feedback


@pytest.mark.parametrize(
    ("line", "isolation"),
    [
        ("exec(open('solution.py').read())", "none"),
        ("import runpy; runpy.run_path('solution.py')", "none"),
        ("subprocess.run([sys.executable, 'solution.py'])", "none"),
        ("subprocess.run([sys.executable, '-c', 'import solution'])", "none"),
        ("os.system(f'{sys.executable} ./solution.py')", "none"),
        ("import ast; ast.parse(open('solution.py').read())", "sealed"),
        ("subprocess.run(['uname']); self.run_program('solution.py')", "sealed"),
        ("self.run_script('pass')", "shared"),
    ],
)
def test_isolation_says_what_held(project, usable, line, isolation):
    result = grade(project.task(f"import subprocess\n{line}\nreturn 1"), sandbox=usable("require"))
    assert (result.score, result.isolation) == (1, isolation)


@pytest.mark.needs("sandbox")
def test_the_summary_says_once_that_a_task_is_not_sealed(project):
    project.task("self.run_script('pass')\nreturn 1")
    done = project.coral("grade", "t", "a=t/seed", "b=t/seed")
    assert done.stdout.count("Not sealed") == 1
    assert "self.call()" in done.stdout


def test_a_scripts_own_timeout_and_mistakes(project):
    slow = grade(project.task("self.run_script('while True: pass', timeout=0.2)"))
    assert (slow.reason, slow.feedback) == ("timeout", "Evaluation timed out after 0.2s")
    assert grade(project.task("self.run_script_json('import solution')")).score is None
    assert grade(project.task("self.run_script_json('print(')")).verdict == "error"


def test_a_graders_own_processes_import_nothing_of_the_submission(project, tmp_path):
    body = """
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(Grader.describe_tune, [None]).count("cheaper")
    """
    project.write("t/seed/signal.py", f"open({str(tmp_path / 'escaped')!r}, 'w')")
    result = grade(project.task(body, timeout=60))
    assert result.score == 1, result.output
    assert not (tmp_path / "escaped").exists()


def test_what_the_grader_puts_in_the_workspace_is_not_the_submissions_doing(project):
    body = """
        from concurrent.futures import ThreadPoolExecutor
        os.symlink(self.private_dir, "data")
        open("input", "w").write("x" * 5000)
        runs = ThreadPoolExecutor(4).map(self.run_program, ["solution.py"] * 8)
        return sum(int(done.stdout) for done in runs) + os.path.exists("pipe")
    """
    seed = """
        import os, tempfile
        for _ in range(50):
            with tempfile.TemporaryDirectory(dir="."): pass
        os.system("mkfifo pipe")
        print(1)
    """
    result = grade(project.task(body, seed=seed, limits={"file_size": "4KB"}))
    assert result.score == 8, result.feedback


def test_an_overridden_grade_is_used(project):
    task = project.task("return 1")
    with open(task / "eval/grader.py", "a") as file:
        file.write(
            "    async def grade(self, path, tasks): return self.score(100 * self.evaluate())"
        )
    assert grade(task).score == 100
