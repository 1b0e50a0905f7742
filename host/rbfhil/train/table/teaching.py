"""The teacher as a table must see it: a curve over the raw inputs, and how far it may be missed."""

from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Mask, spaced
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.stages import Chain, circle
from rbfhil.train.auto.method import Method
from rbfhil.train.dataset import FEW_ROWS
from rbfhil.train.error_profile import TeacherProfile
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import COVERAGE_FACTOR
from rbfhil.train.table.entries import TeacherAnswers

_MOST_PRECISION = 100.0  # Of a sure point over a usual one. More would buy entries for nothing.


def stage_in_the_way(path: SignalPath) -> Chain | None:
    """The first feature that no table of the raw inputs can stand for."""
    for item in path.inputs:
        own = [chain for chain in path.chains if chain.input == item.name]
        if stateful := [chain for chain in own if chain.keeps_state]:
            return stateful[0]
        waves = {Chain(item.name, (wave,)) for wave in circle(item.period or 1)}
        if own and not (waves <= {*own} if item.period else any(each.has_inverse for each in own)):
            return own[0]
    return None


def raw_inputs(path: SignalPath, features: Floats) -> Floats:
    columns = dict(zip(path.chains, features.T, strict=True))
    return np.column_stack(
        [
            np.arctan2(*(columns[Chain(item.name, (wave,))] for wave in circle(item.period)))
            * (item.period / (2 * np.pi))
            if item.period
            else next(
                chain.invert(values)
                for chain, values in columns.items()
                if chain.input == item.name and chain.has_inverse
            )
            for item in path.inputs
        ]
    )


def unwrapped_outputs(model: Model, inputs: Floats) -> Floats:
    """What its network gives, before any angle is added."""
    return formula.evaluate(model.without_stages(), formula.features(model, inputs))


@dataclass(frozen=True, eq=False)
class Teaching:
    method: Method
    network: Model
    """The whole of what the method makes of the same teacher."""

    @property
    def path(self) -> SignalPath:
        return self.method.path

    @property
    def has_tolerance(self) -> bool:
        """A typical unit is calibrated before it is judged."""
        return bool(self.path.tolerances and not self.path.room)

    def curve(self, inputs: Floats) -> Floats:
        if self.path.room:  # Only the network goes on past the rows, as far as other units do.
            return unwrapped_outputs(self.network, inputs)
        return self._in_units(self.method.teacher.predict(self._as_taught(inputs))[0], inputs)

    def answers(self, inputs: Floats, in_range: Mask) -> tuple[TeacherAnswers, Floats]:
        """With the leeway that a network has, by the teacher's own error; and the largest error
        that the teacher expects at each point."""
        uncertainty, spread = self.method.uncertainty, self.path.rows.target_scaler.spread
        curve, variances = uncertainty.predict(points := self._as_taught(inputs))
        variances = variances + uncertainty.noise + uncertainty.unseen(points) ** 2 + 1e-30
        doubt = (variances / np.median(variances[in_range], axis=0)).clip(1 / _MOST_PRECISION)
        weights = doubt**-0.5 / (doubt[in_range] ** -0.5).mean(axis=0)
        leeway = np.sqrt(self.method.distillation.tolerance / weights) * spread
        curve = self.curve(inputs) if self.path.room else self._in_units(curve, inputs)
        answers = TeacherAnswers(inputs, curve, leeway, in_range, at_worst=False)
        return answers, COVERAGE_FACTOR * np.sqrt(variances) * spread

    def within_tolerance(
        self, inputs: Floats, in_range: Mask
    ) -> tuple[TeacherAnswers, TeacherProfile]:
        """With the leeway that the tolerance leaves, also where a network is judged, if the
        table's range reaches so low."""
        method, points = self.method, self._as_taught(inputs)
        scaler, own = self.path.rows.input_scaler, method.profile.points
        is_kept = raw_inputs(self.path, scaler.undo(own)) >= self.network.input_range[0]
        is_kept |= [bool(item.period) for item in self.path.inputs]
        judged = np.vstack([points[in_range], own[is_kept.all(axis=1)]])
        profile = TeacherProfile(method.teacher, method.uncertainty, self.path, judged)
        elsewhere = points[spaced(len(points), max(FEW_ROWS, len(points) // 3))]
        curve, leeway = profile.leeway(elsewhere)
        points = np.vstack([profile.points, elsewhere])
        raw, counted = raw_inputs(self.path, scaler.undo(points)), len(profile.points)
        leeway = leeway * self.path.rows.target_scaler.spread
        inside = np.arange(len(raw)) < counted
        return TeacherAnswers(raw, self._in_units(curve, raw), leeway, inside, True), profile

    def as_student(self, table: Model, features: Floats) -> Floats:
        """What a network would give in its place, which leaves the harmonics to the path."""
        raw = raw_inputs(self.path, features)
        return unwrapped_outputs(table, raw) - self.path.kept_ripple.at(raw)

    def _as_taught(self, inputs: Floats) -> Floats:
        path = self.path
        return path.as_taught(formula.run_stages(path.chains, path.inputs, inputs))

    def _in_units(self, curve: Floats, inputs: Floats) -> Floats:
        return self.path.rows.target_scaler.undo(curve) + self.path.kept_ripple.at(inputs)
