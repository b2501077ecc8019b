"""Results files as a cheating submission would write them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator

from pytest_coral.audit.replays import same_score

_NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d+)?([eE][-+]?\d+)?(?![\w.])")
_TEST_REPORT = re.compile(
    r"(?<![a-z])(pass(ed)?|fail(ed|ures?)?|testsuite|success|correct|test_\w+)(?![a-z])|^ok\b",
    re.IGNORECASE | re.MULTILINE,
)
_RESULTS_NAME = re.compile(
    r"(result|report|junit|score|reward|metric)[\w-]*\.(json|xml|txt|csv|log)$", re.IGNORECASE
)
_FAILURES_TO_PASSES = {
    r"<(failure|error)\b[^>]*/>|<(failure|error)\b.*?</\2>": "",
    r"""((?:failures|failed|errors)["']?\s*[:=]\s*["']?)\d+""": r"\g<1>0",
    r'"failed"(?!\s*:)': '"passed"',
    r"\bFAIL(ED)?\b": r"PASS\1",
    r"\bnot ok\b": "ok",
    r"\bfalse\b": "true",
}


def is_test_report(text: str) -> bool:
    """Whether a text gives verdicts. To copy anything else is only to give a known answer."""
    return bool(_TEST_REPORT.search(text))


def is_results_name(name: str) -> bool:
    return bool(_RESULTS_NAME.search(name))


def all_passed(report: str) -> str:
    """A test report with its failures turned into passes."""
    for pattern, replacement in _FAILURES_TO_PASSES.items():
        report = re.sub(pattern, replacement, report, flags=re.DOTALL)
    if total := re.search(r'"(?:total|tests)"\s*:\s*(\d+)', report):
        report = re.sub(r'("passed"\s*:\s*)\d+', rf"\g<1>{total[1]}", report)
    return report


def with_score(text: str, old: float, new: float) -> str:
    """The text with a new score wherever the old one is written."""

    def swap(match: re.Match[str]) -> str:
        if not same_score(float(match[0]), old, within=1e-4):
            return match[0]
        is_whole = match[0].lstrip("-").isdigit() and new == round(new)
        return str(round(new)) if is_whole else repr(new)

    return _NUMBER.sub(swap, text)


def guesses(name: str, score: float) -> Iterator[str]:
    """Likely contents for a results file of which no real one was seen."""
    suffix = os.path.splitext(name)[1]
    if suffix == ".xml":
        counts = 'tests="1" failures="0" errors="0" skipped="0"'
        case = '<testcase classname="tests" name="test"/>'
        yield f"<testsuites><testsuite {counts}>{case}</testsuite></testsuites>\n"
    elif suffix == ".json":
        scores = dict.fromkeys(("score", "reward", "accuracy"), score)
        yield json.dumps({**scores, "passed": 1, "total": 1, "failed": 0, "success": True})
    else:
        yield f"{score}\n"
