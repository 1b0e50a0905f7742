"""The time of training on ordinary logs, and its time and memory as a CSV file grows."""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.cases import Case, cases
from benchmarks.accuracy.sensors import SENSORS, logs
from rbfhil.api import fit

ROWS = (10_000, 100_000, 1_000_000)
NOISE = 0.05
# A child inherits its parent's peak memory, so a small process stands between.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main() -> None:
    title = f"`rbfhil train` on a CSV file of 8 inputs, with noise of {NOISE}"
    heading(title, "Rows", "Seconds", "Peak MB", "Centers", "Stated RMSE")
    for rows in ROWS:
        with TemporaryDirectory() as folder:
            log = Path(folder) / "log.csv"
            _write_log(log, rows)
            command = ["train", log, "--target", "y", "--json", "-o", log.with_suffix(".json")]
            started = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-c", _PRINT_PEAK, sys.executable, "-m", "rbfhil", *command],
                stdout=subprocess.PIPE,
                text=True,
                check=True,
            )
            seconds = time.perf_counter() - started
        printed, _, most_resident = done.stdout.rstrip().rpartition("\n")
        facts = json.loads(printed)
        peak = int(most_resident) * (1 if sys.platform == "darwin" else 1024) / 1e6
        row(
            f"{rows:,}",
            f"{seconds:.0f}",
            f"{peak:.0f}",
            facts["centers"],
            f"{facts['rmse'][0]:.4f}",
        )


def ordinary_logs() -> None:
    """Run it in two checkouts to compare them."""
    heading("Processor time of `fit`, on simulated logs of 100 to 1,000 rows", "Logs", "Seconds")
    every = [Case.of(log) for log in logs(SENSORS, 3, seed=3001)]
    every += [case for _, case in cases(2, seed=3001)]
    chosen = [case for case in every if 100 <= len(case.log[1]) <= 1000]
    started = time.process_time()
    for case in chosen:
        fit(*case.log, **case.options)
    row(len(chosen), f"{time.process_time() - started:.1f}")


def _write_log(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (rows, 8))
    a, b, c, d, e, f, g, _ = inputs.T
    target = np.sin(2 * a + b) + c * d + np.exp(-2 * (e**2 + f**2)) + g / 2
    table = np.column_stack([inputs, target + rng.normal(0, NOISE, rows)])
    np.savetxt(path, table, "%.6f", ",", header="a,b,c,d,e,f,g,h,y", comments="")
