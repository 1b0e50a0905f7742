"""Sensors whose models are tables, and whose truth is known."""

from dataclasses import dataclass, replace

import numpy as np

from rbfhil.exact.prediction import predict
from rbfhil.fitting.entries import EntrySolver
from rbfhil.model import formula
from rbfhil.model.knots import lattice
from rbfhil.model.model import Output
from rbfhil.model.stages import Octaves, Turn
from rbfhil.model.table import corners
from rbfhil.train import fit
from rbfhil.train.table.grid import GridAxis, blank_table


def nearest_table(law, *axes, octaves=False):
    """The least-squares table of `law`, which takes a column for each input. Each axis is an
    `Input` and the step between its knots."""
    grid = [
        GridAxis(item, Turn(item.period) if item.period else Octaves() if octaves else None, step)
        for item, step in axes
    ]
    blank = blank_table(grid, [Output("value")])
    rows = lattice(blank, *blank.input_range)
    true = law(*rows.T)
    solver = EntrySolver(blank.knots, *corners(blank.knots, formula.places(blank, rows)))
    entries = solver.solve(true, np.ones(len(rows)), [0] * len(axes))
    outputs = (Output("value", "", float(true.min()), float(true.max())),)
    return replace(blank, weights=entries[None], outputs=outputs)


def largest_miss(model, law, rows):
    return np.abs(predict(model, rows).outputs[:, 0] - law(*rows.T)).max()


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
