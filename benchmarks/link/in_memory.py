"""The programs in tests/c/link, at full size."""

import re
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks._harness import heading, row
from rbfhil.conformance.models import random_model
from support.link import MODEL
from support.link_programs import (
    FUZZING,
    WATCHED,
    Program,
    write_fuzzing_seeds,
    write_records,
)

FUZZING_SECONDS = 600


def power_cuts() -> None:
    models = [MODEL, replace(MODEL, arithmetic="fixed"), random_model(1, 8)]
    with TemporaryDirectory() as name:
        program = Program("power_cuts", Path(name), ["-O2", "-DPAGE_WORDS=64u"])
        records = write_records(Path(name), models)
        heading("Power cuts", "Unit", "Torn units", "First cuts", "Second cuts", "Left neither")
        for unit, stride in {"1": "499", "4": "31", "8": "7", "32": "1", "256": "1"}.items():
            for ecc, torn in ("0", "read wrongly"), ("1", "fail when read"):
                result = program.run(unit, ecc, stride, *records)
                assert result.returncode == 0, result.stderr
                first, second = map(int, result.stdout.split())
                row(unit, torn, f"{first:,}", f"{second:,}", 0)


def fuzz() -> None:
    with TemporaryDirectory() as name:
        program = Program("fuzz", Path(name), FUZZING, WATCHED)
        seeds = write_fuzzing_seeds(Path(name) / "corpus")
        findings = f"-artifact_prefix={Path.cwd()}/"
        result = program.run(f"-max_total_time={FUZZING_SECONDS}", "-timeout=20", findings, seeds)
    assert result.returncode == 0, result.stderr[-5000:]
    scripts, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr)[0]
    heading("Fuzzing", "Seconds", "Scripts", "Edges reached", "Faults")
    row(FUZZING_SECONDS, f"{int(scripts):,}", edges, 0)
