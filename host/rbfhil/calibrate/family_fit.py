"""What the points and a family say about the true value, everywhere, and whether they may."""

from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.domain import SAME_PLACE
from rbfhil.calibrate.fit import MEDIAN_SIZE, MOST_PLACES, Readings
from rbfhil.calibrate.kinship import FamilyPrior, Kinship
from rbfhil.calibrate.prior import never_zero
from rbfhil.calibrate.ranges import in_units
from rbfhil.calibrate.scope import NEAR_AN_END, Scope
from rbfhil.data.names import same_unit
from rbfhil.fitting import tables
from rbfhil.fitting.places import place_means
from rbfhil.fitting.spread import far_apart
from rbfhil.model.contract import without_unit
from rbfhil.model.family import Family
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.tolerance import Tolerance

SPARE = 0.5
"""A point is to spare if the others predict it to this share of the tolerance (one standard
deviation). Only such a point can show that a unit is unlike its family."""


def signal_of(family: Family, model: Model) -> int | None:
    """Which of the model's inputs is the family's signal. None if it is another sensor's model."""
    if len(model.outputs) > 1 or model.keeps_state or model.is_series or model.wraps:
        return None
    if family.axes[0].logarithmic != model.exponentiates:
        return None
    inputs = [(item.name, item.unit) for item in model.inputs]
    output = model.outputs[0].name, model.outputs[0].unit
    theirs = [(family.signal, family.signal_unit), *((a.name, a.unit) for a in family.axes)]
    for signal in range(len(inputs) if len(inputs) == len(family.axes) else 0):
        own = inputs[signal], output, *inputs[:signal], *inputs[signal + 1 :]
        if all(map(_is_same, own, theirs)):
            return signal
    return None


def _is_same(one: tuple[str, str], other: tuple[str, str]) -> bool:
    """Each is a name and a unit."""
    is_named_alike = without_unit(*one).casefold() == without_unit(*other).casefold()
    return is_named_alike and (not (one[1] and other[1]) or same_unit(one[1], other[1]))


def prior_for(family: Family, tolerance: Tolerance) -> FamilyPrior:
    low, high = family.ends
    values = tables.grid(family.knots)[:, 0]
    return FamilyPrior(family, never_zero(tolerance, values, (low[0], high[0])))


def ends_asked(asked: Scope, signal: int) -> tuple[Floats, Floats]:
    """Of the scope, along a family's axes."""
    return (
        np.r_[asked.least, np.delete(asked.low, signal)],
        np.r_[asked.most, np.delete(asked.high, signal)],
    )


def beyond_family(family: Family, asked: Scope, signal: int, settings: Floats) -> str:
    """Why the family can't speak for this range or for these points, or nothing."""
    (low, high), (start, end) = family.ends, ends_asked(asked, signal)
    items: list[Input | Output] = [asked.domain.model.outputs[0], *asked.domain.model.inputs]
    del items[1 + signal]
    for index, item in enumerate(items):
        name, span = item.name, high[index] - low[index]
        slack = (SAME_PLACE if name in asked.asked_for else NEAR_AN_END) * span
        wanted = [each for each in (start[index], end[index]) if np.isfinite(each)]
        for what, values, margin in (
            ("the range goes", np.array(wanted), slack),
            ("a point lies", settings[:, index], NEAR_AN_END * span),
        ):
            if len(out := values[(values < low[index] - margin) | (values > high[index] + margin)]):
                first, last, farthest = in_units(item, low[index], high[index], out[0])
                return (
                    f"Its family covers {name} from {first:.4g} to {last:.4g}, "
                    f"and {what} as far as {farthest:.4g}."
                )
    return ""


def settings_of(inputs: Floats, true_values: Floats, signal: int) -> Floats:
    return np.column_stack([true_values, np.delete(inputs, signal, axis=1)])


