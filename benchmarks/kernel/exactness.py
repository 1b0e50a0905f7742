"""Whether every bit holds over a long run, and under other people's compiler flags."""

from benchmarks._harness import heading, row
from rbfhil import boards
from rbfhil.conformance.models import tables
from rbfhil.connect import open_device
from rbfhil.errors import CheckFailedError
from rbfhil.exact.network import Learning
from rbfhil.verify import Verdict, verify
from support.benchmark_models import ARITHMETICS, CORES, benchmark_model
from support.kernel_checks import BUILDS, differences_on
from support.table_shapes import typical_tables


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


def table_updates() -> None:
    guarded = Learning("nlms", leak=0.001, dead_zone=0.02, largest_correction=0.5)
    runs = {
        "`lms`, even": (tables()["even"], Learning("lms", 0.3)),
        "`nlms`, by octaves": (tables()["octaves"], Learning("nlms")),
        "`nlms`, two inputs": (typical_tables()["two inputs and a map"], Learning("nlms")),
        "Guarded, three inputs": (tables()["three inputs"], guarded),
        "Periodic outputs": (tables()["periodic"], Learning("nlms")),
    }
    heading("Differing samples in 100,000 updates of a table", "Core", *runs)
    for core, board in CORES.items():
        with open_device(qemu=board) as device:
            verdicts = [
                verify(table, device, learning=learning, soak=100_000)
                for table, learning in runs.values()
            ]
        row(core, *(verdict.mismatches for verdict in verdicts))
        _require_passed(verdicts)
        if (fewest := min(verdict.updates for verdict in verdicts)) < 100_000:
            raise CheckFailedError(f"one run made only {fewest:,} updates")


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
