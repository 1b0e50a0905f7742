"""How much each candidate counts in an average, by its errors on held-out rows.

The weights give the least squared error (Breiman, "Stacked regressions", 1996). Few rows can't show
how the candidates' errors go together, so their covariance is shrunk toward its diagonal. With very
few, that leaves each a weight of one over its mean square (Bates and Granger, 1969).
"""

import numpy as np
from scipy.optimize import nnls

from rbfhil.arrays import Floats, Mask
from rbfhil.train.dataset import Dataset
from rbfhil.train.holdout import Holdout
from rbfhil.train.network.ridge import NOISE_FLOOR

_HUBER_KNEE = 3.0
"""Past this many typical errors a row counts for less, so that no one row decides."""
_SHRINKAGE = 3.0
"""With this many independent rows, the covariances count half. More averages more candidates."""
_LEAST_WEIGHT = 0.08  # A candidate with less adds time and roughness, and no accuracy.


class Stacking:
    def __init__(self, errors: Floats, dataset: Dataset, holdout: Holdout) -> None:
        """From the held-out errors, (candidates, rows, outputs)."""
        self._errors, self._holdout = errors, holdout
        weight = dataset.sample_weight * holdout.scored
        typical = np.average(np.abs(errors), axis=1, weights=weight)
        best = np.take_along_axis(errors, typical.argmin(axis=0)[None, None], axis=0)[0]
        knees = dataset.pooled((_HUBER_KNEE * typical.min(axis=0)) ** 2 + NOISE_FLOOR)
        self._row_weight = weight[:, None] / np.sqrt(knees * (knees + best**2))

    @property
    def losses(self) -> Floats:
        """Of each candidate alone. Each output is measured against the best that any achieves."""
        losses: Floats = ((self._errors**2 + NOISE_FLOOR) * self._row_weight).sum(axis=(1, 2))
        return losses

    def weights(self, rows: Mask) -> Floats:
        """(candidates, outputs), as these rows judge them. Each output's add up to 1."""
        independent = len(np.unique(self._holdout.clusters[rows]))
        weighted = self._errors[:, rows] * np.sqrt(self._row_weight[rows])
        return np.column_stack(
            [_least_squares(each.T @ each, _SHRINKAGE / max(independent, 1)) for each in weighted.T]
        )

    def nested_errors(self) -> Floats:
        """(rows, outputs): each fold's errors under the weights that the other folds choose.

        The winners' own errors would flatter them, as they won partly by luck on those very rows.
        """
        nested: Floats = np.zeros_like(self._errors[0])
        for held in self._holdout.held:
            weights = self.weights(self._holdout.scored & ~held)
            nested[held] = np.einsum("cro,co->ro", self._errors[:, held], weights)
        return nested


def _least_squares(covariance: Floats, shrinkage: float) -> Floats:
    """The weights, none negative, that give the least variance."""
    spread = np.sqrt(covariance.diagonal() + NOISE_FLOOR)
    system = covariance / np.outer(spread, spread) + shrinkage * np.eye(len(spread))
    factor, aim = np.linalg.cholesky(system), spread.min() / spread
    members = np.arange(len(spread))
    while True:
        weights = np.zeros(len(spread))
        weights[members] = (
            nnls(factor.T[:, members], np.linalg.solve(factor, aim))[0] / spread[members]
        )
        weights /= weights.sum()
        if weights[members].min() >= _LEAST_WEIGHT:
            return weights
        members = members[weights[members] > 0]
        if weights[members].min() < _LEAST_WEIGHT:
            members = np.delete(members, weights[members].argmin())
