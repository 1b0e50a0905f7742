from benchmarks._harness import run_parts
from benchmarks.accuracy import (
    ablation,
    between,
    comparison,
    decades,
    harmonics,
    hysteresis,
    outputs,
    region,
    scaling,
    statements,
    tables,
    tolerance,
)
from benchmarks.accuracy.tasks import real_tables, real_tasks, synthetic_tasks, unseen_tasks
from examples.time_series import mackey_glass


def series() -> None:
    mackey_glass.main(mackey_glass.mackey_glass())
    for (table,) in real_tables("mackey-glass.csv"):
        print("\nThe same on mackey-glass.csv, another trajectory:")
        mackey_glass.main(table[:, 1])


PARTS = {
    "between": between.main,
    "region": region.main,
    "tolerance": tolerance.main,
    "tables": tables.main,
    "outputs": outputs.main,
    "harmonics": harmonics.main,
    "decades": decades.main,
    "ablation": ablation.main,
    "tasks": lambda: comparison.main(real_tasks()),
    "further": comparison.against_listed_peers,
    "unseen": lambda: comparison.main(unseen_tasks()),
    "filters": comparison.battery_from_raw_columns,
    "hysteresis": hysteresis.main,
    "synthetic": lambda: comparison.main(synthetic_tasks()),
    "time": scaling.ordinary_logs,
    "scaling": scaling.main,
    "series": series,
    "groups": statements.few_groups,
    "tests": statements.tests,
}

if __name__ == "__main__":
    run_parts(PARTS)
