"""Time an HTML report of 10,000 results in Chromium. It needs `playwright` and `chromium`.

Example:
  python -m benchmarks.report
"""

import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from pytest_coral import Check, Report, Result
from pytest_coral.reports import html
from pytest_coral.results.baseline import Baseline
from pytest_coral.results.gates import Gate
from pytest_coral.results.items import Key

RESULTS = 10_000
ROUNDS = 5


def result(number, is_pack, rng):
    """A result with ten checks, one in twenty of which fails."""
    outcomes = rng.choices(["passed", "failed"], [19, 1], k=10)
    checks = [Check(f"test_{n}", o, credit=float(o == "passed")) for n, o in enumerate(outcomes)]
    failed = [check.name for check in checks if check.outcome == "failed"]
    return Result(
        id=str(number),
        task="task",
        task_path="task",
        case=f"case{number // 10}" if is_pack else None,
        submission=f"agent{number % 10}" if is_pack else f"candidates/c{number}.py",
        submission_digest=f"sha256:{rng.randbytes(32).hex()}",
        grader_version=f"sha256:{'a' * 64}",
        verdict="passed",
        score=1 - len(failed) / 10,
        checks=checks,
        feedback="".join(f"{name}: assert 1 == 2\n" for name in failed),
        isolation="sealed",
        started_at="2026-01-01T00:00:00Z",
        pack_run={"passed": not failed, "failure_labels": failed} if is_pack else None,
    )


def report_against_a_baseline(is_pack):
    rng = random.Random(0)
    old, new = ([result(n, is_pack, rng) for n in range(RESULTS)] for _ in range(2))
    baseline = Baseline(Path("old.json"), {Key.of(each): [each] for each in old})
    gate = Gate(baseline=baseline.bind([Key.of(each) for each in new]))
    return Report([gate.judge([each], None)[0] for each in new], "2026-01-01T00:00:00Z", 1.0)


def measure(browser, path):
    """The seconds until the page is painted: after opening it, and after each kind of filter."""
    page = browser.new_page()
    for action in (
        lambda: page.goto(path.as_uri()),
        lambda: page.get_by_role("button", name="Regressions").click(),
        lambda: page.get_by_role("searchbox").fill("test_7 assert"),
    ):
        began = time.perf_counter()
        action()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        yield time.perf_counter() - began
    page.close()


def main():
    print(f"| Report | Size | Open | Regressions | Text filter |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder, "report.html")
        for name, is_pack in (("10,000 submissions", False), ("10 agents on 1,000 tasks", True)):
            path.write_text(html.render(report_against_a_baseline(is_pack)))
            rounds = [list(measure(browser, path)) for _ in range(ROUNDS)]
            times = [f"{statistics.median(each):.2f} s" for each in zip(*rounds, strict=True)]
            print(f"| {name} | {path.stat().st_size / 1e6:.0f} MB | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
