"""TIRA's built-in measures, with rows matched by id. Leaving a row out never gains."""

from __future__ import annotations

import json
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_coral.errors import InvalidTaskError, nearest
from pytest_coral.formats.tira import upstream
from pytest_coral.formats.tira.card import TIRA, Card
from pytest_coral.formats.tira.classification import AVERAGES, Averaging, classify
from pytest_coral.formats.tira.file_formats import DataRow, FormatError, RowFile, as_text
from pytest_coral.sdk.coral.plain import finite

Scores = dict[str, float]
_MEASURES_KEY = (TIRA, "evaluator", "measures")
_CLASSIFICATION = ("accuracy", "precision", "recall", "f1")
_RETRIEVAL = ("nDCG@10", "P@10", "RR")
_WOWS = ("wows_tau_ap", "wows_kendall", "wows_spearman", "wows_pearson")


@dataclass(frozen=True)
class _Family:
    """Measures that are computed together."""

    names: tuple[str, ...]
    run_format: str
    truth_format: str | None
    """None where the truths say no more than which rows there are."""
    compute: Callable[[Card, RowFile, RowFile | None], Scores]
    keyed: bool = False
    """Whether its formats need `id_field` and `value_field`."""
    needs_tira: bool = False


def check_measures(card: Card) -> None:
    """Refuse measures that are unknown, or that do not fit the card's formats."""
    known = [name for family in _FAMILIES for name in family.names]
    for name in card.measures:
        if name not in known:
            in_right_case = {other.lower(): other for other in known}.get(name.lower(), name)
            hint = nearest(in_right_case, known) or f" TIRA has: {', '.join(known)}."
            raise card.error(_MEASURES_KEY, f"has the unknown measure {name!r}.{hint}")
    for family in _families(card):
        measure = next(name for name in card.measures if name in family.names)
        sides = ((card.run_format, family.run_format), (card.truth_format, family.truth_format))
        for given, needed in sides:
            if not needed:
                continue
            if set(given.names) - {"ir_metadata"} != {needed}:
                raise card.error((*given.keys, "name"), f"must be {needed} for {measure}.")
            if family.keyed and "id_field" not in given.config:
                raise card.error(
                    (*given.keys, "config"), f"needs `id_field` and `value_field` for {measure}."
                )
    if is_classification(card):
        _averaging(card)


def needs_tira(card: Card) -> bool:
    """Whether grading needs the `tira` extra."""
    formats = (card.input_format, card.truth_format, card.run_format)
    return any(f.needs_tira for f in formats) or any(f.needs_tira for f in _families(card))


def truths_are_secret(card: Card) -> bool:
    """False where the measures only count words or documents."""
    return not card.measures or any(family.truth_format for family in _families(card))


def measure(card: Card, run: RowFile, truths: RowFile | None) -> Scores:
    """The card's measures, in its order. A fault in the run is a `FormatError`."""
    scores: Scores = {}
    for family in _families(card):
        scores |= family.compute(card, run, truths)
    return {name: float(scores[name]) for name in card.measures}


def zero_is_worst(card: Card) -> bool:
    """A correlation can be negative, and so can the score of a card's own evaluator."""
    if card.evaluator or card.coral.direction != "maximize":
        return False
    return card.measures[0] not in _WOWS


def ids_of(table: RowFile | None) -> dict[str, None]:
    """The ids of a table's rows, or its queries, in order. Empty where rows have none."""
    if table is None:
        return {}
    keys = [row.key for row in table.rows if row.key is not None]
    return dict.fromkeys(key[0] if isinstance(key, tuple) else key for key in keys)


def complete(run: RowFile, truths: RowFile | None) -> RowFile:
    """The run in the truths' order, for a measure that cannot charge for a missing row."""
    wanted, given = ids_of(truths), ids_of(run)
    if not truths or not wanted or not given:
        return run
    by_key = {row.key: row for row in run.rows}
    if run.format == truths.format == "qrels.txt":  # Each judgment is an answer of its own.
        wanted, given = dict.fromkeys(row.key for row in truths.rows), dict.fromkeys(by_key)
    if missing := [key for key in wanted if key not in given]:
        raise FormatError(
            f"{run.file} lacks {len(missing)} of the {len(wanted)} ids, first {missing[0]!r}."
            " This evaluator needs all of them."
        )
    if wanted.keys() <= by_key.keys():
        return replace(run, rows=[by_key[key] for key in wanted])
    return replace(run, rows=[row for rows in _rankings(run, truths).values() for row in rows])


