"""One output's Gaussian process, for one setting of the hyperparameters.

The constant term and the overall variance are integrated out, and one eigendecomposition serves
every ratio of signal to noise. Inputs run from 0 to 1.
"""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.fitting.process import Posterior, Regression, squared_distances
from rbfhil.train.auto.places import Places

RATIOS = np.logspace(-2, 11, 40)
"""The signal's variance over the noise's: from lost in it, to as exact as float32."""
STRAIGHT = 59.0
"""The length scale of an input along which the curve is a straight line."""

_MOST_CONDITION = 1e14  # Beyond this, float64's rounding would pass for signal.
_MOST_KNOWN_FREEDOM = 8
"""Scatter within places misses the errors of the setpoints themselves, so however many readings
show it, the places may still overrule it."""
_NOISE_ON_THE_FLAT = 0.02  # Of the mean. No reference is perfect, however noisy the input.
_USUAL_NOISE = 0.02  # Of the spread. More is held unlikely, so a few exact rows pass for shape.


class Trend(NamedTuple):
    linear: float
    """The variance of a linear term, over that of the kernel."""
    quadratic: float
    """That of quadratic terms, such as a gain that drifts with heat, over the linear one's."""


class Hyperparameters(NamedTuple):
    kernel: Callable[[Floats], Floats]
    trend: Trend
    log_origin: float | None
    """The value whose logarithm is minus infinity, if the logarithm of the output is modelled."""
    noisy_inputs: bool
    """Whether the noise grows with the slope, as an input's does (McHutchon, Rasmussen, 2011)."""
    lengths: tuple[float, ...]
    poles_below: tuple[float, ...]
    poles_above: tuple[float, ...]
    """Each input is warped by a logarithm whose pole lies this far below its low end, and by
    another above its high end. Infinite where there is none."""
    levels: tuple[tuple[float, ...], ...]
    """For each input, any levels that it was held at exactly: its jitter is then the meter's."""
    groups: tuple[tuple[int, ...], ...]
    """The curve is a sum of one for each group of inputs."""

    @property
    def has_even_noise(self) -> bool:
        return self.log_origin is None and not self.noisy_inputs

    def on_levels(self, points: Floats) -> Floats:
        held = points.copy()
        for axis, levels in enumerate(self.levels):
            if levels:
                held[:, axis] = np.take(levels, abs(points[:, [axis]] - levels).argmin(axis=1))
        return held

    def warped(self, points: Floats) -> Floats:
        """Sensors bend most near an end of their range, and warping evens that out (Snoek and
        others, "Input warping for Bayesian optimization", 2014)."""
        warped = points.copy()
        for axis, (below, above) in enumerate(zip(self.poles_below, self.poles_above, strict=True)):
            if min(below, above) < np.inf:
                column = np.append(points[:, axis], [0, 1]).clip(-below / 2, 1 + above / 2)
                column = np.log1p(column / below) - np.log1p((1 - column) / above)
                warped[:, axis] = (column[:-2] - column[-2]) / (column[-1] - column[-2])
        return warped

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """Between warped points."""
        scaled = first / self.lengths, second / self.lengths
        parts = (squared_distances(*(each[:, group] for each in scaled)) for group in self.groups)
        shape: Floats = reduce(np.add, map(self.kernel, parts))
        return shape + self.terms(first) @ self.terms(second).T if self.trend.linear else shape

    def terms(self, points: Floats) -> Floats:
        """The trend's terms (points, terms), each times its prior's standard deviation."""
        terms = centered = points - 0.5
        if self.trend.quadratic:
            bends = np.diag(np.less(self.lengths, STRAIGHT))
            for group in self.groups:
                bends[np.ix_(group, group)] |= np.tri(len(group), k=-1, dtype=bool)
            first, second = np.nonzero(bends)
            products = self.trend.quadratic**0.5 * centered[:, first] * centered[:, second]
            terms = np.hstack([centered, products])
        scaled: Floats = self.trend.linear**0.5 * terms
        return scaled


