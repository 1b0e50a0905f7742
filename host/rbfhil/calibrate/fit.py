"""What the points say about the true value of one output, everywhere, with its uncertainty.

The drift is a Gaussian process (Rasmussen and Williams, 2006, chapters 2 and 5): a sum of shapes,
each of unknown size. A few points can't settle those sizes, so the fit doesn't pick the likeliest.
It averages over many, each weighted by how well it explains the points.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate.domain import SAME_PLACE, Domain, group_means, squared_distances, steady
from rbfhil.model.tolerance import Tolerance

# The prior. Each size is drawn evenly in its logarithm, between the knots given. A wider prior
# passes fewer good units that have few points, and a narrower one passes more bad ones.
# In units of the drift as found:
_SHIFTS = (0.02, 1.0)
_BENDS = (0.001, 0.02, 0.1, 0.7)
# In units of the tolerance:
_RIPPLES = (0.002, 0.02, 0.06, 0.13, 0.25, 0.5, 1.0, 5.0)
_OVERTONES = (0.002, 0.03, 0.3, 1.0, 3.0)
_HYSTERESES = (0.002, 0.03, 0.2, 1.5)
# The size of a shape that only points can rule out, in tolerances or, if more, in units of the
# drift. It is large enough that none passes unseen. A bend in the gain has this share of it.
_OPEN, _OPEN_DRIFT, _SECOND_ORDER = 1.5, 0.3, 0.5
_NOISES = np.geomspace(0.001, 30, 22)
# A reference is chosen to be well within the tolerance, so more noise than this is ever rarer.
_USUAL_NOISE = 0.3
# As shares of the range: over what distance a smooth ripple, and a sharp one, changes.
_SMOOTH_LENGTH, _SHARP_LENGTH = 0.3, 0.25
_ACROSS_THE_SIGNAL = 0.3
# How often a point is simply wrong, and by how many tolerances it then typically is.
_SLIP_RATE, _SLIP_SIZE = 0.02, 5.0

# These trade time for precision.
_DRAWS = 256
_KEPT_DRAWS = 96
_MOST_PLACES = 80
_MOST_INPUTS_TO_SHIFT = 8

_TWO_SIGMA = math.erf(math.sqrt(2))
# As a share of how far the inputs may go past their range.
_SLOPE_STEP = 0.1


@dataclass(frozen=True, eq=False)
class Readings:
    """The points, for one output."""

    inputs: Floats
    references: Floats
    noises: Floats
    """The standard uncertainty that is known for each, or 0."""
    places: Indices


@dataclass(frozen=True, eq=False)
class _Shapes:
    """The ways in which a sensor drifts, at some inputs. Each has a row for each."""

    as_found: Floats
    lines: Floats
    """An offset and a gain."""
    shifts: Floats
    """A slope along each input, and what an offset or a gain in that input does to the curve."""
    bends: Floats
    """A gain that changes with the output, or with an input."""
    open: Floats
    """What no other shape says anything about, so that only points can: the zero and the gain along
    each condition, with their bends, and an angle's first two harmonics with their slopes."""
    thirds: Floats
    fourth_sines: Floats
    fourth_cosines: Floats
    """An angle's next two harmonics. Distorted sines and cosines give the fourth in one phase
    alone, which eight even points can miss."""
    beyond: Floats
    """What is in doubt past the edge of the model's range."""
    loop: Floats
    """Half of a hysteresis loop, which closes at the ends, and of a backlash, which doesn't."""
    positions: Floats
    tolerances: Floats

    @property
    def sized(self) -> tuple[Floats, ...]:
        """The groups of shapes that each have a size, in the order of `_prior_variances`."""
        return (
            self.lines,
            self.shifts,
            self.bends,
            self.open,
            self.thirds,
            self.fourth_sines,
            self.fourth_cosines,
            self.beyond,
        )


