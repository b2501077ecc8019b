"""CSV files as spreadsheets save them, and rows matched by id."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.errors import UsageError
from pytest_coral.prepare.source import SourceFile
from pytest_coral.prepare.tables import Column, read_table
from pytest_coral.sdk.coral.datasets import match_rows

COLUMNS = {
    "Id": Column("id", pattern=r"\d+_\d+"),
    "RoomService": Column("number"),
    "Label": Column("flag", required=True),
}
CLEAN = "Id,RoomService,Label\n01_1,1769.0,True\n02_1,0.5,False\n03_1,,False\n"
ROWS = list(csv.DictReader(io.StringIO(CLEAN)))


def read(data):
    return read_table(
        SourceFile("t.csv", data if isinstance(data, bytes) else data.encode()), COLUMNS
    )


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Passengers, 2024,,\n,,\n" + CLEAN.upper().replace("\n", ",,\n,,,,\n"),
        CLEAN.replace(",,", ",#N/A,"),
        CLEAN.replace("1769.0", "1.769E+03").replace(",", " , "),
        ',"Label", RoomService,ID\n0,1,1769,01_1\n1,0,.5,02_1\n2,0,,03_1',
    ],
)
def test_every_spelling_gives_the_same_rows(data):
    assert read(data) == ROWS


def test_a_no_break_space_or_a_wrapped_line_is_a_space():
    file = SourceFile("t.csv", 'Planet\n"55\xa0Cancri\ne"'.encode())
    assert read_table(file, {"Planet": Column("text")}) == [{"Planet": "55 Cancri e"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "t.csv:1: the header lacks Id, RoomService, Label"),
        (CLEAN.replace("Label", "Other"), "t.csv:1: the header lacks Label"),
        (CLEAN.replace("Label", "Label,Label"), "t.csv:1: two columns are called Label"),
        ("Id,RoomService,Label\n", "there are no rows"),
        (CLEAN.replace("02_1", "01_1"), "t.csv:3: Id 01_1 is on line 2 too"),
        (CLEAN.replace("02_1", "21"), "t.csv:3: Id is '21'"),
        (CLEAN.replace("True", ""), "t.csv:2: Label has no value"),
        (CLEAN.replace("True", "maybe"), "t.csv:2: Label is 'maybe'"),
        (CLEAN.replace("0.5", "1e999"), "t.csv:3: RoomService is '1e999'"),
        (CLEAN.replace("0.5", "0,5"), "t.csv:3: this row has 4 cells"),
        (CLEAN[:-8], "t.csv:4: this row has 1 cells"),
        ("Id;RoomService;Label\n1_1;1.769;1", "t.csv:2: 1.769 could be 1.769 or 1769"),
        ("Id;RoomService;Label\n1_1;1.769;1\n2_1;0,5;1", "t.csv:2: RoomService is '1.769'"),
        (CLEAN.replace("1769.0", '"1,769"'), "t.csv:2: RoomService is '1,769'"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line(data, message):
    with pytest.raises(UsageError) as caught:
        read(data)
    assert message in str(caught.value)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.sampled_from(".,"))
def test_numbers_survive_either_decimal_mark(numbers, mark):
    numbers = [0.5, *numbers]
    lines = [f"{i}_1;{number!r};1".replace(".", mark) for i, number in enumerate(numbers)]
    rows = read("\n".join(["Id;RoomService;Label", *lines]))
    assert [float(row["RoomService"]) for row in rows] == numbers


@given(st.text('01_,;."\n eE-+٣', max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        rows = read(f"{CLEAN}04_1,{text},True")
    except UsageError as error:
        assert str(error).startswith("t.csv:")
    else:
        assert rows[:3] == ROWS


@given(st.lists(st.sampled_from("abcd"), max_size=5) | st.permutations("abc"))
def test_rows_match_exactly_when_each_id_is_there_once(given_ids):
    frame = pd.DataFrame({"id": given_ids, "value": [each.upper() for each in given_ids]})
    if sorted(given_ids) == ["a", "b", "c"]:
        assert match_rows(frame, "id", ["c", "a", "b"], ["value"]) == {"value": ["C", "A", "B"]}
    else:
        with pytest.raises(AssertionError, match=r"missing|repeated|unknown"):
            match_rows(frame, "id", ["c", "a", "b"], ["value"])


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ({"id": ["1_1"], "value": [0]}, "must be a pandas DataFrame, not a dict"),
        (pd.DataFrame({"id": ["1_1"]}), "one column value, but has 0"),
        (pd.DataFrame([["1_1", 0, 1]], columns=["id", "value", "value"]), "but has 2"),
        (pd.DataFrame({"id": [11], "value": [0]}), "must be text like '1_1', not 11"),
    ],
)
def test_a_malformed_frame_is_rejected(frame, cause):
    with pytest.raises(AssertionError, match=cause):
        match_rows(frame, "id", ["1_1"], ["value"])
