"""The teacher: an average of candidates, each weighted by its errors on the same held-out rows.

The candidates are the smoother, a monotone spline and networks of each size that the places can
bear. Good ones agree where the rows bind them, and stray in different directions elsewhere, so
their average is better than any one of them. All arrays are in standardized units.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Mask
from rbfhil.progress import Progress
from rbfhil.train.auto.curves import curves, without_bystanders
from rbfhil.train.auto.domain import reach_of_rows
from rbfhil.train.auto.glitches import without_wrong_places
from rbfhil.train.auto.networks import Committee, committees
from rbfhil.train.auto.smoother import Moments, Smoother
from rbfhil.train.auto.stacking import Candidate, Stacking
from rbfhil.train.dataset import FEW_ROWS, ROWS_PER_UNKNOWN
from rbfhil.train.rows import Rows


class Teacher:
    def __init__(
        self,
        rows: Rows,
        spikes: Mask,
        linear: bool | None,
        most: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        """`linear` settles whether networks have a linear term, and `most` bounds their size."""
        self.rows, dataset = rows, rows.dataset
        self.trusted = ~spikes
        """The rows that are neither spikes nor at a wrong place."""
        self.wrong = np.zeros(len(dataset), bool)
        """The rows at a place that its neighbors contradict."""
        self.smoother: Smoother | None = None
        candidates: list[Candidate] = []
        if not dataset.classes:
            progress("Fitting the places", 0, 1)
            lots = rng.exponential(size=rows.place_count) / rows.place_weights
            whole = rows.place_count <= FEW_ROWS
            drawn = whole | (lots.argsort().argsort() < FEW_ROWS / 2)[rows.places]
            smoother, self.wrong = without_wrong_places(rows, self.trusted & drawn)
            self.trusted &= ~self.wrong
            self.smoother = without_bystanders(smoother, rows, self.trusted & drawn)
            found, self.held_out_variances = curves(self.smoother, rows, self.trusted & drawn)
            # In a log that is too long to smooth whole, the smoother only gives the uncertainty.
            candidates += found if whole else []
            self._tree, self._reach = KDTree(dataset.inputs[self.trusted]), reach_of_rows(rows)

        self.dataset = replace(dataset, sample_weight=dataset.sample_weight * self.trusted)
        if candidates:
            spare = rows.place_count // ROWS_PER_UNKNOWN - (dataset.width + 1)  # Beside a plane.
            most = min(most, spare // (dataset.width + 2))
        if most >= 0:
            candidates += committees(self.dataset, rows.holdout, most, linear, rng, progress)

        stacking = Stacking(candidates, self.dataset, rows.holdout)
        self.errors = stacking.nested_errors()
        """(rows, outputs), from fits and weights that did not see the row, if it is scored."""
        weights = zip(candidates, stacking.weights(rows.holdout.scored), strict=True)
        self.members = {each: weight for each, weight in weights if weight.any()}
        """With their weights for each output."""

    def predict(self, inputs: Floats) -> Moments:
        """The curve, and the variance of its error as the candidates themselves see it."""
        answers = np.array([member.predict(inputs) for member in self.members])
        weights, own = np.array([*self.members.values()])[:, None], np.zeros(1)
        if self.smoother:
            smoothed, own = self.smoother.predict(inputs)
            # Held-out rows can't vouch for a network in a gap, so there it yields to the smoother.
            distance = np.asarray(self._tree.query(inputs)[0])[:, None]
            vouched = np.exp(-((distance / self._reach) ** 4))
            networks = [isinstance(member, Committee) for member in self.members]
            answers[networks] = smoothed + vouched * (answers[networks] - smoothed)
        means = (weights * answers).sum(axis=0)
        return means, own + (weights * (answers - means) ** 2).sum(axis=0)

    @property
    def committees(self) -> dict[Committee, float]:
        """The networks among the members, with their mean weights."""
        members = self.members.items()
        return {each: weight.mean() for each, weight in members if isinstance(each, Committee)}
