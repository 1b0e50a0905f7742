"""Executes instructions on values that may be unknown.

Only what compilers use for addresses and loop counts is worked out. Any other instruction gives an
unknown result, which can make a bound looser or impossible, but never too low.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from capstone import arm_const as arm

from rbfhil.cost.timing import LOADS, PC, SP, STORES, Instruction, core_register

Value = int | None
"""A word, or None if it depends on the sample or on what the model has learned."""
Flag = bool | None
_WORD = 0xFFFF_FFFF
_UNKNOWN_FLAGS: tuple[Flag, ...] = (None,) * 4


@dataclass
class State:
    """What some paths through a program have in common, and the most that any of them cost."""

    registers: list[Value]
    constant: Callable[[int], Value]
    """The word at an address that nothing writes, if it is known."""
    flags: tuple[Flag, ...] = _UNKNOWN_FLAGS
    """N, Z, C and V."""
    memory: dict[int, int] = field(default_factory=dict)
    """The known words that have been written."""
    cycles: int = 0
    loose_bytes: dict[int, int] = field(default_factory=dict)
    """The known bytes of words that were written in parts."""

    def copy(self) -> "State":
        registers, memory = self.registers.copy(), self.memory.copy()
        loose_bytes = self.loose_bytes.copy()
        return State(registers, self.constant, self.flags, memory, self.cycles, loose_bytes)

    def contradicts(self, other: "State") -> bool:
        """Whether a place is known in both and differs, as a counter does between two rounds."""
        for mine, theirs in zip(self.registers, other.registers, strict=True):
            if mine != theirs and mine is not None and theirs is not None:
                return True
        stack = self.registers[SP] or 0  # Counters lie nowhere else.
        words = self.memory.items()
        return any(other.memory.get(at, word) != word for at, word in words if at >= stack)

    def absorb(self, other: "State") -> None:
        """Stand for the other's paths too."""
        if self.registers != other.registers:
            pairs = zip(self.registers, other.registers, strict=True)
            self.registers = [mine if mine == theirs else None for mine, theirs in pairs]
        if self.flags != other.flags:
            self.flags = _UNKNOWN_FLAGS
        if self.memory != other.memory:
            self.memory = dict(self.memory.items() & other.memory.items())
        if self.loose_bytes != other.loose_bytes:
            self.loose_bytes = dict(self.loose_bytes.items() & other.loose_bytes.items())
        self.cycles = max(self.cycles, other.cycles)

    def forget_scratch_registers(self) -> None:
        """As after a call whose results are unknown."""
        for number in (0, 1, 2, 3, 12, 14):
            self.registers[number] = None
        self.flags = _UNKNOWN_FLAGS

    def load(self, address: Value, size: int = 4) -> Value:
        if address is None or address % size:
            return None
        if address in self.loose_bytes:
            parts = [self.loose_bytes.get(address + offset) for offset in range(size)]
            known = [part for part in parts if part is not None]
            return int.from_bytes(known, "little") if len(known) == size else None
        word = self.memory.get(address & ~3)
        word = self.constant(address & ~3) if word is None else word
        return None if word is None else (word >> 8 * (address % 4)) % (1 << 8 * size)

    def store(self, address: Value, value: Value, size: int = 4) -> None:
        if address is None:
            return  # An array's element, which is neither a saved register nor a counter.
        for offset in range(size if self.loose_bytes else 0):
            self.loose_bytes.pop(address + offset, None)
        if value is not None and size == 4 and address % 4 == 0:
            self.memory[address] = value
            return
        for start in {address & ~3, (address + size - 1) & ~3}:
            if (word := self.memory.pop(start, None)) is not None:  # Its other bytes stay known.
                for place, byte in enumerate(word.to_bytes(4, "little"), start):
                    if not address <= place < address + size:
                        self.loose_bytes[place] = byte
        if value is not None:
            self.loose_bytes.update(enumerate(value.to_bytes(4, "little")[:size], address))


Effect = Callable[[State], None]
_Source = Callable[[State], Value]


def _signed(value: int, bits: int = 32) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