def true_labels(card: Card, truths: RowFile) -> dict[str, str]:
    """The truths' labels by id. They must suit the card's way of averaging."""
    try:
        labels = _labels(card, truths)
    except FormatError as error:
        raise InvalidTaskError(f"{card.folder}: {error}") from None
    how = _averaging(card)
    averaged = {"precision", "recall", "f1"} & set(card.measures)
    if averaged and how.average == "binary" and len({*labels.values(), how.pos_label}) > 2:
        keys = (*card.run_format.keys, "config", "additional_args")
        if len(both := sorted(set(labels.values()))) == 2:
            raise card.error(
                keys,
                f"must set `pos_label` to {both[0]!r} or {both[1]!r} for {min(averaged)}, as no "
                f"label is {how.pos_label!r}. Or set `average: macro`.",
            )
        raise card.error(
            keys,
            f"must set `average: macro` (or micro, weighted) for {min(averaged)}: the labels are"
            f" not just {how.pos_label!r}, the `pos_label`, and one other.",
        )
    return labels


def stray_labels(card: Card, run: RowFile, truths: RowFile | None) -> list[str]:
    """A remark on labels that no truth has: "Positive" for "positive" is just a low score."""
    if not truths or not is_classification(card):
        return []
    known, labels = set(true_labels(card, truths).values()), _labels(card, run)
    stray = [row for row in run.rows if labels[row.key] not in known]
    if not stray:
        return []
    first = f"{str(stray[0].value)[:40]!r} on line {stray[0].line}"
    return [f"{len(stray)} rows have a label that no truth has, first {first}."]


def is_classification(card: Card) -> bool:
    return any(name in _CLASSIFICATION for name in card.measures)


def is_retrieval(card: Card) -> bool:
    return any(name in _RETRIEVAL for name in card.measures)


def _families(card: Card) -> list[_Family]:
    return [family for family in _FAMILIES if set(family.names) & set(card.measures)]


def _averaging(card: Card) -> Averaging:
    keys = (*card.run_format.keys, "config", "additional_args")
    given = card.run_format.config.get("additional_args", {})
    choices = {"average": AVERAGES, "zero_division": (0, 1, "warn")}
    for key, value in given.items():
        if key not in (*choices, "pos_label"):
            raise card.error((*keys, key), "is unknown. Use average, pos_label or zero_division.")
        if key in choices and value not in choices[key]:
            raise card.error((*keys, key), f"must be one of: {', '.join(map(str, choices[key]))}.")
    return Averaging(
        average=given.get("average", "binary"),
        pos_label=as_text(given.get("pos_label", 1)) or "1",
        zero_division=float(given.get("zero_division") == 1),
    )


def _labels(card: Card, table: RowFile) -> dict[str, str]:
    renames = card.run_format.config.get("re_map", {})
    renames = {as_text(old): as_text(new) for old, new in renames.items()}
    labels = {}
    for row in table.rows:
        written = as_text(row.value)
        label = renames.get(written, written)
        if label is None:
            raise FormatError(f"{table.file}:{row.line}: a label must be text or a finite number.")
        labels[row.key] = label
    return labels


def _classification(card: Card, run: RowFile, truths: RowFile | None) -> Scores:
    assert truths
    return classify(_labels(card, run), true_labels(card, truths), _averaging(card))


def _rankings(run: RowFile, truths: RowFile | None) -> dict[str, list[DataRow]]:
    """Each judged query's rows, best first, with ties broken as trec_eval breaks them."""
    rankings: dict[str, list[DataRow]] = {query: [] for query in ids_of(truths) or ids_of(run)}
    for row in sorted(run.rows, key=lambda row: (row.value, row.key[1]), reverse=True):
        rankings.get(row.key[0], []).append(row)
    return rankings


