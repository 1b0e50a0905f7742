"""Sensors whose models are tables, and whose truth is known."""

from dataclasses import dataclass

import numpy as np

from rbfhil.exact.prediction import predict
from rbfhil.train import fit


@dataclass(frozen=True)
class Motor:
    """Its cogging torque, with 24 cycles to a turn and their overtone, over an unbalance."""

    size: float = 1.0
    phase: float = 0.0
    offset: float = 0.0
    TOLERANCE = 0.1

    @classmethod
    def drawn(cls, rng):
        return cls(rng.normal(1, 0.25), rng.normal(0, 0.1), rng.normal(0, 0.2))

    def torque(self, degrees):
        turn = np.radians(degrees)
        cogs = 24 * turn + self.phase
        cogging = np.sin(cogs) + 0.2 * np.sin(2 * cogs)
        return self.offset + 0.5 * np.cos(turn) + self.size * cogging

    def model(self, **options):
        rng = np.random.default_rng(0)
        angles = rng.uniform(0, 360, (1500, 1))
        torques = self.torque(angles) + rng.normal(0, 0.02, angles.shape)
        names = {"input_names": ["angle"], "output_names": ["torque"]}
        return fit(angles, torques, period={"angle": 360}, **names, **options)

    def largest_error(self, model):
        """In tolerances."""
        angles = np.linspace(0, 360, 10_007)[:, None]
        return np.abs(predict(model, angles).outputs - self.torque(angles)).max() / self.TOLERANCE
