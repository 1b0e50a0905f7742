"""Where the Gaussians sit and how wide they are: all that a network is not linear in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Mask

# The prior's standard deviations, in standardized inputs. They keep centers near the rows and
# widths near the rows' spread, and leave the scales free enough to switch an idle input off.
_CENTER_SPREAD = 3.0
_LOG_SIGMA_SPREAD = 1.0
_LOG_SCALE_SPREAD = 2.0
_SCALE_SPREAD_PER_CENTER = 0.2

_LOG_SCALE_LIMITS = (-5.0, 3.0)  # Beyond these, fixed point would lose one input beside another.
_OUTSIDE = 2.0
"""How many spans a center may lie beyond the inputs' range, to lend the range its flank."""
_WIDEST_LOG_SIGMA = 6.0  # A wider Gaussian is a constant in float32.
_NUDGE = 1e-7  # Far above rounding, and far below any real step.
_SMALLEST_EXPONENT = -60.0  # Subnormal activations would slow every product.


@dataclass(frozen=True)
class RoundingLimits:
    """What keeps the device's rounding errors small."""

    weights: float
    """The most that an output's weights may add up to, in units of its range."""
    resolution: float
    """The longest distance from a center to an input, in units of the narrowest width."""


LOOSE = RoundingLimits(weights=16, resolution=4000)
TIGHTER = [RoundingLimits(*each) for each in [(12, 80), (8, 40), (4, 20), (2, 10)]]
"""Each about halves fixed point's rounding error, and makes a sharp edge softer."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """As a vector: each center followed by its log width, and then the inputs' log scales.

    Inputs are (rows, inputs). What is computed for each row has the rows last, which is faster.
    """

    centers: Floats
    """(centers, inputs), before the scales apply."""
    log_sigmas: Floats
    log_scales: Floats
    low: Floats
    high: Floats
    """Each input's range."""
    limits: RoundingLimits = LOOSE

    @classmethod
    def empty(cls, inputs: Floats) -> "Geometry":
        """With no centers yet, for the range of these inputs."""
        zeros = np.zeros((1, inputs.shape[1]))
        return cls(zeros[:0], np.zeros(0), zeros[0], inputs.min(axis=0), inputs.max(axis=0))

    def __len__(self) -> int:
        return len(self.centers)

    def within(self, limits: RoundingLimits) -> "Geometry":
        return replace(self, limits=limits)._limited(self.centers, self.log_sigmas, self.log_scales)

    def with_centers(self, centers: Floats, log_sigmas: Floats) -> "Geometry":
        return self._limited(
            np.vstack([self.centers, centers]),
            np.append(self.log_sigmas, log_sigmas),
            self.log_scales,
        )

    def moved(self, step: Floats) -> "Geometry":
        inputs = len(self.log_scales)
        each = step[:-inputs].reshape(len(self), inputs + 1)
        return self._limited(
            self.centers + each[:, :-1],
            self.log_sigmas + each[:, -1],
            self.log_scales + step[-inputs:],
        )

    def can_move(self, direction: Floats) -> Mask:
        """Which unknowns no limit holds back from this direction."""
        change = self.moved(_NUDGE * np.sign(direction)).departure - self.departure
        return change * np.sign(direction) > _NUDGE / 2

    @cached_property
    def sharpness(self) -> Floats:
        """One over each Gaussian's variance along each input, (centers, inputs)."""
        return np.exp(2 * (self.log_scales - self.log_sigmas[:, None]))

    @cached_property
    def departure(self) -> Floats:
        """The vector's distance from the prior's mean."""
        usual_log_sigma = 0.5 * np.log(len(self.log_scales))
        return self._vector(self.centers, self.log_sigmas - usual_log_sigma, self.log_scales)

    @cached_property
    def prior_precision(self) -> Floats:
        # An input that the first few centers ignore must not fade before later ones can use it.
        scale_spread = min(_LOG_SCALE_SPREAD, _SCALE_SPREAD_PER_CENTER * (len(self) + 1))
        return self._vector(_CENTER_SPREAD**-2, _LOG_SIGMA_SPREAD**-2, scale_spread**-2)

    @property
    def step_metric(self) -> Floats:
        """Weighs a step's squares, so that a center's move is measured in its own width."""
        return self._vector(self.sharpness, 1.0, 1.0)

    def activations(self, inputs: Floats) -> Floats:
        """(centers, rows)"""
        pull = self.sharpness * self.centers
        exponents = pull @ inputs.T
        exponents -= (0.5 * self.sharpness) @ inputs.T**2
        exponents -= 0.5 * (pull * self.centers).sum(axis=1, keepdims=True)
        np.maximum(exponents, _SMALLEST_EXPONENT, out=exponents)
        activations: Floats = np.exp(exponents, out=exponents)
        return activations

    def gradient(self, inputs: Floats, demand: Floats) -> Floats:
        """The gradient of sum(c * activations), given `demand` = c * activations."""
        total = demand.sum(axis=1, keepdims=True)
        first, second = demand @ inputs, demand @ inputs**2
        stretch = self.sharpness * (second - 2 * first * self.centers + total * self.centers**2)
        shift = self.sharpness * (first - total * self.centers)
        return self._vector(shift, stretch.sum(axis=1), -stretch.sum(axis=0))

    def slopes(self, inputs: Floats, activations: Floats, weights: Floats) -> Floats:
        """Each activation's derivatives by its own center and width, then each output's by the
        scales: (centers * (inputs + 1) + outputs * inputs, rows)."""
        (count, width), rows = self.centers.shape, len(inputs)
        slopes = np.empty((count * (width + 1) + len(weights) * width, rows))
        own = slopes[: count * (width + 1)].reshape(count, width + 1, rows)
        by_scale = slopes[count * (width + 1) :].reshape(len(weights), width, rows)
        own[:, -1] = 0
        for axis in range(width):
            apart = inputs[:, axis] - self.centers[:, axis, None]
            np.multiply(apart * self.sharpness[:, axis, None], activations, out=own[:, axis])
            apart *= own[:, axis]
            own[:, -1] += apart
            by_scale[:, axis] = -weights @ apart
        return slopes

    def _limited(self, centers: Floats, log_sigmas: Floats, log_scales: Floats) -> "Geometry":
        low, high = self.low, self.high
        centers = centers.clip(low - _OUTSIDE * (high - low), high + _OUTSIDE * (high - low))
        log_scales = log_scales.clip(*_LOG_SCALE_LIMITS)
        reach = np.maximum(centers - low, high - centers) ** 2 @ np.exp(2 * log_scales)
        narrowest = 0.5 * np.log(reach.max(initial=1e-9) / self.limits.resolution**2)
        log_sigmas = log_sigmas.clip(narrowest, _WIDEST_LOG_SIGMA)
        return Geometry(centers, log_sigmas, log_scales, low, high, self.limits)

    def _vector(
        self, centers: Floats | float, sigmas: Floats | float, scales: Floats | float
    ) -> Floats:
        count, inputs = self.centers.shape
        vector = np.empty(count * (inputs + 1) + inputs)
        each = vector[:-inputs].reshape(count, inputs + 1)
        each[:, :-1], each[:, -1], vector[-inputs:] = centers, sigmas, scales
        return vector
