"""Whether every bit holds over a long run, and under other people's compiler flags."""

from benchmarks._harness import heading, row
from rbfhil import boards
from rbfhil.connect import open_device
from rbfhil.errors import CheckFailedError
from rbfhil.exact.network import Learning
from rbfhil.verify import Verdict, verify
from support.benchmark_models import ARITHMETICS, CORES, benchmark_model
from support.kernel_checks import BUILDS, differences_on


def million_updates() -> None:
    title = "Differing samples in 1,000,000 `lms` updates at 4x32"
    heading(title, "Core", *ARITHMETICS)
    model, learning = benchmark_model(), Learning("lms")
    for core, board in CORES.items():
        with open_device(qemu=board) as device:
            verdicts = [
                verify(model, device, learning=learning, arithmetic=arithmetic, soak=1_000_000)
                for arithmetic in ARITHMETICS
            ]
        row(core, *(verdict.mismatches for verdict in verdicts))
        _require_passed(verdicts)


def compiler_flags() -> None:
    heading("Test models and rules with a differing bit", "Build", *CORES)
    for name, options in BUILDS.items():
        found = []
        for board in CORES.values():
            with open_device(qemu=board, firmware=boards.build(board, **options)) as device:
                found.append(differences_on(device))
        row(name, *map(len, found))
        if any(found):
            raise CheckFailedError(f"with {name}, these differ: {found}")


def _require_passed(verdicts: list[Verdict]) -> None:
    for verdict in verdicts:
        if not verdict.passed:
            raise CheckFailedError(str(verdict))
