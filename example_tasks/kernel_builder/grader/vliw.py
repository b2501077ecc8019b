"""The machine: one core that runs a bundle of slots each cycle.

In each instruction, operands are scratch addresses unless they are named `literal`.
"""

import operator
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal

Engine = Literal["alu", "valu", "load", "store", "flow", "debug"]
Instruction = dict[Engine, list[tuple]]

SLOT_LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1, "debug": 64}
VLEN = 8
N_CORES = 1
SCRATCH_SIZE = 1536
BASE_ADDR_TID = 100_000  # Unused, but builders written for CORAL may import it.
WORD = 2**32 - 1
LANES = range(VLEN)
TRACE_LIMIT = 100_000


def cdiv(a, b):
    """The quotient, rounded up."""
    return -(-a // b)


ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "cdiv": cdiv,
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "<<": lambda a, b: a << b if b < 32 else 0,
    ">>": operator.rshift,
    "<": operator.lt,
    "==": operator.eq,
}


class MachineFault(Exception):
    """The program did something that the machine does not allow."""


class CoreState(Enum):
    RUNNING = 1
    PAUSED = 2
    STOPPED = 3


@dataclass
class Core:
    id: int
    scratch: list[int]
    trace_buf: list[int] = field(default_factory=list)
    pc: int = 0
    state: CoreState = CoreState.RUNNING


@dataclass
class DebugInfo:
    """Names for scratch, as `{address: (name, length)}`. Grading does not use them."""

    scratch_map: dict[int, tuple[str, int]] = field(default_factory=dict)


