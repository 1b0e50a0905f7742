"""Quick held-out trials of one feature's backlashes, by least squares beside a polynomial."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebval, chebvander

from rbfhil.arrays import Floats, Indices, Mask, rms, unit_box
from rbfhil.fitting.places import place_means
from rbfhil.model.stages import Backlash, Chain, Difference, LowPass, starts_among
from rbfhil.train.auto.inner_loops import RivalLaws, nearest_travels
from rbfhil.train.dataset import FEW_ROWS, RIDGE_PER_ROW, ROWS_PER_UNKNOWN, Scaler
from rbfhil.train.loops import FeatureCourse, Loop, copies_an_angle
from rbfhil.train.network.ridge import NOISE_FLOOR
from rbfhil.train.signal_path import SignalPath

# Shares of the feature's span.
_STILL = 0.01  # A smaller move may be noise.
_VISIT = 0.025  # Rows are one visit until the feature has travelled this far.
_NARROWEST = 0.0025
_WIDEST = 0.25  # On the outer loop, any wider backlash looks just like a narrower one.

_NOISE = 12.0  # Times the median error: about the widest swing of the readings in a dwell.
_HELD = 0.2  # Of a target's mean step. With noise alone, few steps are as small.
_ONE_SPEED = 1.4  # Of the quicker stretches of a log, over the slower ones.
_BLOCKS = 20  # Each is held out in turn, so that even a short log is fitted nearly whole.
_LEVELS, _MOST_DEGREE = 20, 10  # The curve gets a degree for every two levels that have rows.
_LEVELS_BOTH_WAYS = 3  # With fewer, the direction is only another name for the place.
_MOST_CONDITIONS, _VISITS_PER_CONDITION = 2, 50  # Each adds about ten unknowns to a trial.
_STEPS = 3  # Of Gauss and Newton's method, for a loop ahead of the curve.
_LAGS = (1, 3, 10, 30, 100, 300, 1000, 3000)  # Time constants. Any lag is nearly a sum of these.


@dataclass(frozen=True)
class LoopShape:
    widths: tuple[float, ...] = ()
    side: int = 0
    is_ahead: bool = False
    """Whether the slacks shift the feature, and not the targets."""
    lags: float = 0
    """Up to this time constant, filters of the feature explain what they can."""


@dataclass(frozen=True, eq=False)
class LoopFit:
    """Targets are standardized, and the feature runs from -1 to 1."""

    shape: LoopShape
    gains: Floats
    """(widths, outputs): what each slack adds to each target, on average."""
    shifts: Floats
    curve: Floats
    """(terms, outputs): a series of Chebyshev's polynomials."""
    slopes: Floats
    """(rows, outputs): the curve's."""
    errors: Floats
    """(rows, outputs), when held out."""
    error: float
    lasting_error: float
    """Of the visits' means, which smoothing the noise does not lower."""
    scatter: float
    """Of the rows about the mean of their dwell."""


