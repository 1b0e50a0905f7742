"""Whether each compiler, under each set of flags, gives the reference's bits or refuses."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks._harness import heading, row
from benchmarks.toolchains.cases import Case, write_cases
from benchmarks.toolchains.installing import arm_compilers, host_gcc, output_of, system_packages
from rbfhil.boards import project_root

CHECKER = Path(__file__).with_name("checker")
KERNEL = project_root() / "firmware" / "lib" / "rbf"
FLOAT_SOURCE = KERNEL / "src" / "rbf_rls.c"

# These must build. All the others may be refused.
ORDINARY_FLAGS = ["-O0", "-Os", "-O3 -flto -ffp-contract=fast", "-Ofast -DRBF_FIXED_ONLY"]
UNSAFE_FLAGS = [
    "-Ofast",
    "-O2 -funsafe-math-optimizations",
    "-O0 -funsafe-math-optimizations",
    "-O2 -fassociative-math -fno-signed-zeros -fno-trapping-math",
    "-O2 -freciprocal-math",
    "-O2 -fno-signed-zeros",
    "-O2 -ffast-math -fno-finite-math-only",
]
UNSAFE_IN_GCC = ["-O2 -fsingle-precision-constant"]
UNSAFE_IN_CLANG = ["-O2 -fno-honor-nans", "-O0 -fno-honor-nans", "-O2 -fno-honor-infinities"]
REFUSAL = "rbf needs"

ARM_CORES = {
    "M0": ("microbit", "-mcpu=cortex-m0 -mfloat-abi=soft"),
    "M4F": ("mps2-an386", "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"),
    "M55": ("mps3-an547", "-mcpu=cortex-m55 -mfloat-abi=hard"),
}
FIRST_GCC_WITH_M55 = 10
RISC_V_CORES = {
    "RV32IMC": "-march=rv32imac -mabi=ilp32",
    "RV32IMFC": "-march=rv32imafc -mabi=ilp32f",
}
QEMU_OPTIONS = ["-nodefaults", "-display", "none", "-nic", "none"]


@dataclass(frozen=True)
class Target:
    compiler: str
    processor: str
    build: list[str]
    libraries: list[str]
    run: list[str]
    """The program's path is added to this."""

    def flag_sets(self) -> list[str]:
        flags = ORDINARY_FLAGS + UNSAFE_FLAGS
        flags += UNSAFE_IN_CLANG if "clang" in self.compiler else UNSAFE_IN_GCC
        if self.processor in ("M4F", "M55"):
            flags += [
                "-O0 -ffixed-r9",
                "-O2 -ffixed-r9 -fomit-frame-pointer",
                "-O2 -DFLUSH_TO_ZERO",
            ]
        return flags


def compiler_flags() -> None:
    faults = []
    columns = "Exact", "Refused to build", "Refused at start", "Wrong"
    heading("Sets of flags", "Compiler", "Processor", *columns)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        cases = write_cases(Path(folder))
        for target in targets():
            flag_sets = target.flag_sets()
            outcomes = list(pool.map(partial(outcome_of, target, cases, Path(folder)), flag_sets))
            wrong = [
                f"{target.compiler}, {target.processor}, {flags}: {outcome}"
                for flags, outcome in zip(flag_sets, outcomes, strict=True)
                if outcome not in (columns[:1] if flags in ORDINARY_FLAGS else columns)
            ]
            row(target.compiler, target.processor, *map(outcomes.count, columns[:3]), len(wrong))
            print(*wrong, sep="\n", end="\n" if wrong else "", file=sys.stderr)
            faults += wrong
    if faults:
        sys.exit(f"{len(faults)} builds were neither exact nor refused")