class FamilyCurve:
    """Stands in for a `FittedCurve`. Hysteresis is part of the family's scatter."""

    kinked = shows_hysteresis = winds = False

    def __init__(self, family: Family, signal: int, tolerance: Tolerance, given: Readings) -> None:
        self.family, self.signal, self.groups = family, signal, given.places
        prior, (low, high) = prior_for(family, tolerance), family.ends
        every = settings_of(given.inputs, given.references, signal)
        slopes = np.abs(family.slopes(prior.typical, every))
        settings = place_means(given.places, every)
        used = far_apart((settings - low) / (high - low), MOST_PLACES)
        noises = np.sqrt(place_means(given.places, (given.noises * slopes) ** 2))
        self.kinship = Kinship(prior, settings[used], noises[used])
        # Repeats are never at quite one setting, so the typical curve moves each to their mean.
        own = family.tabled(given.inputs[:, signal])
        apart = own - family.signals(prior.typical, every)
        signals = (place_means(given.places, apart) + family.signals(prior.typical, settings))[used]
        self._table, self.widening = self.kinship.table(signals), self.kinship.widening(signals)
        self.is_alike = bool(self.kinship.oddness(signals) <= 1) and self._keeps_direction()
        by_place = np.tile([[0.0], [np.inf]], len(settings))
        by_place[:, used] = self.kinship.residuals(signals), MEDIAN_SIZE * self.kinship.spreads
        self.residuals, self.usual_residuals = by_place[:, given.places] / slopes
        allowed = never_zero(tolerance, given.references, (low[0], high[0]))
        errors = (own - family.signals(self._table, every)) / slopes / allowed
        self.repeats = len(every) - len(settings)
        within = errors - place_means(given.places, errors)[given.places]
        self.repeatability = float(np.sqrt((within**2).sum() / max(self.repeats, 1)))
        self.scatter = float(np.mean(family.signals(family.scatter, every) / slopes / allowed))

    def true_values(self, inputs: Floats, _: object = None) -> Floats:
        conditions = np.delete(inputs, self.signal, axis=1)
        signals = self.family.tabled(inputs[:, self.signal])
        return self.family.true_values(self._table, signals, conditions)

    def uncertainties(self, inputs: Floats, _: object = None) -> Floats:
        settings = settings_of(inputs, self.true_values(inputs), self.signal)
        slopes = np.abs(self.family.slopes(self._table, settings))
        return np.asarray(self.kinship.uncertainties(settings, self.widening) / slopes)

    def scatters(self, inputs: Floats) -> Floats:
        """Of the members' points about their own curves."""
        settings = settings_of(inputs, self.true_values(inputs), self.signal)
        slopes = np.abs(self.family.slopes(self._table, settings))
        return np.asarray(self.family.signals(self.family.scatter, settings) / slopes)

    def hysteresis(self, inputs: Floats) -> Floats:
        return np.zeros(len(inputs))

    def scope(self, asked: Scope) -> Scope:
        """As much of that as the family covers, with the signals that this unit gives there."""
        signal, (start, end) = self.signal, ends_asked(asked, self.signal)
        start, end = np.clip([start, end], *self.family.ends)
        settings = tables.grid(self.family.knots).clip(start, end)
        signals = self.family.signals(self._table, settings)
        # A little further, or the signal's own limits would cut a corner off the stated range.
        margin = SAME_PLACE / 4 * np.ptp(signals)
        least, most = self.family.raw(np.array([signals.min() - margin, signals.max() + margin]))
        low = np.insert(start[1:], signal, max(least, asked.low[signal]))
        high = np.insert(end[1:], signal, min(most, asked.high[signal]))
        return replace(asked, low=low, high=high, least=start[:1], most=end[:1])

    def _keeps_direction(self) -> bool:
        steps, usual = (
            np.diff(np.reshape(table, (len(self.family.knots[0]), -1)), axis=0)
            for table in (self._table, self.family.typical)
        )
        return bool((steps * usual > 0).all())
