"""The largest error to expect at each point in range, beside what the tolerance allows there.

`stated_error.py` gives one figure for the whole range. A tolerance that grows with the reading
needs one for each point, and so the noise too is measured near each.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting.places import place_means
from rbfhil.model.model import Model
from rbfhil.model.training import Obstacle
from rbfhil.train.auto.glitches import needs_more_rows
from rbfhil.train.auto.teacher import Teacher
from rbfhil.train.chance import for_few_groups
from rbfhil.train.holdout import persists
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import COVERAGE_FACTOR, Student, Uncertainty, answers_of

MOST_OF_IT = 0.8  # What takes this share of the tolerance leaves too little for the rest.
_NEIGHBORS = 20, 200  # Between these, a tenth of the rows show the noise near a point.
_AS_IT_IS = 1.25  # Of the teacher's largest error: what an output with no tolerance may have.
_LEAST_LEEWAY = 0.08
"""Of the tolerance, or of the teacher's error where that is more. Less would spend centers on the
teacher's own wiggles."""
_SPAN_OF_A_CONVERTER = 100  # Whole numbers that span less were more likely typed.
_ALIKE = 0.5  # The correlation of neighbors' errors, from which they are shape and not noise.


@dataclass(frozen=True, eq=False)
class ErrorProfile:
    """Of one model. Arrays are (points, outputs), in the terms of the path's targets."""

    features: Floats
    values: Floats
    errors: Floats
    allowed: Floats
    in_corners: Floats
    """For each output, the largest error in corners that are not among the points, or 0."""

    @cached_property
    def shares(self) -> Floats:
        return self.errors / self.allowed

    @property
    def largest(self) -> Floats:
        return np.asarray(np.maximum(self.errors.max(axis=0), self.in_corners))

    def with_rounding(self, path: SignalPath, model: Model) -> "ErrorProfile":
        """No point takes more than the largest, nor a larger share of its tolerance than any row
        does: a table's rounding grows with its slope, and so often with the reading."""
        rounding, targets = path.rounding_at_targets(model)
        sizes, allowed = np.abs(rounding), path.allowed(targets)
        shares = np.where(np.isfinite(allowed), sizes / (allowed + 1e-300), np.inf)
        most, share = (each.max(axis=0, initial=0) for each in (sizes, shares))
        return replace(self, errors=self.errors + np.minimum(most, share * self.allowed))


