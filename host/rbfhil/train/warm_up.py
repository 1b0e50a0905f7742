"""How long a model's filters need after a start, and what the log's own starts do to the fit.

A filter starts as if its first sample had always been there. That is wrong in the midst of a
change, until the filter has forgotten it.
"""

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, rms
from rbfhil.data import Timeline, TrainingSet
from rbfhil.data.table import count, name_lines
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.stages import rows_before
from rbfhil.train.auto.hysteresis import rows_astray
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.unusable import without_rows

# The log is cut into this many stretches, each with a restart for each filter. Slow filters get
# fewer, to keep near this many samples.
_FEWEST_STRETCHES, _MOST_STRETCHES, _SAMPLES = 4, 24, 100_000
# Times the stated RMSE: how far off the worst restart may be. The usual one is then well within it.
_WORST_RESTART = 2.0
# In lengths of the log. A filter that is slower still gets all the time that it takes to settle.
_LONGEST_RUN = 10
# A log began in a change if its first rows have this many times the error of the settled ones, and
# add this share to the whole log's. Less may be the curve's end, which the range would then lose.
_UNSETTLED, _HARM = 3.0, 0.1
# Such rows have bent the fit, so the next one may be upset by this share of its error.
_NEXT_ERROR = 0.05


def samples_to_warm_up(model: Model, log: Timeline, rmse: Floats) -> int:
    """After how many samples the log's worst restart is near enough to the unbroken run.
    `rmse` is in the logarithm, for such an output."""
    model = model.in_logarithms()
    chains = [feature.chain for feature in model.features]
    settled = max(chain.settling_samples() for chain in chains)
    length = min(settled, _LONGEST_RUN * len(log.inputs))
    edges, differs = np.flatnonzero(np.r_[True, log.starts[1:], True]), np.zeros(length, bool)
    restarts = _worst_restarts(model, log, length)
    pieces = np.searchsorted(edges, restarts, side="right") - 1
    for piece in np.unique(pieces):
        first, end = edges[piece : piece + 2]
        # The last sample is held, so that a change near the end has time to show.
        inputs = np.pad(log.inputs[first:end], ((0, length), (0, 0)), mode="edge")
        unbroken = formula.evaluate(model, inputs)
        for row in restarts[pieces == piece] - first:
            restarted = formula.evaluate(model, inputs[row : row + length])
            apart = formula.difference(model, restarted, unbroken[row : row + length])
            differs |= (np.abs(apart) > _WORST_RESTART * rmse).any(axis=1)
    shown = settled if differs[-1] else int(np.flatnonzero(differs).max(initial=-1)) + 1
    return max(shown, *(sum(stage.looks_back for stage in chain.stages) for chain in chains))


def without_unsettled_starts(
    model: Model, path: SignalPath
) -> tuple[TrainingSet, list[str]] | None:
    """If the log began in the midst of a change: the rows to fit again, and a note on the others.
    The filters still run over those."""
    if not model.keeps_state:
        return None
    data, log, rows = path.data, path.log, rows_astray(path)
    if model.needs_sample_period:
        rows |= _unsettled_starts(model, data, log)
    if not rows.any():
        return None
    what = "a change" if model.needs_sample_period else "a hysteresis loop"
    note = (
        f"Left out {count(int(rows.sum()), 'row')} in which the filters were warming up, as the "
        f"log seems to start in the midst of {what} ({name_lines(data.lines[rows])})."
    )
    return without_rows(data, rows), [note]


def _unsettled_starts(model: Model, data: TrainingSet, log: Timeline) -> Mask:
    outputs = formula.evaluate(model.in_logarithms(), log.inputs, log.starts)[log.order]
    errors = formula.difference(model, outputs, formula.logarithms(model, data.targets))
    starts = rows_before(log.starts, len(log.starts))[log.order]
    ages = log.order - starts
    usual = rms(errors[ages >= np.median(ages)])
    early, doubtful = (
        ages < min(samples_to_warm_up(model, log, share * usual), np.median(ages))
        for share in (1, _NEXT_ERROR)
    )
    unsettled = np.zeros_like(early)
    for start in np.unique(starts[early]):
        own = starts == start
        unsettled[own & doubtful] = (rms(errors[own & early]) > _UNSETTLED * usual).any()
    return unsettled & (rms(errors) > (1 + _HARM) * rms(errors[~unsettled])).any()


def _worst_restarts(model: Model, log: Timeline, length: int) -> Indices:
    """In each stretch, the row at which each filter is furthest from rest. A log may have only one
    quick change, which restarts at random would miss."""
    moving, at_rest = (formula.features(model, log.inputs, each) for each in (log.starts, True))
    filtered = [feature.chain.needs_sample_period for feature in model.features]
    lags = np.nan_to_num(np.abs(moving - at_rest)[:, filtered], nan=-1)
    parts = np.clip(_SAMPLES // (length * sum(filtered)), _FEWEST_STRETCHES, _MOST_STRETCHES)
    stretches = np.array_split(np.arange(len(lags)), min(parts, len(lags)))
    return np.unique([rows[lags[rows].argmax(axis=0)] for rows in stretches])
