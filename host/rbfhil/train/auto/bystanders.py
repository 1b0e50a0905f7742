"""Inputs that only move with another, and add nothing: the room that warms during a slow sweep.

The places' means can't say which of two such inputs is the sensor. But a bystander goes on drifting
while the target dwells, and lacks the sensor's fine steps.
"""

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.train.auto.smoother import Smoother
from rbfhil.train.rows import Rows

MOST_INPUTS_TRIED = 5  # Each trial is a whole search, and among more inputs ties are everywhere.
_CLEARLY_WORSE = 2.0  # As a ratio of squared errors. If either input would do, both stay.
_LUCK, _LUCK_OF_ONE_PLACE = 0.25, 10.0
"""What the squared error may grow by without it: the first, as a second measure of the same sweep
averages some noise away, and the second over the number of places, which is chance."""


def without_bystanders(smoother: Smoother, rows: Rows, used: Mask) -> Smoother:
    """The smoother, or one that ignores some inputs."""
    dataset, axes = rows.dataset.take(used), np.arange(rows.dataset.width)
    if dataset.width > MOST_INPUTS_TRIED:
        return smoother

    def error(each: Smoother) -> Floats:
        on_rows = np.mean((each.predict(dataset.inputs)[0] - dataset.targets) ** 2, axis=0)
        held_out = np.median((each.leave_one_out()[0] - each.places.targets) ** 2, axis=0)
        return np.asarray(on_rows + held_out + 1e-30)

    luck = 1 + min(_LUCK + _LUCK_OF_ONE_PLACE / len(smoother.places), 1)
    while (tied := rows.tied & np.outer(smoother.followed, smoother.followed)).any():
        without = {
            axis: Smoother.fit(smoother.places, rows, smoother.followed & (axes != axis))
            for axis in axes[tied.any(axis=0)].tolist()
        }
        present = error(smoother)
        losses = {axis: float((error(each) / present).max()) for axis, each in without.items()}
        idle = min(losses, key=losses.__getitem__)
        of_partners = max(losses[axis] for axis in np.flatnonzero(tied[idle]).tolist())
        if losses[idle] > min(luck, of_partners / _CLEARLY_WORSE):
            break
        smoother = without[idle]
    return smoother
