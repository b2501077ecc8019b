"""Values, and the surroundings that a check shares with the code that it tests."""

import argparse
import collections
import datetime
import decimal
import fractions
import http
import io
import ipaddress
import logging
import math
import pathlib
import re
import tempfile
import uuid
import warnings

import numpy
import pytest
import zoo

VALUES = [
    *(None, True, 2**200, -(2**63), 0.1, math.inf, 1j, "\ud800é", b"\xff", bytearray(b"a"), ...),
    *([1, (2, {3: {4}})], frozenset({1}), range(1, 9, 2), slice(1, None), int, ValueError, len),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), uuid.UUID(int=5), re.compile("a", re.I)),
    *(datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), datetime.timedelta(1), datetime.time(3)),
    *(collections.OrderedDict(a=1), collections.Counter("aab"), collections.deque([1], 3)),
    *(collections.defaultdict(list, a=[1]), pathlib.Path("a/b"), argparse.Namespace(a=1)),
    *(ipaddress.ip_network("10.0.0.0/8"), http.HTTPStatus.OK, numpy.float32(2), list[int]),
]


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_comes_back_equal_and_of_its_type(value):
    (back,) = zoo.copy_of(value)
    assert back == value and type(back) is type(value)
    assert zoo.kind(value) == type(value).__name__
    assert zoo.same(value) is value


def test_containers_that_loop_or_nest_deeply():
    loop, deep = [], []
    loop.append(loop)
    for _ in range(500):
        deep = [deep]
    assert zoo.copy_of(loop)[0][0] is loop and zoo.copy_of(deep)[0] is deep


def test_arguments_change_in_place():
    first = [2, 1]
    rows = [first, [4, 3]]
    assert zoo.sort_rows(rows) is None
    assert rows == [[1, 2], [3, 4]] and rows[0] is first


def test_a_large_argument_changes_in_place():
    rows = [list(range(50_000, 0, -1))]
    zoo.sort_rows(rows)
    assert rows[0][:2] == [1, 2]


def test_an_array_changes_in_place():
    array = numpy.arange(6.0).reshape(2, 3)
    zoo.double_in_place(array)
    assert array.tolist() == [[0, 2, 4], [6, 8, 10]]


def test_a_container_that_the_submission_keeps_stays_one_container():
    store = {}
    shelf = zoo.Shelf(store)
    shelf["a"] = 1
    store["b"] = 2
    shelf.store["c"] = 3
    assert store == dict(shelf) == {"a": 1, "b": 2, "c": 3} and shelf.store is store


def test_printed_output_and_input(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Ada\n"))
    zoo.greet()
    assert capsys.readouterr() == ("Hello, Ada.\n", "done\n")
    monkeypatch.setattr("builtins.input", lambda: "Bo")
    zoo.greet()
    assert capsys.readouterr().out == "Hello, Bo.\n"


def test_warnings():
    with pytest.warns(DeprecationWarning, match="use new") as caught:
        zoo.old()
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(zoo.ZooWarning):
        zoo.apply(warnings.warn, "careful", zoo.ZooWarning)
    with warnings.catch_warnings(action="error"), pytest.raises(DeprecationWarning):
        zoo.old()


def test_log_records(caplog):
    zoo.chatter()
    with caplog.at_level(logging.DEBUG, "zoo"):
        zoo.chatter()
    assert caplog.record_tuples == [("zoo", logging.DEBUG, "3 animals")]


def test_temporary_files(tmp_path, tmpdir, monkeypatch):
    zoo.save(tmp_path / "a", "1")
    zoo.save(tmpdir.join("b"), "2")
    monkeypatch.chdir(tmp_path)
    zoo.save("c", "3")
    assert [(tmp_path / name).read_text() for name in "abc"] == ["1", "2", "3"]
    with tempfile.NamedTemporaryFile("r") as file:
        zoo.save(file.name, "4")
        assert file.read() == "4"


def test_variables_and_the_clock(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("ZOO", "open")
        patch.setattr("time.time", lambda: 5)
        assert (zoo.variable("ZOO"), zoo.now()) == ("open", 5)
    assert zoo.variable("ZOO") is None and zoo.now() > 5
