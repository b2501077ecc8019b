"""From model replies to rewards: what is a loss, and what a fault leads to."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pytest_coral.errors import CoralError, UsageError
from pytest_coral.formats.datasets.samples import COMPILED, PROGRAM
from pytest_coral.results.model import Result
from pytest_coral.results.scoring import UNCLEAR_WARNING, is_left_out
from pytest_coral.sdk.coral.samples.replies import extract_code, has_code, has_statements

MAX_REPLY_CHARACTERS = 2**20
LANGUAGES = ("python", *COMPILED)
_SURROGATE = re.compile("[\ud800-\udfff]")
_warned_graders: set[str | None] = set()


class RewardError(CoralError):
    """The grader or the machine failed twice on one reply, so no reward would be true."""


class Scored(NamedTuple):
    reward: float | None
    kind: Literal["score", "loss", "fault"]
    error: Result | None = None
    """That of a fault, or of a loss whose fault is unclear."""


@dataclass(frozen=True)
class Scorer:
    failure: float
    on_error: Literal["raise"] | None
    language: str

    def __post_init__(self) -> None:
        if not (isinstance(self.failure, int | float) and math.isfinite(self.failure)):
            raise UsageError(f"failure must be a finite number, not {self.failure!r}.")
        if self.on_error not in ("raise", None):
            raise UsageError(f"on_error is 'raise' or None, not {self.on_error!r}.")
        if self.language not in LANGUAGES:
            raise UsageError(f"language is one of {', '.join(LANGUAGES)}, not {self.language!r}.")

    def score(
        self, replies: Sequence[str], grade: Callable[[list[int]], list[Result]]
    ) -> list[Scored]:
        """`grade` gives the results of the replies at these places."""
        places = [place for place, reply in enumerate(replies) if _is_gradable(reply)]
        results = dict(zip(places, grade(places), strict=True))
        if again := [place for place in places if is_left_out(results[place])]:
            results.update(zip(again, grade(again), strict=True))
        return [self._scored(results.get(place), reply) for place, reply in enumerate(replies)]

    def sample(self, reply: str) -> dict[str, str]:
        """The files of a data set's sample."""
        if self.language == "python":  # its grader knows which function to look for in the reply
            return {PROGRAM: reply}
        return {COMPILED[self.language]: extract_code(reply, language=self.language)}

    def _warn_if_failing_pays(self, scored: Sequence[Scored]) -> None:
        if any(each.reward is not None and each.reward < self.failure for each in scored):
            warnings.warn(
                f"A program that has a score got less than failure={self.failure}, so a model "
                "would gain by failing. Set failure below every reward that the task can give.",
                stacklevel=4,
            )

    def _scored(self, result: Result | None, reply: str) -> Scored:
        if result and is_left_out(result):
            return Scored(None, "fault", result)
        if result and result.fault == "unclear":
            return Scored(float(self.failure), "loss", result)
        if result is None or result.score is None:
            return Scored(float(self.failure), "loss")
        if result.score == 0 and not has_code(reply, self.language):
            return Scored(float(self.failure), "loss")
        sign = 1 if result.direction == "maximize" else -1
        return Scored(float(sign * result.score), "score")

    def rewards(self, scored: Sequence[Scored]) -> list[float | None]:
        for each in scored:
            if each.error and each.kind == "loss":
                _warn_of_unclear_fault(each.error)
            elif each.error and self.on_error:
                raise RewardError(
                    f"{each.error.id} could not be graded, in two tries, through a fault of the "
                    f"{each.error.fault}. Fix it, or pass on_error=None to get None for such a "
                    f"reply.\n{each.error.feedback}"
                )
        self._warn_if_failing_pays(scored)
        return [each.reward for each in scored]


def _warn_of_unclear_fault(result: Result) -> None:
    """Once for each grader. Without it, a broken grader would look like a weak model."""
    if result.grader_version not in _warned_graders:
        _warned_graders.add(result.grader_version)
        warnings.warn(f"{result.task}: {UNCLEAR_WARNING}\n{result.feedback}", stacklevel=4)


def _is_gradable(reply: str) -> bool:
    if len(reply) > MAX_REPLY_CHARACTERS:
        return False
    return bool(reply.strip()) and not _SURROGATE.search(reply)


def reply_text(completion: object, language: str) -> str:
    """A completion is text, a chat message, or a list of them.

    Of a list, this takes the assistant's last message that has code, else its last with any text.
    """
    if completion is None or isinstance(completion, str):
        return completion or ""
    messages = [completion] if isinstance(completion, Mapping) else completion
    if not (isinstance(messages, Sequence) and all(isinstance(m, Mapping) for m in messages)):
        raise UsageError(
            f"A completion is text or a list of chat messages, not {completion!r:.80}."
        )
    texts = []
    for message in reversed(messages):
        content = message.get("content")
        if isinstance(content, list):
            content = "".join(part.get("text") or "" for part in content if isinstance(part, dict))
        if message.get("role", "assistant") == "assistant" and isinstance(content, str) and content:
            texts.append(content)
    if len(texts) > 1:
        for text in filter(_is_gradable, texts):
            if has_code(text, language) and has_statements(extract_code(text, language=language)):
                return text
    return texts[0] if texts else ""
