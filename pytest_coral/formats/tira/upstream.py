"""Ask the `tira` package, which is an extra.

It answers from a process of its own, because it prints as it works, takes seconds to import, and
opens files that a submission wrote with many parsers.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_coral.errors import NoScoreError, UnavailableError

FORMATS = frozenset(
    """
    GenIR-Simulation LongEvalLags LongEvalRAG LongEvalUsimLags aggregated-results.json
    document-processor ir-dataset-corpus ir_metadata lightning-ir-document-embeddings
    lightning-ir-query-embeddings lsr-benchmark-inputs multi-author-writing-style-analysis-problems
    multi-author-writing-style-analysis-solutions multi-author-writing-style-analysis-truths
    pan-text-watermarking power-and-identification-predictions power-and-identification-truths
    query-processor run-with-metadata sisap-predictions style-change-detection-corpus
    style-change-detection-predictions terrier-index text-alignment-corpus text-alignment-features
    touche-image-retrieval trec-eval-leaderboard trec-rag-runs
    """.split()  # noqa: SIM905
)
"""The formats of particular shared tasks. They are listed so that a typo needs no extra to find."""

_SECONDS = 600


def is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("tira", "trectools"))


def require() -> None:
    if not is_installed():
        raise UnavailableError(
            "This task's formats or measures need the `tira` extra. Install it:"
            " pip install tira trectools"
        )


def format_problems(checks: Sequence[tuple[Path, Sequence[str], object]]) -> list[str | None]:
    """What TIRA finds wrong with each folder, given its format's names and `config`."""
    problems: list[str | None] = _ask({"checks": checks})
    return problems


def evaluate(run: Path, truths: Path, config: object) -> dict[str, float]:
    """TIRA's own measures. `config` has the keys of `tira.evaluators.evaluate`."""
    scores: dict[str, float] = _ask({"run": run, "truths": truths, "config": config})
    return scores


def _ask(request: object) -> Any:
    require()
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(request, default=str).encode(),
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise NoScoreError(f"The tira package gave no answer in {_SECONDS} s.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NoScoreError(f"The tira package failed: {cause}")
    return json.loads(done.stdout)


def _answer() -> object:
    request = json.load(sys.stdin)
    if "checks" not in request:
        from tira.evaluators import evaluate as tira_evaluate

        return tira_evaluate(Path(request["run"]), Path(request["truths"]), request["config"])
    from tira.check_format import FormatMsgType, check_format

    problems = []
    for folder, names, config in request["checks"]:
        level, message = check_format(Path(folder), names if names[1:] else names[0], config)
        problems.append(None if level == FormatMsgType.OK else str(message))
    return problems


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        answer = _answer()
    json.dump(answer, sys.stdout, default=float)
