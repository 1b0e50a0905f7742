"""A model's errors and their uncertainty, at the points and all over the stated range.

They are judged by guarded acceptance (JCGM 106): an error passes if it is within the tolerance by
at least its own expanded uncertainty, and fails only if it is outside by more than that.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate import ratios, uncertainty
from rbfhil.calibrate.domain import errors_of
from rbfhil.calibrate.measurement import FEWEST_PLACES, Measurement
from rbfhil.calibrate.prior import never_zero
from rbfhil.calibrate.probing import grown, probes_of_table, probes_over, probes_round, stated_range
from rbfhil.calibrate.record import Conformity, Interval, Performance, Result
from rbfhil.calibrate.travel import Travel
from rbfhil.calibrate.uncertainty import Contribution
from rbfhil.fitting.places import nearest
from rbfhil.model.model import Model

FITTED_CURVE = "The fitted curve: scatter and shape"

# Single readings are shown to be too noisy once their standard deviation is over this share of the
# tolerance: a half, and the doubt in an estimate of it from some forty readings.
_NOISIEST = 0.62
# Steps of the plotted band, for one input and for several. Each must span all the other inputs.
_BAND_STEPS = 40, 10


def conformity(errors: Floats, uncertainties: Floats, tolerances: Floats) -> Conformity:
    """The worst of these errors' verdicts."""
    if not (np.abs(errors) - uncertainties <= tolerances).all():
        return "fail"
    return "pass" if (np.abs(errors) + uncertainties <= tolerances).all() else "marginal"


@dataclass(frozen=True, eq=False)
class Sites:
    """Where a model is judged. Each array has a row for each, in the outputs' own units."""

    inputs: Floats
    true_values: Floats
    allowed: Floats
    contributions: list[list[Contribution]]
    """To each output's uncertainty."""
    travel: Travel | None = None
    """For a model with a backlash, how each is come to."""

    @cached_property
    def expanded(self) -> Floats:
        return np.column_stack([*map(uncertainty.expanded, self.contributions)])

    def errors(self, model: Model) -> Floats:
        return errors_of(model, self.inputs, self.true_values, self.travel)