_OPERATIONS: dict[str, Callable[..., int]] = {
    "mov": lambda a: a,
    "movw": lambda a: a,
    "mvn": operator.invert,
    "movt": lambda a, b: a & 0xFFFF | b << 16,
    "and": operator.and_,
    "tst": operator.and_,
    "orr": operator.or_,
    "eor": operator.xor,
    "teq": operator.xor,
    "bic": lambda a, b: a & ~b,
    "orn": lambda a, b: a | ~b,
    "mul": operator.mul,
    "mla": lambda a, b, c: c + a * b,
    "mls": lambda a, b, c: c - a * b,
    "smulbb": lambda a, b: _signed(a, 16) * _signed(b, 16),
    "smlabb": lambda a, b, c: c + _signed(a, 16) * _signed(b, 16),
    "udiv": lambda a, b: b and a // b,
    "lsl": lambda a, b: a << b % 256,
    "lsr": lambda a, b: a >> b % 256,
    "asr": lambda a, b: _signed(a) >> b % 256,
    "uxtb": lambda a: a & 0xFF,
    "uxth": lambda a: a & 0xFFFF,
    "sxtb": lambda a: _signed(a, 8),
    "sxth": lambda a: _signed(a, 16),
    "ubfx": lambda a, start, width: (a >> start) % (1 << width),
    "clz": lambda a: 32 - a.bit_length(),
}
_UNARY = {"mov", "movw", "mvn", "uxtb", "uxth", "sxtb", "sxth", "clz"}
# As the core has them: two addends and a carry.
_SUMS: dict[str, Callable[..., tuple[int, int, int]]] = {
    **dict.fromkeys(("add", "addw", "cmn"), lambda a, b: (a, b, 0)),
    **dict.fromkeys(("sub", "subw", "cmp"), lambda a, b: (a, b ^ _WORD, 1)),
    "rsb": lambda a, b: (a ^ _WORD, b, 1),
    "adc": lambda a, b, carry: (a, b, carry),
    "sbc": lambda a, b, carry: (a, b ^ _WORD, carry),
}
_SHIFTS = {arm.ARM_SFT_LSL: "lsl", arm.ARM_SFT_LSR: "lsr", arm.ARM_SFT_ASR: "asr"}
_SIZES = {"b": 1, "h": 2}

# Each condition that has a negation: the flags that it reads, and its test of them.
_CONDITIONS: dict[int, tuple[tuple[int, ...], Callable[..., bool]]] = {
    arm.ARM_CC_EQ: ((1,), bool),
    arm.ARM_CC_HS: ((2,), bool),
    arm.ARM_CC_MI: ((0,), bool),
    arm.ARM_CC_VS: ((3,), bool),
    arm.ARM_CC_HI: ((2, 1), lambda carry, zero: carry and not zero),
    arm.ARM_CC_GE: ((0, 3), operator.eq),
    arm.ARM_CC_GT: ((0, 3, 1), lambda negative, overflow, zero: negative == overflow and not zero),
}


def holds(instruction: Instruction, state: State) -> Flag:
    """Whether the instruction's condition is met, or None if that depends on the sample."""
    if not instruction.is_conditional:
        return True
    if instruction.name in ("cbz", "cbnz"):
        value = state.registers[_number(instruction.registers[0])]
        return None if value is None else (value == 0) == (instruction.name == "cbz")
    code = instruction.decoded.cc
    negated = code not in _CONDITIONS
    needed, test = _CONDITIONS[code - negated]
    flags = [state.flags[index] for index in needed]
    return None if None in flags else test(*flags) != negated


def effect_of(instruction: Instruction) -> Effect:
    """What it does if its condition is met. A jump through a register or memory sets r15."""
    name = instruction.name
    if instruction.listed:
        return _block_transfer(instruction)
    if name in LOADS | STORES | {"ldrd", "strd", "vldr", "vstr"}:
        return _transfer(instruction)
    if name in ("bx", "blx"):
        return _assignment(PC, _source(instruction, instruction.decoded.operands[0]))
    if name == "adr":
        offset = instruction.decoded.operands[1].imm
        return _assignment(_number(instruction.results[0]), lambda _: _pc(instruction) + offset)
    return _computation(instruction)


def _number(register: int) -> int:
    number = core_register(register)
    assert number is not None
    return number


def _pc(instruction: Instruction) -> int:
    """What a literal's offset counts from."""
    return int(instruction.decoded.address + 4) & ~3


def _assignment(number: int, source: _Source) -> Effect:
    def assign(state: State) -> None:
        state.registers[number] = source(state)

    return assign


