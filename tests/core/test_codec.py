"""Values survive `call()` both ways, and no bytes can harm the decoder."""

import collections
import enum
import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from pytest_coral.sdk.coral.codec.stream import LENGTH, CodecError
from pytest_coral.sdk.coral.codec.values import decode, encode
from pytest_coral.sdk.coral.sandbox.conversation import Conversation
from pytest_coral.sdk.coral.sandbox.local import local_runner

texts = st.text(st.characters(exclude_categories=()))
atoms = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts | st.binary()
keys = atoms | st.tuples(atoms, atoms) | st.frozensets(st.integers(), max_size=3)
dtypes = npst.scalar_dtypes() | npst.unicode_string_dtypes() | npst.byte_string_dtypes()
arrays = npst.arrays(dtypes, npst.array_shapes(min_dims=0, min_side=0, max_side=3))
leaves = (
    atoms
    | st.sampled_from([math.nan, -0.0, -(2**63) - 1, 1 - 2j])
    | st.lists(st.floats(), min_size=17, max_size=20)
    | st.lists(st.integers(), min_size=17, max_size=20)
    | st.integers(0, 5000).map(lambda digits: -(10**digits))
    | arrays
    | arrays.map(lambda a: a.T[..., ::2] if a.ndim else a[()])
)
values = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(keys, inner, max_size=4)
        | st.sets(keys, max_size=4)
    ),
    max_leaves=8,
)
FRAME = pd.DataFrame(
    {
        "n": [1, 2],
        "text": ["a", None],
        "mixed": [1, "b"],
        "kind": pd.Categorical(["y", "x"], ["y", "x"], ordered=True),
        "maybe": pd.array([None, 2], "Int64"),
        "when": pd.to_datetime(["2020-01-01", None]).tz_localize("Europe/Paris"),
    }
)


def same(a, b):
    if type(a) is not type(b):
        return False
    if isinstance(a, (np.ndarray, np.generic)):
        return (a.dtype, a.shape) == (b.dtype, b.shape) and repr(a.tolist()) == repr(b.tolist())
    if isinstance(a, dict):
        return same(list(a.items()), list(b.items()))
    if isinstance(a, (list, tuple)):
        return len(a) == len(b) and all(map(same, a, b))
    return repr(a) == repr(b) if isinstance(a, float) else a == b


def to_bytes(value):
    return bytearray(b"".join(encode(value)))


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    (folder / "echo.py").write_text("def echo(value): return value")
    with local_runner(str(folder), None) as runner:
        conversation = Conversation(runner.launches, "echo.py", live=True)
        yield lambda value: conversation.call("echo", [value], {})
        conversation.close()


@settings(max_examples=200)
@given(values)
def test_values_survive_both_ways(echo, value):
    assert same(echo(value), value)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.iloc[:0],
        FRAME[[]],
        FRAME.set_index(["n", "kind"]),
        FRAME[["n", "n"]].T,
        pd.DataFrame(),
    ],
)
def test_frames_survive(echo, frame):
    pd.testing.assert_frame_equal(echo(frame), frame)


def test_larger_and_odder_values(echo):
    large = echo(np.arange(3_000_000.0))
    large[0] = 1
    assert (large[-1], large.flags.aligned) == (2_999_999, True)
    pd.testing.assert_series_equal(echo(FRAME["text"]), FRAME["text"])
    for array in (
        np.array([(1, [2.0, 3.0])], [("a", "i4"), ("b", "f4", 2)]),
        np.array([[1, "a"]], object),
    ):
        assert same(echo(array), array)
    point, level = collections.namedtuple("Point", "x")(1), enum.IntEnum("Level", "LOW").LOW
    assert same(echo([point, level, collections.Counter("a")]), [(1,), 1, {"a": 1}])


@settings(max_examples=400)
@given(
    values | st.just(FRAME),
    st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), max_size=3),
    st.integers(0, 3),
)
def test_damaged_bytes_give_a_value_or_a_refusal(value, changes, cut):
    data = to_bytes(value)
    for place, byte in changes:
        data[place % len(data)] = byte
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            decoded = decode(memoryview(data[: len(data) - cut]))
        except CodecError:
            return
    assert to_bytes(decoded), "whatever decodes is plain data"


def described(*description, data=b""):
    head = b"A" + to_bytes(description) + LENGTH.pack(len(data))
    return head + bytes(-len(head) % 16) + data


@pytest.mark.parametrize(
    "data",
    [
        (b"l" + LENGTH.pack(1)) * 100_000 + b"N",
        b"l" + LENGTH.pack(2**62),
        b"s" + LENGTH.pack(2**62),
        b"e" + to_bytes([n * (2**61 - 1) for n in range(50_000)])[1:],
        described("array", (1,), False, "|O", data=bytes(8)),
        described("array", (2**29, 2**29, 0), False, "<f8"),
        described("array", (1,), False, "<M8[0s]", data=bytes(8)),
        described("array", (1,), False, "<U1", data=b"\xff" * 4),
        described("array", (1,), False, "|b1", data=b"\x07"),
        described(
            "series", [(None, ("zoned", np.zeros(0, "M8[s]"), "dateutil//etc/passwd"))], None, ()
        ),
        b"\x80\x04cos\nsystem\n.",
    ],
    ids=range(11),
)
def test_hostile_bytes_are_refused(data):
    with pytest.raises(CodecError):
        decode(memoryview(data))
