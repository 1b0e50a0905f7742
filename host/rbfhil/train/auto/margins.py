"""The ends of a model's range: how far past its outermost rows they lie, and the slope beyond.

Rows that fell at random stop short of the true ends, and the next reading may lie just beyond
them. It would be flagged, and for a precise sensor clamping it would be by far the largest error.

A model gets end slopes if its linear term would stray from the tangent, within 1% past an end, by
more than the stated error and by 0.3% of the output's range, or 1% with several inputs.
"""

from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, spaced
from rbfhil.model import formula
from rbfhil.model.model import Model

_GAPS = 4  # The true end lies within three times the mean of these outermost gaps, 95% of the time.
_MOST_OF_SPAN = 0.02, 0.04
"""For one input, and for more, whose rows are sparser. Any further, the curve would be a guess."""
_EVEN = 1.5  # Gaps that differ by less than this factor were set, and did not fall at random.
_JUST_PAST = 0.01  # Of the range: where the slope beyond an end is judged.
_WRONG_SLOPE = 0.3, 1.0
"""In ranges of the output over the input's: a slope that is off by less is not worth a newer
format. The second is for several inputs, where one slope must serve a whole face of the box."""
_ROWS_AT_AN_END = 200


def likely_range(inputs: Floats, in_time: bool = False) -> Floats:
    """The low and the high ends (2, inputs) between which further rows will probably fall."""
    ordered = np.sort(inputs, axis=0)
    if in_time:  # The ends of such a log say nothing about how far the next reading may go.
        return ordered[[0, -1]]
    return np.array([ordered[0] - _margins(ordered), ordered[-1] + _margins(ordered[::-1])])


def widened(model: Model, inputs: Floats) -> Floats:
    """The ends (2, inputs) of its range, each moved out to the likely one."""
    present, likely = np.array(model.input_range), likely_range(inputs)
    # A quantity that was never negative may be unable to be.
    likely[0] = np.where(present[0] >= 0, np.maximum(likely[0], 0), likely[0])
    likely = np.where([bool(item.whole) for item in model.inputs], np.rint(likely), likely)
    return np.array([np.minimum(likely[0], present[0]), np.maximum(likely[1], present[1])])


def with_end_slopes(model: Model, inputs: Floats, largest_error: Floats) -> Model:
    """Past an end the Gaussians are held, and one linear term can't suit both ends of a bend. Where
    that matters, each end gets the slope that the curve has there."""
    ends, rows = np.array(model.input_range), inputs[spaced(len(inputs), _ROWS_AT_AN_END)]
    missing, matters = np.zeros((2, len(model.outputs), len(model.inputs))), False
    spans = np.ptp(formula.evaluate(model, rows), axis=0)
    allowed = np.maximum(largest_error, _WRONG_SLOPE[len(model.inputs) > 1] * _JUST_PAST * spans)
    for end, axis in np.ndindex(2, len(model.inputs)):
        step = _JUST_PAST * (ends[end, axis] - ends[1 - end, axis])
        # Only the rows near that end say what the other inputs are there.
        near = rows[np.abs(rows[:, axis] - ends[end, axis]).argsort()[: len(rows) // 5 + 1]]
        points = np.array([near] * 3)
        points[..., axis] = ends[end, axis] + np.array([[-step / 10], [0], [step]])
        before, at, past = (formula.evaluate(model, each) for each in points)
        own, carried = np.median([10 * (at - before), past - at], axis=1)
        off = own - carried
        matters |= bool((abs(off) > allowed).any())
        missing[end, :, axis] = off / (step * model.inputs[axis].scale or 1)
    return replace(model, end_slopes=missing) if matters else model


def _margins(inward: Floats) -> Floats:
    """None where the end was chosen: where it is repeated, or closes a sweep of even steps."""
    gaps = np.abs(np.diff(inward[: _GAPS + 1], axis=0))
    if len(gaps) < _GAPS:
        return np.zeros(inward.shape[1])
    chosen = (gaps[0] == 0) | (gaps.max(axis=0) <= _EVEN * gaps.min(axis=0))
    most = _MOST_OF_SPAN[inward.shape[1] > 1] * np.ptp(inward, axis=0)
    return np.where(chosen, 0, np.minimum(3 * gaps.mean(axis=0), most))
