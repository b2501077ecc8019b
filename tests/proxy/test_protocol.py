"""The worker's end of the protocol, against a sandbox that sends anything at all."""

import json
import struct
import sys
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_coral import open_task
from pytest_coral.sdk.coral.proxy import containers, names, values
from pytest_coral.sdk.coral.proxy.client import Client
from pytest_coral.sdk.coral.proxy.exceptions import ProxyFailure, submission_frames
from pytest_coral.sdk.coral.proxy.operations import OPERATIONS
from tests.project import TIME_LIMITS
from tests.proxy.tasks import messages, outcomes, write_task


class ScriptedSandbox:
    """Sends these chunks, whatever it is asked, and then ends."""

    workspace, is_muted = "/nowhere", False

    def __init__(self, chunks):
        self.chunks, self.heard = list(chunks), b""

    def send(self, data):
        self.heard += data

    def receive(self):
        return self.chunks.pop(0) if self.chunks else b""

    def after_call(self):
        pass

    def stop(self):
        return "ended"


class Given:
    public = 1

    def __init__(self):
        self._private = "CANARY"

    def method(self, *args, default="CANARY"):
        return args


def frame(fields):
    data = json.dumps(fields).encode()
    return struct.pack("<I", len(data)) + data


def message(kind, *values, table=(), events=()):
    return frame([0, False, 0, kind, list(values), list(events), list(table), [], []])


def converse(chunks):
    """What a call gives or raises. Whatever was sent, the worker has given nothing away."""
    sandbox, given = ScriptedSandbox(chunks), Given()
    client = Client(lambda: sandbox)
    try:
        with warnings.catch_warnings(action="ignore"):
            result = client.request("call", None, (given, given.method, Given, [1]), ())
    except BaseException as error:
        assert isinstance(error, ProxyFailure) or submission_frames(error) is not None, repr(error)
        assert not isinstance(error, KeyboardInterrupt | pytest.skip.Exception)
        result = error
    assert b"CANARY" not in sandbox.heard and given._private == "CANARY"
    assert Given.method.__name__ == "method" and "method" not in vars(given)
    assert "this" not in sys.modules
    return result


WORDS = st.sampled_from(
    [
        "__globals__",
        "__class__",
        "__dict__",
        "__init__",
        "__defaults__",
        "__self__",
        "__func__",
        "__getattribute__",
        "mro",
        "__setattr__",
        "__reduce__",
        "_private",
        "public",
        "method",
        "this",
        "s",
        "builtins",
        "eval",
        "os",
        "system",
        "Skipped",
        "warning",
        "log",
        "KeyboardInterrupt",
        "ValueError",
        "UserWarning",
        "_pytest.outcomes",
        "dict",
        "type",
        "Mapping",
        "ff",
    ]
)
NUMBERS = st.integers(-2, 7)
SCALARS = st.none() | st.booleans() | NUMBERS | st.integers() | st.floats() | WORDS
TAGS = [
    "tuple",
    "tuple",
    "yours",
    "yours",
    "link",
    "name",
    "class",
    "module",
    "global",
    "object",
    "error",
    "coroutine",
    "array",
]
TAGS += [*values.VALUE_TYPES, *containers.CONTAINER_TYPES]
HANDLES = st.tuples(st.sampled_from(["yours", "link", "class"]), NUMBERS).map(list)
CLASSES = st.tuples(st.just("class"), NUMBERS, WORDS, WORDS).map(list)
NAMED = st.tuples(st.just("name"), WORDS).map(list)
VALUES = st.recursive(
    SCALARS | HANDLES | CLASSES | NAMED,
    lambda inner: st.builds(
        lambda t, p: [t, *p], st.sampled_from(TAGS), st.lists(inner, max_size=5)
    ),
    max_leaves=8,
)
TABLES = st.lists(st.tuples(NUMBERS, VALUES, st.lists(VALUES, max_size=2)).map(list), max_size=2)
KINDS = st.sampled_from(["return", "raise", "argument", "vars", "describe", *OPERATIONS])
EMPTY = ["tuple"]


@st.composite
def requests(draw):
    """Well-formed, so that they get as far as the rules of access."""
    target, owner = (["yours", draw(st.integers(1, 5))] for _ in range(2))
    name, args = draw(WORDS), ["tuple", *draw(st.lists(WORDS | NUMBERS, max_size=2))]
    shapes = [("getattr", target, name), ("setattr", target, name, 1), ("replace", target, name)]
    shapes += [("special", owner, name, target, args, EMPTY), ("call", target, args, EMPTY)]
    shapes += [(kind, target) for kind in ("vars", "dir", "signature", "copy", "deepcopy")]
    shapes += [("member", owner, name, target), ("describe", target[1]), ("metaclass", owner, name)]
    return message(*draw(st.sampled_from(shapes)))