class LoopTrials:
    """Every trial has the same rows and folds. A dwell is held out whole, and counts about once."""

    def __init__(self, path: SignalPath, base: Chain) -> None:
        self.path, self.base = path, base
        self.course = course = FeatureCourse(path, base, path.timeline)
        values = course.values[course.rows]
        self._middle, self.span = (values.min() + values.max()) / 2, float(np.ptp(values)) or 1.0
        steady = Backlash(_STILL * self.span / 2).apply(course.values, course.starts)
        self._moves = np.where(course.starts, 0, np.diff(steady, prepend=steady[0])) / self.span
        passed = np.cumsum(np.abs(self._moves)) // _VISIT + np.cumsum(course.starts)

        in_order = course.rows.argsort()
        visits = np.unique(passed[course.rows[in_order]], return_inverse=True)[1]
        shares = np.cumsum(np.bincount(visits)[visits] ** -0.5)
        drawn = np.unique(np.searchsorted(shares, np.linspace(0, shares[-1], 2 * FEW_ROWS)))
        self.rows, self._visits = in_order[drawn], np.unique(visits[drawn], return_inverse=True)[1]
        self.visit_count = int(self._visits[-1]) + 1
        self._weight: Floats = np.asarray(np.bincount(self._visits)[self._visits] ** -0.5, float)
        self._x = (values[self.rows] - self._middle) * 2 / self.span
        self._levels = np.rint((self._x + 1) / 2 * _LEVELS)
        self._scaler = Scaler.of(path.smooth_targets[self.rows], self._weight)
        self._targets = self._scaler.apply(path.smooth_targets[self.rows])
        steps = np.abs(np.diff(path.targets[in_order], axis=0))
        dwells = np.cumsum(np.r_[0, (steps > _HELD * steps.mean(axis=0)).any(axis=1)])
        self.dwell = float(len(dwells) / (dwells[-1] + 1))
        """How many rows there are for each in which the targets move: about 1 on a ramp."""
        self._dwells = np.unique(dwells[drawn], return_inverse=True)[1]
        self._beside: dict[float, Floats] = {}
        self._slacks: dict[tuple[float, int], Floats] = {}

    @property
    def turns_back(self) -> bool:
        """Whether the log passes the same places in both directions."""
        slack = self._slack(_STILL * self.span, 0) / _STILL
        up, down = (set(self._levels[way * slack > 1].tolist()) for way in (-1, 1))
        return len(up & {n + step for n in down for step in (-1, 0, 1)}) >= _LEVELS_BOTH_WAYS

    @property
    def has_one_speed(self) -> bool:
        stretches = np.array_split(np.abs(self._moves), min(_BLOCKS * 2, len(self._moves)))
        slow, fast = np.quantile([each.mean() for each in stretches], [0.2, 0.8])
        return bool(fast < _ONE_SPEED * slow)

    @cached_property
    def may_be_ahead(self) -> bool:
        """An angle's curve lies on its sine and cosine, which no shift of its copy would move."""
        return not copies_an_angle(self.path, self.base)

    @property
    def slowest_lag(self) -> float:
        return max(len(self.course.values) / _BLOCKS, _LAGS[1])

    @cached_property
    def limits(self) -> tuple[float, float]:
        """Of a width. Backlashes that every step takes up whole all look alike."""
        sizes = np.abs(self._moves)
        steps = sizes[sizes > 2 * _STILL]
        least = steps.min() / 2 if steps.sum() > 0.9 * sizes.sum() else _NARROWEST
        return min(least, _WIDEST) * self.span, _WIDEST * self.span

    def fit(self, shape: LoopShape, fitted: Mask | bool = True) -> LoopFit:
        """To the `fitted` ones among `rows`."""
        slacks = np.array([self._slack(each, shape.side) for each in shape.widths])
        slacks, shifts = slacks.reshape(-1, len(self._x)).T, np.zeros(len(shape.widths))
        rest = self._with_lags(shape.lags) if shape.lags else self._others
        rest = np.hstack([rest, self._by_conditions(slacks)])
        weight, x, count = self._weight * fitted, self._x, len(shifts)
        slopes = self.plain.slopes if shape.is_ahead else np.ones((1, 1))
        for step in range(_STEPS if shape.is_ahead else 1):
            terms = np.hstack([slacks * slopes[:, :1], chebvander(x, self._degree), rest])
            solved, errors = self._solved(terms, weight, step == (_STEPS - 1) * shape.is_ahead)
            if shape.is_ahead:
                shifts = shifts + solved[:count, 0]
                x = (self._x + slacks @ shifts).clip(-2, 2)
            curve = solved[count:][: self._degree + 1]
            slopes = chebval(x, chebder(curve)).T
        if shape.is_ahead and slopes.shape[1] > 1:  # The others must do with the first's shifts.
            errors = self._solved(np.hstack([chebvander(x, self._degree), rest]), weight, True)[1]
        gains = shifts[:, None] * slopes.mean(axis=0) if shape.is_ahead else solved[:count]
        means = place_means(self._visits, errors)
        scatter = errors - place_means(self._dwells, errors)[self._dwells]
        losses = map(_loss, (rms(errors, self._weight), rms(means), rms(scatter)))
        return LoopFit(shape, gains, shifts, curve, slopes, errors, *losses)

    @cached_property
    def plain(self) -> LoopFit:
        return self.fit(LoopShape())

    def slopes(self, fit: LoopFit) -> Floats:
        """(outputs,): the curve's mean, with that of any angle which an output follows. The
        targets are only a correction to that angle."""
        slopes, path, in_order = fit.slopes.mean(axis=0), self.path, self.course.rows.argsort()
        for index, item in enumerate(path.outputs):
            if item.period and item.follows:
                angles = (path.data.targets - path.targets)[in_order, index]
                steps = np.diff(np.unwrap(angles, period=item.period)) / self._scaler.spread[index]
                moves = np.diff(self.course.values[self.course.rows[in_order]]) * 2 / self.span
                slopes[index] += steps @ moves / (moves @ moves + NOISE_FLOOR)
        return np.asarray(slopes)

    def loop(self, fit: LoopFit, may_be_a_lag: bool = False) -> Loop:
        shape, spread = fit.shape, self._scaler.spread
        slopes = fit.gains * spread * 2 / self.span * (not shape.is_ahead)
        unseen = self._unseen(fit) * spread
        height = 4 * np.abs(np.array(shape.widths) @ fit.gains) * spread / self.span
        gains = fit.shifts, slopes
        return Loop(self.base, shape.widths, shape.side, *gains, height, unseen, may_be_a_lag)

    def _unseen(self, fit: LoopFit) -> Floats:
        """What other laws that suit the log would show on a course that turns back anywhere."""
        course, widths = self.course, np.array(fit.shape.widths) * 2 / self.span
        rivals = RivalLaws(widths, widths[:, None] * fit.gains, fit.shape.side)
        x = (course.values - self._middle) * 2 / self.span
        laws = rivals.along(x, course.starts)
        rest = np.hstack([chebvander(self._x, self._degree), self._others])
        rows = self._x, laws[course.rows[self.rows]], rest, fit.errors
        inner = rivals.on_inner_loops(*(place_means(self._visits, each) for each in rows))
        seen = np.isin(np.arange(len(x)), course.rows)
        noise = np.median(np.abs(fit.errors)) / (rms(self.slopes(fit)) + NOISE_FLOOR)
        still = float(np.clip(_NOISE * noise, 2 * _STILL, 4 * _VISIT))
        nearest = nearest_travels(x[seen], starts_among(course.starts, seen), still)
        return np.asarray(np.hypot(inner, rivals.after_a_turn(*nearest, fit.errors, len(inner))))

    def _solved(self, terms: Floats, weight: Floats, held_out: bool) -> tuple[Floats, Floats]:
        """The coefficients, and each row's error: if so asked, when its block is held out."""
        weighted = terms.T * weight
        gram = weighted @ terms + RIDGE_PER_ROW * len(terms) * np.eye(terms.shape[1])
        moments = weighted @ self._targets
        solved = np.linalg.solve(gram, moments)
        errors = terms @ solved - self._targets
        for held in self._blocks if held_out else ():
            own = weighted[:, held]
            rest = np.linalg.solve(gram - own @ terms[held], moments - own @ self._targets[held])
            errors[held] = terms[held] @ rest - self._targets[held]
        return np.asarray(solved, np.float64), errors

    def _slack(self, width: float, side: int) -> Floats:
        if (width, side) not in self._slacks:
            self._slacks[width, side] = self.course.slack(width, side)[self.rows] * 2 / self.span
        return self._slacks[width, side]

    @cached_property
    def _blocks(self) -> Sequence[Indices]:
        """The feature's ends are always fitted: holding them out would test extrapolation."""
        blocks = np.where(self._levels % _LEVELS, self._visits * _BLOCKS // self.visit_count, -1)
        return [np.flatnonzero(blocks == block) for block in np.unique(blocks[blocks >= 0])]

    @cached_property
    def _degree(self) -> int:
        levels = 1 + np.sum(np.diff(np.sort(self._x)) > 2 / _LEVELS)
        filled = len(np.unique(self._levels))
        return int(np.clip((levels if 2 * levels > filled else filled) // 2, 2, _MOST_DEGREE))

    @cached_property
    def _others(self) -> Floats:
        """The other features, and their products to as high a degree as the visits can bear."""
        features = 2 * unit_box(self.path.features[self.rows]) - 1
        own, terms = self.path.chains.index(self.base), list[Floats]()
        for degree in 1, 2, 3:
            every = itertools.combinations_with_replacement(range(features.shape[1]), degree)
            more = [list(each) for each in every if set(each) != {own}]
            if terms and len(terms) + len(more) > min(self.visit_count / ROWS_PER_UNKNOWN, 40):
                break
            terms += [features[:, each].prod(axis=1) for each in more]
        return np.array(terms).reshape(-1, len(self._x)).T

    def _by_conditions(self, terms: Floats) -> Floats:
        """Times each condition. A loop that grows with the temperature is still a loop, though a
        model has only its mean, and likewise a lag."""
        return (terms[:, :, None] * self._conditions[:, None]).reshape(len(terms), -1)

    @cached_property
    def _conditions(self) -> Floats:
        """The other inputs' features about their means, if the visits can bear so many."""
        others = [name != self.base.input for name in self.path.sources]
        features = unit_box(self.path.features[self.rows])[:, others]
        are_few = sum(others) <= min(self.visit_count / _VISITS_PER_CONDITION, _MOST_CONDITIONS)
        return (features - np.average(features, 0, self._weight))[:, : sum(others) * are_few]

    def _with_lags(self, slowest: float) -> Floats:
        """The other terms, a drift, and filters both of the feature and of the curve's result."""
        if slowest not in self._beside:
            starts, rows = self.course.gaps, self.course.rows[self.rows]
            x = ((self.course.values - self._middle) * 2 / self.span).clip(-1, 1)
            filters = [LowPass(samples) for samples in _LAGS if samples <= slowest]
            are_many = self.visit_count > 2 * ROWS_PER_UNKNOWN * (len(filters) + 1)
            curve = self.plain.curve
            for _ in range(_STEPS):  # A large lag bends the plain curve.
                signals = [chebval(x, curve[:, 0]), x]
                lags = [Difference().apply(each, starts)[rows] for each in signals]
                for signal, stage in itertools.product(signals[: 1 + are_many], filters):
                    lags.append((stage.apply(signal, starts) - signal)[rows])
                varying = self._by_conditions(np.column_stack(lags[-len(filters) :] + lags[1:2]))
                beside = np.column_stack([self._others, rows / len(x), *lags, varying])
                self._beside[slowest] = beside
                terms = np.hstack([chebvander(self._x, self._degree), self._beside[slowest]])
                curve = self._solved(terms, self._weight, held_out=False)[0][: len(curve)]
        return self._beside[slowest]


def _loss(errors: Floats) -> float:
    """The geometric mean, so that each output's gain counts alike."""
    return float(np.exp(np.log(errors**2 + NOISE_FLOOR).mean() / 2))
