"""How much each candidate counts in an average, by its errors on held-out rows.

The weights give the least squared error (Breiman, "Stacked regressions", 1996). Few rows can't show
how the candidates' errors go together, so their covariance is shrunk toward its diagonal. With very
few, that leaves each a weight of one over its mean square (Bates and Granger, 1969).
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.optimize import nnls

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.train.dataset import Dataset
from rbfhil.train.holdout import Holdout, persists
from rbfhil.train.network.ridge import NOISE_FLOOR

_SHRINKAGE = 3.0
"""With this many independent rows, the covariances count half. More averages more candidates."""
_LEAST_WEIGHT = 0.15  # A candidate with less adds time and roughness, and no accuracy.
_STANDARD_ERRORS, _SHARE_LOST = 3.0, 1.5
"""Of the held-out loss, the most that is given up to be safe against drift."""


class Candidate(Protocol):
    @property
    def errors(self) -> Floats:
        """(rows, outputs), each from a fit that did not see the row."""

    @property
    def flexibility(self) -> float | None:
        """For a network, how well it could follow a drift."""

    def predict(self, inputs: Floats) -> Floats: ...


class Stacking:
    def __init__(self, candidates: Sequence[Candidate], dataset: Dataset, holdout: Holdout) -> None:
        self._errors, self._holdout = np.array([each.errors for each in candidates]), holdout
        self._weight = dataset.sample_weight * holdout.scored
        squares = np.average(self._errors**2, axis=1, weights=self._weight) + NOISE_FLOOR
        self.losses: Floats = (squares / dataset.pooled(squares.min(axis=0))).sum(axis=1)
        """Of each candidate alone. Each output is measured against the best that any achieves."""
        known = [each.flexibility for each in candidates if each.flexibility is not None]
        self._complexity = np.log(np.add(known, 2))
        best = self._errors[self.losses.argmin()]
        self._drifts = len(known) == len(candidates) and holdout.drifts(best)
        # The rows of a block count as one only if their errors are alike.
        apart = holdout.blocked and not persists(best)
        self._clusters = np.arange(len(best)) if apart else holdout.clusters

    def weights(self, rows: Mask) -> Floats:
        """(candidates, outputs), as these rows judge them. Each output's add up to 1."""
        clusters = np.unique(self._clusters[rows], return_inverse=True)[1]
        weighted = self._errors[:, rows] * np.sqrt(self._weight[rows, None])
        return np.column_stack([self._of_output(errors, clusters) for errors in weighted.T])

    def nested_errors(self) -> Floats:
        """(rows, outputs): each fold's errors under the weights that the other folds choose.

        The winners' own errors would flatter them, as they won partly by luck on those very rows.
        """
        nested: Floats = np.zeros_like(self._errors[0])
        for held in self._holdout.held:
            weights = self.weights(self._holdout.scored & ~held)
            nested[held] = np.einsum("cro,co->ro", self._errors[:, held], weights)
        return nested

    def _of_output(self, errors: Floats, clusters: Indices) -> Floats:
        """A drifting log rewards detail that the next log will not have. So among networks,
        flexibility is charged for as heavily as the rows allow (Breiman's standard-error rule)."""
        covariance, shrinkage = errors.T @ errors, _SHRINKAGE / (clusters.max(initial=0) + 1)
        weights = _least_variance(covariance, shrinkage)
        least = np.bincount(clusters, (errors @ weights) ** 2)
        charge = least.sum() * np.outer(self._complexity, self._complexity)
        for price in 2.0 ** np.arange(-6, 3) if self._drifts else ():
            simpler = _least_variance(covariance + price * charge, shrinkage)
            lost = np.bincount(clusters, (errors @ simpler) ** 2) - least
            chance = _STANDARD_ERRORS * lost.std() * np.sqrt(len(lost))
            if lost.sum() > min(chance, _SHARE_LOST * least.sum()):
                break
            weights = simpler
        return weights


def _least_variance(covariance: Floats, shrinkage: float) -> Floats:
    """The weights, none negative. The smallest is dropped until all are worth having."""
    spread = np.sqrt(covariance.diagonal() + NOISE_FLOOR**2)
    correlation = covariance / np.outer(spread, spread) + shrinkage * np.eye(len(spread))
    factor = np.linalg.cholesky(correlation)
    aim, allowed = np.linalg.solve(factor, spread.min() / spread), np.ones(len(spread), bool)
    while True:
        weights: Floats = nnls(factor.T * allowed, aim)[0] / spread
        weights /= weights.sum()
        allowed = weights > 0
        smallest = np.where(allowed, weights, np.inf).argmin()
        if weights[smallest] >= _LEAST_WEIGHT:
            return weights
        allowed[smallest] = False
