"""Places: the readings that repeat one setpoint, taken together.

Forty readings of one weight say where one point of the curve is, and how noisy a reading is. They
say nothing of the curve's slope, and fitting them as forty points flattens it into a step.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.fitting.places import levels_of, place_means
from rbfhil.train.network.ridge import NOISE_FLOOR
from rbfhil.train.rows import Rows

_POOLED_READINGS = 10  # A place's own scatter outweighs the pooled one beyond this many readings.


@dataclass(frozen=True, eq=False)
class Places:
    inputs: Floats
    targets: Floats
    """The means, (places, inputs) and (places, outputs)."""
    readings: Floats
    variances: Floats
    """(places, outputs): of each mean. Only their proportions count where `freedom` is zero."""
    freedom: Indices
    """(outputs,): the degrees of freedom behind the variances."""
    steepness: Floats
    """(places, outputs): the curve's squared slope, over its mean."""

    @classmethod
    def of(cls, rows: Rows, used: Mask) -> "Places":
        dataset = rows.dataset.take(used)
        labels, weight = np.unique(rows.places[used], return_inverse=True)[1], dataset.sample_weight
        inputs = place_means(labels, dataset.inputs, weight)
        targets = place_means(labels, dataset.targets, weight)
        readings, slopes = np.bincount(labels, weight).astype(float), _local_slopes(inputs, targets)
        steepness = ((slopes * np.ptp(inputs, axis=0)[:, None]) ** 2).sum(axis=1)
        steepness /= steepness.mean(axis=0) + 1e-30

        # Noise in an input is an error in the target too, through the curve's slope.
        errors = dataset.targets - targets[labels]
        errors -= np.einsum("rio,ri->ro", slopes[labels], dataset.inputs - inputs[labels])
        counts, freedom = np.bincount(labels)[:, None], len(labels) - len(inputs)
        squares = place_means(labels, errors**2, weight) * counts
        # Where readings don't show their noise, it is taken to go with their tolerance.
        shape = place_means(labels, 1 / rows.precisions[used])
        pooled = (squares / shape).sum(axis=0) / max(freedom, 1)
        scatter = (squares + _POOLED_READINGS * pooled * shape) / (counts - 1 + _POOLED_READINGS)
        # Copies of a row are kept only in a table of cases, and there they say that it is exact.
        known = (pooled > 1e-20) | (counts.min() > 1)
        variances = np.where(known, np.maximum(scatter, NOISE_FLOOR), shape) / readings[:, None]
        return cls(inputs, targets, readings, variances, freedom * known, steepness)

    def __len__(self) -> int:
        return len(self.readings)

    def one_way_steps(self, output: int) -> Indices:
        """Neighboring places (steps, 2) along one of two inputs, if the output goes the same way
        along it at every level of the other. The inputs must run from 0 to 1."""
        found = [np.zeros((0, 2), np.intp)]
        for axis in range(2) if self.inputs.shape[1] == 2 else ():
            if (levels := levels_of(self.inputs[:, 1 - axis])) is not None:
                order = np.lexsort([self.inputs[:, axis], levels])
                steps = np.c_[order[:-1], order[1:]][np.diff(levels[order]) == 0]
                if abs(np.sign(np.diff(self.targets[steps, output])).mean()) == 1:
                    found.append(steps)
        return np.vstack(found)

    def take(self, places: Indices | Mask) -> "Places":
        return replace(
            self,
            inputs=self.inputs[places],
            targets=self.targets[places],
            readings=self.readings[places],
            variances=self.variances[places],
            steepness=self.steepness[places],
        )


def _local_slopes(inputs: Floats, targets: Floats) -> Floats:
    """(places, inputs, outputs), from a plane through each place's nearest neighbors."""
    count = min(len(inputs), 3 ** min(inputs.shape[1], 3) + inputs.shape[1] - 1)
    near = np.reshape(KDTree(inputs).query(inputs, count)[1], (len(inputs), count))
    apart = inputs[near] - inputs[near].mean(axis=1, keepdims=True)
    slopes: Floats = np.linalg.pinv(apart, rcond=1e-2) @ targets[near]
    return slopes
