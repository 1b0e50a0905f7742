"""How far past its outermost rows a model's range goes.

Rows that fell at random stop short of the true ends, and the next reading may lie just beyond
them. For a precise sensor, clamping that reading would be by far the model's largest error.
"""

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model import formula
from rbfhil.model.model import Model

_GAPS = 4  # The true end lies within three times the mean of these outermost gaps, 95% of the time.
_MOST_OF_SPAN = 0.02  # Any further, and the curve would be a guess.
_EVEN = 1.5  # Gaps that differ by less than this factor were set, and did not fall at random.
_WORTH_WIDENING = 3.0
"""What clamping must cost at the end of a margin, in held-out RMSEs."""


def likely_range(inputs: Floats, in_time: bool = False) -> Floats:
    """The low and the high ends (2, inputs) between which further rows will probably fall."""
    ordered = np.sort(inputs, axis=0)
    if in_time:  # The ends of such a log say nothing about how far the next reading may go.
        return ordered[[0, -1]]
    return np.array([ordered[0] - _margins(ordered), ordered[-1] + _margins(ordered[::-1])])


def widened(model: Model, inputs: Floats, held_out: Floats) -> Model:
    """With each end of the range moved out to the likely one, if clamping there would matter."""
    present, likely = np.array(model.input_range), likely_range(inputs)
    # A quantity that was never negative may be unable to be.
    likely[0] = np.where(present[0] >= 0, np.maximum(likely[0], 0), likely[0])
    likely = np.where([bool(item.whole) for item in model.inputs], np.rint(likely), likely)
    likely = np.array([np.minimum(likely[0], present[0]), np.maximum(likely[1], present[1])])
    wide, columns = model.with_range(*likely), np.arange(inputs.shape[1])
    for end, outermost in enumerate([inputs.argmin(axis=0), inputs.argmax(axis=0)]):
        beyond = inputs[outermost]
        beyond[columns, columns] = likely[end]
        lost = np.abs(formula.evaluate(wide, beyond) - formula.evaluate(model, beyond))
        matters = (lost > _WORTH_WIDENING * held_out).any(axis=1)
        present[end, matters] = likely[end, matters]
    return model.with_range(*present)


def _margins(inward: Floats) -> Floats:
    """None where the end was chosen: where it is repeated, or closes a sweep of even steps."""
    gaps = np.abs(np.diff(inward[: _GAPS + 1], axis=0))
    if len(gaps) < _GAPS:
        return np.zeros(inward.shape[1])
    chosen = (gaps[0] == 0) | (gaps.max(axis=0) <= _EVEN * gaps.min(axis=0))
    most = _MOST_OF_SPAN * np.ptp(inward, axis=0)
    return np.where(chosen, 0, np.minimum(3 * gaps.mean(axis=0), most))
