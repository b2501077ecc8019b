"""The fields of the JSON report. Reading it back and its JSON Schema both come from these classes.

What a class requires is what a reader needs. `Meta(extra_json_schema=...)` adds what this release
promises to write, and does not demand of a file that a later one wrote.
"""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NotRequired, Required, TypedDict, get_args

from msgspec import Meta

from pytest_coral.results.model import REASONS, Fault, Result

SCHEMA = 1


def _written_as(**schema: object) -> Meta:
    return Meta(extra_json_schema=schema)


_STATUSES = ["better", "same", "tolerated", "regressed", "new", "no_score", "incomparable"]
_TRENDS = ["better", "worse", "same", "tolerated", "new", "not_compared"]
_REASONS = [reason for reasons in REASONS.values() for reason in reasons]
_TIME = _written_as(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)$")

Digest = Annotated[str, _written_as(pattern="^sha256:[0-9a-f]{64}$")]
Count = Annotated[int, Meta(ge=0)]
RateByK = dict[Annotated[str, Meta(pattern="^[1-9][0-9]*$")], Annotated[float, Meta(ge=0, le=1)]]


class Conditions(TypedDict, total=False):
    """What a run can vary."""

    args: dict[str, object]
    tune: bool
    timeout: float | None
    """The limit in seconds; 0 is none."""
    python: str | None
    packages: str | None
    """A digest of the installed packages."""
    case: str | None
    """A digest of the case's own data, such as a pack's task."""


class ChangedCheck(TypedDict):
    """A check, or a part of the score, that differs from the baseline's. `-` means absent."""

    name: str
    before: str
    after: str


class Baseline(TypedDict, total=False):
    """How an item compares with the baseline."""

    status: Required[Annotated[str, _written_as(enum=_STATUSES)]]
    """`tolerated` is worse, within the tolerance or the noise."""
    submission: str | None
    score: float | None
    """The baseline's score, or the mean of its repeats."""
    change: float | None
    """Today's mean minus the baseline's."""
    tolerance: float | None
    """The tolerance, as a difference in score."""
    noise: float | None
    """Half the 95% interval of the change."""
    trend: Annotated[str, _written_as(enum=_TRENDS)]
    """How the summary counts the item. A lost score is `worse`."""
    checks: list[ChangedCheck]


class PackRun(TypedDict, total=False):
    """A pack's verdict on one run."""

    run_id: str
    task_id: str
    passed: bool
    """Whether every rule held."""
    score: float | None
    """The weighted share of the rules that held."""
    failure_labels: list[str]
    evidence_event_ids: list[int | str]
    difficulty: str | float | None


@dataclass(frozen=True, kw_only=True)
class _Result(Result):
    """One run of one grader on one submission."""

    submission_digest: Digest | None = None
    grader_version: Digest | None = None
    reason: Annotated[str, _written_as(enum=_REASONS)] | None = None
    fault: Annotated[str, _written_as(enum=list(get_args(Fault)))] | None = None  # type: ignore[assignment]
    started_at: Annotated[str, _TIME] | None = None
    conditions: Conditions = field(default_factory=Conditions)  # type: ignore[assignment]
    baseline: Baseline | None = None  # type: ignore[assignment]
    pack_run: PackRun | None = None  # type: ignore[assignment]


class _Losses(TypedDict, total=False):
    lost: Count
    """Those with no score whose fault is `submission` or `unclear`."""
    left_out: Count
    """Those whose fault is `grader` or `machine`. They are in no figure."""
    missing: Count
    """The pack's tasks that have no recorded run. Each is a loss."""


class Stats(_Losses):
    """Statistics of repeats."""

    task: str
    task_path: str
    case: str | None
    submission: str
    cases: Annotated[int, Meta(ge=1)]
    """How many items it covers."""
    n: Annotated[int, Meta(ge=2)]
    """The gradings."""
    scored: Count
    successes: Count | None
    """Those that succeeded; null where there is nothing to pass."""
    mean: float | None
    """The mean score; over several cases, the mean of their means."""
    stdev: float | None
    """The sample standard deviation of the same figures."""
    ci95: tuple[float, float] | None
    """The mean's 95% interval, by Student's t."""
    pass_at_k: RateByK
    """By k, the chance that at least one of k gradings succeeds."""
    pass_hat_k: RateByK
    """By k, the chance that all of k gradings succeed."""


class Tally(_Losses):
    """Some runs of a pack."""

    runs: Count
    passed: Count
    """Those that passed the pack's rules."""
    scored: Count
    """Those that are in the mean: with a score, or lost and counted as 0."""
    mean: float | None


