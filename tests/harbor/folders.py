"""Small Harbor task folders. None of their containers has a network."""

COMPOSE = "services:\n  main: {network_mode: none, stop_grace_period: 0s}\n"
REWARD = "/logs/verifier/reward.txt"
CHECK = f"if [ -e /app/answer ]; then echo 1; else echo 0; fi > {REWARD}"
SOLVE = "touch /app/answer"


def script(project, name, text):
    return project.write(name, f"#!/bin/bash\n{text}\n")


def write_task(project, name="t", toml="", *, test=CHECK, solve=SOLVE, steps=None, files=None):
    """`steps` gives each step's test script. `files` adds or replaces files, by path."""
    project.write(f"{name}/task.toml", toml)
    project.write(f"{name}/environment/Dockerfile", "FROM ubuntu:24.04\nWORKDIR /app\n")
    project.write(f"{name}/environment/docker-compose.yaml", COMPOSE)
    homes = {f"{name}/steps/{step}": text for step, text in (steps or {}).items()} or {name: test}
    for home, text in homes.items():
        project.write(f"{home}/instruction.md", "Make the file /app/answer.\n")
        script(project, f"{home}/tests/test.sh", text)
    if solve:
        script(project, f"{name}/solution/solve.sh", solve)
    for path, text in (files or {}).items():
        project.write(f"{name}/{path}", text)
    return project.root / name


def steps_toml(*names, more=""):
    return "".join(f'[[steps]]\nname = "{name}"\n{more}\n' for name in names)
