"""What each instruction costs, from Arm's technical reference manuals, at zero wait states.

The manuals are DDI 0432 (Cortex-M0), DDI 0484 (M0+), DDI 0337 (M3) and DDI 0439 (M4 and its FPU).
Where they give a range, the M0 and M0+ have the one-cycle multiplier. On the M3 and M4F a taken
branch refills the pipeline in 2 cycles, of 1 to 3, and an instruction that an IT skips is charged
in full.
"""

from dataclasses import dataclass
from functools import cached_property

from capstone import CsInsn
from capstone import arm_const as arm

from rbfhil.exact.cycles import Core

SP, LR, PC = 13, 14, 15
_REGISTERS = {getattr(arm, f"ARM_REG_R{number}"): number for number in range(16)}

LOADS = {"ldr", "ldrh", "ldrsh", "ldrb", "ldrsb"}
STORES = {"str", "strh", "strb"}
_LISTS = {"push", "pop", "vpush", "vpop"}
_LISTS_WITH_BASE = {"ldm", "ldmdb", "stm", "stmdb", "vldmia", "vldmdb", "vstmia", "vstmdb"}
_COMPARISONS = {"cmp", "cmn", "tst", "teq"}
_BRANCHES = {"b", "bl", "bx", "blx", "cbz", "cbnz", "tbb", "tbh"}
_TWO_RESULTS = {"umull", "smull", "umlal", "smlal", "umaal", "smlald", "ldrd", "vmov"}
_ACCUMULATING = {"vmla", "vmls", "vnmla", "vnmls", "vfma", "vfms", "vfnma", "vfnms"}
_FLOAT_ARITHMETIC = {"vadd", "vsub", "vmul", "vnmul", "vdiv", "vsqrt", "vcvt", *_ACCUMULATING}

# Beyond the one cycle of every instruction. Where the time depends on the operands, the longest.
_REFILL: dict[Core, int] = {"m0": 2, "m0plus": 1, "m3": 2, "m4f": 2}
_THUMB1 = {"bl": 1}
_THUMB2 = {"udiv": 11, "sdiv": 11, "ldrd": 2, "strd": 2, "tbb": 2, "tbh": 2}
_EXTRA: dict[Core, dict[str, int]] = {
    "m0": _THUMB1,
    "m0plus": _THUMB1,
    "m3": _THUMB2 | {"mla": 1, "mls": 1, "umull": 4, "smull": 4, "umlal": 6, "smlal": 6},
    "m4f": _THUMB2 | {"vdiv": 13, "vsqrt": 13} | dict.fromkeys(_ACCUMULATING, 2),
}


def core_register(name: int) -> int | None:
    """The number of r0 to r15, from the disassembler's name for any register."""
    return _REGISTERS.get(name)


@dataclass(frozen=True)
class Instruction:
    decoded: CsInsn

    @cached_property
    def name(self) -> str:
        """The mnemonic, without a condition, a width or the S that sets the flags."""
        name: str = self.decoded.insn_name()
        return "mov" if name == "movs" else name

    @cached_property
    def end(self) -> int:
        return int(self.decoded.address + self.decoded.size)

    @cached_property
    def registers(self) -> list[int]:
        """The operands that are plain registers, as the disassembler names them."""
        return [item.reg for item in self.decoded.operands if item.type == arm.ARM_OP_REG]

    @cached_property
    def is_conditional(self) -> bool:
        always = self.decoded.cc in (arm.ARM_CC_AL, arm.ARM_CC_INVALID)
        return self.name in ("cbz", "cbnz") or (not always and self.name != "it")

    @cached_property
    def listed(self) -> list[int]:
        """The registers that it moves to or from memory as a block."""
        if self.name in _LISTS_WITH_BASE:
            return self.registers[1:]
        return self.registers if self.name in _LISTS else []

    @cached_property
    def moved(self) -> list[int]:
        """The register of each word that a load or a store moves."""
        return _as_words(self.listed or self.registers)

    @cached_property
    def results(self) -> list[int]:
        """The registers that it writes, but for a base register that steps on."""
        if self.name in ("pop", "ldm", "ldmdb"):
            return self.listed
        if self.listed or self.name in _BRANCHES | _COMPARISONS | STORES | {"strd", "vstr"}:
            return []
        return self.registers[: 2 if self.name in _TWO_RESULTS and len(self.registers) > 2 else 1]

    @cached_property
    def jumps(self) -> bool:
        return self.name in _BRANCHES or arm.ARM_REG_PC in self.results

    @cached_property
    def address_registers(self) -> set[int]:
        """The base and the index of a single load or store."""
        places = [item.mem for item in self.decoded.operands if item.type == arm.ARM_OP_MEM]
        return {register for place in places for register in (place.base, place.index) if register}


def cycles(core: Core, instruction: Instruction) -> int:
    """Its cost by itself, and if it can jump, when it does."""
    name = instruction.name
    total = 1 + _EXTRA[core].get(name, 0)
    if name in LOADS or (name in STORES and not _store_is_hidden(core, instruction)):
        total += 1
    elif instruction.listed or name in ("vldr", "vstr"):
        total += len(instruction.moved)
    elif name == "vmov" and _REGISTERS.keys() & instruction.registers:
        total += 1
    if instruction.jumps:
        total += _REFILL[core] + (name == "pop" and core in ("m0", "m0plus"))
    return total


def interlock(core: Core, first: Instruction, second: Instruction) -> int:
    """The cycles that `second` loses by following `first`, or if negative, gains."""
    if core in ("m0", "m0plus"):
        return 0
    if second.name == "it":
        return -(first.decoded.size == 2 and not first.jumps)
    if first.name in _FLOAT_ARITHMETIC:
        return int(first.results[0] in _float_operands(second))
    if second.name not in LOADS | STORES:
        return 0
    waits_for_address = not second.address_registers.isdisjoint(first.results)
    if first.name in LOADS:
        return -(not waits_for_address and cycles(core, second) == 2)
    return int(waits_for_address and not first.listed and first.name != "ldrd")


def _as_words(registers: list[int]) -> list[int]:
    """With each of the FPU's doubleword registers as its two halves."""
    words = []
    for name in registers:
        low = arm.ARM_REG_S0 + 2 * (name - arm.ARM_REG_D0)
        words += [low, low + 1] if arm.ARM_REG_D0 <= name <= arm.ARM_REG_D15 else [name]
    return words


def _store_is_hidden(core: Core, store: Instruction) -> bool:
    """With no index register, a store's data goes out while the next instruction runs."""
    return core in ("m3", "m4f") and len(store.address_registers) == 1


def _float_operands(instruction: Instruction) -> list[int]:
    """The registers that it needs at once. An addend is needed a cycle later."""
    if instruction.name in ("vldr", "vldmia", "vldmdb", "vpop"):
        return []
    stores = instruction.listed or instruction.name in ("vstr", "vcmp", "vcmpe")
    return _as_words(instruction.registers[0 if stores else 1 :])
