"""A forecast's error when it is fed its own output, in place of the target's measured past."""

import numpy as np

from rbfhil.arrays import Floats, Indices, figures, finite_rows, rms, spaced
from rbfhil.data.groups import rows_by_group
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.training import FreeRun, fed_back

_MOST_STEPS, _MOST_RUNS = 2500, 100  # Steps can't be computed at once, so these bound the time.
_DIVERGED = 2.0  # Spans of the target. An answer anywhere near its range errs by less.


def free_run(
    model: Model, windows: Floats, targets: Floats, groups: Indices | None
) -> FreeRun | None:
    """Each stretch without a gap starts from measured values. None if the model takes none of its
    outputs, or no stretch is long enough to feed one back."""
    columns, horizon = fed_back(model), model.horizon
    runs = _runs(model, windows, targets, groups) if columns else []
    if not runs:
        return None
    lengths = np.array([len(run) for run in runs])
    least, most = formula.output_range(model)
    answers = np.empty((len(runs), lengths.max(), len(model.outputs)))
    errors = []
    for step in range(lengths.max()):
        going = np.flatnonzero(lengths > step)
        rows = [runs[each][step] for each in going]
        inputs = windows[rows]
        for lag in range(min(model.lags, step - horizon + 1)):
            for output, column in columns.items():
                own = answers[going, step - horizon - lag, output]
                inputs[:, lag * len(model.channels) + column] = own
        answers[going, step] = formula.evaluate(model, inputs)
        if step >= horizon:
            errors.append(formula.difference(model, answers[going, step], targets[rows]))
            strayed = np.abs(answers[going, step] - (least + most) / 2) > _DIVERGED * (most - least)
            if (strayed & (most > least)).any():
                return FreeRun(step + 1, diverges=True)
    every = np.vstack(errors)
    return FreeRun(int(lengths.max()), figures(rms(every)), figures(np.abs(every).max(axis=0)))


def _runs(model: Model, windows: Floats, targets: Floats, groups: Indices | None) -> list[Indices]:
    """The rows of each stretch, oldest first. A file may have its newest row first."""
    runs: list[Indices] = []
    for piece in rows_by_group(np.zeros(len(windows), np.intp) if groups is None else groups):
        rows = piece[finite_rows(windows[piece]) & finite_rows(targets[piece])]
        ways = (_stretches(model, windows, targets, each) for each in (rows, rows[::-1]))
        for stretch in min(ways, key=len):
            runs += np.split(stretch, range(_MOST_STEPS, len(stretch), _MOST_STEPS))
    runs = [run for run in runs if len(run) > model.horizon]
    return [runs[index] for index in spaced(len(runs), _MOST_RUNS)]


def _stretches(model: Model, windows: Floats, targets: Floats, rows: Indices) -> list[Indices]:
    """A row carries on from those before it if its window is the last one, aged by a step, and
    begins with the target of `horizon` rows earlier."""
    columns, width, horizon = fed_back(model), len(model.channels), model.horizon
    windows, targets = windows[rows], targets[rows]
    follows = (windows[1:, width:] == windows[:-1, :-width]).all(axis=1)
    arrived = windows[horizon:, list(columns.values())] == targets[:-horizon, list(columns)]
    follows[horizon - 1 :] &= arrived.all(axis=1)
    return np.split(rows, np.flatnonzero(~follows) + 1)
