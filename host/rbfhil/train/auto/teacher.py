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
from rbfhil.train.auto.bystanders import without_bystanders
from rbfhil.train.auto.curves import Curve, curves
from rbfhil.train.auto.domain import reach_of_rows
from rbfhil.train.auto.glitches import without_wrong_places
from rbfhil.train.auto.networks import Committee, committees
from rbfhil.train.auto.smoother import Moments, Smoother
from rbfhil.train.auto.stacking import Candidate, Stacking
from rbfhil.train.dataset import FEW_ROWS, ROWS_PER_UNKNOWN, Dataset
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
        candidates: list[Curve] = []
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
            candidates += found if whole or self.is_a_sum else []
            self._tree, self._reach = KDTree(dataset.inputs[self.trusted]), reach_of_rows(rows)

        self.dataset = replace(dataset, sample_weight=dataset.sample_weight * self.trusted)
        if candidates:
            spare = rows.place_count // ROWS_PER_UNKNOWN - (dataset.width + 1)  # Beside a plane.
            most = min(most, spare // (dataset.width + 2))
        has_networks = most >= 0 and not self.is_a_sum

        self.errors = np.zeros_like(dataset.targets)
        """(rows, outputs), from fits and weights that did not see the row, if it is scored."""
        self.members: dict[Candidate, Floats] = {}
        """With their weights for each output."""
        state = rng.bit_generator.state
        for task in dataset.tasks:
            # Each output has networks of its own, from the same draws as if it were alone.
            rng.bit_generator.state = state
            own = rows.weighed(self.dataset.of_task(task), task)
            networks = (
                committees(own, rows.holdout, most, linear, rng, progress) if has_networks else []
            )
            self._stack(
                [each for each in candidates if each.suits[task].all()], networks, own, task
            )

    def _stack(
        self, smooth: list[Curve], networks: list[Committee], own: Dataset, task: Mask
    ) -> None:
        """Enters the errors and the members' weights for these outputs."""
        columns = [replace(each, errors=each.errors[:, task]) for each in smooth]
        stacking = Stacking([*columns, *networks], own, self.rows.holdout)
        self.errors[:, task] = stacking.nested_errors()
        candidates: list[Candidate] = [*smooth, *networks]
        for each, weight in zip(
            candidates, stacking.weights(self.rows.holdout.scored), strict=True
        ):
            if weight.any():
                self.members.setdefault(each, np.zeros(len(task)))[task] = weight

    def predict(self, inputs: Floats) -> Moments:
        """The curve, and the variance of its error as the candidates themselves see it."""
        shape = len(inputs), self.errors.shape[1]  # A network for one output has one column.
        answers = np.array([np.broadcast_to(each.predict(inputs), shape) for each in self.members])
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
    def is_a_sum(self) -> bool:
        """Whether some inputs were only swept apart, so that their effects are taken to add."""
        return bool(self.smoother and self.smoother.is_a_sum)

    @property
    def committees(self) -> dict[Committee, Floats]:
        """The networks among the members, with their weights for each output."""
        members = self.members.items()
        return {each: weight for each, weight in members if isinstance(each, Committee)}
