"""The submission's modules, functions, classes and exceptions."""

import asyncio
import collections.abc
import copy
import dataclasses
import enum
import importlib.util
import inspect
import json
import pickle
import unittest
from unittest import mock

import pytest
import zoo.functions
from zoo import Colour, Level, Money, Pair, Point


def test_modules():
    assert zoo.functions.scale is zoo.scale and "Money" in dir(zoo) and inspect.ismodule(zoo)
    assert zoo.__doc__.startswith("A little") and not hasattr(zoo, "absent")
    assert importlib.util.find_spec("zoo.absent") is None
    with pytest.raises(ImportError):
        importlib.import_module("zoo.absent")


def test_functions():
    assert inspect.isfunction(zoo.scale) and inspect.iscoroutinefunction(zoo.slowly)
    assert (zoo.scale.__name__, zoo.scale.__doc__) == ("scale", "Multiply by the rate.")
    assert str(inspect.signature(zoo.scale)) == "(number: int, *, by=1) -> int"
    assert zoo.scale(2, by=3) == 12


def test_patching_a_module(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zoo.functions, "RATE", 5)
        patch.setitem(zoo.SETTINGS, "unit", "ft")
        assert (zoo.scale(1), zoo.unit()) == (5, "ft")
    with mock.patch("zoo.functions.scale", return_value=7) as scale:
        assert zoo.quadruple(1) == 7
    assert scale.call_args_list == [mock.call(1), mock.call(7)]
    assert (zoo.quadruple(1), zoo.unit()) == (4, "m")


def test_patching_a_class(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Money, "currency", "USD")
        patch.setattr(Money, "zero", staticmethod(lambda: 0))
        patch.setattr(Money, "__repr__", lambda self: "some money")
        assert (Money(1).currency, Money(1).zero(), repr(Money(1))) == ("USD", 0, "some money")
    assert (Money.currency, repr(Money(1).zero())) == ("EUR", "Money(0)")


def test_attributes_and_properties():
    money = Money.parse("1.5")
    money.euros += 1
    assert type(money) is Money and vars(money) == {"cents": 250}
    del money.cents
    with pytest.raises(AttributeError, match="cents"):
        _ = money.euros


def test_operators():
    assert Money(1) + Money(2) == 3 * Money(1) == 3 != Money(4)
    assert Money(1) < Money(2) <= 2 and abs(Money(1) - 3) < 5
    assert sorted({Money(2), Money(1), Money(2)}) == [Money(1), Money(2)]
    assert f"{Money(150):.2f}" == "1.50" and eval(repr(Money(5))) == Money(5)
    assert Money(1) == mock.ANY and Money(1) == pytest.approx(1)
    with pytest.raises(TypeError, match="unsupported operand"):
        Money(1) + 1


def test_an_equality_that_ignores_something():
    assert zoo.Label("Tea") == zoo.Label("TEA") == "tea" != zoo.Label("coffee")


def test_an_equality_that_builds_a_query():
    assert list(filter(zoo.Field() == 2, [1, 2, 3])) == [2]


def test_a_mapping():
    shelf = zoo.Shelf({"a": 1})
    assert isinstance(shelf, collections.abc.MutableMapping) and not isinstance(shelf, dict)
    assert shelf == {"a": 1} and "a" in shelf and "b" not in shelf and {**shelf} == {"a": 1}
    assert shelf.pop("a") == 1 and not shelf


def test_enums():
    assert list(Colour) == [Colour(1), Colour["GREEN"]] and zoo.same(Colour.RED) is Colour.RED
    assert isinstance(Colour.RED, enum.Enum) and str(Colour.RED) == "Colour.RED"
    assert Level(2) is Level.HIGH and Level.HIGH > 1 and Level.LOW.name == "LOW"