def outcome_of(target: Target, cases: list[Case], folder: Path, flags: str) -> str:
    program = Path(tempfile.mkdtemp(dir=folder), "checker.elf")
    sources = [*CHECKER.glob("*.c"), *KERNEL.glob("src/*.c"), folder / "fixed" / "fixed.c"]
    sources += folder.glob("tables/*.c")
    sources += [] if "RBF_FIXED_ONLY" in flags else [folder / "float32" / "float32.c"]
    command = [*target.build, "-std=gnu99", "-Wall", "-Wextra", "-Werror", *flags.split()]
    command += [f"-I{folder}", f"-I{KERNEL / 'include'}", "-o", program]
    # One file is enough to draw a refusal, and much quicker than all.
    built = subprocess.run([*command, "-c", FLOAT_SOURCE], capture_output=True, text=True)
    if REFUSAL not in built.stderr:
        command += [*sources, *target.libraries]
        built = subprocess.run(command, capture_output=True, text=True)
    if built.returncode:
        return "Refused to build" if REFUSAL in built.stderr else built.stderr[:1500]
    ran = subprocess.run([*target.run, program], capture_output=True, text=True, timeout=600)
    checksums = re.findall(r"([0-9a-f]{8}|-{8})\.?\n", ran.stdout + ran.stderr)
    if len(checksums) != len(cases):
        return f"it stopped after {len(checksums)} cases"
    pairs = list(zip(cases, checksums, strict=True))
    refused = [case for case, found in pairs if found.startswith("-") and not case.is_fixed]
    if differ := [c.name for c, found in pairs if found != c.checksum and c not in refused]:
        return f"other bits in {', '.join(differ)}"
    return "Refused at start" if refused and "RBF_FIXED_ONLY" not in flags else "Exact"


def targets() -> Iterator[Target]:
    system_packages("gcc-avr", "avr-libc", "simavr", "lld")
    system_packages("gcc-riscv64-unknown-elf", "qemu-system-misc")
    yield from arm_targets()
    yield from risc_v_targets()
    # The Mega's relative with 16 KB of RAM.
    simulate = ["simavr", "-m", "atmega1284p", "-f", "16000000"]
    yield Target(name_of("avr-gcc"), "AVR", ["avr-gcc", "-mmcu=atmega1284p"], ["-lm"], simulate)
    # Debian has no Arm build of these versions.
    for gcc in map(host_gcc, (9, 10, 11, 13)):
        yield Target(name_of(gcc), "x86-64", [str(gcc)], [], [])


def arm_targets() -> Iterator[Target]:
    for core, (machine, flags) in ARM_CORES.items():
        options = ["-mthumb", *flags.split(), *bare_metal(0, 0x20000000)]
        run = ["qemu-system-arm", "-machine", machine, *QEMU_OPTIONS, "-semihosting", "-kernel"]
        for gcc in arm_compilers():
            if core != "M55" or major_version(gcc) >= FIRST_GCC_WITH_M55:
                yield Target(name_of(gcc), core, [str(gcc), *options], ["-lgcc"], run)
        yield clang_target("arm-none-eabi", "arm-none-eabi-gcc", core, options, run)


def risc_v_targets() -> Iterator[Target]:
    gcc = "riscv64-unknown-elf-gcc"
    run = ["qemu-system-riscv32", "-machine", "virt", "-bios", "none", *QEMU_OPTIONS]
    run += ["-serial", "file:/dev/stdout", "-kernel"]
    for core, flags in RISC_V_CORES.items():
        options = [*flags.split(), "-ffreestanding", *bare_metal(0x80000000, 0x80100000)]
        yield Target(name_of(gcc), core, [gcc, *options], ["-lgcc"], run)
        yield clang_target("riscv32", gcc, core, [*options, "-mno-relax"], run)


def clang_target(triple: str, gcc: str, core: str, options: list[str], run: list[str]) -> Target:
    """With GCC's support library, as Debian has none of clang's for these processors.

    Clang 14 can't optimize at link time for bare metal.
    """
    support = output_of(gcc, *options, "-print-libgcc-file-name").strip()
    build = ["clang", f"--target={triple}", "-fuse-ld=lld", "-ffreestanding", *options]
    return Target(name_of("clang"), core, build, [support, "-fno-lto"], run)


def bare_metal(code_start: int, ram_start: int) -> list[str]:
    symbols = f"-Wl,--defsym=code_start={code_start},--defsym=ram_start={ram_start}"
    return ["-nostdlib", symbols, "-T", str(CHECKER / "machine.ld")]


def major_version(compiler: str | Path) -> int:
    return int(output_of(compiler, "-dumpversion").split(".")[0])


def name_of(compiler: str | Path) -> str:
    return f"{'clang' if compiler == 'clang' else 'GCC'} {major_version(compiler)}"
