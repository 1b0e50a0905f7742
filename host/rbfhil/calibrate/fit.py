"""What the points say about the true value of one output, everywhere, with its uncertainty.

The drift is a Gaussian process. A few points can't settle the sizes in its prior, or the noise, so
the fit doesn't pick the likeliest. It averages over many, each weighted by how well it explains the
points (Rasmussen and Williams, 2006, section 5.2).
"""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, Domain
from rbfhil.calibrate.prior import DriftPrior, Shapes
from rbfhil.calibrate.travel import Travel
from rbfhil.fitting.places import approaches, place_means
from rbfhil.fitting.process import Posterior, Regression
from rbfhil.fitting.spread import far_apart
from rbfhil.model.tolerance import Tolerance

_NOISES = np.geomspace(0.001, 30, 22)  # Standard deviations, in tolerances.
# A reference is chosen to be well within the tolerance, so more noise than this is ever rarer.
_USUAL_NOISE = 0.3

_COSTLY_WIGGLE = 0.04  # In tolerances. From here, it takes twice the usual points or more.
_WIDE_ENOUGH = 0.5  # Of the range. Points over less say too little of a gain.
# These trade time for precision.
_KEPT_DRAWS = 96
MOST_PLACES = 80

_TWO_SIGMA = math.erf(math.sqrt(2))
MEDIAN_SIZE = 0.6745  # Of a normal variable, in its standard deviations.


class Readings(NamedTuple):
    """The points, for one output."""

    inputs: Floats
    references: Floats
    noises: Floats
    """The standard uncertainty that is known for each, or 0."""
    places: Indices


