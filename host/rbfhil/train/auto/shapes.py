"""A knock or a feature of the curve? Where the log passes only once, the shape has to tell."""

from enum import Enum, auto

import numpy as np

from rbfhil.arrays import Floats

FEWEST_AGREEING = 8  # Readings that make a ledge. Fewer are a burst with a steady offset.
_LEVEL = 0.25  # Of a ledge's height: how far its middle readings may differ.
_FOOT = 0.6  # Of a peak's height. A feature begins and ends lower, and a disturbance leaps.
_UNMOVED = 0.1  # Of a leap off the curve: a target that moves by less had no part in it.
_JAGGED = 1.3  # The way that readings travel, over that of one rise and fall.
_ONSET = 0.15  # Of its length. A knock has reached its peak by then, and dies away.
_FAR = 0.25  # Of the other readings' range: so far beyond them, an exact value is a code.


class Shape(Enum):
    DISTURBANCE = auto()
    FEATURE = auto()
    LEDGE = auto()
    """Readings that agree with each other, though the curve leaps to them and back."""


def shape_of(targets: Floats, residuals: Floats, start: int, end: int) -> Shape:
    """Of the rows from `start` up to `end`. Both columns are in units of an outlier's limit."""
    own, count = residuals[start:end], end - start
    sizes, padded = np.abs(own), np.r_[0, own, 0]
    leaps = max(sizes[0], sizes[-1]) > _FOOT * sizes.max()
    # Where the target takes no part in a leap, it is an input that leapt.
    around = slice(max(start - 1, 0), end + 1)
    moves, jumps = (np.abs(np.diff(each[around]))[[0, -1]] for each in (targets, residuals))
    unmoved = ((jumps > _FOOT * sizes.max()) & (moves < _UNMOVED * jumps)).any()
    if unmoved or (leaps and _is_stuck(targets, start, end)):
        return Shape.DISTURBANCE
    steps = (np.abs(np.diff(padded)) - 0.5).clip(0)  # Less what noise adds.
    wiggles = steps.sum() > 2 * _JAGGED * np.ptp(padded)
    if wiggles and np.median(steps) > sizes.mean() / 4:
        return Shape.DISTURBANCE
    if not _comes_back(targets, start, end, sizes.max()):
        return Shape.FEATURE
    low, middle, high = np.quantile(own, [0.25, 0.5, 0.75])
    if leaps and count >= FEWEST_AGREEING and high - low < _LEVEL * abs(middle) + 0.5:
        return Shape.LEDGE
    dies_away = (sizes > _FOOT * sizes.max()).argmax() < _ONSET * count - 1
    return Shape.DISTURBANCE if leaps or dies_away else Shape.FEATURE


def _is_stuck(targets: Floats, start: int, end: int) -> bool:
    """Whether the rows repeat one value exactly, as the others don't, or far from theirs."""
    own, others = targets[start:end], np.delete(targets, slice(start, end))
    if np.mean(np.diff(own) == 0) < 0.75:
        return False
    low, high = np.quantile(others, [0.05, 0.95])
    is_far = abs(np.median(own) - (low + high) / 2) > (0.5 + _FAR) * (high - low)
    return bool(is_far or np.mean(np.diff(others) == 0) < 0.5)


def _comes_back(targets: Floats, start: int, end: int, height: float) -> bool:
    """Whether the target goes on afterwards as it was going, as it does not after a step."""
    if start == 0 or end == len(targets):
        return False
    low, high = sorted(targets[[start - 1, end]])
    if np.abs(targets[start:end] - (low + high) / 2).max() > (high - low + height) / 2:
        return True
    across = end - start + 1
    before = targets[start - 1] - targets[max(start - 1 - across, 0)]
    after = targets[min(end + across, len(targets) - 1)] - targets[end]
    least, most = sorted([before, after])
    return bool(least - height / 2 < targets[end] - targets[start - 1] < most + height / 2)
