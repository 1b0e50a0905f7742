"""How long one calibration takes beside the records of many other units."""

import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks._harness import heading, row
from rbfhil.api import load_model, open_device
from rbfhil.boards import emulate
from rbfhil.calibrate import Record, load_record
from rbfhil.calibrate.record import encode_record
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.data import write_csv
from rbfhil.deploy import make_live
from rbfhil.model import formula

RECORDS = 10_000
RUNS = 5
MODEL = load_model(FACTORY_MODEL)
RANDOM = np.random.default_rng(0)


def calibrate(port: str, records: Path) -> tuple[float, float]:
    """The seconds that the whole command takes for new points: on the clock, and of the CPU."""
    with open_device(port=port) as device:
        make_live(MODEL, device)
    inputs = np.array(list(itertools.product(*np.linspace(*MODEL.input_range, 4).T)))
    true = 1.01 * formula.evaluate(MODEL, inputs) + RANDOM.normal(0, 0.01, (len(inputs), 1))
    points = records.with_name("points.csv")
    names = [item.name for item in (*MODEL.inputs, *MODEL.outputs)]
    write_csv(points, names, np.hstack([inputs, true]))
    options = ["--port", port, "--points", points, "--records", records, "--tolerance", "0.5"]
    started, used = time.perf_counter(), _cpu_seconds()
    command = [sys.executable, "-m", "rbfhil", "calibrate", "--yes", *map(str, options)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started, _cpu_seconds() - used


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fill(records: Path, sample: Record) -> None:
    """A folder for each record, which is the most to look through."""
    yesterday = time.time() - 86400
    for number in range(RECORDS):
        unit = replace(sample.unit, unique_id=f"{number:024x}")
        points = tuple(
            replace(point, reference=(point.reference[0] + RANDOM.normal(0, 0.01),))
            for point in sample.points
        )
        path = records / unit.unique_id / f"{sample.id}.json"
        path.parent.mkdir(parents=True)
        path.write_bytes(encode_record(replace(sample, unit=unit, points=points)))
        path.with_suffix(".html").touch()
        os.utime(path, (yesterday, yesterday))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, emulate("native") as unit:
        few, many = Path(folder, "few"), Path(folder, "many")
        calibrate(unit.port, few)
        fill(many, load_record(next(few.glob("*/*.json"))))
        first = calibrate(unit.port, many)
        # In turn, so that whatever else the computer does slows both alike.
        pairs = [(calibrate(unit.port, few), calibrate(unit.port, many)) for _ in range(RUNS)]
    rows = {
        "None": [pair[0] for pair in pairs],
        f"{RECORDS:,}, at first use": [first],
        f"{RECORDS:,}, later": [pair[1] for pair in pairs],
    }
    heading("One calibration from a file", "Records of other units", "Seconds", "CPU seconds")
    for label, runs in rows.items():
        row(label, *(f"{statistics.median(column):.2f}" for column in zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
