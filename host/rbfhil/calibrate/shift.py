"""A model's curve, moved by a drift of its inputs that is known only roughly.

A slope says what a small shift does to a smooth curve. Beside a kink or a narrow peak it does not.
So the curve is moved by each of some likely shifts, and a line is fitted through the results. What
that line leaves counts as uncertainty (posterior linearization: García-Fernández and others, 2015).
"""

from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import Domain


class ShiftEffects(NamedTuple):
    """A shift changes the output by `constant + slopes @ shift`, give or take the `rest`. Each has
    a row for each row of inputs."""

    constant: Floats
    slopes: Floats
    rest: Floats
    """Shapes, each with a size of 1."""


class InputShifts:
    """Each row of `samples` is an offset for each input and then a gain for each, about its middle.
    Both are in shares of the input's range, times the span of the output."""

    def __init__(self, domain: Domain, output: int, samples: Floats) -> None:
        self._domain, self._output, self.samples = domain, output, samples
        self.mean = samples.mean(axis=0)

    def moved(self, inputs: Floats) -> Floats:
        """Where the model has what the unit has at these inputs, on average."""
        return np.asarray(self._moved(inputs, self.mean[None])[0])

    def changes(self, inputs: Floats) -> Floats:
        """Of the output: (rows, samples)."""
        rows = self._moved(inputs, np.vstack([0 * self.mean, self.samples]))
        curves = self._domain.continued(rows.reshape(-1, inputs.shape[1]))[0][:, self._output]
        curves = curves.reshape(rows.shape[:2])
        return np.asarray((curves[1:] - curves[0]).T)

    def effects(self, inputs: Floats) -> ShiftEffects:
        changes, apart = self.changes(inputs), self.samples - self.mean
        usual = changes.mean(axis=1)
        changes -= usual[:, None]
        slopes = changes @ np.linalg.pinv(apart, 1e-6).T
        rest = (changes - slopes @ apart.T) / np.sqrt(len(apart) - len(self.mean) - 1)
        return ShiftEffects(usual - slopes @ self.mean, slopes, rest)

    def thinned(self, count: int, inputs: Floats) -> "InputShifts":
        """Fewer, taken evenly in the order of what they do at these inputs, so that each kind of
        curve keeps its share."""
        changes = self.changes(inputs)
        changes -= changes.mean(axis=0)  # An offset of the output is no kind of its own.
        changes -= changes.mean(axis=1, keepdims=True)
        order = np.argsort(np.linalg.eigh(changes @ changes.T)[1][:, -1] @ changes)
        step = len(order) // count
        return InputShifts(self._domain, self._output, self.samples[order[step // 2 :: step]])

    def _moved(self, inputs: Floats, shifts: Floats) -> Floats:
        """(shifts, rows, inputs)."""
        domain = self._domain
        offsets, gains = np.split(shifts[:, None] / domain.spans[self._output], 2, axis=2)
        gains = gains * ~domain.periodic  # A turn stays a turn.
        shares = offsets + gains * (domain.fractions(inputs) - 0.5).clip(-10, 10)
        moved = domain.moved(inputs, shares * domain.steps(1.0).diagonal())
        return np.where(domain.periodic, moved, moved.clip(*domain.reach))
