"""Write a task whose tests import `solution`, and run the same tests under plain pytest."""

import yaml


def write_task(project, tests, seed="", *, reference=None, name="t", **grader):
    """`tests` is the text of test_it.py, or texts by file name."""
    for file, text in (tests if isinstance(tests, dict) else {"test_it.py": tests}).items():
        project.write(f"{name}/tests/{file}", text)
    project.write(f"{name}/seed/solution.py", seed)
    if reference is not None:
        project.write(f"{name}/reference/solution.py", reference)
        grader["reference"] = "reference"
    grader = {"tests": "tests", "imports": ["solution"], **grader}
    document = {"task": {"name": name}, "grader": grader}
    return project.write(f"{name}/task.yaml", yaml.safe_dump(document, sort_keys=False)).parent


def plain_pytest(project, tests, *folders, options=()):
    env = {"PYTHONPATH": ":".join(map(str, folders)), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    words = ["-q", "-c", "/dev/null", f"--rootdir={tests.parent}", "-p", "no:cacheprovider"]
    return project.pytest(*words, *options, tests, env=env)


def outcomes(result):
    return {check.name: check.outcome for check in result.checks}


def messages(result):
    return {check.name: check.message for check in result.checks}


def passed(result):
    return [check.name for check in result.checks if check.outcome == "passed"]
