"""Simulated calibrations whose truth is known: a unit, a plan, and what goes wrong at a bench.

Sizes are in tolerances. Nothing here is known to the fit but the points, and what a laboratory's
file would say of the reference.
"""

from functools import cache

import numpy as np

from benchmarks.calibration.laws import LAWS, SHAPES, TURN_SHAPES
from rbfhil.calibrate import Terms
from rbfhil.calibrate.laboratory import Laboratory, ReferenceStandard
from rbfhil.calibrate.record import Point
from rbfhil.instruments.settling import Settling

# In eighths of each range, the settings of two inputs in the order that the dialogue suggests.
_SUGGESTED = np.array(
    [[0, 8, 0, 8, 4, 2, 6, 1, 5, 7, 3, 0, 2, 8, 4], [0, 8, 8, 0, 4, 2, 2, 5, 7, 5, 0, 3, 7, 3, 2]]
)
PLANS = "two temperatures", "grid at three", "sweep and corners", "suggested"


@cache
def _approaches():
    """What the product's settling rule leaves of a slow probe's approach, and its bound on that."""
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        lag, step, noise = rng.uniform(20, 180), rng.uniform(10, 100), rng.uniform(0.002, 0.05)
        settling = Settling()
        for time in np.arange(0, 3000, 0.5):
            settling.add(time, [noise * rng.normal() - step * np.exp(-time / lag)])
            if time % 20 == 0 and (estimate := settling.estimate(np.ones(1))) and estimate.settled:
                found.append((step * np.exp(-time / lag), estimate.bound[0]))
                break
    return np.array(found)