class FittedCurve:
    """With `kinked`, the sensor is taken to follow the model's clamping beyond its range. With
    `aligned`, its signal is first taken near to the typical unit's, if the model has room."""

    def __init__(
        self,
        domain: Domain,
        output: int,
        tolerance: Tolerance,
        readings: Readings,
        kinked: bool,
        travel: Travel | None = None,
        aligned: bool = True,
    ) -> None:
        inputs, references, noises, places = readings
        self.kinked = kinked
        self._gains, self._offsets = _to_typical_unit(domain, readings, aligned)
        self.aligned = bool(self._offsets.any())
        self._model, self._reach = domain.model, domain.reach
        self._prior = DriftPrior(domain, output, tolerance, np.sort(references)[[0, -1]], kinked)
        every = self._shapes(inputs, travel)
        directions = approaches(references, SAME_PLACE * domain.spans[output])
        # A loop seen from one side is just a bend. A vector may be turned any way between faces.
        inner = directions[every.loop[:, 0] > 0.3 * self._prior.tolerances(references)]
        self.shows_hysteresis = {-1, 1} <= set(inner) and not (domain.is_vector or travel)
        directions *= self.shows_hysteresis
        keys, loop = [places, directions], self._prior.own_loop
        keys += list(loop.states(travel).T) if loop and travel else []
        self.groups = np.unique(np.transpose(keys), axis=0, return_inverse=True)[1].ravel()
        """Each point's group: its place, and the side from which that was approached."""
        drifts = references - every.as_found
        self.repeatability, self.repeats = _pooled_scatter(self.groups, drifts, every)
        """The standard deviation of repeats, in tolerances, and its degrees of freedom."""

        means = partial(place_means, self.groups)
        self._used = used = far_apart(means(every.positions), MOST_PLACES)
        every = every._replace(loop=every.loop * directions[:, None])
        self._at = every.changed(lambda rows: means(rows)[used])
        variances = np.maximum(noises / every.tolerances, self.repeatability) ** 2
        self._solve(means(drifts)[used], (means(variances) / np.bincount(self.groups))[used])

    def true_values(self, inputs: Floats, travel: Travel | None = None) -> Floats:
        """The best estimate. With no `travel`, midway between the two sides of any hysteresis."""
        shapes = self._shapes(inputs, travel)
        return shapes.as_found + self._drift(self._prior.covariances(shapes, self._at))

    def uncertainties(self, inputs: Floats, travel: Travel | None = None) -> Floats:
        """Half the distance from the best estimate within which 95.45% of the posterior lies.

        That is the standard uncertainty of a normal distribution with the same interval. The
        posterior itself has longer tails than one.
        """
        shapes = self._shapes(inputs, travel)
        across = self._prior.covariances(shapes, self._at)
        own = self._sizes @ self._prior.variances(shapes)
        means, variances = self._kept.predict(np.tensordot(self._sizes, across, 1), own)
        squares = variances + (means - self._drift(across)) ** 2
        fitted = _half_interval(np.sqrt(squares[:, 0]), self._shares)
        return np.maximum(fitted, self._prior.unseen(self._at, shapes))

    @property
    def winds(self) -> bool:
        """Whether the model's own wiggle alone calls for many points."""
        return self._prior.wiggle.size > _COSTLY_WIGGLE

    def hysteresis(self, inputs: Floats) -> Floats:
        """Half the difference between a falling and a rising reading."""
        loop = self._shapes(inputs).loop
        across = np.multiply.outer(self._hystereses, loop @ self._at.loop.T)
        own = np.outer(self._hystereses, (loop**2).sum(axis=1))
        means, variances = self._kept.predict(across, own)
        halves: Floats = np.sqrt(self._shares @ (means**2 + variances)[:, 0])
        return halves

    @cached_property
    def scatter(self) -> float:
        """The standard uncertainty of one place's reading that nothing known explains, in
        tolerances."""
        return float(_half_interval(self._noises[:, None], self._noise_shares)[0])

    def _shapes(self, inputs: Floats, travel: Travel | None = None) -> Shapes:
        moved = self._gains * ratios.input_logarithms(self._model, inputs) + self._offsets
        moved = ratios.input_exponentials(self._model, moved)
        # An offset may take a signal where its logarithm has no value.
        return self._prior.shapes(np.where(self._offsets, moved.clip(*self._reach), moved), travel)

    def _drift(self, across: Floats) -> Floats:
        drift: Floats = np.einsum("kpn,kn->p", across, self._weights)
        return drift

    def _solve(self, drifts: Floats, known_variances: Floats) -> None:
        """Arrays of the posterior are (draws of the sizes, noises, ...)."""
        at = self._at
        sizes, hystereses = self._prior.draw_sizes(at, drifts)
        self._noises = _NOISES * max(1.0, 0.01 * np.abs(drifts).max() / at.tolerances.min())
        covariances = np.tensordot(sizes, self._prior.covariances(at, at), 1)
        covariances += np.multiply.outer(hystereses, at.loop @ at.loop.T)
        covariances += np.diag(known_variances * at.tolerances**2)
        regression = Regression.of(covariances, drifts, noise_shape=at.tolerances**2)
        posterior = Posterior(regression, self._noises**2)

        noise_prior = 0.5 * np.log(_NOISES) - 2 * np.log1p((_NOISES / _USUAL_NOISE) ** 2)
        log_joint = noise_prior - (posterior.log_determinant + posterior.misfit) / 2
        self.log_evidence = float(np.logaddexp.reduce(log_joint, axis=None))
        """The logarithm of how probable the points are, but for a constant."""
        shares = np.exp(log_joint - self.log_evidence)
        self._noise_shares = shares.sum(axis=0)
        self._weights = sizes.T @ np.einsum("ds,dsn->dn", shares, posterior.weights)
        self.residuals, self.usual_residuals = self._left_out(posterior, log_joint)
        """For each point: its place's reference less what the other places predict for it, and
        the median size that they expect of that."""

        # A variance needs a product of matrices for each draw, so a sample stands for them all.
        picks = np.searchsorted(shares.cumsum(), (np.arange(_KEPT_DRAWS) + 0.5) / _KEPT_DRAWS)
        picks, counts = np.unique(picks, return_counts=True)
        draws, noises = np.unravel_index(picks, shares.shape)
        self._kept = Posterior(regression.take(draws), self._noises[noises, None] ** 2)
        self._sizes, self._hystereses = sizes[draws], hystereses[draws]
        self._shares = counts / _KEPT_DRAWS

    def _left_out(self, posterior: Posterior, log_joint: Floats) -> Floats:
        """The draws are weighed anew without each place, or a wrong one would excuse itself by
        favoring those with much noise."""
        residuals, variances = posterior.leave_one_out()
        without = log_joint[:, :, None] + (np.log(variances) + residuals**2 / variances) / 2
        weights = np.exp(without - without.max(axis=(0, 1)))
        weights /= weights.sum(axis=(0, 1))
        residual = (weights * residuals).sum(axis=(0, 1))
        # The variances span decades, so their geometric mean is the usual one.
        log_variance = (weights * np.log(variances + (residuals - residual) ** 2)).sum(axis=(0, 1))
        table = np.tile([[0.0], [np.inf]], self.groups.max() + 1)
        table[:, self._used] = residual, MEDIAN_SIZE * np.exp(log_variance / 2)
        return table[:, self.groups]


