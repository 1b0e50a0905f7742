"""Where a number of points say most about a unit of which only its model is known.

They are a D-optimal design for the fit's own prior, found by exchanging one point at a time
(Fedorov, "Theory of Optimal Experiments", 1972).
"""

from itertools import product

import numpy as np
from scipy.signal import find_peaks
from scipy.spatial.distance import cdist

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.calibrate.domain import SAME_PLACE
from rbfhil.calibrate.prior import DriftPrior
from rbfhil.errors import InputError
from rbfhil.fitting.places import nearest
from rbfhil.fitting.spread import far_apart
from rbfhil.model.training import ErrorBands, HeldOut
from rbfhil.production.settings import STEPS, SettingSpace

# The manual's least: five points show a cubic and a kink, and nine an angle's fourth harmonic.
_FOR_A_CURVE, _FOR_AN_ANGLE, _FOR_A_CONDITION = 5, 9, 4
# Each costs a soak. Three could not see a cubic.
_CONDITION_LEVELS = 4
# In tolerances: the drift that the prior is scaled to, the size of the shapes that the points must
# see though the fit thinks them rare, and a point's noise.
_DRIFT, _RARE, _NOISE = 5.0, 1.0, 0.15
_MOST_CORNERS = 32
# Below this share of the box, a region gets points along its own edges.
_FILLED = 0.9
# These trade time for a better layout.
_MOST_CANDIDATES, _STARTS, _ROUNDS = 500, 6, 4


class Layouts:
    def __init__(self, space: SettingSpace, priors: list[DriftPrior]) -> None:
        self._space, low = space, space.ends[0]
        (settings, inputs), gaps = self._candidates(), _log_gaps(space, priors)
        self.gaps = len(gaps[0])
        """How many points go where the model's log is too coarse."""
        self._settings, inputs = np.vstack([settings, gaps[0]]), np.vstack([inputs, gaps[1]])
        self._where = (self._settings - low) / space.spans
        self._needed = np.union1d(self._outermost(), np.arange(len(settings), len(inputs)))
        places = space.domain.positions(inputs)
        self._is_repeat = cdist(places, places, "chebyshev") <= SAME_PLACE
        """Of each pair: whether a calibration would take them for one place."""
        self._covariances = np.mean([self._covariance(prior, inputs) for prior in priors], axis=0)

    @property
    def fewest(self) -> int:
        """With fewer, shapes that sensors do have would pass unseen, or no point would be spare."""
        space = self._space
        varied = np.isfinite(space.spans) & space.chosen
        first = _FOR_AN_ANGLE if space.turns.any() else _FOR_A_CURVE
        others = max(int(varied.sum()) - (space.outputs if space.is_turned else 1), 0)
        return max(first + _FOR_A_CONDITION * others, len(self._needed) + 1)

    @property
    def most(self) -> int:
        return len(self._settings)

    def best(self, count: int) -> Floats:
        """(count, settings), in no order."""
        rng, needed = np.random.default_rng(0), self._needed
        others = np.setdiff1d(np.arange(self.most), needed)
        starts = (rng.permutation(others)[: count - len(needed)] for _ in range(_STARTS))
        found = (self._exchanged(np.append(needed, start)) for start in starts)
        return np.take(self._settings, max(found, key=self._information), axis=0)

    def _exchanged(self, rows: Indices) -> Indices:
        for _ in range(_ROUNDS):
            for place in range(len(self._needed), len(rows)):
                rest = np.delete(rows, place)
                across = self._covariances[rest]
                known = (across * np.linalg.solve(self._among(rest), across)).sum(axis=0)
                variances = np.diag(self._covariances) - known
                variances[self._is_repeat[rest].any(axis=0)] = -0.5
                variances[rest] = -1
                rows[place] = variances.round(6).argmax()  # Rounding error must not break ties.
        return rows

    def _information(self, rows: Indices) -> float:
        return round(float(np.linalg.slogdet(self._among(rows))[1]), 6)

    def _among(self, rows: Indices) -> Floats:
        return np.asarray(self._covariances[np.ix_(rows, rows)] + _NOISE**2 * np.eye(len(rows)))

    def _covariance(self, prior: DriftPrior, inputs: Floats) -> Floats:
        """Of a unit's errors at the candidates, in tolerances."""
        space, shapes = self._space, prior.shapes(inputs)
        tolerance = shapes.tolerances.mean()
        sizes = prior.draw_sizes(shapes, np.array([_DRIFT * tolerance]))[0].mean(axis=0)
        usual = np.tensordot(sizes, prior.covariances(shapes, shapes), 1)
        # A cubic along each setting, and a bow that changes with each other one.
        x = (2 * self._where - 1)[:, ~space.turns]
        rare = _RARE * tolerance * ((2 * x**2 - 1)[:, :, None] * x[:, None]).reshape(len(x), -1)
        return np.asarray((usual + rare @ rare.T) / np.outer(shapes.tolerances, shapes.tolerances))

    def _candidates(self) -> tuple[Floats, Floats]:
        """Settings that the model covers, and their raw inputs."""
        space, grid = self._space, self._grid()
        inputs, usable = self._solved(grid)
        found = [(grid[usable], inputs[usable])]
        if usable.mean() < _FILLED and not space.is_turned:
            left = space.at(space.sample)
            # A thin strip may have no rounder level.
            for steps in STEPS, 5 * STEPS, 50 * STEPS:
                if len(left) > (1 - _FILLED) * len(space.sample):
                    inputs, usable = self._solved(rounded := space.rounded(left, steps))
                    found.append((rounded[usable], inputs[usable]))
                    left = left[~usable]
        settings, inputs = map(np.vstack, zip(*found, strict=True))
        if not len(settings):
            raise InputError("the model gives none of the true values in this range")
        rows = np.unique(settings[:, space.chosen], axis=0, return_index=True)[1]
        rows = rows[far_apart(settings[rows] / space.spans, _MOST_CANDIDATES)]
        settings, inputs = settings[rows], inputs[rows]
        follows = space.rounded(space.at(inputs), 500 * STEPS)
        return np.where(space.chosen, settings, follows), inputs

    def _solved(self, settings: Floats) -> tuple[Floats, Mask]:
        inputs, solved = self._space.inputs_for(settings)
        return inputs, solved & self._space.holds(inputs)

    def _grid(self) -> Floats:
        space, (low, high) = self._space, self._space.ends
        counts = np.full(len(low), _CONDITION_LEVELS)
        counts[: space.outputs] = 2 * STEPS + 1 if space.chosen[: space.outputs].sum() == 1 else 5
        counts[space.turns] = 2 * STEPS + 1
        counts[~space.chosen | np.isinf(space.spans)] = 1
        steps = np.random.default_rng(0).integers(counts, size=(16 * _MOST_CANDIDATES, len(low)))
        shares = steps / np.maximum(counts - 1, 1)
        if 2 ** len(low) <= _MOST_CORNERS:
            shares = np.vstack([shares, list(product((0, 1), repeat=len(low)))])
        grid = space.rounded(low + np.unique(shares, axis=0) * (high - low))
        if space.is_turned:
            ways = _directions(space.outputs) * high[: space.outputs]
            held = np.unique(grid[:, space.outputs :], axis=0)
            grid = space.tidied(np.array([np.append(*pair) for pair in product(ways, held)]))
        return np.unique(grid, axis=0)

    def _outermost(self) -> Indices:
        """The candidates without which a verdict would hold over less than the whole range."""
        space, where = self._space, self._where
        sides = np.isfinite(space.spans) & space.chosen & ~space.turns
        rows: list[int] = []
        if 2 <= 2 ** sides.sum() <= _MOST_CORNERS and not (space.turns.any() or space.is_turned):
            corners = np.array(list(product((0.0, 1.0), repeat=int(sides.sum()))))
            rows += nearest(corners, where[:, sides]).tolist()
        for column in np.flatnonzero(sides):
            for values in where[:, column], -where[:, column]:
                if not rows or values[rows].max() < values.max() - 1 / STEPS:
                    ends = np.flatnonzero(values >= values.max() - 1e-9)
                    apart = np.linalg.norm(where[ends, None] - where[rows], axis=2)
                    rows.append(int(ends[apart.min(axis=1, initial=np.inf).round(6).argmax()]))
        return np.unique(np.array(rows, np.intp))


