"""Training on a log's sound rows alone. The others leave it before they can set a range, a scale
or a place, and a sentence names them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.data import Timeline, TrainingSet
from rbfhil.data.table import count, name_lines
from rbfhil.exact.compiler import compile_model
from rbfhil.model.model import Output
from rbfhil.train.auto.choice import fit_default
from rbfhil.train.auto.far_values import false_far_values
from rbfhil.train.auto.filters import FEWEST_ROWS
from rbfhil.train.auto.glitches import Glitches, glitches, spikes
from rbfhil.train.auto.hysteresis import beyond_the_loops
from rbfhil.train.auto.outliers import beyond
from rbfhil.train.family.learning import NoFamilyError
from rbfhil.train.recipe import Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.tolerance_score import judged_on_new_units
from rbfhil.train.trained import Trained
from rbfhil.train.typical import TypicalUnit, unsuited
from rbfhil.train.unusable import without_rows, without_unusable_rows
from rbfhil.train.warm_up import without_unsettled_starts

_PASSES = 3  # A wild glitch may hide a lesser one. More passes would eat into the noise.
_MOST_LINES_KEPT = 1000  # In the model file.

PathOf = Callable[[TrainingSet], SignalPath]


def fit_sound_rows(data: TrainingSet, recipe: Recipe, path_of: PathOf) -> Trained:
    """By the default method. The result's path has the rows that were kept."""
    log = SiftedLog(data, recipe, path_of)
    trained = log.fitted(recipe)
    if log.drop_unsettled_starts(trained):
        trained = log.fitted(recipe)
    found = glitches(trained.path) if log.has_filters else trained.glitches
    if found and log.drop(beyond_the_loops(found, trained.path)):
        trained = log.fitted(recipe)
    trained = replace(trained, facts=trained.facts | log.facts(trained))
    return log.of_typical_unit(trained, recipe)


def is_steady_curve(data: TrainingSet, recipe: Recipe) -> bool:
    """Whether the model is to give what the sensor reads once it has settled."""
    lags = any(each and each.needs_sample_period for each in (*data.chains, recipe.like))
    may_lag = recipe.filters and len(data.inputs) >= FEWEST_ROWS
    in_time = lags or may_lag or data.horizon or any(data.input_lags)
    return not (in_time or data.classifies)


