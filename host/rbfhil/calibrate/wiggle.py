"""A model's own error between the points, as far as its curve gives that away.

A unit does not hold its model's training record. But a sensor's signal is a smooth function of what
it measures, and a network with too few centers, or from too few setpoints, winds about that curve.
So what a polynomial leaves of the model's signal is the finest part of its error, and a measure of
the rest. It may also be the sensor's true shape, which only points can tell.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import Domain
from rbfhil.model.covered import is_covered

# A lower one can't follow a sensor that saturates at both ends, and a higher one follows the error.
_DEGREE = 10
# Of the polynomials that make up the error. Lower ones are the drift's own shapes, and higher ones
# would ask for points hard by the ends.
_ORDERS = np.arange(3, 13)
# A model errs most where it is steep, up to this many times as much. More asks a good model for
# more points at its ends, and less passes a poor one's last bend unseen.
_MOST_AT_STEEP_PARTS = 4.0
# Of the mean slope. Where the output is flatter, the signal is no smooth function of it.
_FLAT = 0.3
_FEWEST_LEVELS = 3 * _DEGREE
# These trade time for precision.
_FINE_STEPS, _LEVELS = 513, 97


class Wiggle:
    """Of one output along its signal, with the other inputs in the middle. `tolerances` gives those
    at some values of the output."""

    def __init__(self, domain: Domain, output: int, tolerances: Callable[[Floats], Floats]) -> None:
        signals, self._values = _curve(domain, output)
        if len(signals) >= _FEWEST_LEVELS:
            steps = np.gradient(self._values) / tolerances(self._values)
            rows = np.abs(steps / np.gradient(signals)) > _FLAT * steps.sum() / np.ptp(signals)
            signals, self._values = signals[rows], self._values[rows]
        self.size = 0.0
        """The root mean square of what the polynomial leaves, in tolerances."""
        if len(signals) < _FEWEST_LEVELS:
            return
        steps = np.gradient(self._values) / tolerances(self._values)
        is_logarithm = domain.model.outputs[output].logarithmic
        scales = product(_scales(self._values)[: 1 if is_logarithm else 2], _scales(signals))
        fits = ((levels, _misses(levels, each, steps)) for levels, each in scales)
        levels, misses = min(fits, key=lambda fit: fit[1].std())
        slopes = np.abs(steps / np.gradient(signals))
        slopes = slopes.clip(max=_MOST_AT_STEEP_PARTS * slopes.min())
        self.size = float(misses.std())
        self._along = levels, misses, slopes * (misses / slopes).std()

    def shapes(self, values: Floats) -> Floats:
        """(values of the output, shapes), in tolerances. A fit's error is a sum of Chebyshev's
        polynomials, whose waves are shortest at the ends of the range."""
        if not self.size:
            return np.zeros((len(values), 0))
        levels, misses, sizes = (np.interp(values, self._values, each) for each in self._along)
        waves = chebvander(levels, _ORDERS[-1])[:, _ORDERS]
        return np.column_stack([misses, waves * sizes[:, None]])


def _curve(domain: Domain, output: int) -> tuple[Floats, Floats]:
    """Values of the signal, and those of the output, which rise in about even steps over its range.
    There are none unless the output has a signal."""
    model, signal, none = domain.model, domain.signals.get(output), np.zeros(0)
    if signal is None:
        return none, none
    shares = np.full((_FINE_STEPS, len(domain.low)), 0.5)
    shares[:, signal] = np.linspace(0, 1, _FINE_STEPS)
    rows = ratios.between(model, domain.low, domain.high, shares)
    if len(rows := rows[is_covered(model, rows)]) < _LEVELS:
        return none, none
    values = domain.curve(rows)[:, output]
    order = slice(None, None, 1 if values[-1] > values[0] else -1)
    signals, values = _rising(rows[order, signal], values[order])
    ends = values[[0, -1]].clip(domain.least[output], domain.most[output])
    rows = rows[:_LEVELS]
    rows[:, signal] = np.interp(np.linspace(ends[0], ends[1], _LEVELS), values, signals)
    return _rising(rows[:, signal], domain.curve(rows)[:, output])


def _rising(signals: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Without any stretch where the curve is flat, or has turned back."""
    rows = np.unique(np.maximum.accumulate(values), return_index=True)[1]
    return signals[rows], values[rows]


def _scales(values: Floats) -> list[Floats]:
    """From -1 to 1: as they are, and by ratios if they are positive."""
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    return [2 * (each - each.min()) / np.ptp(each) - 1 for each in scales]


def _misses(levels: Floats, signals: Floats, steps: Floats) -> Floats:
    """How far the output is from that of the nearest polynomial for the signal. That is in
    tolerances, as the output's `steps` are."""
    weights = steps / np.gradient(signals)
    design, wanted = chebvander(levels, _DEGREE) * weights[:, None], signals * weights
    return np.asarray(wanted - design @ np.linalg.lstsq(design, wanted, rcond=None)[0])