class Machine:
    """Runs a program on a copy of the memory. Grading turns `pause` and `debug` slots off."""

    def __init__(
        self,
        mem_dump,
        program,
        debug_info=None,
        n_cores=N_CORES,
        scratch_size=SCRATCH_SIZE,
        trace=False,  # Accepted for builders written for CORAL; no trace file is written.
        value_trace=None,
    ):
        if n_cores != N_CORES:
            raise ValueError("This machine has one core")
        self.mem = list(mem_dump)
        self.program = program
        self.debug_info = debug_info
        self.value_trace = {} if value_trace is None else value_trace
        self.core = Core(0, [0] * scratch_size)
        self.cores = [self.core]
        self.cycle = 0
        self.enable_pause = True
        self.enable_debug = True

    def run(self):
        """Run to a `halt`, a `pause` or the end of the program."""
        core = self.core
        if core.state is CoreState.PAUSED:
            core.state = CoreState.RUNNING
        while core.state is CoreState.RUNNING:
            if core.pc >= len(self.program):
                core.state = CoreState.STOPPED
            elif core.pc < -len(self.program):
                raise MachineFault(f"the jump to {core.pc} lands before the program")
            else:
                position = core.pc
                core.pc += 1
                try:
                    self._step(self.program[position])
                except MachineFault as fault:
                    raise MachineFault(f"bundle {position}: {fault}") from None

    def _step(self, bundle):
        if not isinstance(bundle, dict):
            raise MachineFault(f"a bundle must be a dict, not {bundle!r:.80}")
        writes = []
        for engine, slots in bundle.items():
            if engine == "debug" and not self.enable_debug:
                continue
            _check_slots(engine, slots)
            writes += [(engine, slot, self._execute(engine, slot)) for slot in slots]
        for engine, slot, (start, values) in writes:
            words = self.mem if engine == "store" else self.core.scratch
            try:
                for i, value in enumerate(values):
                    words[start + i] = value & WORD
            except IndexError:
                raise MachineFault(f"{engine} slot {slot!r:.80} writes past the end") from None
        if any(engine != "debug" for engine in bundle):
            self.cycle += 1

    def _execute(self, engine, slot):
        """What the slot writes: the first address, and the words from there on."""
        if not isinstance(slot, tuple | list) or not slot or not isinstance(slot[0], str):
            cause = "is not a tuple that starts with an opcode"
        elif engine != "debug" and not all(isinstance(operand, int) for operand in slot[1:]):
            cause = "has an operand that is not an integer"
        else:
            try:
                write = getattr(self, f"_{engine}")(slot, self.core.scratch)
            except IndexError:
                cause = "reads past the end"
            except ZeroDivisionError:
                cause = "divides by zero"
            else:
                if write is not None:
                    return write
                cause = "has an unknown opcode or the wrong number of operands"
        raise MachineFault(f"{engine} slot {slot!r:.80} {cause}")

    # Each engine gets a slot and the scratch, and returns None for a slot that it does not know.

    def _alu(self, slot, s):
        match slot:
            case (op, dest, a, b) if op in ARITHMETIC:
                return dest, [ARITHMETIC[op](s[a], s[b])]
        return None

    def _valu(self, slot, s):
        match slot:
            case (op, dest, a, b) if op in ARITHMETIC:
                function = ARITHMETIC[op]
                return dest, [function(s[a + i], s[b + i]) for i in LANES]
            case ("vbroadcast", dest, source):
                return dest, [s[source]] * VLEN
            case ("multiply_add", dest, a, b, c):
                return dest, [s[a + i] * s[b + i] + s[c + i] for i in LANES]
        return None

    def _load(self, slot, s):
        match slot:
            case ("load", dest, pointer):
                return dest, [self.mem[s[pointer]]]
            case ("load_offset", dest, pointer, literal):
                return dest + literal, [self.mem[s[pointer + literal]]]
            case ("vload", dest, pointer):
                return dest, [self.mem[s[pointer] + i] for i in LANES]
            case ("const", dest, literal):
                return dest, [literal]
        return None

    def _store(self, slot, s):
        match slot:
            case ("store", pointer, source):
                return s[pointer], [s[source]]
            case ("vstore", pointer, source):
                return s[pointer], [s[source + i] for i in LANES]
        return None

    def _flow(self, slot, s):
        core = self.core
        match slot:
            case ("select", dest, condition, a, b):
                return dest, [s[a] if s[condition] else s[b]]
            case ("vselect", dest, condition, a, b):
                return dest, [s[a + i] if s[condition + i] else s[b + i] for i in LANES]
            case ("add_imm", dest, a, literal):
                return dest, [s[a] + literal]
            case ("coreid", dest):
                return dest, [core.id]
            case ("halt",):
                core.state = CoreState.STOPPED
            case ("pause",):
                core.state = CoreState.PAUSED if self.enable_pause else core.state
            case ("trace_write", source):
                core.trace_buf.append(s[source])
                del core.trace_buf[TRACE_LIMIT:]
            case ("jump", literal):
                core.pc = literal
            case ("jump_indirect", pointer):
                core.pc = s[pointer]
            case ("cond_jump", condition, literal):
                core.pc = literal if s[condition] else core.pc
            case ("cond_jump_rel", condition, literal):  # counted from the next bundle
                core.pc += literal if s[condition] else 0
            case _:
                return None
        return 0, []

    def _debug(self, slot, s):
        match slot:
            case ("compare", address, key):
                self._compare(address, [key])
            case ("vcompare", address, keys):
                self._compare(address, keys)
        return 0, []

    def _compare(self, start, keys):
        for address, key in enumerate(keys, start):
            found, expected = self.core.scratch[address], self.value_trace[key]
            if found != expected:
                raise MachineFault(f"scratch[{address}] is {found}, but {key} is {expected}")


def _check_slots(engine, slots):
    if engine not in SLOT_LIMITS:
        raise MachineFault(f"{engine!r:.80} is no engine; there are {', '.join(SLOT_LIMITS)}")
    if not isinstance(slots, list | tuple):
        raise MachineFault(f"the slots of {engine} must be a list, not {slots!r:.80}")
    if engine != "debug" and len(slots) > SLOT_LIMITS[engine]:
        raise MachineFault(f"{len(slots)} {engine} slots, but the limit is {SLOT_LIMITS[engine]}")
