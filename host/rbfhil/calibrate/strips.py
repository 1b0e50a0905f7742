"""What a model with a region may have wrong beside the rows of its log.

A sweep becomes a strip of the region, across which the model is a guess: a sweep of pressure at one
temperature can't show how the gain drifts. A unit does not say which parts its log saw. So the
simple terms of such a model are taken as unknown, at the size that real sensors have, until the
points show them. For the gain, one standard deviation is at least 15% of the span over both ranges.
"""

from itertools import combinations_with_replacement

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import Domain, steady

# Standard deviations, as shares of the output's span over the inputs' whole ranges. A product has a
# share of its stronger input's effect, as a gain drifts, and a share of the weaker one's, as two
# strong inputs may well multiply. Larger ones ask for a point beside a sweep at looser tolerances.
_SLOPE, _OF_THE_STRONGER, _OF_THE_WEAKER = 0.3, 0.15, 0.5
_LEAST_EFFECT = 1e-3
# A term that varies less over the points, as a share of the ranges, may be a meter's jitter.
_JITTER = 0.01


class SimpleTerms:
    """Of one output: a constant, a slope along each input, and each condition times each input.
    There are none unless the model has a region and a condition."""

    def __init__(self, domain: Domain, output: int) -> None:
        self._domain, self._signal = domain, domain.signals.get(output)
        varied = np.flatnonzero(~domain.periodic).tolist()
        pairs = map(list, combinations_with_replacement(varied, 2))
        products = [pair for pair in pairs if domain.conditions[pair].any()]
        self._factors: list[list[int]] = []
        self.sizes = np.zeros(0)
        """The standard deviation of each one's coefficient."""
        if domain.model.region and products:
            self._factors = [[], *([each] for each in varied), *products]
            weaker, stronger = np.sort(_effects(domain, output)[products]).T
            bends = _OF_THE_STRONGER * stronger + _OF_THE_WEAKER * weaker
            self.sizes = domain.spans[output] * np.r_[np.full(1 + len(varied), _SLOPE), bends]

    def at(self, inputs: Floats, level: Floats) -> Floats:
        """(rows, terms). `level` is the output as a share of its span, about the middle."""
        where = (self._domain.fractions(inputs) - 0.5).clip(-10, 10)
        if self._signal is not None:
            where[:, self._signal] = level
        terms = [where[:, each].prod(axis=1) for each in self._factors]
        return np.reshape(terms, (len(terms), len(inputs))).T

    def unseen(self, at_points: Floats, elsewhere: Floats) -> Floats:
        """The standard uncertainty from the sums of terms that hardly vary over the points, as far
        as they go beyond what they do there. A fit would take jitter for evidence of those."""
        if not self._factors:
            return np.zeros(len(elsewhere))
        sums = np.linalg.svd(at_points)[2].T
        sums = sums[:, np.abs(at_points @ sums).max(axis=0) < _JITTER]
        seen, there = at_points @ sums, elsewhere @ sums
        beyond = there - there.clip(seen.min(axis=0), seen.max(axis=0))
        covariance = np.linalg.inv(sums.T / self.sizes**2 @ sums)
        deviations: Floats = np.sqrt((beyond @ covariance * beyond).sum(axis=1).clip(0))
        return deviations


def _effects(domain: Domain, output: int) -> Floats:
    """How far each input moves the output, as a share of its span, by a plane over the region."""
    where, values = domain.fractions(domain.covered), steady(domain.model, domain.covered)
    slopes = np.linalg.lstsq(where - where.mean(axis=0), values[:, output], rcond=None)[0]
    effects: Floats = np.abs(slopes / domain.spans[output]).clip(_LEAST_EFFECT, 1)
    return effects
