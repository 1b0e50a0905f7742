"""The error that `train` states: what to expect of the written model, on new readings in its range.

A method gives it each row's error when that row was held out. Keeping those free of luck is the
method's job: see `Stacking.nested_errors`, and the allowance in `curves`. The rest is here:

1. `of_held_out` sums those errors up. A classic method goes on to step 5.
2. `Uncertainty`: held-out rows lie further from the fitted ones than most new readings will, and
   never between two levels. So the default uses them to scale the teacher's own variance.
3. `Uncertainty.stated` takes the largest of up to three figures: the error on the model's own rows;
   that variance where new readings will fall, with the noise and what the network failed to learn;
   and the held-out error, where that is of readings as new as the next will be: with blocks,
   groups, classes or more than three inputs.
4. `Uncertainty.throughout` raises both figures to those anywhere in range, corners included.
5. `StatedError.of_whole_model` adds the harmonics' own error, the luck of choosing them and a
   projection, and the arithmetic's rounding.

Under a tolerance the largest error is found point by point, in `error_profile.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, rms
from rbfhil.fitting.places import place_means
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.training import MOST_INPUTS_SET
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, domain_points, input_levels
from rbfhil.train.auto.region import LogLayout, TrustedRange
from rbfhil.train.auto.smoother import Moments
from rbfhil.train.auto.teacher import Teacher
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath

COVERAGE_FACTOR = 2.5
"""The largest error between the places, in standard deviations. Errors along a smooth curve are so
alike that it amounts to about a 95% bound on all of them."""
_CUBIC, _SHARPEST_BEND = 30.0, 0.25
"""A cubic term's size, over the bend times its share of the rise, as a root or a logarithm has it.
A bend of a larger share than the second is a peak, which is no less like a parabola."""
_TRUSTED_PLACES = 3
"""As if this many more places had been predicted just as well as the teacher expects, so that two
or three lucky ones can't make it overconfident."""

Student = Model | Callable[[Floats], Floats]
"""A network that was distilled from the teacher, or what gives a table's answers in its place."""


def answers_of(student: Student, features: Floats) -> Floats:
    return formula.evaluate(student, features) if isinstance(student, Model) else student(features)


@dataclass(frozen=True, eq=False)
class StatedError:
    """For each output, in its own unit. For a logarithmic one, in its logarithm."""

    rmse: Floats
    largest: Floats
    holdout: str
    """What was held out to find it, for a person to read."""
    errors: Floats
    """(rows, outputs): each row's error when it was held out."""

    @classmethod
    def of_held_out(cls, errors: Floats, rows: Rows) -> "StatedError":
        scored = rows.holdout.scored
        rmse = rms(errors[scored], rows.dataset.sample_weight[scored])
        return cls(rmse, np.abs(errors[scored]).max(axis=0), rows.holdout.description, errors)

    def of_whole_model(self, model: Model, path: SignalPath) -> "StatedError":
        """From the error of its network alone, in exact arithmetic."""
        luck, rounding = path.luck, path.rounding(model)
        own = self._with_ripple(path) if path.ripple else self
        further = rounding, path.inner_loops
        rmse = np.hypot(luck * own.rmse, np.hypot(*map(rms, further)))
        largest = np.hypot(luck * own.largest, np.hypot(*(abs(x).max(axis=0) for x in further)))
        return replace(self, rmse=rmse, largest=largest, errors=luck * own.errors)

    def _with_ripple(self, path: SignalPath) -> "StatedError":
        """Each figure gains, in squares, what that of the held-out rows does."""
        errors = self.errors + path.ripple_errors
        before, after = (self.of_held_out(each, path.rows) for each in (self.errors, errors))
        gains = np.square([after.rmse, after.largest]) - np.square([before.rmse, before.largest])
        rmse, largest = np.sqrt(np.square([self.rmse, self.largest]) + gains.clip(0))
        return replace(self, rmse=rmse, largest=largest, errors=errors)


