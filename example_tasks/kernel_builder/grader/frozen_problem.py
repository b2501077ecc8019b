"""The problem: walkers that hash their way down a tree. The machine's names are here too."""

import random
from dataclasses import dataclass

from vliw import (  # noqa: F401 - builders import these from here
    ARITHMETIC,
    BASE_ADDR_TID,
    N_CORES,
    SCRATCH_SIZE,
    SLOT_LIMITS,
    VLEN,
    WORD,
    Core,
    CoreState,
    DebugInfo,
    Engine,
    Instruction,
    Machine,
    cdiv,
)

HEADER_SIZE = 7

# A stage (op1, constant, op2, shift, count) maps a to (a op1 constant) op2 (a shift count).
HASH_STAGES = [
    ("+", 0x7ED55D16, "+", "<<", 12),
    ("^", 0xC761C23C, "^", ">>", 19),
    ("+", 0x165667B1, "+", "<<", 5),
    ("+", 0xD3A2646C, "^", "<<", 9),
    ("+", 0xFD7046C5, "+", "<<", 3),
    ("^", 0xB55A4F09, "^", ">>", 16),
]


@dataclass
class Tree:
    height: int
    values: list[int]

    @staticmethod
    def generate(height, rng=random):
        return Tree(height, [rng.getrandbits(30) for _ in range(2 ** (height + 1) - 1)])


@dataclass
class Input:
    indices: list[int]
    values: list[int]
    rounds: int

    @staticmethod
    def generate(forest, batch_size, rounds, rng=random):
        return Input([0] * batch_size, [rng.getrandbits(30) for _ in range(batch_size)], rounds)


def myhash(a):
    return myhash_traced(a, {}, 0, 0)


def myhash_traced(a, trace, round_number, walker):
    """The hash of a, with the result of each stage left in `trace`."""
    for stage, (op1, constant, op2, shift, count) in enumerate(HASH_STAGES):
        a = ARITHMETIC[op2](ARITHMETIC[op1](a, constant), ARITHMETIC[shift](a, count)) & WORD
        trace[round_number, walker, "hash_stage", stage] = a
    return a


def build_mem_image(tree, walkers):
    """The memory that a program starts with."""
    n_nodes, batch_size = len(tree.values), len(walkers.values)
    sizes = [walkers.rounds, n_nodes, batch_size, tree.height]
    addresses = [HEADER_SIZE, HEADER_SIZE + n_nodes, HEADER_SIZE + n_nodes + batch_size]
    return sizes + addresses + tree.values + walkers.indices + walkers.values


def reference_kernel(tree, walkers):
    """Move the walkers through all their rounds, in place."""
    *_, mem = reference_kernel2(build_mem_image(tree, walkers))
    walkers.indices[:], walkers.values[:] = mem[mem[5] : mem[6]], mem[mem[6] :]


def reference_kernel2(mem, trace=None):
    """The same on a memory image, which it yields before the first round and after the last.

    `trace` receives the values that `debug` slots can compare with, by (round, walker, name).
    """
    trace = {} if trace is None else trace
    rounds, n_nodes, batch_size, _, tree, indices, values = mem[:HEADER_SIZE]
    yield mem
    for round_number in range(rounds):
        for walker in range(batch_size):
            index, value = mem[indices + walker], mem[values + walker]
            hashed = myhash_traced(value ^ mem[tree + index], trace, round_number, walker)
            child = 2 * index + 1 + hashed % 2
            mem[indices + walker], mem[values + walker] = child if child < n_nodes else 0, hashed
            for name, seen in [
                ("idx", index),
                ("val", value),
                ("node_val", mem[tree + index]),
                ("hashed_val", hashed),
                ("next_idx", child),
                ("wrapped_idx", mem[indices + walker]),
            ]:
                trace[round_number, walker, name] = seen
    yield mem


def run_trial(program, forest_height, batch_size, rounds, rng=random):
    """Run a program on fresh data, as grading does. Return its cycles if its values are right."""
    tree = Tree.generate(forest_height, rng)
    walkers = Input.generate(tree, batch_size, rounds, rng)
    machine = Machine(build_mem_image(tree, walkers), program)
    machine.enable_pause = machine.enable_debug = False
    machine.run()
    reference_kernel(tree, walkers)
    found = machine.mem[-batch_size:]
    wrong = [i for i, value in enumerate(walkers.values) if found[i] != value]
    assert not wrong, (
        f"{len(wrong)} of the {batch_size} final values are wrong; the first is walker {wrong[0]}'s"
    )
    return machine.cycle