class Survey:
    """The true values and their uncertainty at the points, and at probes all over the scope.
    Those take in the worst places of a table as found, and of an `adjusted` one."""

    def __init__(self, measurement: Measurement, adjusted: Model | None = None) -> None:
        self.measurement, scope = measurement, measurement.scope
        references = measurement.references_in_units
        self.points = self._sites(
            measurement.inputs, references, self._at_points, measurement.travel
        )
        self.probes: Sites | None = None
        """None if the verdict is for the points alone."""
        self.range: tuple[Interval, ...] = ()
        margins, truth = self._margins(), measurement.true_values
        unit, points = measurement.on_this_unit, measurement.inputs
        if scope and measurement.loop and measurement.travel:
            wider = grown(scope, margins)
            ways = probes_round(measurement.loop, wider, unit, truth, measurement.travel)
            if len(inputs := ways.inputs):
                self.range = stated_range(scope, inputs, truth(inputs, ways), margins)
                true = measurement.true_values_in_units(inputs, ways)
                self.probes = self._sites(inputs, true, partial(self._at_probes, travel=ways), ways)
        elif scope and len(inputs := probes_over(grown(scope, margins), unit, truth, points)):
            self.range = stated_range(scope, inputs, truth(inputs), margins)
            tables = [each for each in (unit, adjusted) if each and each.is_table]
            given = inputs, measurement.true_values_in_blocks, measurement.allowed
            wider = grown(scope, margins)
            inputs = np.vstack([inputs, *(probes_of_table(wider, t, *given) for t in tables)])
            counts = [item.is_count for item in measurement.found.inputs]
            inputs = np.where(counts, np.rint(inputs), inputs)
            true = measurement.true_values_in_units(inputs)
            self.probes = self._sites(inputs, true, self._at_probes)

    def _margins(self) -> Floats:
        """How uncertain the range's low ends are, and its high ends. Over decades they differ, so
        each is as far as any point's uncertainty reaches past that end."""
        measurement, points, found = self.measurement, self.points, self.measurement.found
        doubts, logged = np.minimum(points.expanded, points.allowed), ratios.logged_outputs(found)
        doubts = np.where(
            logged, np.log1p(doubts / ratios.sizes(found, points.true_values)), doubts
        )
        true, margins = measurement.references, []
        for end in true[measurement.fitted].min(axis=0), true[measurement.fitted].max(axis=0):
            margins.append((doubts - np.abs(true - end)).max(axis=0))
        return np.array(margins)

    def table(self, model: Model) -> Floats:
        """Errors, expanded uncertainties and tolerances, each (sites, outputs): first at the points
        that are judged, then at the probes."""
        sites = filter(None, (self.points, self.probes))
        points, *probes = (np.array([s.errors(model), s.expanded, s.allowed]) for s in sites)
        return np.hstack([points[:, self.measurement.judged], *probes])

    @cached_property
    def guarded(self) -> Mask:
        """Which of those sites have a guard band. Over a range, it applies to the fitted error,
        which draws on every point, and a single reading need only be within the tolerance."""
        probes = len(self.probes.inputs) if self.probes else 0
        return np.repeat([not probes, True], [self.measurement.judged.sum(), probes])

    def performances(self, model: Model) -> list[Performance]:
        count, guarded, found = self.measurement.judged.sum(), self.guarded, []
        for index, columns in enumerate(np.moveaxis(self.table(model), 2, 0)):
            errors, expanded, allowed = columns
            shares = shares_of(errors, allowed)[:count]
            bounds = np.abs(errors) + np.where(guarded, expanded, 0)
            bound_shares = shares_of(bounds, allowed)
            word = conformity(*columns[:, guarded])
            if shares.max() > 1 and word != "fail":
                word = conformity(*columns[:, :count])
            found.append(
                Performance(
                    "fail" if self.is_too_noisy(index) or self.is_too_coarse(index) else word,
                    float(errors[shares.argmax()]),
                    float(shares.max()),
                    float(bounds[bound_shares.argmax()]),
                    float(bound_shares.max()),
                    self._band(index, errors[count:]),
                )
            )
        return found

    def _band(self, output: int, errors: Floats) -> list[list[float]]:
        if not (probes := self.probes):
            return []
        true, expanded = probes.true_values[:, output], probes.expanded[:, output]
        return band(true, errors, expanded, probes.inputs.shape[1])

    def noise_shares(self, output: int) -> Floats:
        """The scatter of the unit's single readings at each point, as a share of the tolerance."""
        scatter = self.measurement.known("scatter", output) * self.measurement.judged
        return shares_of(scatter, self.points.allowed[:, output])

    def is_too_noisy(self, output: int) -> bool:
        return bool(self.noise_shares(output).max() > _NOISIEST)

    def is_too_coarse(self, output: int) -> bool:
        """Whether rounding alone puts the application's reading out, between two of its steps."""
        at_points = self.points.allowed[self.measurement.judged, output]
        least = np.append(at_points, self.probes.allowed[:, output] if self.probes else []).min()
        return bool(self.measurement.steps[output] / 2 > least > 0)

    def largest_bound(self, model: Model) -> float:
        errors, expanded, _ = self.table(model)
        return float((np.abs(errors) + np.where(self.guarded[:, None], expanded, 0)).max())

    def result(self, output: int, as_found: Performance, as_left: Performance | None) -> Result:
        measurement, fit = self.measurement, self.measurement.fits[output]
        tolerance, sites = measurement.tolerances[output], self.probes or self.points
        worst = int(shares_of(sites.expanded, sites.allowed)[:, output].argmax())
        at = self.as_stated(sites.true_values[worst])[output]
        usual = float(self.points.allowed[measurement.fitted, output].mean())
        is_measured = any(point.scatter for point in measurement.points)
        shown = self.probes and fit.shows_hysteresis
        return Result(
            tolerance,
            as_found,
            as_left,
            uncertainty.budget(sites.contributions[output], worst, float(at)),
            fit.repeatability * usual if fit.repeats else None,
            self._hysteresis(output, sites) if shown else self._left_of_the_loop(output),
            float(measurement.known("scatter", output).max()) if is_measured else None,
            float(max(each.expanded[:, output].max() for each in (sites, self.points))),
        )

    def _left_of_the_loop(self, output: int) -> float | None:
        """The hysteresis that a model with a backlash leaves in its readings, as found."""
        measurement, true_values = self.measurement, self.measurement.true_values_in_units
        if not (self.probes and measurement.loop):
            return None
        inputs = self.probes.inputs
        up, down = (
            errors_of(measurement.found, inputs, true_values(inputs, travel), travel)
            for travel in (way(inputs) for way in measurement.loop.ways(measurement.travel))
        )
        return float(np.abs(up - down)[:, output].max())

    def as_stated(self, true_values: Floats) -> Floats:
        """One row, within the stated range. The probes go a little further."""
        ends = [(each.low, each.high) for each in self.range[: len(true_values)]]
        if not ends:
            return true_values
        low, high = np.transpose(ends)
        # An angle's true value may be whole turns away from its range.
        periods = np.array([item.period or 0.0 for item in self.measurement.found.outputs])
        turns = np.rint((true_values - (low + high) / 2) / np.where(periods, periods, np.inf))
        return np.asarray((true_values - turns * periods).clip(low, high))

    def _sites(
        self,
        inputs: Floats,
        true: Floats,
        own: Callable[..., Iterator[Contribution]],
        travel: Travel | None = None,
    ) -> Sites:
        contributions = [
            [*self._anywhere(output, inputs, values), *own(output, inputs, values)]
            for output, values in enumerate(true.T)
        ]
        return Sites(inputs, true, self.measurement.allowed(true), contributions, travel)

    def _at_points(self, output: int, inputs: Floats, true: Floats) -> Iterator[Contribution]:
        measurement, fit = self.measurement, self.measurement.fits[output]
        sizes = measurement.tolerances[output].at(true)
        yield Contribution("Settling", "normal", measurement.known("unsettled", output))
        yield Contribution(
            "Noise in the mean reading", "normal", measurement.known("noise", output)
        )
        if fit.repeats:
            counts = np.ones(len(inputs))
            counts[measurement.fitted] = np.bincount(fit.groups)[fit.groups]
            of_mean = fit.repeatability * sizes / np.sqrt(counts)
            yield Contribution("Repeatability", "t", of_mean, fit.repeats)
        if measurement.place_count >= FEWEST_PLACES:
            yield Contribution("Scatter about the fitted curve", "normal", fit.scatter * sizes)

    def _at_probes(
        self, output: int, inputs: Floats, true: Floats, travel: Travel | None = None
    ) -> Iterator[Contribution]:
        measurement, fit = self.measurement, self.measurement.fits[output]
        # A lag pulls every point of a rising run the same way, so it doesn't average out. Each
        # settles to a share of its own tolerance, and the fit weighs it by that.
        ends = measurement.domain.least[output], measurement.domain.most[output]
        at_points, here = (
            never_zero(measurement.fit_tolerances[output], values, ends)
            for values in (measurement.references[:, output], fit.true_values(inputs))
        )
        left = measurement.known_for_fit("unsettled", output) / at_points
        in_units = partial(ratios.in_units, measurement.found.outputs[output], true_values=true)
        yield Contribution("Settling", "normal", in_units(np.sqrt(np.mean(left**2)) * here))
        yield Contribution(FITTED_CURVE, "normal", in_units(fit.uncertainties(inputs, travel)))
        if curve := measurement.family_curve:  # Some of it is the noise that is counted already.
            counted = self._scatter(output, inputs, true)
            rest = np.sqrt((in_units(curve.scatters(inputs)) ** 2 - counted**2).clip(0))
            yield Contribution("Scatter of the family's units", "normal", rest)
        if fit.shows_hysteresis:
            yield uncertainty.within("Hysteresis", in_units(fit.hysteresis(inputs)))

    def _hysteresis(self, output: int, sites: Sites) -> float:
        item, fit = self.measurement.found.outputs[output], self.measurement.fits[output]
        halves = ratios.in_units(item, fit.hysteresis(sites.inputs), sites.true_values[:, output])
        return 2 * float(halves.max())

    def _anywhere(self, output: int, inputs: Floats, true: Floats) -> Iterator[Contribution]:
        measurement, found = self.measurement, self.measurement.found
        yield from uncertainty.of_laboratory(measurement.terms.laboratory, found, output, true)
        digits = measurement.known("resolution", output)
        digit = np.full(len(true), digits.max())
        if found.outputs[output].logarithmic:  # Over decades, an instrument changes its range.
            digit = self._from_points(digits, output, true)
        yield uncertainty.within("Resolution of the reference", digit / 2)
        yield uncertainty.of_resolution(found, output, inputs)
        shown = np.full(len(true), measurement.steps[output])  # It may cut off, and not round.
        yield uncertainty.within(uncertainty.READING_STEP, shown)
        yield Contribution(
            "Noise of single readings", "normal", self._scatter(output, inputs, true)
        )

    def _scatter(self, output: int, inputs: Floats, true: Floats) -> Floats:
        """A user reads the unit once. That scatters as it did at the nearest point, or as repeated
        points did if that is more."""
        measurement = self.measurement
        own = measurement.known("scatter", output)
        if len(measured := np.flatnonzero(own)) and measurement.found.outputs[output].logarithmic:
            own = self._from_points(own, output, true)
        elif len(measured):
            positions = measurement.domain.positions
            own = own[measured[nearest(positions(inputs), positions(measurement.inputs[measured]))]]
        repeats = measurement.fits[output].repeatability * measurement.tolerances[output].at(true)
        return np.maximum(own if len(measured) else 0, repeats)

    def _from_points(self, sizes: Floats, output: int, true: Floats) -> Floats:
        """A size that some points have, at other values of a logarithmic output. It follows a
        power law from each point to the next, be it constant or a share of the reading."""
        if not len(rows := np.flatnonzero(sizes)):
            return np.zeros(len(true))
        at = self.measurement.references[:, output]
        rows = rows[at[rows].argsort()]
        return np.exp(np.interp(np.log(true), at[rows], np.log(sizes[rows])))


def shares_of(errors: Floats, tolerances: Floats) -> Floats:
    shares: Floats = np.abs(errors) / tolerances.clip(np.finfo(np.float32).tiny)
    return shares


def band(true_values: Floats, errors: Floats, expanded: Floats, inputs: int) -> list[list[float]]:
    """The envelope of the errors and their uncertainty, over all the other inputs."""
    order = np.argsort(true_values)
    parts = np.array_split(order, min(_BAND_STEPS[inputs > 1], len(order)))
    levels = [true_values[rows].mean() for rows in parts]
    levels[0], levels[-1] = true_values.min(), true_values.max()
    lows = [(errors - expanded)[rows].min() for rows in parts]
    highs = [(errors + expanded)[rows].max() for rows in parts]
    return [
        [float(f"{value:.5g}") for value in row] for row in zip(levels, lows, highs, strict=True)
    ]