class TeacherProfile:
    """What is left of the tolerance for a network, once the noise and the teacher have their part.

    Points are as the solvers see them, and arrays (points, outputs) are standardized.
    """

    def __init__(
        self, teacher: Teacher, uncertainty: Uncertainty, path: SignalPath, in_range: Floats
    ) -> None:
        self._teacher, self._uncertainty, self._path = teacher, uncertainty, path
        self._rows = rows = teacher.rows
        self._scored = rows.holdout.scored
        self._residuals = uncertainty.on_rows - rows.dataset.targets
        self._of_ripple = path.ripple_errors / rows.target_scaler.spread
        self._read = path.feature_rows.targets
        curve, noise, bounds = self._bounds_at(in_range)
        self._unasked = _AS_IT_IS * np.abs(np.vstack([bounds, teacher.errors])).max(axis=0) + 1e-6
        allowed, self._of_rows = self._allowed_at(curve), self._allowed_for(self._read)
        self.share_in_range = float((bounds / allowed).max())
        # Where the signal drifts with a condition, two corners of the box lie past the ends of
        # the target's range, over which a tolerance is meant. They count only if they can.
        past = np.abs(curve - rows.target_scaler.apply(self._within_the_rows(curve))) > allowed
        past &= [not item.period for item in path.outputs]  # An angle has no ends.
        meant = ~(past & (bounds > MOST_OF_IT * allowed)).any(axis=1) | (rows.dataset.width == 1)
        self._corners, self._of_corners = in_range[~meant], (curve[~meant], bounds[~meant])
        self.points, self.curve = in_range[meant], curve[meant]
        noise, self._bounds, self._allowed = noise[meant], bounds[meant], allowed[meant]

        def worst(on_points: Floats, on_rows: Floats, used: Mask | slice) -> Floats:
            shares = on_points / self._allowed, (np.abs(on_rows) / self._of_rows)[used]
            return np.asarray(np.vstack(shares).max(axis=0))

        self.noise_share = worst(noise, self._residuals, slice(None))
        """For each output, the most of its tolerance that the noise alone takes."""
        self.share = np.maximum(self.noise_share, worst(self._bounds, teacher.errors, self._scored))
        """Likewise, with the teacher's own error."""

    def leeway(self, elsewhere: Floats) -> tuple[Floats, Floats]:
        """The teacher's answers at its points and then `elsewhere`, and how far each may be missed.
        Elsewhere a network only has to stay tame."""
        least = _LEAST_LEEWAY * np.maximum(self._allowed, self._bounds)
        inside = np.maximum(self._allowed - self._bounds, least)
        curve, _, bounds = self._bounds_at(elsewhere)
        outside = np.maximum(self._allowed_at(curve), bounds)
        return np.vstack([self.curve, curve]), np.vstack([inside, outside])

    def of(self, network: Student) -> ErrorProfile:
        """At its points, on the rows as they were held out, and on every row of the log."""
        rows, path, scaler = self._rows, self._path, self._rows.target_scaler
        asked = [self.points, self._corners, rows.dataset.inputs]
        features = rows.input_scaler.undo(np.vstack(asked))
        unclamped = network
        if isinstance(network, Model):
            # With a projection the features are clamped, and not the directions.
            unclamped = network.with_range(features.min(axis=0), features.max(axis=0))
            network = path.unprojected(network)
        answers = scaler.apply(answers_of(unclamped, features))
        on_points, in_corners, on_rows = np.split(answers, np.cumsum([*map(len, asked[:2])]))
        beyond = np.abs(in_corners - self._of_corners[0]) + self._of_corners[1]
        held_out = self._teacher.errors + on_rows - self._uncertainty.on_rows + self._of_ripple
        errors = self._bounds + np.abs(on_points - self.curve), np.abs(held_out[self._scored])
        on_log = answers_of(network, path.features) - path.targets
        on_log += path.kept_ripple.at(path.data.inputs)
        values = [scaler.undo(self.curve), self._read[self._scored], path.targets]
        allowed = [self._allowed, *map(self._allowed_for, values[1:])]
        logged = path.features[rows.kept]
        among = self._features_of(self.points, logged)
        return ErrorProfile(
            features=np.vstack([among, logged[self._scored], path.features]),
            values=np.vstack(values),
            errors=np.vstack([path.luck * np.vstack(errors) * scaler.spread, np.abs(on_log)]),
            allowed=np.vstack(allowed) * scaler.spread,
            in_corners=beyond.max(axis=0, initial=0) * scaler.spread,
        )

    def cause_of_scatter(self, output: int) -> Obstacle:
        """A teacher that is too small for the curve errs alike at neighboring places of other
        folds. Drift carries on from row to row. Noise does neither."""
        rows, errors = self._rows, (self._residuals / self._of_rows)[:, output]
        if np.abs(errors).max() < self.noise_share[output] / COVERAGE_FACTOR:
            return "noise"  # Setpoints hide it, as they do a converter's step.
        worst = int(np.abs(errors).argmax())
        if needs_more_rows(self._path, worst, self._teacher.trusted[worst]):
            return "coverage"
        beside = np.zeros_like(errors)
        for held in rows.holdout.held:
            others = KDTree(rows.dataset.inputs[~held])
            beside[held] = errors[~held][others.query(rows.dataset.inputs[held])[1]]
        if errors @ beside > _ALIKE * errors @ errors:
            return "size"
        return "drift" if persists(errors) else "noise"

    def _bounds_at(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The curve, a reading's largest error by its noise alone, and with the curve's."""
        curve, variances = self._uncertainty.of_curve(points)
        weights = self._path.allowed(self._within_the_rows(curve))
        noise = self._near(points, self._residuals, weights, self._teacher.trusted)
        noise = np.maximum(noise, self._of_a_step(points) ** 2 / 12)
        total = noise + variances + self._noise_in_the_curve(points)
        if self._uncertainty.held_out_is_as_new:
            used = self._teacher.trusted & self._scored
            held_out = self._teacher.errors * for_few_groups(self._teacher.errors, self._rows)
            total = np.maximum(total, self._near(points, held_out, weights, used))
        for stops in self._path.stops:  # A few rows speak for all that lies between them.
            if (few := stops.between[self._rows.kept]).any():
                errors = np.maximum(np.abs(self._teacher.errors), np.abs(self._residuals))
                total = np.maximum(total, self._near(points, errors, weights, few))
        of_loops = self._path.inner_loops.max(axis=0) / self._rows.target_scaler.spread
        of_ripple = np.abs(self._of_ripple).max(axis=0)
        bounds = np.hypot(COVERAGE_FACTOR * np.sqrt(total), of_loops) + of_ripple
        return curve, COVERAGE_FACTOR * np.sqrt(noise), bounds

    def _near(self, points: Floats, errors: Floats, allowed: Floats, used: Mask) -> Floats:
        """The mean square of the nearest rows' errors, taken as shares of their tolerances."""
        rows = self._rows
        of_rows, here = (
            np.where(np.isfinite(each), each, 1)
            for each in (self._path.allowed(rows.targets[used]), allowed)
        )
        count = min(int(np.clip(used.sum() // 10, *_NEIGHBORS)), used.sum())
        nearest = KDTree(rows.dataset.inputs[used]).query(points, range(1, count + 1))[1]
        return np.asarray(((errors[used] / of_rows) ** 2)[nearest].mean(axis=1) * here**2)

    def _of_a_step(self, points: Floats) -> Floats | float:
        """What one of a converter's counts is worth. A few setpoints don't show that as scatter."""
        path, scaler = self._path, self._rows.input_scaler
        if not path.chains or path.projection or path.feature_rows.domain is not None:
            return 0.0
        signal = self._rows.signal
        readings = path.raw(signal, path.features[:, signal])
        if np.ptp(readings) < _SPAN_OF_A_CONVERTER or np.ptp(readings - readings.round()) > 1e-6:
            return 0.0
        steps = np.diff(np.unique(readings.round().astype(np.int64)))
        is_held = 2 * len(np.unique(path.data.targets, axis=0)) <= len(path.data.targets)
        if not is_held and (not np.ptp(steps) or np.gcd.reduce(steps) > 1):
            return 0.0  # So round an input was set, and it is the target that was read.
        features = scaler.undo(points)
        raw = path.raw(signal, features[:, signal]) + 1
        features[:, signal] = path.chains[signal].apply(raw, raw > 0, raw.min(), raw.max())
        return self._teacher.predict(scaler.apply(features))[0] - self._teacher.predict(points)[0]

    def _noise_in_the_curve(self, points: Floats) -> Floats:
        """A curve through few places follows their noise, which their residuals then don't show."""
        rows, trusted = self._rows, self._teacher.trusted
        shown = place_means(rows.places, self._residuals)[rows.places] ** 2
        expected = self._uncertainty.noise_near(rows.dataset.inputs) + 1e-30
        hidden = (1 - (shown / expected)[trusted].mean(axis=0)).clip(0)
        return np.asarray(hidden * self._uncertainty.noise_near(points))

    def _allowed_at(self, curve: Floats) -> Floats:
        """The least, wherever the ripple may take a reading from the curve."""
        peak, middle = self._path.ripple.peak, self._within_the_rows(curve)
        ends = middle - peak, middle + peak
        return np.asarray(np.min([*map(self._allowed_for, (*ends, np.clip(0, *ends)))], axis=0))

    def _allowed_for(self, targets: Floats) -> Floats:
        found = self._path.allowed(targets) / self._rows.target_scaler.spread
        return np.where(np.isfinite(found), found, self._unasked)

    def _within_the_rows(self, curve: Floats) -> Floats:
        targets = self._path.targets
        return self._rows.target_scaler.undo(curve).clip(targets.min(axis=0), targets.max(axis=0))

    def _features_of(self, points: Floats, logged: Floats) -> Floats:
        """A projection can't be undone, so there the nearest row stands for a point."""
        if not self._path.projection:
            return self._rows.input_scaler.undo(points)
        return np.asarray(logged[KDTree(self._rows.dataset.inputs).query(points)[1]])
