"""How much longer a full fixture takes than one unit."""

import tempfile
import time
from pathlib import Path

from benchmarks._harness import heading, row
from rbfhil.api import station
from rbfhil.calibrate.simulation import FACTORY_MODEL

COUNTS = 1, 16
PROCEDURE = f"""
model = '{FACTORY_MODEL}'
tolerance = "1%fs"

[grid]
ambient = [0, 30, 60]
pressure = [0, 70, 130, 200]
"""


def timed(count):
    """The lot, and the host's own seconds, which include starting and running the emulators."""
    with tempfile.TemporaryDirectory() as folder:
        procedure = Path(folder, "procedure.toml")
        procedure.write_text(PROCEDURE)
        started = time.monotonic()
        lot = station(procedure, simulate=count, records=folder)
        return lot, time.monotonic() - started


def main():
    columns = "Units", "Passed", "Simulated, s", "Ratio", "Host, s", "Both, s", "Ratio"
    heading("A lot of 12 points at three temperatures", *columns)
    timed(1)  # Builds the firmware, and loads what the first lot would pay for.
    runs = [timed(count) for count in COUNTS]
    one, own = runs[0]
    for lot, host in runs:
        both = lot.seconds + host
        simulated = f"{lot.seconds:.0f}", f"{lot.seconds / one.seconds:.3f}"
        with_host = f"{host:.1f}", f"{both:.0f}", f"{both / (one.seconds + own):.3f}"
        row(len(lot.slots), lot.passes, *simulated, *with_host)
