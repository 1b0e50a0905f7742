"""The waves round a turn that a table's entries hold, as a network's harmonics do."""

from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.model.model import Model
from rbfhil.model.table import interpolate

_LOWEST_ORDER = 5  # In cycles to a turn. Any angle's drift has shapes for those below.
_MOST_WAVES = 24  # Trades time for how much is left as `faint`, which few points can't rule out.


class _TableWaves(NamedTuple):
    """Those of one periodic input."""

    axis: int
    orders: Indices
    parts: Floats
    """(2 * orders, entries): each one's real part and then each one's imaginary part, at the knots
    of the other inputs."""


class TableRipple:
    """Of one output. A unit has each wave in any size and phase, and it changes along the other
    inputs as the table's own does."""

    def __init__(self, model: Model, output: int) -> None:
        self._knots, self._waves, faint = model.knots, [], 0.0
        grid = model.weights[output].reshape(model.knots)
        for axis in (index for index, item in enumerate(model.inputs) if item.period):
            spectrum = np.fft.rfft(np.moveaxis(grid, axis, 0), axis=0) * 2 / model.knots[axis]
            spectrum = spectrum[_LOWEST_ORDER:]
            powers = (np.abs(spectrum) ** 2).max(axis=tuple(range(1, grid.ndim)))
            strong, weak = np.split(np.argsort(-powers), [_MOST_WAVES])
            faint += float(powers[weak].sum())
            parts = np.concatenate([spectrum[strong].real, spectrum[strong].imag])
            parts = parts.reshape(len(parts), grid.size // model.knots[axis])
            self._waves.append(_TableWaves(axis, strong + _LOWEST_ORDER, parts))
        self.faint = float(np.sqrt(faint))
        """The standard uncertainty from the waves that are not among `waves`."""

    def waves(self, positions: Floats) -> Floats:
        """(rows, shapes): each wave as the table has it, and a quarter of its cycle on."""
        shapes = [positions[:, :0]]
        for axis, orders, parts in self._waves:
            sizes = parts.T
            if others := self._knots[:axis] + self._knots[axis + 1 :]:
                sizes = interpolate(others, parts, np.delete(positions, axis, axis=1))
            real, imaginary = np.split(sizes, 2, axis=1)
            turned = np.exp(2j * np.pi * np.outer(positions[:, axis], orders) / self._knots[axis])
            waves = (real + 1j * imaginary) * turned
            shapes += [waves.real, waves.imag]
        return np.hstack(shapes)
