"""The warp that straightens a curve which is steep at an end, or at both as a divider's is."""

import numpy as np

from rbfhil.arrays import Floats, spaced

FINE_POLES = [np.inf, *(0.5 * 0.7 ** np.arange(22)).tolist()]
"""In ranges beyond an end, down to one count of a 12-bit converter."""
_STRAIGHTER = 0.3  # The share of a line's error that a warp may leave.
_BENT = 0.05  # Of the values' spread. If a line misses less, a warp would only follow noise.
_FEWEST_POINTS, _MOST_POINTS = 7, 160  # Two poles would straighten any fewer.


def warped(shares: Floats, below: Floats | float, above: Floats | float) -> Floats:
    """By a logarithm from each pole. The shares run from 0 to 1."""
    return np.asarray(np.log1p(shares / below) - np.log1p((1 - shares) / above))


def straightening_poles(shares: Floats, values: Floats) -> tuple[float, float] | None:
    """The pole below and the one above, if they make the curve nearly a line."""
    poles, drawn = np.array(FINE_POLES)[:, None], spaced(len(shares), _MOST_POINTS)
    shares, values = shares[drawn].clip(0, 1), values[drawn] - values[drawn].mean()
    warps = warped(shares, poles[:, None], poles)
    warps[0, 0] = shares
    warps -= warps.mean(axis=2, keepdims=True)
    left = values @ values - (warps @ values) ** 2 / ((warps**2).sum(axis=2) + 1e-30)
    below, above = (FINE_POLES[each] for each in divmod(int(left.argmin()), len(poles)))
    is_bent = len(values) >= _FEWEST_POINTS and left[0, 0] > _BENT**2 * (values @ values)
    return (below, above) if is_bent and left.min() < _STRAIGHTER**2 * left[0, 0] else None