class Rollup(Tally):
    """One submission on one pack."""

    task: str
    submission: str
    unjudged: Count
    """The runs that ended before the pack could judge them."""
    by_label: dict[str, Annotated[int, Meta(ge=1)]]
    """The number of runs with each failure label, most first."""
    by_difficulty: dict[str, Tally]


class MissingRun(TypedDict):
    """A pack's task for which an agent has no recorded run. It is a loss."""

    task: str
    task_path: str
    case: str
    submission: str
    difficulty: str


class EarlierRates(TypedDict):
    """The baseline's side of a comparison of samples files."""

    submission: str
    rates: dict[str, float]
    """Each problem's pass@1."""
    tolerance: tuple[float, bool]
    """The amount, and whether it is a percentage."""
    incomparable: str | None
    """How its grading differed, if it must not be compared."""


class DatasetPlan(TypedDict):
    """What merging shards needs, to compute a samples file's figures and apply its gate."""

    unsampled: list[str]
    """The problems with no sample."""
    k: list[Annotated[int, Meta(ge=1)]]
    """Empty for the default."""
    has_base: bool
    min_score: float | None
    max_score: float | None
    baseline: EarlierRates | None


class DatasetChange(TypedDict, total=False):
    """How a samples file's pass@1 compares with the baseline's, over the problems in both."""

    status: Required[Annotated[str, _written_as(enum=_STATUSES)]]
    submission: str | None
    score: float
    change: float
    tolerance: float
    noise: float
    """Half the 95% interval of the mean change, with each problem paired with itself."""
    text: Required[str]
    """The comparison in words."""
    gained: Required[list[str]]
    """The problems whose pass@1 rose."""
    lost: Required[list[str]]


class Dataset(TypedDict):
    """One samples file on one data set."""

    task: str
    task_path: str
    submission: str
    problems: Count
    samples: Count
    missing: Count
    """The problems with no sample. Each counts as unsolved."""
    errors: Count
    """The samples whose verdict is `error`."""
    pass_at: RateByK
    base_pass_at: NotRequired[RateByK]
    """For EvalPlus: on the base tests alone."""
    ci95: tuple[float, float] | None
    """The 95% interval of pass@1, by Student's t over the problems, or Wilson's if wider."""
    verdict: Annotated[str, _written_as(enum=list(REASONS))]
    """The gate's. It is `error` where the gate cannot be applied."""
    gate: str | None
    baseline: DatasetChange | None
    warnings: list[str]
    plan: DatasetPlan


class Audit(TypedDict):
    """One probe of a grader."""

    task: str
    probe: str
    outcome: Annotated[str, _written_as(enum=["ok", "finding", "not_applicable"])]
    detail: NotRequired[str]
    """What happened, and how to fix it."""
    name: NotRequired[str]
    """The item's name, such as known_case[cases/a.py]."""
    task_path: NotRequired[str]
    verdict: NotRequired[Annotated[str, _written_as(enum=[*REASONS, "skipped"])]]
    """The item's verdict. It is `error` where the task's own files are wrong."""
    warnings: NotRequired[list[str]]
    """What the author should know, short of a finding."""


class Shard(TypedDict):
    """Which share of the items this is: K and N of K/N."""

    index: Annotated[int, _written_as(minimum=1)]
    count: Annotated[int, _written_as(minimum=1)]


class Tool(TypedDict):
    name: Literal["pytest-coral"]
    version: str


class Summary(TypedDict):
    """The number of results with each verdict."""

    passed: Count
    failed: Count
    error: Count


class StoredRun(TypedDict):
    """The part of a report that is read back. The rest is computed from it."""

    schema: Annotated[int, _written_as(const=SCHEMA)]
    """The format's version."""
    started_at: Annotated[str, _TIME]
    """When the run started, in UTC."""
    duration_s: Annotated[float, _written_as(minimum=0)]
    complete: bool
    """False when an item that should have been graded has no result."""
    results: list[_Result]
    """In the order of the items, however many workers graded them."""
    problems: NotRequired[list[str]]
    """What fails the run but belongs to no item."""
    shard: NotRequired[Shard | None]
    audit: NotRequired[list[Audit]]
    missing: NotRequired[list[MissingRun]]
    datasets: NotRequired[list[Dataset]]
    notes: NotRequired[list[str]]
    """What a task's format has to say about a submission as a whole."""


class Artifact(StoredRun):
    """The JSON report of a run. Later releases may add fields, and remove none."""

    tool: Tool
    summary: Summary
    stats: list[Stats]
    """One entry for each repeated item, then one for each submission over all of a pack."""
    rollup: dict[str, Rollup]
    """For task packs, by submission."""
