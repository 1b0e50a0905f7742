"""What the points say about the true value of one output, everywhere, with its uncertainty.

The drift is a Gaussian process. A few points can't settle the sizes in its prior, or the noise, so
the fit doesn't pick the likeliest. It averages over many, each weighted by how well it explains the
points (Rasmussen and Williams, 2006, section 5.2).
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, Domain
from rbfhil.calibrate.prior import DriftPrior, Shapes
from rbfhil.calibrate.shift import InputShifts
from rbfhil.calibrate.tempering import posterior_samples
from rbfhil.calibrate.travel import Travel
from rbfhil.fitting.places import approaches, place_means
from rbfhil.fitting.process import Posterior, Regression
from rbfhil.fitting.spread import evenly, far_apart
from rbfhil.model.covered import is_covered
from rbfhil.model.tolerance import Tolerance

_NOISES = np.geomspace(0.001, 30, 22)  # Standard deviations, in tolerances.
# A reference is chosen to be well within the tolerance, so more noise than this is ever rarer.
_USUAL_NOISE = 0.3

_COSTLY_WIGGLE = 0.04  # In tolerances. From here, it takes twice the usual points or more.
_WIDE_ENOUGH = 0.5  # Of the range. Points over less say too little of a gain.
# What a slope misses of a shift is left out while it is below these shares of the tolerance, or of
# the standard uncertainty there. Lower ones have more smooth sensors fitted twice.
_SLIGHT_MISS, _COVERED_MISS = 0.05, 0.5
_SHARP_CHANGE = 0.3  # In tolerances. A shape that differs by less between repeats counts as noise.
# These trade time for precision.
_SHIFT_PROBES, _ROUGH_SHIFTS = 384, 12
_SHIFTS_TRIED, _SHIFTS_KEPT, _DRAWS_FOR_SHIFTS = 256, 32, 48
_KEPT_DRAWS = 96
MOST_PLACES = 80

_NOISE_PRIOR = 0.5 * np.log(_NOISES) - 2 * np.log1p((_NOISES / _USUAL_NOISE) ** 2)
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
        inputs, references, _, places = readings
        self.kinked = kinked
        self._gains, self._offsets = _to_typical_unit(domain, readings, aligned)
        self.aligned = bool(self._offsets.any())
        self._domain, self._output = domain, output
        self._readings, self._travel = readings, travel
        self._likely: InputShifts | None = None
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
        self._directions = directions
        self._used = far_apart(place_means(self.groups, every.positions), MOST_PLACES)
        self._drifts_as_found = self._at_places(references - every.as_found)
        self._fit(every)

    def follow_shifts(self) -> None:
        """Fits again if the inputs may have drifted by more than the curve's slopes can show, as
        beside a kink."""
        if not (self._prior.shift_slopes(self._at).size and len(probes := self._among_points())):
            return
        if self._slopes_fall_short(probes):
            some = self._as_typical(probes[: _SHIFT_PROBES // 3])
            self._likely = self._likely_shifts().thinned(_SHIFTS_KEPT, some)
            self._fit(self._shapes(self._readings.inputs, self._travel))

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
        return self._prior.shapes(self._as_typical(inputs), travel, self._likely)

    def _as_typical(self, inputs: Floats) -> Floats:
        model = self._domain.model
        moved = self._gains * ratios.input_logarithms(model, inputs) + self._offsets
        moved = ratios.input_exponentials(model, moved)
        # An offset may take a signal where its logarithm has no value.
        return np.where(self._offsets, moved.clip(*self._domain.reach), moved)

    def _at_places(self, rows: Floats) -> Floats:
        return np.asarray(place_means(self.groups, rows)[self._used])

    def _fit(self, every: Shapes) -> None:
        """From the shapes at every point."""
        drifts = self._readings.references - every.as_found
        moved = self._prior.shift_slopes(every) @ self._likely.mean if self._likely else 0
        self.repeatability, self.repeats = _pooled_scatter(self.groups, drifts - moved, every)
        """The standard deviation of repeats, in tolerances, and its degrees of freedom."""
        every = every._replace(loop=every.loop * self._directions[:, None])
        self._at = every.changed(self._at_places)
        variances = np.maximum(self._readings.noises / every.tolerances, self.repeatability) ** 2
        counts = np.bincount(self.groups)[self._used]
        self._solve(self._at_places(drifts), self._at_places(variances) / counts)

    def _shifts_by_slopes(self) -> InputShifts:
        """Samples of the posterior as it stands, in which the shifts act through slopes."""
        slopes, rng = self._prior.shift_slopes(self._at), np.random.default_rng(0)
        sizes = self._sizes[:, list(self._at.terms).index("shifts"), None]
        means, variances = self._kept.predict(sizes[:, None] * slopes.T, sizes)
        picks = rng.choice(len(sizes), _ROUGH_SHIFTS, p=self._shares)
        samples = rng.normal(means[picks, 0], np.sqrt(variances[picks, 0]))
        return InputShifts(self._domain, self._output, samples)

    def _likely_shifts(self) -> InputShifts:
        """Samples of the posterior in which the curve itself moves. A point on one flank of a peak
        may as well be on the other, so no search for the best shift would do."""
        inputs, references, noises, _ = self._readings
        every = self._shapes(inputs, self._travel)
        rows = far_apart(every.positions, MOST_PLACES)
        at = every._replace(loop=every.loop * self._directions[:, None]).changed(lambda a: a[rows])
        inputs, drifts = self._as_typical(inputs[rows]), references[rows] - at.as_found
        sizes, hystereses = (
            each[:_DRAWS_FOR_SHIFTS]
            for each in self._prior.draw_sizes(self._at, self._drifts_as_found)
        )
        slopes, own = self._prior.shift_slopes(at), sizes[:, list(at.terms).index("shifts")]
        others = np.tensordot(sizes, self._prior.covariances(at, at), 1)
        others += np.multiply.outer(hystereses, at.loop @ at.loop.T) + np.diag(noises[rows] ** 2)
        others -= np.multiply.outer(own, slopes @ slopes.T)
        regression = Regression.of(others, drifts, noise_shape=at.tolerances**2)
        spreads = regression.eigenvalues[:, None] + self._noises[::2, None] ** 2
        constants = (_NOISE_PRIOR[::2] - np.log(spreads).sum(axis=2) / 2)[..., None]

        def densities(shifts: Floats) -> Floats:
            left = drifts[:, None] - InputShifts(self._domain, self._output, shifts).changes(inputs)
            misfits = (1 / spreads) @ (regression.basis.swapaxes(1, 2) @ left) ** 2
            squares = np.outer(1 / own, (shifts**2).sum(axis=1))
            priors = -(squares + shifts.shape[1] * np.log(own)[:, None]) / 2
            prior = _log_sum(priors)
            return np.array([prior, _log_sum(priors[:, None] + constants - misfits / 2) - prior])

        rng = np.random.default_rng(0)
        deviations = np.sqrt(np.resize(own, _SHIFTS_TRIED))[:, None]
        first = rng.normal(0, deviations, (_SHIFTS_TRIED, slopes.shape[1]))
        return InputShifts(self._domain, self._output, posterior_samples(first, densities, rng))

    def _among_points(self) -> Floats:
        """Rows of inputs with no two alike in any column, as a grid could miss a kink."""
        domain, points = self._domain, self._readings.inputs
        low = np.where(domain.periodic, domain.low, points.min(axis=0).clip(domain.reach[0]))
        high = np.where(domain.periodic, domain.high, points.max(axis=0).clip(domain.reach[0]))
        shares = evenly(np.zeros(len(low)), np.ones(len(low)), _SHIFT_PROBES)
        probes = ratios.between(domain.model, low, high, shares)
        return np.asarray(probes[is_covered(domain.model, self._as_typical(probes))])

    def _slopes_fall_short(self, probes: Floats) -> bool:
        """Whether they miss something of a likely shift that the other shapes would neither make up
        for nor allow for."""
        points, likely = self._readings.inputs, self._shifts_by_slopes()
        shapes = self._shapes(probes)
        at_points = self._at_places(likely.changes(self._as_typical(points)))
        between = likely.changes(self._as_typical(probes))
        at_points -= self._prior.shift_slopes(self._at) @ likely.samples.T
        between -= self._prior.shift_slopes(shapes) @ likely.samples.T
        sizes, among_places = self._likeliest
        across = np.tensordot(sizes, self._prior.covariances(shapes, self._at), 1)
        left = between - across @ np.linalg.lstsq(among_places, at_points, rcond=None)[0]
        misses = np.sqrt((left**2).mean(axis=1))
        if not (rows := misses > _SLIGHT_MISS * shapes.tolerances).any():
            return False
        return bool((misses[rows] > _COVERED_MISS * self.uncertainties(probes[rows])).any())

    def _drift(self, across: Floats) -> Floats:
        drift: Floats = np.einsum("kpn,kn->p", across, self._weights)
        return drift

    def _solve(self, drifts: Floats, known_variances: Floats) -> None:
        """Arrays of the posterior are (draws of the sizes, noises, ...)."""
        at = self._at
        sizes, hystereses = self._prior.draw_sizes(at, self._drifts_as_found)
        self._noises = _NOISES * max(1.0, 0.01 * np.abs(drifts).max() / at.tolerances.min())
        covariances = np.tensordot(sizes, self._prior.covariances(at, at), 1)
        covariances += np.multiply.outer(hystereses, at.loop @ at.loop.T)
        covariances += np.diag(known_variances * at.tolerances**2)
        regression = Regression.of(covariances, drifts, noise_shape=at.tolerances**2)
        posterior = Posterior(regression, self._noises**2)

        log_joint = _NOISE_PRIOR - (posterior.log_determinant + posterior.misfit) / 2
        self.log_evidence = float(np.logaddexp.reduce(log_joint, axis=None))
        """The logarithm of how probable the points are, but for a constant."""
        shares = np.exp(log_joint - self.log_evidence)
        draw, noise = np.unravel_index(shares.argmax(), shares.shape)
        scatter = np.diag((self._noises[noise] * at.tolerances) ** 2)
        self._likeliest = sizes[draw], covariances[draw] + scatter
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
    """Repeats are never at quite one place, so the drift's own trend is taken out first. So is any
    ripple or feature of the model that is sharp enough to differ between them."""
    degrees = len(groups) - int(groups.max()) - 1
    if not degrees:
        return 0.0, 0
    table = np.column_stack([drifts, shapes.terms["offset and gain"], shapes.positions])
    means = place_means(groups, table)
    centered = means - means.mean(axis=0)
    trend = np.linalg.lstsq(centered[:, 1:], centered[:, 0], rcond=0.01)[0]
    apart = table - means[groups]
    residuals = (apart[:, 0] - apart[:, 1:] @ trend) / shapes.tolerances
    sharp = np.hstack([shapes.terms["the model's harmonics"], shapes.terms["moved features"]])
    sharp = (sharp - place_means(groups, sharp)[groups]) / shapes.tolerances[:, None]
    ways, sizes, _ = np.linalg.svd(sharp, full_matrices=False)
    ways = ways[:, sizes > _SHARP_CHANGE]
    if (degrees := degrees - ways.shape[1]) <= 0:
        return 0.0, 0
    residuals -= ways @ (ways.T @ residuals)
    return float(np.sqrt((residuals**2).sum() / degrees)), degrees


def _log_sum(logarithms: Floats) -> Floats:
    """Over all axes but the last."""
    rows = logarithms.reshape(-1, logarithms.shape[-1])
    most = rows.max(axis=0)
    return np.asarray(most + np.log(np.exp((rows - most).clip(-50)).sum(axis=0)))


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
