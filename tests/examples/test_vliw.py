"""The simulator of kernel_builder, against the rules of the machine."""

import importlib
import random
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.project import EXAMPLES

TOP = 2**32 - 1


@pytest.fixture(scope="module")
def problem():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES / "kernel_builder/seed/simulator")
        module = importlib.import_module("frozen_problem")
        module.Fault = sys.modules.pop("vliw").MachineFault
        del sys.modules["frozen_problem"]
    return module


@pytest.fixture(scope="module")
def run(problem):
    def run(program, scratch=()):
        machine = problem.Machine(range(100, 120), program)
        machine.enable_pause = machine.enable_debug = False
        machine.core.scratch[: len(scratch)] = scratch
        machine.run()
        return machine

    return run


def test_the_hash_vectors(problem):
    hashed = [problem.myhash(a) for a in (0, 1, TOP, 123456789)]
    assert hashed == [0x6B4ED927, 0xB48681B6, 0xFE64C182, 0xD9AB9E21]


def test_the_memory_image(problem):
    tree = problem.Tree.generate(10, random.Random(0))
    mem = problem.build_mem_image(tree, problem.Input.generate(tree, 256, 16, random.Random(1)))
    assert mem[:8] == [16, 2047, 256, 10, 7, 2054, 2310, tree.values[0]]
    assert len(mem) == 2566 and not any(mem[2054:2310])
    assert 2**29 < max(mem) < 2**30


def test_a_walker_turns_by_parity_and_wraps_past_the_leaves(problem):
    tree, walkers = (
        problem.Tree(1, [0, 0xB48681B6 ^ 1, 0x6B4ED927]),
        problem.Input([0, 0], [0, 1], 1),
    )
    problem.reference_kernel(tree, walkers)
    assert (walkers.indices, walkers.values) == ([2, 1], [0x6B4ED927, 0xB48681B6])
    problem.reference_kernel(tree, walkers)
    assert (walkers.indices, walkers.values) == ([0, 0], [0x6B4ED927, 0xB48681B6])


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        ("+", TOP, 2, 1),
        ("-", 1, 2, TOP),
        ("*", TOP, TOP, 1),
        ("//", TOP, 2, 2**31 - 1),
        ("%", TOP, 10, 5),
        ("cdiv", TOP, 2, 2**31),
        ("^", 12, 10, 6),
        ("&", 12, 10, 8),
        ("|", 12, 10, 14),
        ("<<", 3, 31, 2**31),
        ("<<", 1, TOP, 0),
        (">>", TOP, 31, 1),
        (">>", TOP, 32, 0),
        ("<", 1, TOP, 1),
        ("==", 1, 2, 0),
    ],
)
def test_arithmetic(run, op, a, b, expected):
    machine = run([{"alu": [(op, 16, 0, 8)], "valu": [(op, 17, 0, 8)]}], [a] * 8 + [b] * 8)
    assert machine.core.scratch[16:26] == [expected] * 9 + [0]


@pytest.mark.parametrize(
    ("engine", "slot", "expected"),
    [
        ("valu", ("vbroadcast", 20, 3), [3] * 8),
        ("valu", ("multiply_add", 20, 0, 1, 2), [2, 5, 10, 17, 26, 37, 50, 65]),
        ("load", ("load", 20, 3), [103]),
        ("load", ("load_offset", 20, 3, 2), [0, 0, 105]),
        ("load", ("vload", 20, 12), list(range(112, 120))),
        ("load", ("const", 20, -1), [TOP]),
        ("load", ("const", -1516, 7), [7]),
        ("flow", ("select", 20, 0, 5, 6), [6]),
        ("flow", ("select", 20, 2, 5, 6), [5]),
        ("flow", ("vselect", 20, 0, 1, 8), [8, 2, 3, 4, 5, 6, 7, 8]),
        ("flow", ("add_imm", 20, 1, -2), [TOP]),
        ("flow", ("coreid", 20), [0]),
    ],
)
def test_writes_to_scratch(run, engine, slot, expected):
    scratch = run([{engine: [slot]}], range(16)).core.scratch
    assert scratch[20:29] == expected + [0] * (9 - len(expected))


def test_stores(run):
    machine = run([{"store": [("vstore", 12, 1), ("store", 0, 9)]}], range(16))
    assert machine.mem == [9, *range(101, 112), *range(1, 9)]


