"""Finding the inputs along which the places only rise or only fall, and holding a network to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats, Indices, spaced
from rbfhil.fitting.monotonic import nearest_feasible
from rbfhil.train.auto.domain import box_points
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.smoother import Moments
from rbfhil.train.network.ridge import RidgeFit, StandardNetwork

_LINES, _KNOTS = 40, 16  # Where a curve's rises and falls are read. One input has one long line.
_WITHIN_NOISE = 2.0  # Standard deviations, at each end of a fall.
_MOST_FALL = 0.1  # Of the rise. However noisy the places, more than this is not "throughout".
_PROBES = 4000  # For each input up to three: where a network's slope is held.
_LEAST_SLOPE = 1e-4  # Standardized. Keeps the slope from crossing zero between two probes.


def find_directions(
    predict: Callable[[Floats], Moments], places: Places
) -> tuple[Indices, Indices]:
    """For each output and input: whether the curve goes up (1) or down (-1) overall, and the same
    where it does so throughout, within its noise, and 0 where it does not."""
    count, width = places.inputs.shape
    overall, throughout = np.zeros((2, places.targets.shape[1], width), np.intp)
    for axis, column in enumerate(np.sort(places.inputs, axis=0).T):
        knots = column[spaced(count, _KNOTS if width > 1 else _KNOTS * _LINES)]
        lines = places.inputs[spaced(count, _LINES if width > 1 else 1), None].repeat(len(knots), 1)
        lines[..., axis] = knots
        moments = (
            each.T.reshape(-1, *lines.shape[:2]) for each in predict(lines.reshape(-1, width))
        )
        for output, (curves, variances) in enumerate(zip(*moments, strict=True)):
            sign = overall[output, axis] = 1 if (curves[:, -1] - curves[:, 0]).sum() >= 0 else -1
            steps = sign * np.diff(places.targets[places.inputs[:, 0].argsort(), output])
            in_order = width == 1 and steps.any() and steps.min() >= 0
            if in_order or _rises(sign * curves, _WITHIN_NOISE * np.sqrt(variances)):
                throughout[output, axis] = sign
    return overall, throughout


def _rises(curves: Floats, margins: Floats) -> bool:
    """Whether these lines (lines, knots) clearly rise, and none clearly falls anywhere."""
    low, high = curves - margins, curves + margins
    clear_rise = (low - np.minimum.accumulate(high, axis=1)).max(axis=1)
    clear_fall = np.maximum.accumulate(low, axis=1) - high
    fall = (np.maximum.accumulate(curves, axis=1) - curves).max(axis=1).sum()
    rise = (curves[:, -1] - curves[:, 0]).sum()
    return bool(np.median(clear_rise) > 0 and clear_fall.max() <= 0 and fall < _MOST_FALL * rise)


@dataclass(frozen=True, eq=False)
class SlopeLimits:
    directions: Indices
    """(outputs, inputs): 1 where an output must not fall, -1 where it must not rise, or 0."""
    probes: Floats

    @classmethod
    def over(cls, directions: Indices, ends: Floats, near: Floats) -> "SlopeLimits":
        """Over the whole range, and `near` the rows, which may crowd where the curve bends most."""
        box = box_points(ends, _PROBES * min(near.shape[1], 3))
        return cls(directions, np.vstack([box, near[spaced(len(near), _PROBES)]]))

    def enforced(self, fit: RidgeFit) -> StandardNetwork:
        """The least-squares weights among those that keep every slope's sign."""
        coefficients, least = fit.net.coefficients.copy(), _LEAST_SLOPE * fit.prior.linear
        for output, signs in enumerate(self.directions):
            if slopes := [
                signs[axis] * self._slopes(fit, axis) for axis in np.flatnonzero(signs).tolist()
            ]:
                system, best = fit.systems[output], coefficients[output]
                coefficients[output] = nearest_feasible(system, best, np.vstack(slopes), least)
        return replace(fit.net, coefficients=coefficients)

    def _slopes(self, fit: RidgeFit, axis: int) -> Floats:
        """Each term's slope (probes, terms). The last probe is beyond the range, where the
        Gaussians are clamped and the linear term carries on alone."""
        geometry = fit.geometry
        apart = geometry.centers[:, axis, None] - self.probes[:, axis]
        gaussians = geometry.activations(self.probes) * apart * geometry.sharpness[:, axis, None]
        slopes = np.zeros((len(self.probes) + 1, len(fit.gram)))
        slopes[:-1, : len(geometry)] = gaussians.T
        if fit.prior.linear:
            slopes[:, len(geometry) + axis] = 1
        return slopes
