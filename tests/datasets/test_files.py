"""Problems files and samples files, good and bad."""

import gzip
import json
from collections import deque
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.formats.datasets import records
from pytest_coral.formats.datasets.stdio import first_difference
from pytest_coral.sdk.coral.codec.stream import CodecError
from pytest_coral.sdk.coral.codec.values import encode
from pytest_coral.sdk.coral.samples import values
from tests.datasets.files import DOUBLE, RIGHT, WRONG, samples, write

GOOD = json.dumps({"task_id": "double", "completion": RIGHT})


def test_every_layout_is_read(project, coral):
    given = samples("double", RIGHT, WRONG)
    lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, given))
    project.write("p.jsonl.gz", gzip.compress(json.dumps([DOUBLE], indent=1).encode()))
    project.write("a.jsonl", lines.encode())
    project.write("b.json", json.dumps(given, indent=2).encode())
    project.write("c.jsonl.gz", gzip.compress(lines.encode()))
    assert coral("grade", "p.jsonl.gz", "a.jsonl", "b.json", "c.jsonl.gz").status == 0
    assert [entry["pass_at"] for entry in project.report()["datasets"]] == [{"1": 0.5}] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{GOOD}\n\n{{oops", "s.jsonl:3: this is not valid JSON"),
        (f'{GOOD}\n{{"task_id": "doubel"}}', "s.jsonl:2: p.jsonl has no problem 'doubel'. Did you"),
        ('{"task_id": "double9"}', "no problem 'double9'. Check that the two files"),
        ('{"task_id": "double"}', "s.jsonl:1: the sample has no `completion`"),
        ('{"completion": ""}', "s.jsonl:1: the key `task_id` is missing"),
        ('{"task_id": "double", "completion": 1}', "s.jsonl:1: this is not a sample"),
        ('{"task_id": "double", "solution": "", "language": "c"}', "must be Python"),
        (f"[\n{GOOD},\n3\n]", "s.jsonl:3: this is not a JSON object"),
        (f"\n[\n{GOOD},\n", "s.jsonl:4: this is not valid JSON"),
        (f"{GOOD}\n\udcff", "s.jsonl:2: this is not UTF-8"),
        ("\n", "s.jsonl: there is no sample"),
    ],
)
def test_a_bad_samples_file_stops_the_run(project, coral, text, message):
    write(project, "p.jsonl", [DOUBLE])
    project.write("s.jsonl", text.encode(errors="surrogateescape"))
    outcome = coral("grade", "p.jsonl", "s.jsonl")
    assert outcome.status == 2 and message in outcome.stderr, outcome.text
    assert not (project.root / ".coral").exists()


@pytest.mark.parametrize(
    ("problems", "message"),
    [
        ([DOUBLE, DOUBLE], "p.jsonl:2: 'double' is also on line 1"),
        ([DOUBLE, {"task_id": "b", "prompt": "", "test": ""}], "lacks the key `entry_point`"),
        (samples("double", RIGHT), "Name the problems file first"),
        ([{"task_id": "a", "inputs": [], "outputs": []}], "p.jsonl:1: this is not a problem"),
        ([{"task_id": "a", "inputs": ["1"], "outputs": []}], "1 inputs and 0 outputs"),
        ([{"task_id": "a", "input_output": "{"}], "`input_output` must be an object"),
        ([], "there is no problem"),
    ],
)
def test_a_bad_problems_file_is_an_error(project, coral, problems, message):
    outcome = coral("grade", write(project, "p.jsonl", problems))
    assert outcome.status == 3 and message in outcome.text, outcome.text
    assert project.report()["results"][0]["task"] == "p"


def test_a_gzip_file_that_is_too_large_or_cut_short_is_refused(project, coral, monkeypatch):
    monkeypatch.setattr(records, "MAX_BYTES", 2**20)
    write(project, "p.jsonl", [DOUBLE])
    packed = gzip.compress(b" " * 2**22)
    for data, message in [(packed, "more than 1MB of text"), (packed[:99], "cannot read it")]:
        assert message in coral("grade", "p.jsonl", project.write("s.jsonl.gz", data)).stderr


SCALARS = st.none() | st.integers() | st.text(max_size=3) | st.floats(allow_nan=False)
NESTED = st.recursive(
    SCALARS | st.fractions() | st.builds(range, st.integers(0, 9)),
    lambda inner: st.lists(inner) | st.lists(inner).map(deque) | st.dictionaries(SCALARS, inner),
    max_leaves=8,
)


@given(NESTED)
def test_a_copied_value_equals_the_original(value):
    assert values.unpack(values.pack(value)) == value


@given(
    st.sampled_from(["range", "decimal", "fraction", "dict", "opaque", "items"]),
    SCALARS | st.lists(SCALARS, max_size=3),
)
def test_a_forged_description_gives_a_value_or_is_refused(kind, content):
    with suppress(CodecError):
        assert values.unpack(b"".join([b"D", *encode((kind, content))])) != "the answer"


@given(st.lists(st.integers(), min_size=1), st.integers())
def test_whole_numbers_must_match_exactly(numbers, last):
    expected, output = ("\n".join(map(str, each)) for each in (numbers, [*numbers[:-1], last]))
    assert (first_difference(f"{output}.0 \n\n", expected) is None) == (last == numbers[-1])