class Case:
    """One unit, and one visit to the bench. Its shape lies along the true value, or `across` it."""

    def __init__(self, seed, largest_shape=2.0, shapes=SHAPES, across=False, one_way=False):
        rng = self.rng = np.random.default_rng(seed)
        law = self.law = LAWS[seed % len(LAWS)]
        healthy = rng.random() < 0.25
        self._aging = self._aged(rng.uniform(0, 0.9) if healthy else _log_uniform(rng, 1, 12))
        shapes = list((TURN_SHAPES if law.is_angle else shapes).values())
        self.shape = shapes[rng.integers(len(shapes))] if rng.random() < 0.4 else None
        self._shape_size = largest_shape * rng.uniform(-1, 1)
        self._shape_place, self._across = rng.uniform(0.2, 0.8), across
        # Along the temperature, of the reading at each end of its range.
        self._bows = rng.uniform(-2, 2, 2) * (rng.random() < 0.4)
        self.hysteresis = rng.uniform(0.1, 1.2) * (rng.random() < 0.2 and not law.is_angle)
        self._one_way = one_way
        self.lags = rng.random() < 0.2
        self.noise = _log_uniform(rng, 0.02, 0.25)
        self.partial = rng.random() < 0.25 and not law.is_angle
        length = rng.uniform(0.3, 0.7) if self.partial else 1.0
        self.low = law.low + law.span * rng.uniform(0, 1 - length)
        self.high = self.low + law.span * length
        stated = rng.uniform(0.05, 0.25) * law.tolerance if rng.random() < 0.5 else 0.0
        self._bias = rng.normal(0, stated / 2)
        by_option = self.partial and rng.random() < 0.5
        self.terms = Terms(
            law.tolerance,
            range=(f"{self.low:.6f}:{self.high:.6f}",) if by_option else (),
            allow_low_coverage=self.partial and not by_option,
            laboratory=Laboratory(references=(ReferenceStandard("reference", stated),))
            if stated
            else None,
        )
        self.plan = PLANS[rng.integers(len(PLANS))] if law.ambients else None
        self.values, self.points, self.settled_inputs = np.empty(0), [], []
        self._follow_plan()
        self.count = len(self.points)

    @property
    def has_enough(self):
        """Five points, or for two inputs nine at three temperatures."""
        return self.count >= 9 and self.plan != PLANS[0] if self.plan else self.count >= 5

    def inputs(self, value, ambient, direction):
        """What the sensors give for a true value that was reached rising (1) or falling (-1)."""
        law, level = self.law, (value - self.law.low) / self.law.span
        travel = ((value - self.low) / (self.high - self.low)).clip(0, 1)
        error = -direction * self.hysteresis * 2 * travel * (1 - travel)
        if law.ambients:
            warmth = (ambient - law.ambients[0]) / np.ptp(law.ambients)
            error = error + 4 * warmth * (1 - warmth) * np.interp(level, [0, 1], self._bows)
            level = warmth if self._across else level
        if self.shape:
            error = error + self._shape_size * self.shape(level, self._shape_place)
        return law.inputs(value + law.tolerance * error, ambient, self._aging)

    def truth(self, intervals=(), steps=None):
        """Inputs and true values all over a stated range, from both sides. By default the law's."""
        limits = {each.name: (each.low, each.high) for each in intervals}
        value, ambient = self.law.grid(limits.get("value"), limits.get("ambient"), steps)
        inputs = np.vstack([self.inputs(value, ambient, direction) for direction in (1, -1)])
        low, high = limits.get("signal", (-np.inf, np.inf))
        inside = (low <= inputs[:, 0]) & (inputs[:, 0] <= high)
        return inputs[inside], np.tile(value, 2)[inside]

    def take(self, values, ambients):
        """Measure more points, in this order."""
        rng, law, count = self.rng, self.law, len(values)
        before = self.values[-1] if self.points else -np.inf
        directions = np.where(np.diff(values, prepend=before) < 0, -1, 1)
        left, bounds = np.zeros((2, count))
        if self.lags:
            left, bounds = law.tolerance * rng.choice(_approaches(), count).T
        inputs = self.inputs(values - directions * left, ambients, directions)
        read = values + self._bias + rng.normal(0, self.noise * law.tolerance, count)
        self.values = np.append(self.values, values)
        self.settled_inputs += self.inputs(values, ambients, directions).tolist()
        self.points += [
            Point(tuple(row), (reference,), unsettled=(bound / 2,))
            for row, reference, bound in zip(inputs.tolist(), read, bounds, strict=True)
        ]

    def _aged(self, tolerances):
        """The two constants, in a random ratio, changed so that the largest error is this."""
        law, turn = self.law, self.rng.uniform(0, 2 * np.pi)
        value, ambient = law.grid()
        new = law.raw(value, ambient, 0, 0)
        slope = (law.raw(value + 1e-4, ambient, 0, 0) - new) / 1e-4
        effects = np.array([law.raw(value, ambient, *step) - new for step in 1e-6 * np.eye(2)])
        effects /= 1e-6 * slope
        mix = np.array([np.cos(turn), np.sin(turn)]) / np.abs(effects).max(axis=1)
        return mix * tolerances * law.tolerance / np.abs(mix @ effects).max()

    def _follow_plan(self):
        rng, law = self.rng, self.law
        if law.is_angle:
            count = int(rng.integers(4, 26))
            self.take(360 * np.arange(count) / count, np.zeros(count))
            return
        shares, warmths = self._two_inputs() if law.ambients else self._one_input()
        short = rng.uniform(0, 0.08, 2) * (rng.random() < 0.4)
        shares = short[0] + shares * (1 - short.sum())
        ambients = np.interp(warmths, [0, 1], law.ambients or (0, 0))
        self.take(self.low + shares * (self.high - self.low), ambients)

    def _one_input(self):
        count = int(self.rng.integers(3, 16))
        shares = np.linspace(0, 1, count)
        shares[1:-1] += self.rng.uniform(-0.25, 0.25, count - 2) / (count - 1)
        return self._both_ways(shares), np.zeros(count)

    def _both_ways(self, shares):
        """With hysteresis, every other point on the way up, and the rest on the way down."""
        if not self.hysteresis or self._one_way:
            return shares
        return np.concatenate([shares[:-1:2], shares[-1:], shares[1:-1:2][::-1]])

    def _two_inputs(self):
        """Each sweep of a grid goes the other way, which shows any hysteresis."""
        if self.plan == "suggested":
            return _SUGGESTED[:, : self.rng.integers(5, 16)] / 8
        levels = np.linspace(0, 1, self.rng.integers(3, 6))
        middle = self._both_ways(np.linspace(0, 1, len(levels) + 2))
        sweeps = {
            "two temperatures": {0: levels, 1: levels[::-1]},
            "grid at three": {0: levels, 0.5: levels[::-1], 1: levels},
            "sweep and corners": {0: [0, 1], 0.45: middle, 1: [0, 1]},
        }[self.plan]
        return np.transpose([(x, warmth) for warmth, xs in sweeps.items() for x in xs])


def _log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
