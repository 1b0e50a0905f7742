"""Runs a program's functions in an emulator, and adds up the cycles of what they execute."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import unicorn
from unicorn import arm_const as arm

from rbfhil.cost.program import FLASH_START, RAM_START, Executable, TimedInstruction
from rbfhil.errors import DeviceError
from rbfhil.exact.cycles import Core

_FLASH_BYTES = _RAM_BYTES = 1 << 24
STACK_TOP = RAM_START + _RAM_BYTES
RETURN_ADDRESS = FLASH_START + _FLASH_BYTES - 4
_ARGUMENTS = (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_R2, arm.UC_ARM_REG_R3)
_MODELS: dict[Core, int] = {
    "m0": arm.UC_CPU_ARM_CORTEX_M0,
    "m0plus": arm.UC_CPU_ARM_CORTEX_M0,
    "m3": arm.UC_CPU_ARM_CORTEX_M3,
    "m4f": arm.UC_CPU_ARM_CORTEX_M4,
}


@dataclass(frozen=True)
class Execution:
    """One call, from its first instruction to its return."""

    result: int
    instructions: int
    cycles: int


class Machine:
    """One core with a program in its flash, and RAM to spare."""

    def __init__(self, program: Executable) -> None:
        self.program = program
        self._free = RAM_START + program.ram_bytes // 8 * 8 + 64
        self._blocks: list[tuple[int, int]] = []
        self._costs: dict[tuple[tuple[int, int], int], tuple[int, int]] = {}
        self._core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self._core.ctl_set_cpu_model(_MODELS[program.core])
        self._core.mem_map(FLASH_START, _FLASH_BYTES)
        self._core.mem_map(RAM_START, _RAM_BYTES)
        for address, data in program.contents.items():
            self.write(address, data)
        # By blocks, because a hook on instructions misses those that an IT skips.
        self._core.hook_add(unicorn.UC_HOOK_BLOCK, self._enter)

    def place(self, data: bytes) -> int:
        """Put `data` in RAM that nothing else has, and give its address."""
        address = self._free
        self._free += len(data) + -len(data) % 8
        self.write(address, data)
        return address

    def ram(self) -> bytes:
        """All that the program has, and all that has been placed."""
        return self.read(RAM_START, self._free - RAM_START)

    def write(self, address: int, data: bytes) -> None:
        self._core.mem_write(address, data)

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._core.mem_read(address, size))

    def call(self, function: str, *arguments: int) -> Execution:
        """Call a function with up to four integers or addresses as its arguments."""
        self._blocks.clear()
        for register, value in zip(_ARGUMENTS, arguments, strict=False):
            self._core.reg_write(register, value)
        self._core.reg_write(arm.UC_ARM_REG_SP, STACK_TOP)
        self._core.reg_write(arm.UC_ARM_REG_LR, RETURN_ADDRESS | 1)
        try:
            self._core.emu_start(self.program.symbols[function] | 1, RETURN_ADDRESS)
        except unicorn.UcError as error:
            raise DeviceError(f"{function} crashed in the emulator: {error}") from error
        instructions = cycles = 0
        for (block, (following, _)), times in self._transitions().items():
            if (block, following) not in self._costs:
                steps = self._steps(block, following)
                self._costs[block, following] = len(steps), sum(cost for _, cost in steps)
            count, cost = self._costs[block, following]
            instructions, cycles = instructions + times * count, cycles + times * cost
        return Execution(self._core.reg_read(arm.UC_ARM_REG_R0), instructions, cycles)

    def _enter(self, _core: object, address: int, size: int, _context: object) -> None:
        self._blocks.append((address, size))

    def _transitions(self) -> Counter[tuple[tuple[int, int], tuple[int, int]]]:
        return Counter(pairwise([*self._blocks, (RETURN_ADDRESS, 0)]))

    def _steps(self, block: tuple[int, int], following: int) -> list[tuple[TimedInstruction, int]]:
        """Each instruction of a block, with its cycles when the block at `following` is next."""
        address, end = block[0], sum(block)
        steps = []
        while address < end:
            step = self.program.step(address)
            address = step.instruction.end
            jumped = address >= end and following != end
            steps.append((step, step.taken if jumped else step.straight))
        return steps
