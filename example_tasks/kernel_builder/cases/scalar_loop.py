"""A slow, correct kernel in another style: scalar, with loops, and every engine but valu."""

from utils import HASH_STAGES

POINTER, END, ROUNDS, INDEX, VALUE, A, B, NODES, TREE, ONE, STAGES = range(11)


class KernelBuilder:
    def debug_info(self):
        return None

    def build_kernel(self, forest_height, n_nodes, batch_size, rounds):
        start = 7 + n_nodes + batch_size
        constants = {POINTER: start, END: start + batch_size, NODES: n_nodes, TREE: 7, ONE: 1}
        hashing = []
        for stage, (op1, constant, op2, shift, count) in enumerate(HASH_STAGES):
            at = STAGES + 2 * stage
            constants |= {at: constant, at + 1: count}
            hashing.append({"alu": [(op1, A, VALUE, at), (shift, B, VALUE, at + 1)]})
            hashing.append({"alu": [(op2, VALUE, A, B)]})
        one_round = [
            {"alu": [("+", A, INDEX, TREE), ("-", ROUNDS, ROUNDS, ONE)]},
            {"load": [("load", A, A)], "alu": [("<<", INDEX, INDEX, ONE)]},
            {"alu": [("^", VALUE, VALUE, A), ("+", INDEX, INDEX, ONE)]},
            *hashing,
            {"alu": [("&", A, VALUE, ONE)]},
            {"alu": [("+", INDEX, INDEX, A)]},
            {"alu": [("<", A, INDEX, NODES)]},
        ]
        back = ("cond_jump_rel", ROUNDS, -len(one_round) - 1)
        self.instrs = [
            *({"load": [("const", at, value)]} for at, value in constants.items()),
            {"load": [("load", VALUE, POINTER), ("const", ROUNDS, rounds)]},
            {"load": [("const", INDEX, 0)], "debug": [("compare", INDEX, object())]},
            *one_round,
            {"alu": [("*", INDEX, INDEX, A)], "flow": [back]},
            {"store": [("store", POINTER, VALUE)], "flow": [("add_imm", POINTER, POINTER, 1)]},
            {"alu": [("<", A, POINTER, END)]},
            {"flow": [("cond_jump", A, len(constants))]},
            {"flow": [("halt",)]},
            {"never run": [("so never found illegal",)]},
        ]
