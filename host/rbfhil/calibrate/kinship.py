"""What a unit's signals at a few settings say about its whole table, if it is like its family.

The estimate is the best linear one for the members' covariance. Its uncertainty is not taken from
that covariance, which a few dozen members overfit. Each member is estimated from the same settings,
with only the others for its family, and the uncertainty is how far off they come out.
Student's t makes a band of those errors, which is wider for a unit far from the typical one. A
point is taken to err by at least 7% of the tolerance. An odd member is left out of the estimate. If
the points would not show it up, its error counts in the band.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.fitting import tables
from rbfhil.model.family import Family

# A point's error is taken for at least this share of the tolerance. A production bench is seldom as
# quiet as the one that measured the family, and a difference that small makes no unit unlike it.
_LEAST_NOISE = 0.07
# The share of units that may lie outside the band at any one place, on one side. It is small, as a
# pass speaks for all places at once, and real units have longer tails than a Gaussian.
_OUTSIDE_THE_BAND = 0.0005
# In standard deviations, for the points' noise. A budget has the scatter too, which makes it 3.3.
_NOISE_BAND = 2.6
# The shares of Gaussian units that are called unlike: by one point, and by all together.
FALSE_ALARMS = 0.008, 0.002
# How much the prior also lets each polynomial term vary by itself, as a share of its variance. A
# small family needs that, as a new unit then differs in ways that no member has.
_SHRINKAGES = 0.0, 1e-4, 1e-3, 0.01, 0.1, 1.0
_HIGHEST_DEGREE = 7


class Likeness(NamedTuple):
    """Of one unit, or with a row for each of several."""

    residuals: Floats
    """Each signal, less what the family and the other signals predict for it."""
    distance: Floats
    """The squared Mahalanobis distance from the typical unit."""


class FamilyPrior:
    """A family, with the error that its signal may have at each entry of a table."""

    def __init__(self, family: Family, allowed: Floats) -> None:
        """`allowed` is the tolerance at each entry, in the output's unit."""
        self.family, self.typical = family, np.array(family.typical)
        self.allowed = allowed * np.abs(family.slopes(self.typical, tables.grid(family.knots)))
        is_odd, deviations = np.array([each.odd for each in family.members]), family.deviations
        self.members, self.odd = deviations[~is_odd], deviations[is_odd]
        self.unseen = np.reshape(family.unseen, (-1, len(self.typical)))
        self.terms = _polynomials(family.knots)
        """(terms, entries), orthonormal."""
        self.term_squares = (self.members @ self.terms.T) ** 2

    def noises(self, weights: Floats) -> Floats:
        """The least standard deviation of a point, at the settings that have these weights."""
        least = np.maximum(self.family.scatter, _LEAST_NOISE * self.allowed)
        return np.asarray((weights @ least).clip(least.min()))

    def shapes(self, shrinkage: float, without: int | None = None) -> Floats:
        """(shapes, entries). The covariance is that of their sum, with standard normal factors."""
        rest = np.arange(len(self.members)) != without
        members = self.members[rest] - self.members[rest].mean(axis=0)
        sizes = np.sqrt(shrinkage * self.term_squares[rest].mean(axis=0))
        alone = (sizes[:, None] * self.terms)[sizes > 0]
        return np.vstack([members / np.sqrt(max(len(members) - 1, 1)), alone, self.unseen])


