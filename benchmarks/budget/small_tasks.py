"""Every real set with one or two inputs, which is where engineers ship a table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.accuracy.tasks import Task, further_tasks, real_tables, real_tasks, unseen_tasks

MOST_INPUTS = 2
_ROWS_IN_A_STRETCH = 150  # Of held-still.csv, which has no clock.


@dataclass(frozen=True)
class AngleTask(Task):
    """Its one input comes round again, and both sides are told so."""

    period: float = 2 * np.pi


def small_tasks() -> Iterator[Task]:
    for task in (*real_tasks(), *further_tasks(), *_cogging_tasks(), *unseen_tasks()):
        if is_small(task):
            yield task


def is_small(task: Task) -> bool:
    return task.training.shape[1] - 1 <= MOST_INPUTS


def _cogging_tasks() -> Iterator[Task]:
    for (table,) in real_tables("held-still.csv", kind="cogging"):
        held = np.arange(len(table)) // _ROWS_IN_A_STRETCH % 5 == 4
        yield AngleTask("held-still", table[~held], table[held], in_time=True)
    for (table,) in real_tables("rolling.csv", kind="cogging"):
        held = np.arange(len(table)) >= 0.7 * len(table)
        yield AngleTask("rolling", table[~held], table[held], in_time=True)