def _to_typical_unit(domain: Domain, readings: Readings, wanted: bool) -> tuple[Floats, Floats]:
    """A gain and an offset for each input, which take this unit's signal near to the typical
    unit's. Units differ by far more than one drifts, and on a bent curve that is no small term.
    A signal that goes by ratios takes them in its logarithm."""
    model, inputs, signal = domain.model, readings.inputs, domain.spare_signal
    gains, offsets = np.ones(inputs.shape[1]), np.zeros(inputs.shape[1])
    if not wanted or signal is None or np.ptp(readings.references) < _WIDE_ENOUGH * domain.spans[0]:
        return gains, offsets
    middle = np.where(domain.carriers, ratios.between(model, domain.low, domain.high, 0.5), inputs)
    typical, found = domain.inputs_for(middle, readings.references[:, None], domain.carriers)
    if found.all() and np.ptp(inputs[:, signal]):
        own, usual = ratios.input_logarithms(model, [inputs, typical])[..., signal]
        gain, offset = np.polyfit(own, usual, 1)
        gains[signal], offsets[signal] = (gain, offset) if gain > 0 else (1, 0)
    return gains, offsets


def _pooled_scatter(groups: Indices, drifts: Floats, shapes: Shapes) -> tuple[float, int]:
    """Repeats are never at quite one place, so the drift's own trend is taken out first."""
    degrees = len(groups) - int(groups.max()) - 1
    if not degrees:
        return 0.0, 0
    table = np.column_stack([drifts, shapes.terms["offset and gain"], shapes.positions])
    means = place_means(groups, table)
    centered = means - means.mean(axis=0)
    trend = np.linalg.lstsq(centered[:, 1:], centered[:, 0], rcond=0.01)[0]
    apart = table - means[groups]
    residuals = (apart[:, 0] - apart[:, 1:] @ trend) / shapes.tolerances
    return float(np.sqrt((residuals**2).sum() / degrees)), degrees


def _half_interval(deviations: Floats, shares: Floats) -> Floats:
    """For each column, half the 95.45% interval's half-width in a mixture of centered normals."""
    from scipy.special import ndtr  # Slow to load, and `--help` never needs it.

    deviations = deviations.clip(np.finfo(np.float32).tiny)
    low, high = np.log(deviations.min(axis=0)), np.log(deviations.max(axis=0))
    low = np.maximum(low, high - 10)
    for _ in range(10):
        middle = (low + high) / 2
        enough = shares @ (2 * ndtr(2 * np.exp(middle) / deviations) - 1) >= _TWO_SIGMA
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    half: Floats = np.exp(high)
    return half