def _source(instruction: Instruction, operand: Any) -> _Source:
    if operand.type == arm.ARM_OP_IMM:
        constant = operand.imm & _WORD
        return lambda _: constant
    number = core_register(operand.mem.index if operand.type == arm.ARM_OP_MEM else operand.reg)
    kind, count = operand.shift.type, operand.shift.value
    if number is None or number == PC or (kind and kind not in _SHIFTS):
        return lambda _: None
    if not kind:
        return lambda state: state.registers[number]
    shift = _OPERATIONS[_SHIFTS[kind]]
    return lambda state: None if (a := state.registers[number]) is None else shift(a, count) & _WORD


def _computation(instruction: Instruction) -> Effect:
    name, operands = instruction.name, list(instruction.decoded.operands)
    results = [number for number in map(core_register, instruction.results) if number is not None]
    compares = name in ("cmp", "cmn", "tst", "teq")
    sets_flags = instruction.decoded.mnemonic.startswith(name + "s") or (
        instruction.decoded.update_flags and name not in ("adc", "sbc")  # Wrongly set for those.
    )
    if not compares and (len(operands) > 2 or name in _UNARY):
        operands = operands[1:]  # Otherwise the result is the first operand too.
    worked_out = name in _OPERATIONS or name in _SUMS
    if name in ("lsl", "lsr", "asr") and operands[-1].shift.type:
        name, operands = "mov", operands[-1:]  # The disassembler has folded the count into it.
    sources = [_source(instruction, item) for item in operands] if worked_out else []
    if name in ("adc", "sbc"):
        sources.append(lambda state: state.flags[2])

    def compute(state: State) -> None:
        values: list[Any] = [source(state) for source in sources]
        result, flags = None, _UNKNOWN_FLAGS
        if worked_out and None not in values:
            if name in _SUMS:
                a, b, carry = _SUMS[name](*values)
                result = (a + b + carry) & _WORD
                overflow = _signed(a) + _signed(b) + carry != _signed(result)
                flags = (result >> 31 == 1, result == 0, a + b + carry > _WORD, overflow)
            else:
                result = _OPERATIONS[name](*values) & _WORD
                flags = (result >> 31 == 1, result == 0, None, None)
        for number in results:
            state.registers[number] = result
        if sets_flags:
            state.flags = flags

    return compute


def _transfer(instruction: Instruction) -> Effect:
    """A load or store of one register, or of two."""
    name, decoded = instruction.name, instruction.decoded
    position = [item.type for item in decoded.operands].index(arm.ARM_OP_MEM)
    place, *afterwards = decoded.operands[position:]
    base = _number(place.mem.base)
    index = _source(instruction, place) if place.mem.index else lambda _: 0
    offset, size = place.mem.disp, _SIZES.get(name[-1], 4)
    words = [core_register(register) for register in instruction.moved]
    # The disassembler's text is surer about writing back than its details are.
    steps_on = bool(afterwards) or decoded.op_str.endswith("!")
    stride = int(decoded.op_str.rpartition("#")[2], 0) if afterwards else 0
    offset = 0 if afterwards else offset

    def transfer(state: State) -> None:
        start, extra = _pc(instruction) if base == PC else state.registers[base], index(state)
        address = None if start is None or extra is None else (start + extra + offset) & _WORD
        _move(state, "str" in name, address, words, size)
        if name.startswith("ldrs") and (value := state.registers[words[0] or 0]) is not None:
            state.registers[words[0] or 0] = _signed(value, 8 * size) & _WORD
        if steps_on:
            state.registers[base] = None if address is None else address + stride

    return transfer


def _block_transfer(instruction: Instruction) -> Effect:
    name = instruction.name
    on_stack = name.endswith(("push", "pop"))
    base = SP if on_stack else _number(instruction.registers[0])
    words = [core_register(register) for register in instruction.moved]
    descends, stores = name.endswith(("push", "db")), "push" in name or "st" in name
    steps_on = on_stack or "!" in instruction.decoded.op_str
    stride = 4 * len(words) * (-1 if descends else 1)

    def transfer(state: State) -> None:
        start = state.registers[base]
        _move(state, stores, None if start is None else start + min(stride, 0), words, 4)
        if steps_on:
            state.registers[base] = None if start is None else start + stride
        if on_stack and not stores and start is not None:
            for address in range(start, start + stride, 4):
                state.memory.pop(address, None)

    return transfer


def _move(state: State, stores: bool, start: Value, numbers: list[Value], size: int) -> None:
    """Between consecutive addresses and registers. None stands for one of the FPU's."""
    for position, number in enumerate(numbers):
        address = None if start is None else start + 4 * position
        if stores:
            state.store(address, None if number is None else state.registers[number], size)
        elif number is not None:
            state.registers[number] = state.load(address, size)
