"""The teacher: an average of candidates, each weighted by its errors on the same held-out rows.

The candidates are the smoother, a monotone spline and networks of each size that the places can
bear. Good ones agree where the rows bind them, and stray in different directions elsewhere, so
their average is better than any one of them. All arrays are in standardized units.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Mask
from rbfhil.progress import Progress
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, reach_of_rows
from rbfhil.train.auto.glitches import spikes, stray_readings, wrong_place
from rbfhil.train.auto.networks import Committee, committees
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.smoother import Moments, Smoother
from rbfhil.train.auto.stacking import Candidate, Stacking
from rbfhil.train.rows import Rows

_MOST_PLACES_SMOOTHED = 1000  # The smoother takes time by the cube of this, for each output.
_MOST_WRONG_PLACES = 3  # Each costs a further fit, and more are no longer slips.
_PLACES_PER_UNKNOWN = 5  # With fewer, a network would beat the smoother only by luck.


@dataclass(frozen=True, eq=False)
class _Curve:
    """A candidate that is no network."""

    predict: Callable[[Floats], Floats]
    errors: Floats
    unknowns: int


class Teacher:
    def __init__(
        self,
        rows: Rows,
        linear: bool | None,
        most: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        """`linear` settles whether networks have a linear term, and `most` is their largest size."""
        self.rows, dataset = rows, rows.dataset
        self.trusted = ~stray_readings(dataset, rows.places) & ~spikes(dataset)
        """The rows that are no glitches."""
        self._smoothed = (rng.permutation(rows.place_count) < _MOST_PLACES_SMOOTHED)[rows.places]
        self.smoother: Smoother | None = None
        candidates: list[Candidate] = []
        if not dataset.classes:
            progress("Fitting the places", 0, 1)
            self.smoother = self._fit_smoother()
            candidates += self._curves(self.smoother)
        self.dataset = replace(dataset, sample_weight=dataset.sample_weight * self.trusted)
        if candidates:
            spare = rows.place_count // _PLACES_PER_UNKNOWN - (dataset.width + 1)  # Beside a plane.
            most = min(most, spare // (dataset.width + 2))
        if most >= 0:
            candidates += committees(self.dataset, rows.holdout, most, linear, rng, progress)

        stacking = Stacking(candidates, self.dataset, rows.holdout)
        self.errors = stacking.nested_errors()
        """(rows, outputs), each as if the row had not been seen."""
        weights = zip(candidates, stacking.weights(rows.holdout.scored), strict=True)
        self.members = {each: weight for each, weight in weights if weight.any()}
        """With their weights for each output."""

    def predict(self, inputs: Floats) -> Moments:
        """The curve, and the variance of its error as the candidates themselves see it."""
        curves = np.array([member.predict(inputs) for member in self.members])
        weights = np.array(list(self.members.values()))[:, None]
        means = (weights * curves).sum(axis=0)
        variances = (weights * (curves - means) ** 2).sum(axis=0)
        if not self.smoother:
            return means, variances
        # In a gap, held-out errors say nothing of a candidate, and the smoother answers alone.
        smoothed, own = self.smoother.predict(inputs)
        distance = np.asarray(self._tree.query(inputs)[0])[:, None]
        vouched = np.exp(-((distance / self._reach) ** 4))
        return smoothed + vouched * (means - smoothed), own + vouched * variances

    @property
    def committees(self) -> dict[Committee, float]:
        """The networks among the members, with their mean weights."""
        members = self.members.items()
        return {each: weight.mean() for each, weight in members if isinstance(each, Committee)}

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.dataset.inputs[self.trusted])

    @cached_property
    def _reach(self) -> float:
        return reach_of_rows(self.rows)

    def _places(self, chosen: Mask) -> Places:
        chosen = chosen & self.trusted
        return Places.of(self.rows.dataset.take(chosen), self.rows.places[chosen])

    def _fit_smoother(self) -> Smoother:
        rows = self.rows
        smoother = Smoother.fit(self._places(self._smoothed), rows)
        for _ in range(_MOST_WRONG_PLACES):
            if (wrong := wrong_place(smoother, rows)) is None:
                break
            self.trusted &= (
                rows.places != np.unique(rows.places[self._smoothed & self.trusted])[wrong]
            )
            smoother = Smoother.fit(self._places(self._smoothed), rows)
        if not (rows.moves_as_one and rows.dataset.width <= MOST_INPUTS_FILLED):
            return smoother

        # The means can't say which input is the sensor. But a bystander, such as the room's
        # temperature, goes on drifting while the target dwells.
        def error(each: Smoother) -> float:
            dataset = rows.dataset.take(self.trusted)
            on_rows = np.mean((each.predict(dataset.inputs)[0] - dataset.targets) ** 2)
            held_out = np.median((each.leave_one_out()[0] - each.places.targets) ** 2)
            return float(on_rows + held_out) * (rows.dataset.width if each is smoother else 1)

        alone = [Smoother.fit(smoother.places, rows, axis) for axis in range(rows.dataset.width)]
        return min([smoother, *alone], key=error)

    def _curves(self, smoother: Smoother) -> list[_Curve]:
        """The smoother and the spline, unless the log is too long for them to see all of it."""
        inputs, targets = self.rows.dataset.inputs, self.rows.dataset.targets
        has_spline = inputs.shape[1] == 1
        smoothed, splined, self.held_out_variances = np.zeros((3, *targets.shape))
        """The variance of the smoother's curve at each row, when that is held out."""
        for held in self.rows.holdout.held:
            others = smoother.on(self._places(self._smoothed & ~held))
            smoothed[held], self.held_out_variances[held] = others.predict(inputs[held])
            splined[held] = others.spline()(inputs[held]) if has_spline else 0
        # The hyperparameters were tuned on the held-out places too. This is Akaike's allowance.
        luck = np.sqrt(1 + 2 * inputs.shape[1] / len(smoother.places))
        # The smoother's evidence has paid for its detail already.
        curves = [_Curve(lambda points: smoother.predict(points)[0], luck * (smoothed - targets), 0)]
        if has_spline:
            curves.append(_Curve(smoother.spline(), luck * (splined - targets), len(smoother.places)))
        return curves if self._smoothed.all() else []
