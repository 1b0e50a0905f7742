"""The firmware's test for a real core, run on an emulator that is given a real core's timing."""

import pytest
import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

from support.exerciser import exerciser_for

FLASH, RAM, SYSTEM = 0x08000000, 0x20000000, 0xE000E000
CURRENT_COUNT = 0x18  # SysTick's
RETURN_ADDRESS = FLASH + 0xFFF0


def is_taken_for_silicon(cycles_to_divide, cycles_of_the_rest):
    core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    core.mem_map(FLASH, 0x10000)
    core.mem_map(RAM, 0x2000)
    with exerciser_for("bluepill_f103c8").open("rb") as file:
        elf = ELFFile(file)
        core.mem_write(FLASH, elf.get_section_by_name(".text").data())
        (function,) = elf.get_section_by_name(".symtab").get_symbol_by_name("core_is_silicon")
    cycles = 0

    def count(_, address, *__):
        nonlocal cycles
        first, _, second, _ = code = core.mem_read(address, 4)
        if (code[1], first >> 4) == (0xFB, 0xB):  # UDIV
            dividend, divisor = (register(core, byte & 15) for byte in (first, second))
            cycles += cycles_to_divide((dividend // divisor).bit_length())
        else:
            cycles += cycles_of_the_rest

    def read(_, offset, *__):
        return -cycles % 2**24 if offset == CURRENT_COUNT else 0

    core.mmio_map(SYSTEM, 0x1000, read, None, lambda *_: None, None)
    core.hook_add(unicorn.UC_HOOK_CODE, count)
    core.reg_write(arm_const.UC_ARM_REG_SP, RAM + 0x400)
    core.reg_write(arm_const.UC_ARM_REG_LR, RETURN_ADDRESS | 1)
    core.emu_start(function["st_value"], RETURN_ADDRESS)
    return bool(register(core, 0))


def register(core, number):
    return core.reg_read(getattr(arm_const, f"UC_ARM_REG_R{number}"))


@pytest.mark.parametrize(
    ("cycles_to_divide", "cycles_of_the_rest", "is_silicon"),
    [
        pytest.param(lambda bits: 2 + bits * 10 // 32, 1, True, id="Cortex-M3 or M4"),
        pytest.param(lambda bits: max(6, 2 + bits * 10 // 32), 6, True, id="waiting for flash"),
        pytest.param(lambda bits: 1, 1, False, id="an emulator that counts instructions"),
        pytest.param(lambda bits: 0, 0, False, id="an emulator whose time stands still"),
        pytest.param(lambda bits: 1 + 30 * bits, 1, False, id="an emulator that was held up"),
    ],
)
def test_only_a_real_cores_timing_passes(cycles_to_divide, cycles_of_the_rest, is_silicon):
    assert is_taken_for_silicon(cycles_to_divide, cycles_of_the_rest) == is_silicon