class Fit:
    """With `kinked`, the sensor is taken to follow the model's clamping beyond its range."""

    def __init__(
        self,
        domain: Domain,
        output: int,
        tolerance: Tolerance,
        readings: Readings,
        kinked: bool = False,
    ) -> None:
        self._domain, self._output, self._tolerance = domain, output, tolerance
        self.kinked = kinked
        self._ends = readings.references.min(), readings.references.max()
        every = self._shapes(readings.inputs)
        self._stretch = _stretch(domain, output, every.positions.shape[1])
        directions = self._directions(readings.references, every.loop[:, 0])
        self.shows_hysteresis = bool(directions.any())
        keys = 3 * readings.places + directions
        self.groups = np.unique(keys, return_inverse=True)[1]
        """Each point's group: its place, and the side from which that was approached."""
        drifts = readings.references - every.as_found
        self.repeatability, self.repeats = _pooled_scatter(self.groups, drifts, every)
        """The standard deviation of repeats, in tolerances, and its degrees of freedom."""

        variances = np.maximum(readings.noises / every.tolerances, self.repeatability) ** 2
        means = group_means(self.groups, np.column_stack([drifts, variances, directions]))
        means[:, 1] /= np.bincount(self.groups)
        averaged = {name: group_means(self.groups, rows) for name, rows in _columns(every).items()}
        self._used = _far_apart(averaged["positions"], _MOST_PLACES)
        self._at = _from_columns({name: rows[self._used] for name, rows in averaged.items()})
        self._solve(*means[self._used].T)

    def true_values(self, inputs: Floats) -> Floats:
        """The best estimate, midway between the two sides of any hysteresis."""
        shapes = self._shapes(inputs)
        drift: Floats = np.einsum("kpn,kn->p", self._kernels(shapes, self._at), self._mean_gains)
        return shapes.as_found + drift

    def uncertainties(self, inputs: Floats) -> Floats:
        """Half the distance from the best estimate within which 95.45% of the belief lies.

        That is the standard uncertainty of a normal distribution with the same interval. The
        belief itself has longer tails than one.
        """
        shapes = self._shapes(inputs)
        kernels, sizes = self._kernels(shapes, self._at), self._sizes[self._draws]
        projected = np.tensordot(sizes, kernels, 1) @ self._axes
        means = np.einsum("dpn,dn->dp", projected, self._scores)
        best = np.einsum("kpn,kn->p", kernels, self._mean_gains)
        explained = np.einsum("dpn,dpn,dn->dp", projected, projected, 1 / self._variances)
        variances = np.maximum(sizes @ self._own_variances(shapes) - explained, 0)
        return _half_interval(np.sqrt(variances + (means - best) ** 2), self._shares)

    def hysteresis(self, inputs: Floats) -> Floats:
        """Half the difference between a falling and a rising reading."""
        shapes = self._shapes(inputs)
        cross = shapes.loop @ self._loop.T
        projected = self._hystereses[self._draws, None, None] * cross @ self._axes
        means = np.einsum("dpn,dn->dp", projected, self._scores)
        explained = np.einsum("dpn,dpn,dn->dp", projected, projected, 1 / self._variances)
        own = np.outer(self._hystereses[self._draws], (shapes.loop**2).sum(axis=1))
        halves: Floats = np.sqrt(self._shares @ (means**2 + np.maximum(own - explained, 0)))
        return halves

    @cached_property
    def scatter(self) -> float:
        """The standard uncertainty of one place's reading that nothing known explains, in
        tolerances."""
        return float(_half_interval(self._noises[:, None], self._noise_shares)[0])

    def _solve(self, drifts: Floats, known_variances: Floats, directions: Floats) -> None:
        at = self._at
        self._loop = at.loop * directions[:, None]
        largest = np.sort(np.abs(drifts))[::-1]
        floor = at.tolerances.mean()
        # One wrong point must not set the size of every shape.
        usual = max(min(largest[0], 1.5 * largest[:2][-1]), floor)
        self._sizes, self._hystereses = _prior_variances(max(largest[0], floor), usual, floor)
        self._noises = _NOISES * max(1.0, 0.01 * largest[0] / at.tolerances.min())

        # In units of the tolerance, the unknown noise only adds to each eigenvalue.
        covariances = np.tensordot(self._sizes, self._kernels(at, at), 1)
        covariances += self._hystereses[:, None, None] * (self._loop @ self._loop.T)
        covariances /= np.outer(at.tolerances, at.tolerances)
        signals, axes = np.linalg.eigh(covariances + np.diag(known_variances))
        variances = signals.clip(0)[:, None] + self._noises[:, None] ** 2
        along = (drifts / at.tolerances) @ axes
        scores = along[:, None] / variances
        noise_prior = 0.5 * np.log(_NOISES) - 2 * np.log1p((_NOISES / _USUAL_NOISE) ** 2)
        beliefs = noise_prior - 0.5 * (np.log(variances) + along[:, None] * scores).sum(axis=2)
        total = np.logaddexp.reduce(beliefs, axis=None)
        self.evidence = float(total - np.log(at.tolerances).sum())
        """The logarithm of how probable the points are, but for a constant."""
        shares = np.exp(beliefs - total)
        self._noise_shares = shares.sum(axis=0)
        self._leave_each_out(axes, variances, scores, beliefs - total)

        axes = axes / at.tolerances[:, None]
        gains = np.einsum("dnk,dk->dn", axes, np.einsum("ds,dsk->dk", shares, scores))
        self._mean_gains = self._sizes.T @ gains
        picks = np.searchsorted(shares.cumsum(), (np.arange(_KEPT_DRAWS) + 0.5) / _KEPT_DRAWS)
        picks, counts = np.unique(picks, return_counts=True)
        self._draws, noises = np.unravel_index(picks, shares.shape)
        self._shares, self._axes = counts / _KEPT_DRAWS, axes[self._draws]
        self._scores, self._variances = scores[self._draws, noises], variances[self._draws, noises]

    def _leave_each_out(
        self, axes: Floats, variances: Floats, scores: Floats, beliefs: Floats
    ) -> None:
        """What the other places predict for each, in closed form, with the sizes weighed anew."""
        turned = axes.transpose(0, 2, 1)
        precisions = (1 / variances) @ turned**2
        misses = (scores @ turned) / precisions
        densities = 0.5 * (np.log(precisions / (2 * np.pi)) - misses**2 * precisions)
        without = beliefs[:, :, None] - densities
        top = without.max(axis=(0, 1))
        weights = np.exp(without - top)
        totals = weights.sum(axis=(0, 1))
        miss = (weights * misses).sum(axis=(0, 1)) / totals
        slip_density = _SLIP_RATE / (np.pi * _SLIP_SIZE * (1 + (miss / _SLIP_SIZE) ** 2))
        odds = np.log(slip_density) + np.log(totals) + top
        table = np.tile([0.0, -np.inf], (self.groups.max() + 1, 1))
        table[self._used] = np.column_stack([miss * self._at.tolerances, odds])
        self.misses, self.slip_odds = table[self.groups].T
        """For each point: its place's reference less what the other places predict for it, and
        the logarithm of the odds that it is simply wrong."""

    def _directions(self, references: Floats, loop: Floats) -> Indices:
        """1 for a point approached from below, and -1 from above. All 0 unless both occur away
        from the ends, since a loop seen from one side is just a bend."""
        directions = np.zeros(len(references), np.intp)
        if self._domain.is_vector:  # From one face to the next, it may be turned any way.
            return directions
        last, direction = references[0], 0
        for index, value in enumerate(references):
            if abs(value - last) > SAME_PLACE * self._domain.spans[self._output]:
                last, direction = value, (1 if value > last else -1)
            directions[index] = direction
        if moves := directions[directions != 0].tolist():
            directions[directions == 0] = moves[0]
        inner = directions[loop > 0.3 * self._tolerances(references)]
        return directions if {-1, 1} <= set(inner) else 0 * directions

    def _tolerances(self, values: Floats) -> Floats:
        """Never quite zero, which a percentage of the reading alone would be."""
        least, most = self._domain.least[self._output], self._domain.most[self._output]
        floor = 0.02 * self._tolerance.at([least, most]).max()
        return self._tolerance.at(values).clip(floor)

    def _shapes(self, inputs: Floats) -> _Shapes:
        domain, output = self._domain, self._output
        if self.kinked:
            found, doubt = steady(domain.model, inputs), np.zeros((len(inputs), 1))
        else:
            found, doubts = domain.continued(inputs)
            doubt = doubts[:, output, None]
        found, span = found[:, output], domain.spans[output]
        # An absurd point must not overflow the squares of these.
        level = ((found - domain.least[output]) / span - 0.5).clip(-10, 10)[:, None]
        where = (domain.fractions(inputs) - 0.5).clip(-10, 10)
        slopes = self._slopes(inputs) / span
        moved = np.hstack([slopes, slopes * where[:, : slopes.shape[1]]])
        others = where * (domain.conditions | domain.periodic)
        where, others = domain.on_circles(inputs, where), domain.on_circles(inputs, others)
        level *= not domain.model.outputs[output].period  # An angle has no gain.
        lowest, highest = self._ends
        travel = ((found - lowest) / ((highest - lowest) or span)).clip(0, 1)[:, None]
        tolerances = self._tolerances(found.clip(lowest - span, highest + span))
        fourth_sines, fourth_cosines = np.split(domain.harmonic(inputs, 4), 2, axis=1)
        return _Shapes(
            found,
            np.hstack([np.ones_like(level), level]),
            np.hstack([where, moved]),
            np.hstack([2 * level**2, 2 * level * others, others**2]),
            self._open_shapes(inputs, level),
            domain.harmonic(inputs, 3),
            fourth_sines,
            fourth_cosines,
            doubt,
            np.hstack([4 * travel * (1 - travel), np.full_like(travel, 0.25)])
            * tolerances[:, None],
            domain.positions(inputs).clip(-10, 10),
            tolerances,
        )

    def _open_shapes(self, inputs: Floats, level: Floats) -> Floats:
        domain = self._domain
        along = 2 * (domain.fractions(inputs) - 0.5).clip(-10, 10)[:, domain.conditions]
        gains = 2 * level * (self._output in domain.signals)
        bends = along**2, _SECOND_ORDER * gains * along**2
        harmonics = np.hstack([domain.harmonic(inputs, order) for order in (1, 2)])
        changes = _SECOND_ORDER * (along[:, :, None] * harmonics[:, None]).reshape(len(inputs), -1)
        return np.hstack([along, gains * along, *bends, harmonics, changes])

    def _slopes(self, inputs: Floats) -> Floats:
        """The output's change for a whole range of each input, at the slope that it has here."""
        domain = self._domain
        if inputs.shape[1] > _MOST_INPUTS_TO_SHIFT:
            return inputs[:, :0]
        low, high = domain.reach
        sizes = _SLOPE_STEP * np.minimum(domain.low - low, high - domain.high)
        near = np.clip(inputs, low + sizes, high - sizes)
        rows = np.vstack([near + step for step in (*np.diag(sizes), *np.diag(-sizes))])
        up, down = domain.continued(rows)[0][:, self._output].reshape(2, len(sizes), -1)
        slopes: Floats = (
            (up - down).T * (domain.high - domain.low) / np.where(sizes > 0, 2 * sizes, np.inf)
        )
        return slopes

    def _kernels(self, one: _Shapes, other: _Shapes) -> Floats:
        """The covariance of each shape, in the order of `_prior_variances`."""
        squares = squared_distances(one.positions * self._stretch, other.positions * self._stretch)
        sharp = np.sqrt(3 * squares) / _SHARP_LENGTH
        tolerances = np.outer(one.tolerances, other.tolerances)
        return np.array(
            [
                *(ours @ theirs.T for ours, theirs in zip(one.sized, other.sized, strict=True)),
                tolerances * np.exp(-0.5 * squares / _SMOOTH_LENGTH**2),
                tolerances * (1 + sharp) * np.exp(-sharp),  # Matérn 3/2
            ]
        )

    @staticmethod
    def _own_variances(shapes: _Shapes) -> Floats:
        """The diagonals of `_kernels`."""
        ripples = [shapes.tolerances**2] * 2
        return np.array([*((rows**2).sum(axis=1) for rows in shapes.sized), *ripples])