def _retrieval(card: Card, run: RowFile, truths: RowFile | None) -> Scores:
    """TIRA takes nDCG in file order and averages over the run's queries, so the run is rewritten:
    sorted, and with unjudged documents at the end of every judged query."""
    assert truths
    filler = "-" * (1 + max(len(row.key[1]) for row in truths.rows + run.rows))
    lines = []
    for query, rows in _rankings(run, truths).items():
        documents = [row.key[1] for row in rows] + [f"{filler}{n}" for n in range(5)]
        lines += [f"{query} Q0 {doc} {n} {-n} run" for n, doc in enumerate(documents, start=1)]
    rewritten = RowFile("run.txt", "run.txt", [DataRow(0, None, None, line) for line in lines])
    return _by_tira(card, rewritten, truths, _RETRIEVAL)


def _wows(card: Card, run: RowFile, truths: RowFile | None) -> Scores:
    assert truths
    run = complete(_by_id_field(run, "probability_relevant"), _by_id_field(truths, None))
    return _by_tira(card, run, truths, _WOWS)


def _by_id_field(table: RowFile, number_field: str | None) -> RowFile:
    """These measures fix their fields' names, whatever the card says."""
    fault = FormatError if number_field else InvalidTaskError
    rows: dict[str | None, DataRow] = {}
    for row in table.rows:
        record = json.loads(row.text)
        key = as_text(record.get("id")) if isinstance(record, dict) else None
        if key is None or key in rows:
            raise fault(f"{table.file}:{row.line}: each row needs an `id` of its own.")
        number = record.get(number_field) if number_field else 0
        if not isinstance(number, bool) and finite(number) is None:
            raise fault(f"{table.file}:{row.line}: `{number_field}` must be a finite number.")
        rows[key] = row._replace(key=key)
    return replace(table, rows=list(rows.values()))


def _by_tira(card: Card, run: RowFile, truths: RowFile, names: tuple[str, ...]) -> Scores:
    lenient = {"minimum_queries": 1, "minimum_lines": 1, "max_size_mb": 2**20}
    config = {
        "measures": [name for name in card.measures if name in names],
        "run_format": run.format,
        "run_format_configuration": lenient,
        "truth_format": truths.format,
        "truth_format_configuration": lenient,
    }
    with tempfile.TemporaryDirectory(prefix="coral-tira-") as folder:
        return upstream.evaluate(
            run.write(Path(folder, "run")), truths.write(Path(folder, "truths")), config
        )


def _documents(_card: Card, run: RowFile, truths: RowFile | None) -> Scores:
    judged = ids_of(truths) or ids_of(run)
    found = Counter(row.key[0] for row in run.rows)
    counts = [found[query] for query in judged]
    return {"NumQueries": sum(map(bool, counts)), **_spread("Docs Per Query", counts)}


def _words(_card: Card, run: RowFile, truths: RowFile | None) -> Scores:
    rows = complete(run, truths).rows
    for row in rows:
        if not isinstance(row.value, str):
            raise FormatError(f"{run.file}:{row.line}: the value must be text.")
    return _spread("Words", [len(row.value.split()) for row in rows])


def _spread(name: str, counts: list[int]) -> Scores:
    mean = sum(counts) / len(counts)
    return {f"{name} (Min)": min(counts), f"{name} (Avg)": mean, f"{name} (Max)": max(counts)}


_FAMILIES = (
    _Family(_CLASSIFICATION, "*.jsonl", "*.jsonl", _classification, keyed=True),
    _Family(_RETRIEVAL, "run.txt", "qrels.txt", _retrieval, needs_tira=True),
    _Family(("NumQueries", *_spread("Docs Per Query", [0])), "run.txt", None, _documents),
    _Family(tuple(_spread("Words", [0])), "*.jsonl", None, _words, keyed=True),
    _Family(_WOWS, "*.jsonl", "*.jsonl", _wows, needs_tira=True),
)