class Uncertainty:
    """The teacher's variances, scaled to match its held-out errors. In standardized units."""

    def __init__(self, teacher: Teacher, layout: LogLayout, rng: np.random.Generator) -> None:
        self._teacher, self._rows, self.layout = teacher, teacher.rows, layout
        self.domain = layout.enclosed(domain_points(teacher.rows, rng))
        """Points spread over where new readings will fall."""
        self._scale: Floats | float = 1.0
        self.noise: Floats
        """The variance of one place's mean about the true curve, for each output."""
        if smoother := teacher.smoother:
            of_a_reading = (smoother.noise * smoother.places.readings[:, None]).mean(axis=0)
            squares = self._standardized_residuals(of_a_reading) ** 2
            self._scale = (squares.sum(axis=0) + _TRUSTED_PLACES) / (len(squares) + _TRUSTED_PLACES)
            self.noise = self._scale * smoother.noise.mean(axis=0)
        else:
            self.noise = teacher.dataset.pooled(rms(teacher.errors) ** 2)

    def predict(self, inputs: Floats) -> Moments:
        """The teacher's curve, and the variance of its error."""
        means, variances = self._teacher.predict(inputs)
        return means, self._scale * variances

    def of_curve(self, inputs: Floats) -> Moments:
        """The same, with what neither the rows' layout nor their levels can show."""
        means, variances = self.predict(inputs)
        return means, variances + self.unseen(inputs) ** 2 + self._beyond_a_parabola(inputs) ** 2

    def noise_near(self, inputs: Floats) -> Floats:
        """`noise`, as it is at the nearest place."""
        smoother = self._teacher.smoother
        assert smoother
        nearest = KDTree(smoother.places.inputs).query(inputs)[1]
        return np.asarray(self._scale * smoother.noise[nearest])

    @property
    def held_out_is_as_new(self) -> bool:
        """Another run or unit, or a point among many inputs, is as new as a held-out row was."""
        holdout, is_wide = self._rows.holdout, self._rows.dataset.width > MOST_INPUTS_FILLED
        return holdout.blocked or holdout.grouped or is_wide or not self._teacher.smoother

    def bounds(self, network: Student, inputs: Floats) -> Floats:
        """How far the network may be from the true curve at these points, in the user's units."""
        curve, variances = self.predict(inputs)
        unlearned = np.abs(self._outputs(network, inputs) - curve)
        deviations = np.sqrt(variances + self.unseen(inputs) ** 2)
        return (COVERAGE_FACTOR * deviations + unlearned) * self._rows.target_scaler.spread

    def stated(self, network: Student | None = None) -> StatedError:
        """Of a network that was distilled from the teacher, or of the teacher itself."""
        rows, holdout, dataset = self._rows, self._rows.holdout, self._rows.dataset
        taught = self.on_rows
        on_rows = self._outputs(network, dataset.inputs) if network else taught
        held_out = StatedError.of_held_out(self._teacher.errors + on_rows - taught, rows)
        # No model is better on new readings than on its own, among which are any spikes.
        residuals = on_rows - dataset.targets
        figures = [(rms(residuals, dataset.sample_weight), np.abs(residuals).max(axis=0))]
        if self._teacher.smoother:
            figures.append(self._between_the_places(network, residuals))
        if self.held_out_is_as_new:
            figures.append((held_out.rmse, held_out.largest))
        spread = rows.target_scaler.spread
        rmse, largest = np.max(figures, axis=0) * spread
        return StatedError(rmse, largest, holdout.description, held_out.errors * spread)

    def deviations(self, features: Floats) -> Floats:
        """The standard deviation of a place's error, with what the rows' layout can't show."""
        variances = self.predict(self.layout.path.as_taught(features))[1]
        return np.sqrt(variances + self.noise + self._unseen_at(features) ** 2)

    def unseen(self, inputs: Floats) -> Floats:
        """That part alone, at points that are standardized."""
        if self.layout.path.projection:
            return np.zeros(1)
        return self._unseen_at(self._rows.input_scaler.undo(inputs))

    def throughout(
        self, stated: StatedError, network: Student, region: TrustedRange
    ) -> StatedError:
        """The RMSE gains what the rows can't show beside them. Where holes must stay in range, it
        is that of the whole box."""
        inputs, spread = self.layout.path.as_taught(region.probes), self._rows.target_scaler.spread
        if self.layout.path.projection and isinstance(network, Model):
            # Its features are clamped, and not its directions.
            reached = self._rows.input_scaler.undo(inputs)
            network = network.with_range(reached.min(axis=0), reached.max(axis=0))
        unlearned = np.abs(self._outputs(network, inputs) - self.predict(inputs)[0])
        cubic = self._beyond_a_parabola(inputs)
        largest = (COVERAGE_FACTOR * np.hypot(region.deviations, cubic) + unlearned).max(axis=0)
        # Among many inputs, most of the region lies where no reading will ever fall.
        unshown = self._unseen_at(region.probes) * (region.probes.shape[1] <= MOST_INPUTS_SET)
        unshown = np.hypot(region.deviations, unlearned) if region.has_holes else unshown
        rmse = np.hypot(stated.rmse, rms(np.hypot(unshown, cubic)) * spread)
        return replace(stated, rmse=rmse, largest=np.maximum(stated.largest, largest * spread))

    def _beyond_a_parabola(self, inputs: Floats) -> Floats:
        """The standard deviation between three levels of an input. No held-out row lies there, and
        the more a curve bends, the less it keeps to a parabola."""
        squares = np.zeros((len(inputs), 1))
        for axis, levels in input_levels(self._rows).items():
            if len(levels) != 3:
                continue
            at_levels = (np.where(np.arange(inputs.shape[1]) == axis, x, inputs) for x in levels)
            values = np.array([self.predict(each)[0] for each in at_levels])
            middle = (levels[1] - levels[0]) / np.ptp(levels)
            bend = np.abs(values[1] - values[0] - middle * (values[2] - values[0]))
            share = (bend / (np.ptp(values, axis=0) + 1e-30)).clip(max=_SHARPEST_BEND)
            shape = np.abs(np.prod(inputs[:, [axis]] - levels, axis=1, keepdims=True))
            squares = squares + (_CUBIC * bend * share * shape / np.ptp(levels) ** 3) ** 2
        return np.sqrt(squares)

    def _unseen_at(self, features: Floats) -> Floats:
        path = self.layout.path
        of_curve = self.layout.unseen(features)[:, None] * self._teacher.dataset.target_range
        of_ripple = path.ripple.unseen(features, path.feature_rows.inputs, path.chains)
        return np.hypot(of_curve, of_ripple / self._rows.target_scaler.spread)

    def _between_the_places(
        self, network: Student | None, residuals: Floats
    ) -> tuple[Floats, Floats]:
        """The RMSE and the largest error."""
        rows, (curve, variances) = self._rows, self._on_domain
        unlearned = self._outputs(network, self.domain) - curve if network else 0 * curve
        weight = rows.dataset.sample_weight
        scatter = residuals - place_means(rows.places, residuals, weight)[rows.places]
        # The very largest variances are the least to be trusted, and would decide the mean alone.
        usual = variances.clip(max=np.quantile(variances, 0.95, axis=0)).mean(axis=0)
        rmse = np.sqrt(usual + rms(unlearned) ** 2 + self.noise + rms(scatter, weight) ** 2)
        bounds = COVERAGE_FACTOR * np.sqrt(variances + self.noise) + np.abs(unlearned)
        return rmse, np.hypot(bounds.max(axis=0), np.abs(scatter).max(axis=0))

    def _standardized_residuals(self, noise_of_a_reading: Floats) -> Floats:
        """Each held-out place's mean error, over the standard deviation that was expected."""
        teacher, holdout = self._teacher, self._rows.holdout
        used = holdout.scored & teacher.trusted
        labels = np.unique(self._rows.visits[used], return_inverse=True)[1]
        weight = teacher.dataset.sample_weight[used]
        expected = place_means(labels, teacher.held_out_variances[used], weight)
        shape = 1 / self._rows.precisions[used]
        noise = noise_of_a_reading * place_means(labels, shape / shape.mean(axis=0))
        expected += noise / np.bincount(labels, weight)[:, None]
        return place_means(labels, teacher.errors[used], weight) / np.sqrt(expected + 1e-30)

    def _outputs(self, network: Student, inputs: Floats) -> Floats:
        rows = self._rows
        return rows.target_scaler.apply(answers_of(network, rows.input_scaler.undo(inputs)))

    @cached_property
    def on_rows(self) -> Floats:
        """The teacher's curve."""
        return self._teacher.predict(self._rows.dataset.inputs)[0]

    @cached_property
    def _on_domain(self) -> Moments:
        return self.predict(self.domain)
