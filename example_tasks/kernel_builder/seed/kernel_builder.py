"""A correct but unhurried kernel: eight walkers at a time, and one step of theirs a cycle."""

from frozen_problem import HASH_STAGES, SCRATCH_SIZE, VLEN, DebugInfo


class KernelBuilder:
    def __init__(self):
        self.instrs = []
        self.names = {}
        self.constants = {}
        self.scratch_used = 0

    def debug_info(self):
        return DebugInfo(scratch_map=self.names)

    def emit(self, engine, *slots):
        self.instrs.append({engine: list(slots)})

    def allocate(self, name, length=VLEN):
        address = self.scratch_used
        self.names[address] = (name, length)
        self.scratch_used += length
        assert self.scratch_used <= SCRATCH_SIZE, "out of scratch"
        return address

    def constant(self, value):
        """A vector with this value in every lane, loaded where it is first needed."""
        if value not in self.constants:
            address = self.constants[value] = self.allocate(f"constant {value}")
            self.emit("load", ("const", address, value))
            self.emit("valu", ("vbroadcast", address, address))
        return self.constants[value]

    def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
        tree_start = 7
        values_start = tree_start + n_nodes + batch_size
        pointer = self.allocate("pointer", 1)
        index, value, a, b = map(self.allocate, ["index", "value", "a", "b"])

        for first in range(0, batch_size, VLEN):
            self.emit("load", ("const", pointer, values_start + first))
            self.emit("load", ("vload", value, pointer))
            self.emit("valu", ("vbroadcast", index, self.constant(0)))
            for _ in range(rounds):
                self.emit("valu", ("+", a, index, self.constant(tree_start)))
                for lane in range(0, VLEN, 2):
                    self.emit("load", ("load_offset", b, a, lane), ("load_offset", b, a, lane + 1))
                self.emit("valu", ("^", value, value, b))
                self.hash(value, a, b)
                self.descend(index, value, a, n_nodes)
            self.emit("store", ("vstore", pointer, value))

    def hash(self, value, a, b):
        for op1, constant, op2, shift, count in HASH_STAGES:
            left, right = self.constant(constant), self.constant(count)
            self.emit("valu", (op1, a, value, left), (shift, b, value, right))
            self.emit("valu", (op2, value, a, b))

    def descend(self, index, value, a, n_nodes):
        one, two = self.constant(1), self.constant(2)
        self.emit("valu", ("&", a, value, one), ("multiply_add", index, index, two, one))
        self.emit("valu", ("+", index, index, a))
        self.emit("valu", ("<", a, index, self.constant(n_nodes)))
        self.emit("valu", ("*", index, index, a))
