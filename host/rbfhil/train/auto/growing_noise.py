"""Whether a target spans decades, with noise that grows with it.

This is judged before any glitch is sought, so all of it is robust. Polynomials stand in for the
network, as they take milliseconds.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices, rms, spaced, unit_box
from rbfhil.data import TrainingSet
from rbfhil.data.blank import blank_model
from rbfhil.data.groups import rows_by_group
from rbfhil.model.model import Input, Output
from rbfhil.train.auto.poles import straightening_poles, warped
from rbfhil.train.baselines import held_out_errors, powers
from rbfhil.train.dataset import RIDGE_PER_ROW
from rbfhil.train.near_zero import near_zero
from rbfhil.train.rows import Rows

_DECADES = 60.0  # The ratio of a target's ends: two decades, less what random rows fall short.
WIDE_INPUT = 2.0
"""The ratio of an input's ends from which its logarithm is tried with a target's. The two make a
power law straight, however small its exponent."""
_FEWEST_ROWS, _MOST_ROWS = 7, 400  # Fewer show nothing of the noise, and more only cost time.
_SHORT_TABLE = 20  # In rows.
_UNITS_ASKED = 3  # The fewest that outvote an odd one.
_DEGREES, _MOST_TERMS = (1, 2, 3, 5, 8), 60  # Enough for an S-shaped response.
_WILD = 0.05  # The share of the rows that may be glitches.
_CROWDED = 0.25  # Of an input's range: half of its rows lie this near one end.
_EXACT = 1e-3  # Of the least target. A plain fit that errs by less leaves nothing to gain.
_GAIN = 1.25
"""In likelihood for each row, where only a few rows reach over the decades. An even sweep whose
noise is a constant share gives 1.45."""
_GROWTH = 0.4
"""The power of the target that the noise must grow by. From about there, the fit of a logarithm is
nearer to the noise in its worst decade than the plain one is."""
_CHANCE = 3.5  # Over the root of the rows: the standard error of the noise's logarithmic rise.
_MOST_SCATTER = 0.2
"""In the logarithm, whose fit gives a median. With more, that is over 2% below the mean."""


def spans_decades(data: TrainingSet, output: int) -> bool:
    """Whether this target's values above zero do, and it has no other sign."""
    target = data.targets[:, output]
    has_a_sign = -target.min() > target.max() / _DECADES  # As against a zero with noise.
    return not has_a_sign and _are_wide(target[target > 0])


def suits_a_logarithm(data: TrainingSet, output: int) -> bool:
    """Judged on the rows in which this target is clearly above zero."""
    if not spans_decades(data, output):
        return False
    target, positive = data.targets[:, output], np.flatnonzero(~near_zero(data, output))
    if not _are_wide(target[positive]):
        return False
    parts = [positive]
    if data.groups is not None and data.groups_are_units:
        # Pooled, the units' different gains would pass for noise that grows.
        units = (positive[rows] for rows in rows_by_group(data.groups[positive]))
        parts = [rows for rows in units if _are_wide(target[rows])] or parts
    votes = [_is_likelier(data, output, parts[each]) for each in spaced(len(parts), _UNITS_ASKED)]
    return 2 * sum(votes) > len(votes)


def _are_wide(target: Floats) -> bool:
    return len(target) >= _FEWEST_ROWS and bool(target.max() >= _DECADES * target.min())