def _log_gaps(space: SettingSpace, priors: list[DriftPrior]) -> tuple[Floats, Floats]:
    """Settings between the levels of the model's log, where it may be off by more than the
    tolerance, and their raw inputs. Every unit has that error, and only a point shows it."""
    record, found = HeldOut.of(space.model), [np.empty((0, len(space.model.inputs)))]
    bands = (record and record.uncertainty) or ErrorBands([], [])
    for column, along in enumerate(bands.along):
        inputs = np.tile(bands.center, (len(along.at), 1))
        inputs[:, column] = along.at
        true = space.domain.continued(inputs)[0].T
        allowed = [prior.tolerances(values) for prior, values in zip(priors, true, strict=True)]
        shares = (np.array(along.within) / allowed).max(axis=0)
        found.append(inputs[find_peaks(shares, height=1, prominence=shares / 2)[0]])
    if not len(inputs := np.vstack(found)):
        return np.empty((0, len(space.names))), inputs
    inputs, solved = space.inputs_for(settings := space.rounded(space.at(inputs), 5 * STEPS))
    usable = solved & space.holds(inputs)
    return settings[usable], inputs[usable]


def _directions(axes: int) -> Floats:
    """The faces, and between them the tilts whose parts are round numbers."""
    faces = np.vstack([np.eye(axes), -np.eye(axes)])
    tilts = [0.6 * one + 0.8 * other for one, other in product(faces, faces) if not one @ other]
    return np.vstack([faces, *tilts])
