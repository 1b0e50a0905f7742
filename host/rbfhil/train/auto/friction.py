"""Errors that depend on which way a periodic input turns.

No backlash can follow an angle across its seam. Filters of its sine and cosine would stand in for
one, and be right only at the log's speed.
"""

import numpy as np

from rbfhil.arrays import Floats, rms, spaced
from rbfhil.model.stages import Difference, LowPass, starts_among
from rbfhil.train.auto.filters import FEWEST_ROWS
from rbfhil.train.auto.screening import GAIN
from rbfhil.train.dataset import MANY_ROWS
from rbfhil.train.loops import slack
from rbfhil.train.signal_path import SignalPath

_WIDTHS = 0.001, 0.01, 0.05  # Of a period.
_LAGS = Difference(), LowPass(3), LowPass(10), LowPass(30)
_EACH_WAY = 0.1  # The least share of the rows. With fewer, a direction may only name a start.
_MOST_LEFT = 0.75  # Of the error without the direction.


def angles_with_friction(path: SignalPath, errors: Floats) -> list[str]:
    """The inputs whose direction explains much of these errors (rows, outputs), and as much as a
    lag would."""
    if path.data.timeline is None or len(errors) < FEWEST_ROWS:
        return []
    return [
        item.name
        for axis, item in enumerate(path.inputs)
        if item.period and _has_friction(path, axis, item.period, errors)
    ]


def _has_friction(path: SignalPath, axis: int, period: float, errors: Floats) -> bool:
    log, drawn = path.timeline, spaced(len(errors), MANY_ROWS)
    taken = np.isfinite(log.inputs[:, axis])
    turns, starts = np.unwrap(log.inputs[taken, axis] / period, period=1), log.starts
    starts, rows = starts_among(starts, taken), (np.cumsum(taken) - 1)[log.order[drawn]]
    slacks = [slack(turns, starts, width, 0)[rows] / width for width in _WIDTHS]
    if min(np.mean(slacks[1] > 0.5), np.mean(slacks[1] < -0.5)) < _EACH_WAY:
        return False
    lags = [
        (stage.apply(turns, starts) - turns * isinstance(stage, LowPass))[rows] for stage in _LAGS
    ]

    def left(more: list[Floats]) -> Floats:
        terms = np.column_stack([path.features[drawn], np.ones(len(rows)), *more])
        return rms(terms @ np.linalg.lstsq(terms, errors[drawn])[0] - errors[drawn])

    return bool(np.any(left(slacks) < np.minimum(_MOST_LEFT * left([]), left(lags) / GAIN)))