def _is_likelier(data: TrainingSet, output: int, drawn: Indices) -> bool:
    drawn = np.sort(np.random.default_rng(0).permutation(drawn)[:_MOST_ROWS])
    inputs, target = data.inputs[drawn], data.targets[drawn, output]
    wide = (inputs.min(axis=0) > 0) & (inputs.max(axis=0) >= WIDE_INPUT * inputs.min(axis=0))
    views = [_spread_out(inputs), inputs, np.log(inputs, out=inputs.copy(), where=wide)]
    shares = unit_box(inputs)
    if inputs.shape[1] == 1 and (poles := straightening_poles(shares[:, 0], np.log(target))):
        views.append(warped(shares, *poles))
    named = [Input(f"x{axis}", 0, 1, 0, 1) for axis in range(inputs.shape[1])]
    rows = Rows.of(blank_model(named, [Output("y")], data), views[0], np.log(target)[:, None])
    views = list({each.tobytes(): each[rows.kept] for each in views}.values())
    target = target[rows.kept]
    if rows.place_count < 4 or np.ptp(rows.targets) < np.log(_DECADES) / 2:
        return False
    if (plain := _best_fit(views, target, rows)).error < _EXACT * target.min():
        return False
    logged = _best_fit(views, np.log(target), rows)
    # Box and Cox's likelihood: the Jacobian of a logarithm comes to the geometric mean.
    in_unit = logged.error * np.exp(rows.targets[rows.holdout.scored].mean())
    gain = 1 if np.ptp(np.quantile(rows.targets, [0.1, 0.9])) > np.log(_DECADES) else _GAIN
    if logged.error > _MOST_SCATTER or gain * in_unit > plain.error:
        return False
    # A short table can't show how its noise grows, but may show that a plain fit loses its low end.
    if len(target) <= _SHORT_TABLE and plain.error > max(target.min(), _GAIN * in_unit):
        return True
    return _growth(rows, plain, logged) > _GROWTH


def _spread_out(inputs: Floats) -> Floats:
    """Where an input crowds at one end, as above a dark current, the logarithm of its distance from
    the point that puts its median in the middle. Narrow Gaussians do as much for a network."""
    shares = unit_box(inputs)
    shares = np.where(np.median(shares, axis=0) > 0.5, 1 - shares, shares)
    median = np.median(shares, axis=0)
    crowded = (median > 0) & (median < _CROWDED)
    beyond = median**2 / (1 - 2 * median.clip(max=_CROWDED))
    return np.asarray(np.log(shares + beyond, out=inputs.copy(), where=crowded))


@dataclass(frozen=True, eq=False)
class _Polynomial:
    error: float
    """The held-out RMSE, without the wildest rows."""
    residuals: Floats

    @classmethod
    def fit(cls, terms: Floats, target: Floats, rows: Rows) -> "_Polynomial":
        """By iteratively reweighted least squares, with Cauchy's weights."""
        weight, ridge = np.ones(len(terms)), RIDGE_PER_ROW * np.eye(terms.shape[1])
        for _ in range(3):
            weighted = terms.T * weight
            residuals = (
                terms @ np.linalg.solve(weighted @ terms + ridge, weighted @ target) - target
            )
            weight = 1 / (1 + (residuals / (3 * _trimmed_rms(residuals) + 1e-30)) ** 2)
        errors = held_out_errors(terms, target[:, None], weight, rows.holdout.held)
        return cls(_trimmed_rms(errors[rows.holdout.scored, 0]), residuals)


def _best_fit(views: list[Floats], target: Floats, rows: Rows) -> _Polynomial:
    """Of any degree, in any of these views of the inputs."""
    width, most = views[0].shape[1], min(_MOST_TERMS, rows.place_count * 2 // 3)
    degrees = [each for each in _DEGREES if each == 1 or math.comb(width + each, each) <= most]
    terms = (powers(4 * unit_box(view) - 2, degree) for view in views for degree in degrees)
    return min((_Polynomial.fit(each, target, rows) for each in terms), key=lambda fit: fit.error)


def _growth(rows: Rows, plain: _Polynomial, logged: _Polynomial) -> float:
    """The power of the target that its noise at least goes by, from the lowest third of the rows to
    the top. Neighbors share most of a fit's own error, so they differ by their noise. What is left
    of that error can only add to it, so at each end the lesser figure is the truer."""
    points = unit_box(rows.inputs)
    nearest = np.asarray(KDTree(points).query(points, 2)[1])
    in_unit, in_ratio = (np.diff(each.residuals[nearest])[:, 0] for each in (plain, logged))
    level = rows.targets[:, 0]
    low, _, high = np.array_split(level.argsort(), 3)
    noise = np.abs([in_unit, in_ratio * np.exp(level)]) + 1e-30
    at_low, at_high = (np.median(np.log(noise[:, end]), axis=1).min() for end in (low, high))
    rise = at_high - at_low - _CHANCE / np.sqrt(len(level))
    return float(rise / (np.median(level[high]) - np.median(level[low]) + 1e-30))


def _trimmed_rms(errors: Floats) -> float:
    return float(rms(np.sort(np.abs(errors))[: math.ceil((1 - _WILD) * len(errors))]))