class SiftedLog:
    """The rows that are left, and what became of the others."""

    def __init__(self, data: TrainingSet, recipe: Recipe, path_of: PathOf) -> None:
        self._path_of, self._path = path_of, path_of(data)
        self._notes: list[str] = []
        self._far = self._off = self._unconfirmed = data.lines[:0]
        self._largest: Floats = np.zeros(data.targets.shape[1])
        self.typical: TypicalUnit | None = None
        self._no_family = ""
        self._drop_far_values()
        if is_steady_curve(data, recipe):
            self._drop_unusable_rows()
        if not unsuited(data, recipe):
            self._align_units(recipe)
        # Until its filters are found and warm, a sensor's lag after a step would pass for a knock.
        self.has_filters = bool(recipe.filters) or self._path.keeps_state
        if not self.has_filters:
            self._drop_outliers()

    @property
    def glitch_lines(self) -> Indices:
        return np.sort(np.r_[self._far, self._off])

    def fitted(self, recipe: Recipe) -> Trained:
        compile_model(self._path.rows.blank)  # Inputs that no device can take are refused at once.
        return fit_default(recipe, self._path, recipe.progress)

    def of_typical_unit(self, trained: Trained, recipe: Recipe) -> Trained:
        """The family may know the curve between the log's levels far better than the rows alone
        told. A model that is fitted loosely there has too few centers for a calibration."""
        if not self.typical:
            return trained
        if filled := self.typical.filled(self._path.data, float(trained.stated.largest[0])):
            again = fit_default(recipe, self._path_of(filled), recipe.progress)
            kept = {key: trained.facts[key] for key in self.facts(trained)}
            trained = replace(again, path=trained.path, facts=again.facts | kept)
        return judged_on_new_units(self.typical.scored(trained))

    def _drop_far_values(self) -> None:
        path, data = self._path, self._path.data
        periods = np.array([item.period or 0 for item in path.inputs])
        if (far := false_far_values(data.inputs, path.smooth_targets, periods)).any():
            self._far = data.lines[far]
            self._notes.append(
                f"Discounted {count(len(self._far), 'row')} with {_readings(data, far)}, beyond "
                "the other readings and not borne out by the target "
                f"({name_lines(self._far)}). The model takes such a reading as out of range."
            )
            self._leave_out(far)

    def _drop_unusable_rows(self) -> None:
        data, notes = without_unusable_rows(self._path.data)
        if notes:
            self._path, self._notes = self._path_of(data), self._notes + notes

    def _align_units(self, recipe: Recipe) -> None:
        """Before any outlier is sought, as beside the others a whole unit may look like them."""
        try:
            self.typical = typical = TypicalUnit.of(self._path, recipe)
        except NoFamilyError as why:
            self._no_family = str(why) * self._path.data.groups_given
            return
        if len(beyond := typical.logged.lines[typical.beyond]):
            self._notes.append(
                f"Left out {count(len(beyond), 'row')} beyond the range over which most units were "
                f"measured ({name_lines(beyond)})."
            )
        plain = self._path_of
        self._path_of = lambda data: typical.with_room(plain(data))
        self._path = self._path_of(typical.rows)

    def _drop_outliers(self) -> None:
        for _ in range(_PASSES):
            found = glitches(self._path)
            self._unconfirmed = self._path.data.lines[found.unconfirmed]
            if not self.drop(found):
                return

    def drop(self, found: Glitches) -> bool:
        """Whether there were any."""
        if found.rows.any():
            self._off = np.sort(np.r_[self._off, self._path.data.lines[found.rows]])
            self._largest = np.maximum(self._largest, found.largest)
            self._leave_out(found.rows)
        return bool(found.rows.any())

    def drop_unsettled_starts(self, trained: Trained) -> bool:
        """Whether there were any."""
        if settled := without_unsettled_starts(trained.model, trained.path):
            self._path, self._notes = self._path_of(settled[0]), self._notes + settled[1]
        return bool(settled)

    def facts(self, trained: Trained) -> dict[str, Any]:
        """For the training record."""
        notes, lines = self._notes.copy(), self.glitch_lines
        if len(self._off):
            outputs = zip(self._path.outputs, self._largest, strict=True)
            sizes = [f"{_size(item, each)} in {item.name}" for item, each in outputs]
            notes.append(
                f"Discounted {count(len(self._off), 'row')} off the curve of the others, by up to "
                f"{' and '.join(sizes)} ({name_lines(self._off)}). The stated error is without "
                "them. Such readings may recur, and are not flagged if their inputs are in range."
            )
        passed_over = spikes(trained.path) | (trained.glitches.rows if trained.glitches else False)
        if len(spiked := trained.path.data.lines[passed_over]):
            notes.append(
                f"Kept {count(len(spiked), 'spike')} out of the fit ({name_lines(spiked)}). Spikes "
                "are part of this log's noise, so they count in the stated error."
            )
        doubted = trained.path.data.lines[trained.glitches.unconfirmed if trained.glitches else []]
        if len(doubted):
            notes.append(
                f"The setpoint on {name_lines(doubted)} is off the curve of the others, as a "
                "mistyped one would be. It is kept out of the fit, but its readings agree, so it "
                "counts in the stated error. Correct it, or measure on both sides of it."
            )
        if len(fitted := np.setdiff1d(self._unconfirmed, doubted)):
            notes.append(
                f"The readings on {name_lines(fitted)} leave the curve together and "
                "agree, so they are fitted. Measure there again to rule out a disturbance."
            )
        notes += [each.note for each in trained.path.stops if each.hide_ripple][:1]
        notes += trained.path.ripple.notes
        kept = lines[:_MOST_LINES_KEPT].tolist()
        found = {"glitches": len(lines), "glitch_lines": kept, "left_out": notes}
        return found | {"no_family": self._no_family}

    def _leave_out(self, rows: Mask) -> None:
        data = self._path.data

        def timeline() -> Timeline:
            """Filters pass over a reading that is beyond the range, as over an absent one."""
            assert data.timeline
            log = data.timeline()
            inputs = log.inputs.copy()
            inputs[log.order[beyond(data.inputs, ~rows, 0)]] = np.nan
            return replace(log, inputs=inputs, order=log.order[~rows])

        rest = replace(without_rows(data, rows), timeline=timeline if data.timeline else None)
        self._path = self._path_of(rest)


def _size(item: Output, error: float) -> str:
    if item.logarithmic:
        return f"a factor of {np.exp(error):.3g}"
    return f"{error:.3g} {item.unit}".rstrip()


def _readings(data: TrainingSet, rows: Mask) -> str:
    """Such as `temp at 85`, for each input that these rows alone take so far."""
    names, found = np.array(data.input_names), []
    for name in dict.fromkeys(data.input_names):
        own, others = (data.inputs[each][:, names == name] for each in (rows, ~rows))
        if len(values := own[(own < others.min()) | (own > others.max())]):
            ends = dict.fromkeys(f"{each:g}" for each in (values.min(), values.max()))
            found.append(f"{name} at {' to '.join(ends)}")
    return " or ".join(found) or "an input"