def _stretch(domain: Domain, output: int, coordinates: int) -> Floats:
    """How fast a ripple changes along each coordinate. It mostly follows the signal, so points at
    one level and several temperatures say little about the levels in between."""
    if output not in domain.signals:
        return np.full(coordinates, coordinates**-0.5)
    stretch = np.full(coordinates, _ACROSS_THE_SIGNAL * max(coordinates - 1, 1) ** -0.5)
    stretch[np.sum(~domain.periodic[: domain.signals[output]])] = 1
    return stretch


def _prior_variances(
    largest_drift: float, usual_drift: float, tolerance: float
) -> tuple[Floats, Floats]:
    """For each draw, the variance of each shape, and that of the hysteresis.

    The draws are a Kronecker sequence, which is even and the same every time.
    """
    evenly = np.outer(np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]), np.arange(_DRAWS) + 0.5) % 1

    def drawn(shares: Floats, knots: tuple[float, ...]) -> Floats:
        return np.exp(np.interp(shares, np.linspace(0, 1, len(knots)), np.log(knots)))

    ripples, is_sharp = drawn(evenly[0], _RIPPLES), evenly[1] < 0.5
    sizes = np.column_stack(
        [
            np.full(_DRAWS, 3 * largest_drift),
            usual_drift * drawn(evenly[2], _SHIFTS),
            usual_drift * drawn(evenly[3], _BENDS),
            np.full(_DRAWS, max(_OPEN * tolerance, _OPEN_DRIFT * usual_drift)),
            *(tolerance * drawn(shares, _OVERTONES) for shares in evenly[5:]),
            np.ones(_DRAWS),
            ripples * ~is_sharp,
            ripples * is_sharp,
        ]
    )
    return sizes**2, drawn(evenly[4], _HYSTERESES) ** 2


def _pooled_scatter(groups: Indices, drifts: Floats, shapes: _Shapes) -> tuple[float, int]:
    """Repeats are never at quite one place, so the drift's own trend is taken out first."""
    degrees = len(groups) - int(groups.max()) - 1
    if not degrees:
        return 0.0, 0
    table = np.column_stack([drifts, shapes.lines, shapes.positions])
    means = group_means(groups, table)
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


def _far_apart(positions: Floats, most: int) -> Indices:
    """The rows of at most `most` positions, each the farthest from those before it."""
    if len(positions) <= most:
        return np.arange(len(positions))
    chosen, gaps = [0], np.full(len(positions), np.inf)
    while len(chosen) < most:
        gaps = np.minimum(gaps, ((positions - positions[chosen[-1]]) ** 2).sum(axis=1))
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.array(chosen)


def _columns(shapes: _Shapes) -> dict[str, Floats]:
    return {name: rows.reshape(len(rows), -1) for name, rows in vars(shapes).items()}


def _from_columns(columns: dict[str, Floats]) -> _Shapes:
    flat = {name: columns[name][:, 0] for name in ("as_found", "tolerances")}
    return _Shapes(**columns | flat)
