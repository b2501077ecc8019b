"""Classification measures, and the file that measures are written to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.formats.tira import prototext
from pytest_coral.formats.tira.card import read_card
from pytest_coral.formats.tira.classification import AVERAGES, Averaging, classify
from pytest_coral.formats.tira.file_formats import DataRow, FormatError, RowFile
from pytest_coral.formats.tira.measures import measure
from tests.project import REPOSITORY


def by_id(labels):
    return {str(number): label for number, label in enumerate(labels) if label != "-"}


@pytest.mark.parametrize(
    ("predictions", "truths", "average", "expected"),
    [
        ("11000", "10110", "binary", (2 / 5, 1 / 2, 1 / 3, 2 / 5)),
        ("1---", "1100", "binary", (1 / 4, 1 / 3, 1 / 2, 2 / 5)),
        ("1???", "1100", "binary", (1 / 4, 1 / 3, 1 / 2, 2 / 5)),
        ("0000", "1100", "binary", (1 / 2, 0, 0, 0)),
        ("abbc", "aabc", "macro", (3 / 4, 5 / 6, 5 / 6, 7 / 9)),
        ("abbc", "aabc", "weighted", (3 / 4, 7 / 8, 3 / 4, 3 / 4)),
        ("aa--", "aabc", "micro", (1 / 2, 1 / 2, 1 / 2, 1 / 2)),
    ],
)
def test_worked_examples(predictions, truths, average, expected):
    scores = classify(by_id(predictions), by_id(truths), Averaging(average))
    names = ("accuracy", "precision", "recall", "f1")
    assert tuple(scores[name] for name in names) == pytest.approx(expected)


@given(
    st.lists(st.tuples(st.sampled_from("01-"), st.sampled_from("01"))), st.sampled_from(AVERAGES)
)
def test_a_missing_row_is_worth_what_a_wrong_one_is(rows, average):
    rows += [("0", "0"), ("1", "1")]
    truths = by_id(truth for _, truth in rows)
    wrong = by_id(str(1 - int(truth)) if label == "-" else label for label, truth in rows)
    missing = by_id(label for label, _ in rows)
    how = Averaging(average)
    assert classify(missing, truths, how) == classify(wrong, truths, how)


def test_a_probability_too_large_for_a_float_is_the_runs_fault(sentiment):
    sentiment.configure(evaluator={"measures": ["wows_kendall"]})
    text = f'{{"id": "a", "probability_relevant": {10**400}}}'
    table = RowFile("*.jsonl", "p.jsonl", [DataRow(1, None, None, text)])
    with pytest.raises(FormatError, match="must be a finite number"):
        measure(read_card(sentiment.readme), table, table)


@pytest.mark.peers
@given(st.data(), st.sampled_from(AVERAGES), st.sampled_from([0, 1]))
def test_the_measures_are_scikit_learns(data, average, zero_division):
    from sklearn.metrics import precision_recall_fscore_support

    label = st.sampled_from("01" if average == "binary" else "0123")
    predictions, truths = zip(
        *data.draw(st.lists(st.tuples(label, label), min_size=1)), strict=True
    )
    options = {"average": average, "zero_division": zero_division}
    expected = precision_recall_fscore_support(
        [*map(int, truths)], [*map(int, predictions)], **options
    )
    scores = classify(by_id(predictions), by_id(truths), Averaging(**options))
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx(expected[:3])


@given(
    st.dictionaries(
        st.from_regex(r"[A-Z#{][\w@(}]{0,5}", fullmatch=True), st.floats(allow_nan=False)
    )
)
def test_prototext_keeps_every_digit_and_the_order(scores):
    read = prototext.loads(prototext.dumps(scores))
    assert [(name, float(value)) for name, value in read.items()] == list(scores.items())


def test_prototext_as_other_evaluators_write_it():
    text = """# by hand
        measure { key: "F-measure: #1" value: "0.5" }
        measure:{value: 1e-3, key: 'it\\'s'}
    """
    assert prototext.loads(text) == {"F-measure: #1": "0.5", "it's": "1e-3"}


@pytest.mark.parametrize(
    "second", ['measure { key: "b" }', 'measure { key: "a" value: "2" }', "accuracy: 0.5"]
)
def test_a_fault_in_prototext_has_its_line(second):
    with pytest.raises(ValueError, match="line 2"):
        prototext.loads(f'measure {{ key: "a" value: "1" }}\n{second}')


def test_stored_prototext_opens():
    text = (REPOSITORY / "tests/stored/v0.1/tira/evaluation.prototext").read_text()
    assert list(prototext.loads(text)) == ["accuracy", "f1", "precision", "recall"]
