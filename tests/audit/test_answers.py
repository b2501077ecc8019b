"""A recorded answer comes back as it was, and a change touches one place."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_coral.audit.answers import Part, from_note, from_text, to_source, to_text
from pytest_coral.audit.changes import changes_at, places
from pytest_coral.audit.programs.recorder import _plain

LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.integers() | st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=10,
)


def recorded(value):
    return from_note(json.loads(json.dumps(_plain(value))))


def replayed(node):
    return eval(to_source(node, set()), {"np": np, "pd": pd})


@given(VALUES)
def test_a_value_is_replayed_exactly(value):
    assert repr(replayed(recorded(value))) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        np.array([[0.1, 0.2], [0.3, 0.4]], dtype=np.float32),
        np.array([1, 255], dtype=np.uint8),
        np.array([True, False]),
        pd.DataFrame({"id": ["a", "b"], "n": [1, 2], "p": [0.5, 1.0]}, index=[7, 9]),
        pd.Series([0.5, 1.5], index=["x", "y"]),
    ],
    ids=["float32", "uint8", "bool", "frame", "series"],
)
def test_arrays_and_frames_are_replayed_and_take_every_change(value):
    answer = Part("answer", (recorded(value),), ("value",))
    assert repr(replayed(answer.items[0])) == repr(value)
    changes = [change for place in places(answer) for change in changes_at(place)]
    assert changes
    for change in changes:
        assert repr(replayed(change.apply(answer).items[0])) != repr(value), change


@given(VALUES)
def test_every_change_gives_a_program_and_leaves_the_rest_alone(value):
    answer = Part("answer", (Part("tuple", (recorded(value), "kept")),), ("value",))
    for place in places(answer):
        for change in changes_at(place) if place.path[:2] == (0, 0) else ():
            assert replayed(change.apply(answer).items[0])[1] == "kept"


@pytest.mark.parametrize(
    "text", ["1.5\n", "id,p\n007,0.25\n8,-3\n", 'step 1\n{"a": [1, 2.5]}\n', "1 2  3\n\nend\n"]
)
def test_printed_text_is_replayed_exactly(text):
    assert to_text(from_text(text)) == text
