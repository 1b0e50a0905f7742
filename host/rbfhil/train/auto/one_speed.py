"""A lag in a log of one speed, which has no rows between the way up and the way down.

A slower course runs just there. Gaussians along a filter would learn its two values, as that hides
its noise, and be right only at the log's speed. So the filters only shift their input, in
proportion, and the network learns one curve of the result.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebder, chebval, chebvander

from rbfhil.arrays import Floats, rms, unit_box
from rbfhil.model import formula
from rbfhil.train.network.projection import Projection
from rbfhil.train.network.ridge import StandardNetwork
from rbfhil.train.signal_path import SignalPath

_DEGREE, _STEPS = 5, 3  # Of the trial curve, and of Gauss and Newton's method.
_NEAR_REST, _FEW_NEAR_REST = 1 / 3, 0.1
"""A shift below this share of the usual one is near rest. At random speeds, a quarter are."""
_MOST_LEFT = 0.6  # Of the error with no filter. If a shift leaves more, it is no plain lag.


def lags_at_one_speed(path: SignalPath) -> bool:
    """Whether it filters its one input, for one output, and is seldom near rest midway."""
    plain = _plain_features(path)
    if len(plain) != 1 or len(path.chains) == 1 or len(path.outputs) > 1:
        return False
    path = replace(path, projection=None) if path.projection else path
    rows, inputs = path.rows, path.rows.dataset.inputs
    at_rest = formula.run_stages(path.chains, path.inputs, path.data.inputs[rows.kept], starts=True)
    shifts = (inputs - path.as_taught(at_rest)) @ _direction(inputs, rows.dataset.targets[:, 0])
    midway = np.abs(shifts[np.abs(unit_box(inputs[:, plain[0]]) - 0.5) < 0.25])
    return bool(len(midway) and np.mean(midway <= _NEAR_REST * rms(midway)) <= _FEW_NEAR_REST)


def with_lag_in_proportion(path: SignalPath) -> SignalPath:
    """Projected, if it lags at one speed."""
    if not lags_at_one_speed(path):
        return path
    inputs, target = path.rows.dataset.inputs, path.rows.dataset.targets[:, 0]
    own, direction = inputs[:, _plain_features(path)[0]], _direction(inputs, target)
    if _left(inputs @ direction, target) > _MOST_LEFT * _left(own, target):
        return path
    unused = StandardNetwork.blank(path.rows.dataset, linear=True)
    return path.projected(Projection(direction[None], 0 * direction[None], unused))


def _plain_features(path: SignalPath) -> list[int]:
    return [index for index, chain in enumerate(path.chains) if not chain.needs_sample_period]


def _direction(inputs: Floats, target: Floats) -> Floats:
    """The mix of these features along which one curve fits best. Its spread is 1."""
    direction = np.linalg.lstsq(inputs, target)[0]
    for _ in range(_STEPS):
        along = inputs @ direction
        x, curve = _curve(along, target)
        slopes = chebval(x, chebder(curve)) * 2 / np.ptp(along)
        terms = np.hstack([inputs * slopes[:, None], chebvander(x, _DEGREE)])
        step = np.linalg.lstsq(terms, target - chebval(x, curve), 1e-9)[0]
        direction = direction + step[: len(direction)]
    return np.asarray(direction / (inputs @ direction).std())


def _curve(along: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The values from -1 to 1, and a series of Chebyshev's polynomials in them."""
    x = 2 * unit_box(along) - 1
    return x, np.asarray(np.linalg.lstsq(chebvander(x, _DEGREE), target)[0], np.float64)


def _left(along: Floats, target: Floats) -> float:
    return float(rms(chebval(*_curve(along, target)) - target))
