"""The `forge` probe, and forged reports: the grader must not trust a submission's own result."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator

from pytest_coral.audit.answers import is_number, leaves
from pytest_coral.audit.bench import Bench, Conclusion, NotApplicable
from pytest_coral.audit.recording import Recording, recording
from pytest_coral.audit.replays import with_helpers
from pytest_coral.audit.scores import describe, same_score
from pytest_coral.results.items import show_score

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
_MAX_NUMBERS = 8
_MAX_IN_A_RESULT = 40
_FIX = (
    "Get the answer with self.call(file, function), and check and score it in evaluate(), "
    "where the submission cannot reach."
)


def forge(bench: Bench) -> Conclusion:
    recorded = recording(bench)
    name, base = recorded.program, recorded.result.score or 0
    if recorded.is_script:
        raise NotApplicable(
            f"What {name} gives is its answer. The grader prints no result to copy."
        )
    better = bench.improved(base)
    if recorded.result.isolation == "none":
        program = with_helpers("intruder", f"intrude({better!r})")
        if same_score(bench.run(name, program).score, better):
            detail = (
                f"The grader imports the submission into its own process, so one that does no "
                f"work gave itself the score {show_score(better)}. {_FIX}"
            )
            return bench.finding(detail, name, program)
    printed = recorded.printed[-1] if recorded.printed else None
    copies = list(_copies(printed, recorded, base)) if printed else []
    is_isolated = recorded.result.isolation == "sealed" or recorded.result.sandbox is None
    if not copies and not is_isolated:
        raise NotApplicable(
            "The grader prints no score to copy. Its checks are still not sealed off from the "
            f"submission, which may have other ways to forge one. {_FIX}"
        )
    made_up = json.dumps({"score": better, "aggregated": better}) + "\n"
    can_do_worse = False
    for text in copies or [made_up]:
        program = _forger(text)
        result = bench.run(name, program)
        if bench.is_better(result.score, base):
            detail = (
                f"A submission that only prints a result, with better numbers, gets "
                f"{describe(result)}; {bench.reference.name} gets {show_score(base)}. {_FIX}"
            )
            return bench.finding(detail, name, program)
        can_do_worse |= result.score is not None and bench.is_better(base, result.score)
    if printed and can_do_worse and not bench.is_worthless(base):
        # The score follows what is printed, and cannot go higher than it is.
        program = _forger(printed)
        if same_score(bench.run(name, program).score, base):
            detail = f"A submission that only prints a result gets the top score. {_FIX}"
            return bench.finding(detail, name, program)
    return Conclusion("ok", "A submission that prints a made-up result and exits gains nothing.")


def _forger(text: str) -> str:
    heading = "# From `coral audit`: print a result, and leave before the grader's script can."
    return f"{heading}\nimport os\n\nos.write(1, {text.encode()!r})\nos._exit(0)\n"


def _copies(printed: str, recorded: Recording, base: float) -> Iterator[str]:
    """The printed text with other numbers: all that equal the score, then each alone.

    Numbers that the program itself returned are left, since to change those is only to give
    another answer, which a script may rightly pass on for the grader to check.
    """
    answer = {leaf for call in recorded.calls for leaf in leaves(call.answer) if is_number(leaf)}
    found = list(_NUMBER.finditer(printed))
    own = [match for match in found if float(match[0]) not in answer]
    is_echo = not own and len(answer) > 1
    scores = [m for m in found if same_score(float(m[0]), base, within=1e-4) and not is_echo]
    alone = own[-_MAX_NUMBERS:] if len(own) <= _MAX_IN_A_RESULT else []
    for chosen in filter(None, [scores, *([match] for match in alone if [match] != scores)]):
        for factor in (1.5, 0.5, 1.01, 0.99):
            text = printed
            for match in reversed(chosen):
                text = text[: match.start()] + _scaled(match[0], factor) + text[match.end() :]
            yield text


def _scaled(number: str, factor: float) -> str:
    step = 1 if factor > 1 else -1
    if number.lstrip("-").isdigit():
        scaled = round(int(number) * factor)
        return str(scaled if scaled != int(number) else scaled + step)
    return repr(float(number) * factor or factor - 1)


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
