from benchmarks._harness import run_parts
from benchmarks.kernel import accuracy, exactness, ranges, speed, stages, tables

PARTS = {
    "instructions": speed.instructions,
    "memory": speed.memory,
    "reference": speed.reference,
    "fixed": accuracy.fixed_point,
    "dwell": accuracy.dwell,
    "million": exactness.million_updates,
    "table-bits": exactness.table_updates,
    "tables": tables.table_costs,
    "stages": stages.stage_costs,
    "stage-bits": stages.stage_bits,
    "range": ranges.range_costs,
    "flags": exactness.compiler_flags,
}

if __name__ == "__main__":
    run_parts(PARTS)