@st.composite
def any_messages(draw):
    found, events = (
        draw(st.lists(VALUES, min_size=1, max_size=3)),
        draw(st.lists(VALUES, max_size=1)),
    )
    return message(draw(KINDS), *found, table=draw(st.just([]) | TABLES), events=events)


@settings(max_examples=200)
@given(VALUES, st.just([]) | TABLES, st.sampled_from(["return", "raise"]))
def test_any_reply(value, table, kind):
    converse([message(kind, value, table=table)])


@settings(max_examples=150)
@given(st.lists(requests() | any_messages(), max_size=6))
def test_any_conversation(chunks):
    converse(chunks)


def description(*members, bases=()):
    parts = [["tuple", "C", "C", "m"], None, ["tuple", *bases], ["tuple", *members]]
    return message("return", ["tuple", *parts, EMPTY, EMPTY, EMPTY, None, False])


GOOD = b"".join(
    [
        message("getattr", ["yours", 1], "public"),
        message("return", ["link", -1], table=[[-1, ["dict"], ["a", ["object", 1, ["class", 2]]]]]),
        description("size", bases=[["name", "Mapping"]]),
    ]
)


def test_a_well_formed_conversation_is_understood():
    assert type(converse([GOOD])["a"]).__name__ == "C"


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(GOOD) - 1), st.integers(0, 255)), max_size=3))
def test_damaged_bytes(changes):
    data = bytearray(GOOD)
    for place, byte in changes:
        data[place] = byte
    converse([bytes(data)])


def test_a_class_cannot_bring_hooks_into_the_worker():
    hooks = ("__del__", "__init_subclass__", "__slots__", "__getattr__", "__classcell__")
    cls = converse([message("return", ["class", 1]), description("size", *hooks)])
    assert "size" in vars(cls) and not vars(cls).keys() & hooks


def test_every_name_that_the_sandbox_may_use_exists():
    assert all(names.name_of(names.find(name)) == name for name in names._MODULES)


DEEP = b"[" * 100_000 + b"]" * 100_000
REFUSED = {
    "a length over the limit": struct.pack("<I", 2**31),
    "deep JSON": struct.pack("<I", len(DEEP)) + DEEP,
    "a deep value": message("return", json.loads('["tuple",' * 150 + "1" + "]" * 150)),
    "a long integer": message("return", 10**2000),
    "a JSON object": message("return", {"a": 1}),
    "a name that is not listed": message("return", ["name", "eval"]),
    "a global": message("return", ["global", 1, "os", "system"]),
    "a module of the worker": message("return", ["module", "os"]),
    "huge bytes": message("return", ["link", -1], table=[[-1, ["bytearray"], [10**12]]]),
    "content for a check's object": message("return", 1, table=[[-1, ["yours", 1], []]]),
    "a check's class as a base": message("return", ["class", 1])
    + description(bases=[["yours", 2]]),
    "raising what is no exception": message("raise", 1),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_out_of_bounds_is_refused(case):
    result = converse([REFUSED[case]])
    assert isinstance(result, ProxyFailure) and "exchange with the submission failed" in str(result)


TESTS = "import solution\ndef test_bad(): solution.bad(lambda: 1)\ndef test_next(): solution.good()"
SEED = "import os, sys, time\ndef good(): pass\ndef bad(callback):\n    {}"


def test_breaking_the_protocol_fails_one_check(project):
    with open_task(write_task(project, TESTS)) as task:
        for statement in [
            r"os.write(3, b'\x03\0\0\0abc')",
            r"os.write(3, b'\xff' * 4)",
            "os.close(3); time.sleep(1000)",
            "return 'x' * 70_000_000",
        ]:
            result = task.grade(project.write("solution.py", SEED.format(statement)))
            assert outcomes(result) == {"test_bad": "failed", "test_next": "passed"}, statement
        assert "over the limit of 64 MiB" in messages(result)["test_bad"]


def test_a_flood_or_a_stall_fails_within_the_deadline(project):
    task = write_task(project, TESTS, limits={"output": "1MB"})
    with open_task(task) as opened:
        flood = project.write("solution.py", SEED.format("while True: print('x' * 999)"))
        assert opened.grade(flood).reason == "limit"
    with open_task(task, timeout=TIME_LIMITS[0]) as opened:
        for statement in ["while True: callback()", r"os.write(3, b'\x09\0\0\0['); time.sleep(99)"]:
            result = opened.grade(project.write("solution.py", SEED.format(statement)))
            assert (result.reason, result.fault) == ("timeout", "submission")
