"""Turn what an item gave into a pytest outcome, in a form that other plugins understand."""

from __future__ import annotations

import pytest

from pytest_coral.reports.terminal import describe
from pytest_coral.reports.text import plain
from pytest_coral.results.items import worst_of
from pytest_coral.session.run import ItemResults


class GradingFailed(Exception):
    """The verdict `failed`."""


class GradingError(Exception):
    """The verdict `error`."""


def raise_unless_passed(done: ItemResults) -> None:
    """Raise as a test would: `xfail` marks and rerun filters look at the exception."""
    if done.audit:
        verdict, text = done.audit["verdict"], plain(str(done.audit["detail"]))
    else:
        worst = worst_of(done.results)
        verdict, text = worst.verdict, describe(worst)
    if verdict == "skipped":
        pytest.skip(text)
    if verdict == "error":
        raise GradingError(text)
    if verdict != "passed":
        raise GradingFailed(text)


def forbid_unfair_rerun(item: pytest.Item, done: ItemResults) -> None:
    """Let pytest-rerunfailures run an item again only if the submission had no part in its error.

    Otherwise a noisy submission would be graded until it was lucky. A rerun replaces every repeat,
    so each of them must be such an error.
    """
    if done.audit:
        allowed = done.audit["verdict"] == "error"
    else:
        allowed = all(result.fault in ("grader", "machine") for result in done.results)
    if not allowed and item.config.pluginmanager.hasplugin("rerunfailures"):
        # The first mark wins over the user's own, and its condition over every option.
        item.add_marker(pytest.mark.flaky(reruns=0, condition=False), append=False)
