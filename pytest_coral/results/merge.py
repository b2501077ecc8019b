"""Several reports as one. A shard that is missing, duplicated or from another run is reported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from pytest_coral.results.items import Key, missing_problems, some, why_incomparable
from pytest_coral.results.logs import find_logs
from pytest_coral.results.model import Result
from pytest_coral.results.pass_rates import gate_problems, merge_shards
from pytest_coral.results.report import Report

_MAX_NAMED_SHARDS = 20


class _Source(NamedTuple):
    path: Path
    report: Report


def merge(paths: Sequence[Path]) -> Report:
    """Shards come first, in the order of the run that they split; then the other reports."""
    sources = [_Source(path, _load(path)) for path in paths]
    shards: dict[tuple[int, int], list[_Source]] = {}
    unsharded: list[_Source] = []
    for source in sources:
        if source.report.shard:
            shards.setdefault(source.report.shard, []).append(source)
        elif all(source.report != other.report for other in unsharded):
            unsharded.append(source)
    # Of a duplicated shard only the latest counts, or its items would be counted twice.
    parts = [max(shards[name], key=lambda s: s.report.started_at) for name in sorted(shards)]
    missing = list(_missing_shards(list(shards)))
    problems = [*missing, *_duplicated(shards), *_mismatched(parts)]
    reports = [source.report for source in parts + unsharded]
    interleaved = chain(*zip_longest(*(part.report.all_items for part in parts), fillvalue=[]))
    results = [result for item in interleaved for result in item]
    datasets = merge_shards([entry for part in parts for entry in part.report.datasets], results)
    problems += gate_problems(datasets)
    results += [result for source in unsharded for result in source.report.results]
    slowest = max((part.report.duration_s for part in parts), default=0)
    # One report may hold the runs that another lacks.
    graded = set(map(Key.of, results))
    absent = dict.fromkeys(each for report in reports for each in report.missing)
    no_run = [each for each in absent if each.key not in graded]
    outdated = {text for report in reports for text in missing_problems(report.missing)}
    problems += [text for report in reports for text in report.problems if text not in outdated]
    return Report(
        results=results,
        started_at=min(report.started_at for report in reports),
        duration_s=slowest + sum(source.report.duration_s for source in unsharded),
        complete=not missing and all(report.complete for report in reports),
        audit=[entry for report in reports for entry in report.audit],
        problems=list(dict.fromkeys(problems + missing_problems(no_run))),
        missing=no_run,
        datasets=datasets + [entry for source in unsharded for entry in source.report.datasets],
        notes=list(dict.fromkeys(text for report in reports for text in report.notes)),
    )


def _load(path: Path) -> Report:
    report = Report.load(path)
    results = [
        replace(result, logs=find_logs(result.logs, path.parent)) if result.logs else result
        for result in report.results
    ]
    return replace(report, results=results)


def _missing_shards(shards: Sequence[tuple[int, int]]) -> Iterator[str]:
    totals = sorted({total for _, total in shards})
    if len(totals) > 1:
        ways = " and ".join(map(str, totals))
        yield f"These shards are from different runs, split {ways} ways. Merge one run's shards."
        return
    for total in totals:
        absent = total - len(shards)
        first = range(1, min(total, len(shards) + _MAX_NAMED_SHARDS) + 1)
        names = [f"{index}/{total}" for index in first if (index, total) not in shards]
        if absent == 1:
            yield f"Shard {names[0]} is missing. Grade it, and add its report."
        elif absent:
            more = f" and {absent - len(names):,} more" if absent > len(names) else ""
            yield f"Shards {', '.join(names)}{more} are missing. Grade them, and add their reports."


def _duplicated(shards: dict[tuple[int, int], list[_Source]]) -> Iterator[str]:
    for (index, total), sources in sorted(shards.items()):
        if len(sources) > 1:
            files = " and ".join(str(source.path) for source in sources)
            yield f"Shard {index}/{total} is duplicated: it is in {files}. Give each shard once."


def _mismatched(parts: Sequence[_Source]) -> Iterator[str]:
    """Shards that planned different items, or used different graders, do not add up to a run."""
    times = Counter(Key.of(item[0]) for part in parts for item in part.report.all_items)
    if duplicated := [key for key, number in times.items() if number > 1]:
        yield f"More than one shard graded {some(duplicated)}. Give every shard the same options."
    first: dict[tuple[str, str], tuple[Path, Result]] = {}
    reported = set()
    for path, report in parts:
        for result in report.results:
            if result.score is None:
                continue
            # A pack's tasks each have their own data, so that is no sign of another run.
            sample = replace(result, conditions={**result.conditions, "case": None})
            other, earlier = first.setdefault((result.task, result.task_path), (path, sample))
            why = why_incomparable(earlier, sample) if other != path else None
            if why and (path, result.task) not in reported:
                reported.add((path, result.task))
                yield f"The shards {other} and {path} disagree: {result.task} was graded {why}."
