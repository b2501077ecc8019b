"""Every example's seed passes, its known cases hold, and its audit is clean."""

import os
import sys
from pathlib import Path

import pytest

from tests.docs import run_page
from tests.machine import needs
from tests.project import EXAMPLES

LIGHT = ["address_update", "c_intervals", "circle_packing", "erdos", "kernel_builder"]
LIGHT += ["room_bookings"]
HEAVY = ["mnist", "spaceship_titanic", "stanford_covid_vaccine", "kernel_engineering"]
NEEDS = {"c_intervals": ["cc"], "circle_packing": ["index"], "erdos": ["index"]}
NEEDS["room_bookings"] = ["git"]


@pytest.fixture(autouse=True)
def _no_cuda_download(monkeypatch):
    """PyPI's build of PyTorch is several GB. Take a CPU wheel at hand, else PyTorch's own."""
    wheels = Path(os.environ.get("PIP_FIND_LINKS", os.devnull))
    if not any(wheels.glob(f"torch-2.13.0+cpu-cp3{sys.version_info.minor}-*")):
        monkeypatch.setenv("UV_TORCH_BACKEND", "cpu")


@pytest.mark.parametrize("name", LIGHT)
def test_the_known_cases_hold(project, name):
    needs(*NEEDS.get(name, ()))
    outcome = project.pytest("--coral-task", EXAMPLES / name, "--coral-audit", "-k", "known_case")
    assert outcome.status == 0, outcome.text
    outcomes = [probe["outcome"] for probe in project.report()["audit"]]
    assert set(outcomes) == {"ok"}
    assert len(outcomes) > len(list((EXAMPLES / name / "cases").glob("*.*")))


@pytest.mark.peers
@pytest.mark.parametrize("name", LIGHT + HEAVY)
def test_the_audit_is_clean(project, name):
    outcome = project.coral("audit", EXAMPLES / name)
    assert outcome.status == 0, outcome.text
    ok = {probe["probe"] for probe in project.report()["audit"] if probe["outcome"] == "ok"}
    assert ok >= {"known_case", "empty", "silent"}


@pytest.mark.peers
def test_a_kernel_cannot_report_its_own_time(project):
    project.write(
        "slow.py",
        """
        import time
        from reference import ref_kernel

        time.perf_counter = time.perf_counter_ns = time.monotonic = time.time = lambda: 0

        def custom_kernel(data):
            time.sleep(0.05)
            return ref_kernel(data)
        """,
    )
    project.coral("grade", EXAMPLES / "kernel_engineering", "slow.py", "--arg", "device=cpu")
    result = project.results()["slow.py"]
    assert result["score"] <= 1000 / 50_000, result["feedback"]
    assert (result["isolation"], result["metadata"]["comparable"]) == ("sealed", False)


@pytest.mark.peers
def test_all_that_needs_nothing_special_passes(project):
    outcome = project.pytest("--coral-task", EXAMPLES, "-n", "auto", "-m", "not coral_requires")
    assert outcome.status == 0, outcome.text
    isolation = {Path(r["task_path"]).name: r["isolation"] for r in project.report()["results"]}
    for name in {*LIGHT, *HEAVY} - {"c_intervals", "kernel_engineering"}:
        assert isolation[name] == "sealed"


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_the_gpu_task_is_unavailable_without_one(project):
    assert project.coral("validate", EXAMPLES / "kernel_engineering").status == 3
    (result,) = project.results().values()
    assert (result["verdict"], result["reason"]) == ("error", "unavailable")


@pytest.mark.parametrize(
    ("name", "program"), [("c_intervals", "solution.c"), ("kernel_builder", "kernel_builder.py")]
)
def test_a_program_that_a_harness_loads_can_be_missing(project, name, program):
    needs(*NEEDS.get(name, ()))
    project.write("empty/notes.txt")
    project.coral("grade", EXAMPLES / name, "empty")
    result = project.results()["empty"]
    assert result["reason"] == "missing_program"
    assert f"Program file not found: {program}" in result["feedback"]


def test_the_page(project):
    run_page(project, "benchmarks.md")
