"""Outliers that the log shows again at the same place, as a scratch on an encoder's disk does on
every turn. They are the sensor's own, however narrow."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import poisson

from rbfhil.arrays import Floats, Mask, unit_box

_SAME_TIME = 8  # Rows that are no further apart in the log may share one disturbance.
_ALIKE = 0.35  # Of a residual. Two turns seldom meet a narrow peak at just the same height.
_BY_CHANCE = 0.05  # The share of logs with scattered glitches in which some pass for a defect.


def recurring(inputs: Floats, residuals: Floats, suspects: Mask) -> Mask:
    """The suspects that agree with the nearest reading of another time, and those of their event.
    Rows are in the order of the file."""
    found, rows = np.zeros_like(suspects), np.flatnonzero(suspects)
    if not len(rows):
        return found
    points, sizes = unit_box(inputs), residuals / (residuals.std(axis=0) + 1e-30)
    tree, ordered, by_chance, agreed = KDTree(points), np.sort(sizes.T), 0.0, 0
    for event in np.split(rows, np.flatnonzero(np.diff(rows) > _SAME_TIME) + 1):
        peak, output = np.unravel_index(np.abs(sizes[event]).argmax(), sizes[event].shape)
        low, high = np.sort(sizes[event[peak], output] * np.array([1 - _ALIKE, 1 + _ALIKE]))
        first, last = event[0] - _SAME_TIME, event[-1] + _SAME_TIME
        near = np.asarray(tree.query(points[event[peak]], min(last - first + 2, len(points)))[1])
        witness = sizes[near[(near < first) | (near > last)][:1], output]
        found[event] = ((low < witness) & (witness < high)).any()
        agreed += found[event[0]]
        by_chance += (np.ptp(ordered[output].searchsorted([low, high])) - 1) / len(points)
    # Chance brings glitches together in pairs, each of which is the other's witness.
    return found & bool(poisson.sf(np.ceil(agreed / 2) - 1, by_chance / 2) < _BY_CHANCE)