class Process:
    """Arrays with a first axis of `ratios` have one entry for each of those."""

    def __init__(self, places: Places, output: int, setting: Hyperparameters) -> None:
        self.setting, self._points = setting, setting.warped(setting.on_levels(places.inputs))
        self._values, slopes = self._transformed(places.targets[:, output])
        self._known_freedom = min(int(places.freedom[output]), _MOST_KNOWN_FREEDOM)
        self._freedom = max(len(places) - 1 + self._known_freedom, 1)
        variances = places.variances[:, output] * (slopes**2 if self._known_freedom else 1)
        if setting.noisy_inputs:
            variances = variances * (places.steepness[:, output] * slopes**2 + _NOISE_ON_THE_FLAT)
        self._known_noise = float(np.exp(np.log(variances).mean()))
        covariance = setting.covariance(self._points, self._points)
        self._signal = max(covariance.diagonal().mean() - covariance.mean(), 1e-12)
        self._regression = Regression.of(
            covariance / self._signal,
            self._values,
            variances / self._known_noise,
            free_constant=True,
        )

    @cached_property
    def log_evidence(self) -> Floats:
        """For each of `RATIOS`, with the prior on the noise, and up to a constant."""
        posterior, noise = self._solved(RATIOS)
        # The values show one direction fewer than their number, as the constant is free.
        evidence = -(len(self._values) - 1) * np.log(RATIOS) - posterior.log_determinant
        evidence -= self._freedom * np.log(noise)
        if not self._known_freedom:
            evidence -= 2 * np.log1p(noise / (_USUAL_NOISE**2 * self._values.var() + 1e-30))
        conditions = RATIOS * self._regression.eigenvalues[-1]
        return np.where(conditions < _MOST_CONDITION, evidence / 2, -np.inf)

    def predict(self, points: Floats, ratios: Floats) -> tuple[Floats, Floats]:
        """The curve's means and variances, each (ratios, points)."""
        (posterior, noise), warped = self._solved(ratios), self.setting.warped(points)
        across = self.setting.covariance(warped, self._points) / self._signal
        own = (
            len(self.setting.groups) + (self.setting.terms(warped) ** 2).sum(axis=1)
        ) / self._signal
        means, variances = posterior.predict(across, own)
        return self._restored(means, variances * ratios[:, None], noise)

    def leave_one_out(self, ratios: Floats) -> tuple[Floats, Floats]:
        """Each value's mean and variance as the others predict it, each (ratios, places)."""
        posterior, noise = self._solved(ratios)
        residuals, variances = posterior.leave_one_out()
        return self._restored(self._values - residuals, variances * ratios[:, None], noise)

    def noise(self, ratios: Floats) -> Floats:
        """The variance of each value about the curve, (ratios, places)."""
        shape = self._regression.noise_shape
        return self._restored(self._values, shape, self._solved(ratios)[1])[1]

    def _solved(self, ratios: Floats) -> tuple[Posterior, Floats]:
        """The posterior for a signal of variance 1, and the noise's likeliest variance."""
        posterior = Posterior(self._regression, 1 / ratios)
        known = self._known_freedom * self._known_noise
        return posterior, (posterior.misfit / ratios + known) / self._freedom + 1e-30

    def _transformed(self, values: Floats) -> tuple[Floats, Floats]:
        """With the transform's slopes. Their geometric mean is 1, as Box and Cox (1964) have it,
        so that the evidence compares with that of the plain values."""
        if self.setting.log_origin is None:
            return values, np.ones(len(values))
        positive = np.maximum(values - self.setting.log_origin, 1e-12)
        self._middle = float(np.exp(np.log(positive).mean()))
        return self._middle * np.log(positive / self._middle), self._middle / positive

    def _restored(self, means: Floats, variances: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """In the output's own terms, from variances in units of the noise's."""
        # The posterior mean of a variance is above its best estimate, as Student's t's is.
        variances = variances * noise[:, None] * self._freedom / max(self._freedom - 2, 1)
        if self.setting.log_origin is None:
            return means, variances
        # Readings that scatter evenly in their logarithm have their mean above their median.
        means = means + noise[:, None] / (2 * self._middle)
        # Far from the places, the exponential must not run away.
        growth = np.exp(np.minimum(means, self._values.max() + self._middle) / self._middle)
        return self.setting.log_origin + self._middle * growth, variances * growth**2