def test_data_classes_and_named_tuples():
    assert dataclasses.asdict(dataclasses.replace(Point(1), y=2)) == {"x": 1, "y": 2}
    with pytest.raises(dataclasses.FrozenInstanceError):
        Point(1).x = 2
    assert Pair(1, [2]) == (1, [2]) and Pair(1, 2)._replace(left=3).left == 3
    match Point(1, 2):
        case Point(x, y):
            assert (x, y) == (1, 2)
        case _:
            pytest.fail("no match")


def test_a_subclass_of_dict():
    row = zoo.Row(a=1)
    row.fill()
    row["b"] = 2
    assert json.dumps(row) == '{"a": 1, "filled": true, "b": 2}' and zoo.apply(len, row) == 3


def test_copies():
    shelf = zoo.Shelf({"a": [1]})
    assert copy.copy(shelf).store is shelf.store
    for twin in (copy.deepcopy(shelf), pickle.loads(pickle.dumps(shelf))):
        assert twin == shelf and twin["a"] is not shelf["a"]


def test_an_object_is_freed_when_the_check_drops_it():
    tracked = zoo.Tracked()
    assert zoo.Tracked.alive == 1
    del tracked
    assert zoo.Tracked.alive == 0


def test_generators():
    steps = zoo.countdown(5)
    assert inspect.isgenerator(steps) and (next(steps), steps.send(2), next(steps)) == (5, 2, 1)
    with pytest.raises(StopIteration) as stop:
        steps.send(None)
    assert stop.value.value == "done" and list(zoo.countdown(2)) == [2, 1]


def test_context_managers():
    log = []
    with zoo.ignoring(KeyError, log) as value:
        raise KeyError(value)
    with pytest.raises(ValueError), zoo.ignoring(KeyError, log):
        raise ValueError
    assert log == ["'inside'"]


def test_exceptions():
    with pytest.raises(zoo.ZooError, match="lion") as caught:
        raise zoo.Escaped("lion", cage=3)
    assert caught.type is zoo.Escaped and isinstance(caught.value, KeyError)
    assert (caught.value.args, caught.value.cage) == (("lion",), 3)
    with pytest.raises(LookupError) as caught:
        zoo.parse("[")
    assert caught.type is LookupError and caught.value.__cause__.pos == 1
    assert type(caught.value.__cause__) is json.JSONDecodeError
    with pytest.raises(FileNotFoundError) as caught:
        zoo.save("absent/file", "")
    assert caught.value.filename == "absent/file"
    with pytest.raises(SystemExit) as caught:
        zoo.leave(3)
    assert caught.value.code == 3


def test_coroutines():
    async def add_one(number):
        await asyncio.sleep(0)
        return number + 1

    async def main():
        async with zoo.Mailbox() as box:
            assert await asyncio.gather(box.get(), box.put("hi")) == ["hi", None]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(box.get(), 0.01)
        return box.closed, [tick async for tick in zoo.ticks(2)], await zoo.awaiting(add_one)

    assert asyncio.run(main()) == (True, [0, 1], 3)
    assert asyncio.run(zoo.slowly(4)) == 4
    with pytest.raises(ValueError, match="nothing"):
        asyncio.run(zoo.slowly(None))


@pytest.fixture(scope="module")
def five():
    return Money(5)


@pytest.mark.parametrize("cls, value", [(Money, Money(5)), (Colour, Colour.RED)])
def test_parameters_and_fixtures(cls, value, five):
    assert isinstance(value, cls) and five == 5


class TestWithUnittest(unittest.TestCase):
    scale = staticmethod(zoo.scale)

    @classmethod
    def setUpClass(cls):
        cls.money = Money(2)

    def test_assertions(self):
        for number in range(3):
            with self.subTest(number=number):
                self.assertEqual(self.scale(number), number * self.money)
        self.assertRaisesRegex(LookupError, "unreadable", zoo.parse, "")
        with self.assertWarns(DeprecationWarning), self.assertLogs("zoo", "DEBUG"):
            zoo.old()
            zoo.chatter()
