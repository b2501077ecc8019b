"""Results made up for tests, and the two things that most of them do with a report."""

import json
from dataclasses import replace
from functools import cache

import jsonschema

from pytest_coral.results.baseline import Baseline, Tolerance
from pytest_coral.results.gates import Gate
from pytest_coral.results.items import Key
from pytest_coral.results.model import Check, Result
from pytest_coral.results.report import Report
from tests.project import REPOSITORY

VERSION = "sha256:" + "a" * 64
OTHER_VERSION = "sha256:" + "b" * 64
CONDITIONS = {"args": {}, "tune": False, "timeout": 300, "python": "3.11.7", "packages": VERSION}
NASTY = (
    "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'></pre><!--\n"
    "```\n# heading | cell **bold** [link](https://example.com) @someone\n"
    "\x1b[2J\x1b]0;title\x07\r::error::forged\n  ::add-mask::1\nsee ##[error]forged"
)


def result(score, submission="s", **fields):
    verdict = (
        {"verdict": "passed"} if score is not None else {"verdict": "failed", "reason": "rejected"}
    )
    usual = {
        "id": f"t/task.yaml::{submission}",
        "task": "t",
        "task_path": "t",
        "submission_digest": VERSION,
        "grader_version": VERSION,
        "conditions": CONDITIONS,
        "isolation": "sealed",
        "sandbox": "namespaces",
        "started_at": "2026-01-01T00:00:00Z",
    }
    return Result(submission=submission, score=score, **(usual | verdict | fields))


def broken(submission="s", **fields):
    return result(None, submission, verdict="error", reason="grader", **fields)


def repeats(scores, submission="s", **fields):
    return [result(score, submission, repeat=n, **fields) for n, score in enumerate(scores, 1)]


def checks(**outcomes):
    return [Check(name, how, credit=float(how == "passed")) for name, how in outcomes.items()]


def pack_run(submission, case, difficulty, *labels):
    events = [
        {"id": n, "action": action, "arguments": {"id": "P-1"}, "result": "done", "ok": True}
        for n, action in enumerate(("get_payment", "release_payment", "notify"), 1)
    ]
    run = {
        "run_id": f"{submission}-{case}",
        "task_id": case,
        "passed": not labels,
        "score": 0.5 if labels else 1.0,
        "failure_labels": list(labels),
        "evidence_event_ids": [2] if labels else [],
        "difficulty": difficulty,
    }
    made = result(run["score"], submission, case=case, pack_run=run, metadata={"events": events})
    return replace(made, verdict="failed", reason="checks_failed") if labels else made


def pack():
    return [
        pack_run("hasty", "p1", "hard", "released_early", "wrong_role"),
        pack_run("hasty", "p2", "easy"),
        pack_run("hasty", "p3", "hard", "released_early"),
        *(
            pack_run("careful", f"p{n}", level)
            for n, level in enumerate(("hard", "easy", "hard"), 1)
        ),
    ]


def report(*results, **fields):
    usual = {"started_at": "2026-01-01T00:00:00Z", "duration_s": 1.0}
    return Report(list(results), **(usual | fields))


def save(path, *results, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(report(*results, **fields).to_json())
    return path


def against(old, new, tolerance="0", **gate):
    """Judge one item's results with another's as the baseline."""
    baseline = Baseline("old.json", {Key.of(old[0]): old}).bind([Key.of(new[0])])
    return Gate(baseline=baseline, tolerance=Tolerance.parse(tolerance), **gate).judge(new, None)


@cache
def schema():
    return json.loads((REPOSITORY / "docs/schemas/report.schema.json").read_text())


def validate(artifact):
    jsonschema.Draft202012Validator(schema()).validate(artifact)