class Kinship:
    """For one set of settings. Nothing here depends on the unit until it is given its `signals`."""

    def __init__(self, prior: FamilyPrior, settings: Floats, noises: Floats | float = 0.0) -> None:
        """`noises` are standard deviations that are known of the signals."""
        self.prior, self._weights = prior, tables.weights(prior.family.knots, settings)
        self._noises = np.maximum(prior.noises(self._weights), noises)
        trials = (_Estimator(prior, self._weights, self._noises, each) for each in _SHRINKAGES)
        self._estimator = trial = min(trials, key=lambda each: each.loss)
        self._count = count = len(prior.members)
        self.spreads = np.sqrt((trial.likeness.residuals**2).mean(axis=0) + trial.blur.residuals)
        """The standard deviation of each residual, among units that are alike."""
        self._usual_distance = float(trial.likeness.distance.mean() + trial.blur.distance)
        # An odd member that these settings would not show up is as wrong as it comes out.
        seen = prior.odd @ self._weights.T
        unnoticed = (prior.odd - seen @ trial.gains)[self._oddness(seen) <= 1]
        self._misses = np.vstack([trial.misses, unnoticed]) / np.sqrt(count)

    def table(self, signals: Floats) -> Floats:
        return np.asarray(self.prior.typical + self._apart(signals) @ self._estimator.gains)

    def residuals(self, signals: Floats) -> Floats:
        return self._estimator.of(self._apart(signals)).residuals

    def oddness(self, signals: Floats) -> Floats:
        """Above 1 for a unit that is unlike the family."""
        return self._oddness(self._apart(signals))

    def widening(self, signals: Floats) -> float:
        """A unit far from the typical one is estimated less well, as at the end of a regression."""
        ratio = self._estimator.of(self._apart(signals)).distance / self._usual_distance
        return float(np.sqrt(1 + np.maximum(ratio - 1, 0) * self._leverage))

    def share_within(self, widening: float) -> float:
        """Of Gaussian units: those that are alike, and whose `widening` is at most this."""
        from scipy.special import fdtr  # Slow to load, and `--help` never needs it.

        if widening < 1:
            return 0.0
        ratio = 1 + (widening**2 - 1) / self._leverage
        return float(fdtr(len(self._noises), self._count - 1, ratio)) * (1 - sum(FALSE_ALARMS))

    def uncertainties(self, settings: Floats, widening: float = 1.0) -> Floats:
        """In the signal's unit: half the band that holds nearly every unit, everywhere at once."""
        from scipy.special import stdtrit

        weights = tables.weights(self.prior.family.knots, settings)
        student = stdtrit(self._count - 1, 1 - _OUTSIDE_THE_BAND)
        of_members = widening * student * np.linalg.norm(weights @ self._misses.T, axis=1)
        known = _NOISE_BAND * np.linalg.norm(weights @ self._estimator.blurs.T, axis=1)
        return np.asarray(np.hypot(of_members, known) / 2)

    @cached_property
    def best_check(self) -> float:
        """The least of `spreads`, as a share of the tolerance: how well any point is checked."""
        return float((self.spreads / np.abs(self._weights @ self.prior.allowed)).min())

    @property
    def _leverage(self) -> float:
        return self._usual_distance / (self._usual_distance + self._count)

    def _apart(self, signals: Floats) -> Floats:
        return np.asarray(signals - self._weights @ self.prior.typical)

    def _oddness(self, apart: Floats) -> Floats:
        from scipy.special import fdtri, stdtrit

        found, points, freedom = self._estimator.of(apart), len(self._noises), self._count - 1
        by_one = np.abs(found.residuals / self.spreads).max(axis=-1)
        by_one /= stdtrit(freedom, 1 - FALSE_ALARMS[0] / (2 * points))
        by_all = found.distance / self._usual_distance / fdtri(points, freedom, 1 - FALSE_ALARMS[1])
        return np.asarray(np.maximum(by_one, np.sqrt(by_all)))


class _Estimator:
    """The estimator for one shrinkage, tried on each member with the others for its family."""

    def __init__(self, prior: FamilyPrior, weights: Floats, noises: Floats, shrinkage: float):
        def solved(without: int | None) -> tuple[Floats, Floats]:
            shapes = prior.shapes(shrinkage, without)
            seen = shapes @ weights.T / noises
            precision = np.linalg.inv(seen.T @ seen + np.eye(len(noises)))
            gains = (precision @ seen.T) @ shapes / noises[:, None]
            return precision / np.outer(noises, noises), gains

        self._precision, self.gains = solved(None)
        count, misses, found = len(prior.members), [], []
        for member, table in enumerate(prior.members * count / (count - 1)):
            precision, gains = solved(member)
            misses.append(table - weights @ table @ gains)
            found.append(_likeness(precision, weights @ table))
        self.misses, self.likeness = (
            np.array(misses),
            Likeness(*map(np.array, zip(*found, strict=True))),
        )
        # The members' tables have neither a point's noise, nor the shapes that were not seen.
        added = np.vstack([np.diag(noises), prior.unseen @ weights.T])
        self.blurs = added @ self.gains
        self.blurs[len(noises) :] -= prior.unseen
        residuals, distances = self.of(added)
        self.blur = Likeness((residuals**2).sum(axis=0), distances.sum())
        variances = (self.misses**2).mean(axis=0) + (self.blurs**2).sum(axis=0)
        self.loss = float(np.mean((variances / prior.allowed**2) ** 2))

    def of(self, apart: Floats) -> Likeness:
        return _likeness(self._precision, apart)


def _likeness(precision: Floats, apart: Floats) -> Likeness:
    """Leaving one out needs no refit (Rasmussen and Williams, 2006, equation 5.12)."""
    solved = apart @ precision
    return Likeness(solved / np.diag(precision), (solved * apart).sum(axis=-1))


def _polynomials(knots: tables.Knots) -> Floats:
    terms: Floats = np.ones((1, 1))
    for count in map(len, knots):
        degree = min(count - 1, _HIGHEST_DEGREE)
        along = np.polynomial.legendre.legvander(np.linspace(-1, 1, count), degree)
        terms = np.asarray(np.kron(terms, np.linalg.qr(along)[0].T))
    return terms