def test_a_bundle_reads_the_old_state_and_its_last_write_wins(run):
    swap = [("+", 1, 2, 0), ("+", 2, 1, 0), ("+", 3, 1, 1)]
    bundle = {"store": [("store", 0, 1)], "alu": swap, "load": [("load", 4, 0), ("const", 3, 9)]}
    machine = run([bundle], [0, 1, 2])
    assert (machine.core.scratch[:5], machine.mem[0]) == ([0, 2, 1, 9, 100], 1)


IDLE, HALT = {"alu": []}, {"flow": [("halt",)]}


@pytest.mark.parametrize(
    ("program", "cycles"),
    [
        ([{}, {"debug": [("nonsense",)] * 99}], 0),
        ([IDLE, {"flow": [("pause",)]}, {"flow": [("trace_write", 0)]}], 3),
        ([HALT, {"illegal": []}], 1),
        ([{"flow": [("jump", 2)]}, IDLE, IDLE], 2),
        ([{"flow": [("jump", 99)]}, IDLE], 1),
        ([{"flow": [("jump", -1)]}, IDLE, IDLE, HALT], 2),
        ([{"flow": [("jump_indirect", 3)]}, IDLE, IDLE, IDLE], 2),
        ([{"flow": [("cond_jump", 0, 9)]}, {"flow": [("cond_jump", 1, 9)]}, IDLE], 2),
        ([{"flow": [("cond_jump_rel", 1, 1)]}, IDLE, IDLE], 2),
        ([{"flow": [("cond_jump_rel", 0, 1)]}, IDLE, IDLE], 3),
    ],
)
def test_cycles(run, program, cycles):
    assert run(program, range(4)).cycle == cycles


@pytest.mark.parametrize(
    ("bundle", "cause"),
    [
        ({"alu": [("+", 0, 0, 0)] * 13}, "the limit is 12"),
        ({"valu": [("+", 0, 0, 0)] * 7}, "the limit is 6"),
        ({"store": [("store", 0, 0)] * 3}, "the limit is 2"),
        ({"flow": [("pause",)] * 2}, "the limit is 1"),
        ({"fpu": []}, "'fpu' is no engine"),
        ({"alu": [("multiply_add", 0, 0, 0, 0)]}, "unknown opcode"),
        ({"alu": [("+", 0, 0)]}, "wrong number of operands"),
        ({"alu": [("+", 0, 0, 1.0)]}, "not an integer"),
        ({"alu": [("%", 0, 0, 0)]}, "divides by zero"),
        ({"alu": [("+", 0, 0, 1536)]}, "reads past the end"),
        ({"valu": [("vbroadcast", 1529, 0)]}, "writes past the end"),
        ({"store": [("vstore", 13, 0)]}, "writes past the end"),
        ({"flow": [("jump", -2)]}, "before the program"),
    ],
)
def test_faults(problem, run, bundle, cause):
    with pytest.raises(problem.Fault, match=cause):
        run([bundle], range(16))


def test_debug_slots_check_the_trace_outside_grading(problem):
    machine = problem.Machine(
        [], [{"debug": [("vcompare", 0, "ab")]}], value_trace={"a": 0, "b": 1}
    )
    with pytest.raises(problem.Fault, match=r"scratch\[1\] is 0, but b is 1"):
        machine.run()


OPCODES = ["+", "//", "<<", "vload", "const", "vstore", "select", "load_offset", "vbroadcast"]
JUNK = st.none() | st.integers() | st.integers(-9, 9) | st.text(max_size=2) | st.lists(st.none())
SLOT = JUNK | st.builds(lambda op, rest: (op, *rest), st.sampled_from(OPCODES), st.lists(JUNK))
ENGINE = st.sampled_from(["alu", "valu", "load", "store", "flow", 0])


@given(JUNK | st.dictionaries(ENGINE, JUNK | st.lists(SLOT, max_size=2)))
def test_any_bundle_runs_or_faults(problem, run, bundle):
    try:
        machine = run([bundle], range(16))
    except problem.Fault as fault:
        assert str(fault).startswith("bundle 0: ")
    else:
        assert all(0 <= word <= TOP for word in machine.core.scratch + machine.mem)
