"""The smoother: an average of Gaussian processes through the places, with its uncertainty.

Held-out rows test a model only where there are rows. Between setpoints nothing does, so there the
shape must come from the method, and this is the curve that a careful engineer would draw.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.train.auto.lattice import Draws, Lattice
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.process import Process
from rbfhil.train.dataset import Scaler
from rbfhil.train.rows import Rows

Moments = tuple[Floats, Floats]
"""Means and variances."""


@dataclass(frozen=True, eq=False)
class Smoother:
    """Arrays are (points, outputs), in standardized units."""

    places: Places
    box: Scaler
    """Takes the model's range to between 0 and 1."""
    draws: list[Draws]
    """For each output."""

    @classmethod
    def fit(cls, places: Places, rows: Rows, only: Mask | bool = True) -> "Smoother":
        """On all inputs, or on these alone."""
        low, high = rows.ends
        followed = (high > low) & only
        box = Scaler(low, np.where(followed, high - low, np.inf))
        boxed = replace(places, inputs=box.apply(places.inputs))
        input_zeros = box.apply(rows.input_scaler.apply(np.zeros(1)))
        zeros = enumerate(rows.target_scaler.apply(np.zeros(1)).tolist())
        draws = [Lattice(boxed, output, zero, input_zeros).draws() for output, zero in zeros]
        return cls(places, box, draws)

    @property
    def followed(self) -> Mask:
        """The inputs that it does not ignore."""
        return np.isfinite(self.box.spread)

    @property
    def is_a_sum(self) -> bool:
        """Whether the places can't show how some inputs act together, so that their effects add."""
        return len(next(iter(self.draws[0])).groups) > 1

    def on(self, places: Places) -> "Smoother":
        """Through other places, with the same hyperparameters."""
        return replace(self, places=places)

    def predict(self, inputs: Floats) -> Moments:
        """The curve, and the variance of its error."""
        points = self.box.apply(inputs)
        return self._pooled(lambda process, ratios: process.predict(points, ratios))

    def leave_one_out(self) -> Moments:
        """Each place as the others predict it."""
        return self._pooled(Process.leave_one_out)

    @cached_property
    def noise(self) -> Floats:
        """The variance of each place's mean about the curve."""
        return self._pooled(lambda process, ratios: (noise := process.noise(ratios), noise))[0]

    @cached_property
    def _processes(self) -> list[list[tuple[Process, Floats]]]:
        boxed = replace(self.places, inputs=self.box.apply(self.places.inputs))
        return [
            [(Process(boxed, output, setting), ratios) for setting, ratios in draws.items()]
            for output, draws in enumerate(self.draws)
        ]

    def _pooled(self, moments: Callable[[Process, Floats], Moments]) -> Moments:
        """Over all draws, whose disagreement adds to the variance."""
        pooled = []
        for processes in self._processes:
            means, variances = map(
                np.vstack, zip(*(moments(*each) for each in processes), strict=True)
            )
            pooled.append([means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)])
        means, variances = np.transpose(pooled, (1, 2, 0))
        return means, variances
