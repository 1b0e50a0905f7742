"""A program for one core: building it, and reading its code with each instruction's cycles."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import capstone
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from rbfhil.cost.timing import Instruction, cycles, interlock
from rbfhil.errors import DeviceError
from rbfhil.exact.cycles import CORES, Core

COMPILER = "arm-none-eabi-gcc"
MACHINE_FLAGS: dict[Core, tuple[str, ...]] = {
    "m0": ("-mcpu=cortex-m0",),
    "m0plus": ("-mcpu=cortex-m0plus",),
    "m3": ("-mcpu=cortex-m3",),
    "m4f": ("-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"),
}
FLASH_START = 0x1000_0000
RAM_START = 0x2000_0000
_WINDOW_BYTES = 256


@dataclass(frozen=True)
class TimedInstruction:
    """An instruction in its place in the program."""

    instruction: Instruction
    straight: int
    """Its cycles when the next in memory follows, with what that one gains or loses by it."""
    taken: int
    """Its cycles when it jumps."""


class Executable:
    """An ELF file, to be timed as `core` would run it."""

    def __init__(self, core: Core, elf: bytes) -> None:
        self.core, self.elf = core, elf
        file = ELFFile(BytesIO(elf))
        placed = [item for item in file.iter_sections() if item["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        self.contents: dict[int, bytes] = {
            item["sh_addr"]: item.data() for item in placed if item["sh_type"] != "SHT_NOBITS"
        }
        self.flash_bytes = sum(map(len, self.contents.values()))
        self.ram_bytes: int = sum(
            item["sh_size"] for item in placed if item["sh_flags"] & SH_FLAGS.SHF_WRITE
        )
        table = file.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        symbols = list(table.iter_symbols())
        self.symbols: dict[str, int] = {item.name: item["st_value"] & ~1 for item in symbols}
        self.sizes: dict[str, int] = {item.name: item["st_size"] for item in symbols}
        self.functions: dict[int, list[str]] = {}
        """The names of the function at each address."""
        for item in symbols:
            if item["st_info"]["type"] == "STT_FUNC":
                self.functions.setdefault(item["st_value"] & ~1, []).append(item.name)
        self._steps: dict[int, TimedInstruction] = {}
        self._disassembler = capstone.Cs(
            capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        )
        self._disassembler.detail = True

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes of the program's own, or none if it has nothing there."""
        for start, data in self.contents.items():
            if start <= address < start + len(data):
                return data[address - start : address - start + size]
        return b""

    def step(self, address: int) -> TimedInstruction:
        if address not in self._steps:
            run = list(self._until_jump(address))
            for first, second in zip(run, [*run[1:], None], strict=True):
                alone = cycles(self.core, first)
                if second is None:
                    straight = 1 if first.is_conditional else alone
                else:
                    straight = alone + interlock(self.core, first, second)
                self._steps.setdefault(
                    first.decoded.address, TimedInstruction(first, straight, alone)
                )
        return self._steps[address]

    def _until_jump(self, address: int) -> Iterator[Instruction]:
        """In one pass, since the disassembler must see an IT to read what follows it."""
        size, count = _WINDOW_BYTES, 0
        while True:
            code = self.read(address, size)
            for decoded in list(self._disassembler.disasm(code, address))[count:]:
                count += 1
                yield (instruction := Instruction(decoded))
                if instruction.jumps:
                    return
            if len(code) < size:
                raise DeviceError(f"the code at {address:#x} runs into data")
            size *= 4


def build_program(
    core: Core, sources: Sequence[Path], entries: Sequence[str], flags: Sequence[str] = ()
) -> Executable:
    """Link only what the symbols in `entries` need. Nothing starts it: it has no vectors."""
    linking = ["-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections"]
    linking += [f"-Wl,-Ttext={FLASH_START:#x},-Tdata={RAM_START:#x},-e,{entries[0]}"]
    linking += [f"-Wl,-u,{name}" for name in entries]
    with TemporaryDirectory() as folder:
        _compile(core, sources, [*linking, *flags, "-o", "program.elf"], Path(folder))
        return Executable(core, Path(folder, "program.elf").read_bytes())


def compile_objects(
    core: Core, sources: Sequence[Path], folder: Path, flags: Sequence[str]
) -> list[Path]:
    """For sources that several programs share. They are compiled side by side."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source: _compile(core, [source], ["-c", *flags], folder), sources))
    return [folder / f"{source.stem}.o" for source in sources]


def _compile(core: Core, sources: Sequence[Path], flags: Sequence[str], folder: Path) -> None:
    """With the firmware's own settings."""
    if not shutil.which(COMPILER):
        raise DeviceError(f"{COMPILER} is not on the PATH")
    command = [COMPILER, "-mthumb", *MACHINE_FLAGS[core], "-O2", "-std=c99"]
    command += ["-ffunction-sections", "-fdata-sections"]
    command += [*(str(source.resolve()) for source in sources), *flags]
    result = subprocess.run(
        command, cwd=folder, capture_output=True, encoding="utf-8", errors="replace"
    )
    if result.returncode != 0:
        raise DeviceError(f"the build for the {CORES[core]} failed:\n{result.stderr.strip()}")
