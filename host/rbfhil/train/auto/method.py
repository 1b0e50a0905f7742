"""The default method for one signal path: fit a teacher, find its directions, and distill it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from rbfhil.arrays import Indices, Mask, figures, rms, spaced
from rbfhil.fitting.spread import on_a_grid
from rbfhil.model import formula
from rbfhil.progress import Progress
from rbfhil.train.auto.distill import Distillation
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, points_near_rows
from rbfhil.train.auto.glitches import at_wrong_places, spikes
from rbfhil.train.auto.margins import with_end_slopes
from rbfhil.train.auto.monotonic import SlopeLimits, find_directions
from rbfhil.train.auto.region import LogLayout, TrustedRange
from rbfhil.train.auto.teacher import Teacher
from rbfhil.train.columns import suits_fixed_point
from rbfhil.train.dataset import FEW_ROWS
from rbfhil.train.error_profile import TeacherProfile
from rbfhil.train.network.geometry import LOOSE, TIGHTER, RoundingLimits
from rbfhil.train.network.grow import sizes_up_to
from rbfhil.train.network.ridge import StandardNetwork
from rbfhil.train.recipe import MOST_CHOSEN_CENTERS, Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import Student, Uncertainty
from rbfhil.train.trained import Trained

_PRICE_OF_MONOTONIC, _NOISE_OF_SLOPES = 0.05, 12.0
"""How far staying monotonic may take a network from its teacher, as a share of the squared error:
the first, or the second over the number of places, which is what removing mere noise costs."""
_WORTH_BOTH_FIGURES = 2.0  # The largest error anywhere in range, over that near the rows.
_MOST_PLOTTED, _PLOTTED_KNOTS = 4, 13  # The model file holds each plotted point.
_PRICE_OF_FIXED_POINT = 0.25
"""How far a float32 model may be bent to suit fixed point too, as a share of its held-out RMSE."""


class Method:
    def __init__(self, recipe: Recipe, path: SignalPath, progress: Progress) -> None:
        self.path, self._recipe = path, recipe
        self._rows = rows = path.rows
        self._rng = rng = np.random.default_rng(recipe.seed)
        most = MOST_CHOSEN_CENTERS if recipe.centers is None else recipe.centers
        spiked, room = spikes(path)[rows.kept], min(most, len(rows.dataset))
        self.teacher = Teacher(rows, spiked, recipe.linear, room, rng, progress)
        self._lay_out(tight=False)

    def tightened(self) -> "Method":
        """With the same teacher, and in range only where the rows are."""
        other = Method.__new__(Method)
        other.path, other._recipe, other._rows = self.path, self._recipe, self._rows
        other._rng, other.teacher = self._rng, self.teacher
        other._lay_out(tight=True)
        other._first_growth()  # It settles which slopes are held.
        return other

    def _lay_out(self, tight: bool) -> None:
        path, recipe, rng = self.path, self._recipe, self._rng
        self._layout = LogLayout(path, self.teacher.trusted, tight)
        self.uncertainty = Uncertainty(self.teacher, self._layout, rng)
        self._rmse = self.uncertainty.stated().rmse
        self._free = Distillation.of(self.teacher, self.uncertainty, recipe, rng)
        self._ends = self._layout.ends
        if path.room:
            both = np.vstack([self._ends, path.room.ends(path.chains)])
            self._ends = np.array([both.min(axis=0), both.max(axis=0)])
            self._free = replace(
                self._free.across_room(path, self._ends, self._rmse),
                linear=recipe.linear is not False,
            )
        self.distillation = self._with_slopes_held(
            np.full(len(path.outputs), recipe.monotonic is not False)
        )

    def best(self) -> Trained:
        """The whole model, for comparing with other paths'. It has no region or warm-up yet."""
        return self._best.compiled(self._recipe)

    def final(self) -> Trained:
        return self.guide().finished(self._recipe)

    def guide(self) -> Trained:
        """The final network, in no arithmetic yet. A table takes its range and its directions."""
        return self._ranged(self._best)

    def scored(self, student: Student) -> Trained:
        """The best network's facts, with the errors of something that stands in its place."""
        facts = self._best.facts
        if "uncertainty" in facts:
            facts = facts | {"uncertainty": self._bands(student)}
        stated = self.uncertainty.stated(student)
        return self._judged(replace(self._best, stated=stated, facts=facts), student)

    @cached_property
    def _best(self) -> Trained:
        """With smaller weights and wider Gaussians where fixed point needs them, if it is asked for
        or costs next to nothing."""
        recipe, inputs = self._recipe, self._rows.inputs
        trained = loose = self._trained(self._first_growth())
        for limits in TIGHTER:
            if suits_fixed_point(trained.whole, recipe):
                break
            trained = self._trained(self.distillation.growth(limits, recipe.centers, self._rng))
            bent = formula.evaluate(trained.model, inputs) - formula.evaluate(loose.model, inputs)
            if not recipe.is_fixed and (rms(bent) > _PRICE_OF_FIXED_POINT * self._rmse).any():
                trained = loose
                break
        return trained

    def ladder(self, sizes: Sequence[int], limits: RoundingLimits) -> Iterator[Trained]:
        """A network of each size, until one has learned all that the teacher knows."""
        if not self.distillation.linear and self._recipe.linear is not False:
            plane = replace(self.distillation, linear=True)  # The cheapest model of any use.
            yield self._ranged(self._trained(list(plane.ladder([0], limits, self._rng))))
        for network in self.distillation.ladder(sizes, limits, self._rng):
            yield self._ranged(self._trained([network]))

    def with_fewer_harmonics(self) -> Iterator["Method"]:
        """Cheaper methods, which share this one's teacher. The cheapest is first."""
        for count in sizes_up_to(len(self.path.ripple))[:-1]:
            fewer = copy(self)
            fewer.path = path = self.path.with_strongest(count)
            for cached in "_best", "profile":
                vars(fewer).pop(cached, None)
            lost = rms(path.ripple_errors) / self._rows.target_scaler.spread
            fewer.distillation = self.distillation.beside(lost)
            yield fewer

    def toward_the_tolerance(
        self, sizes: Sequence[int], limits: RoundingLimits
    ) -> Iterator[tuple[Trained, bool]]:
        """Likewise, but aimed at the largest error, and with whether each reaches that aim."""
        distillation, centers = self.distillation, self._recipe.centers
        if self._recipe.linear is not False:  # It costs less than one center does.
            distillation = replace(distillation, linear=True)
        for network, reached in distillation.aimed(self.profile, sizes, limits, self._rng, centers):
            yield self._ranged(self._trained([network])), reached

    @cached_property
    def profile(self) -> TeacherProfile:
        """On points all over what is in range, and as dense as the rows are."""
        rows, layout = self._rows, self._layout
        edges = self._region.probes if layout.is_judged else self.path.features[:0]
        if rows.dataset.width == 1 and not layout.is_judged:
            edges = on_a_grid(self._ends[0], self._ends[1], FEW_ROWS // 2)
        points = [self.path.as_taught(edges), self.uncertainty.domain]
        if not self.path.has_tied_features:
            points.append(layout.enclosed(points_near_rows(rows, self._rng)))
        return TeacherProfile(self.teacher, self.uncertainty, self.path, np.vstack(points))

    def _ranged(self, trained: Trained) -> Trained:
        """With its region and its end slopes, and the error anywhere in range."""
        trained = self._judged(trained, trained.model)
        # They serve only out of range, so the cheapest model within a tolerance does without.
        is_cheapest = self.path.tolerances and not self.path.room
        if self._rows.is_curve and self._recipe.may_use("end-slopes") and not is_cheapest:
            network = with_end_slopes(trained.model, self._rows.inputs, trained.stated.largest)
            trained = replace(trained, model=network)
        return trained

    def _judged(self, trained: Trained, student: Student) -> Trained:
        if self._layout.is_judged and (room := self.path.room):
            # A region would flag other units, and no claim is made past the true values measured.
            box = self._region
            measured = room.beyond(self.path.chains, box.probes)[0] == 0
            box = replace(box, probes=box.probes[measured], deviations=box.deviations[measured])
            stated = self.uncertainty.throughout(trained.stated, student, box)
            trained = replace(trained, stated=stated)
        elif self._layout.is_judged:
            region = self._region
            stated = self.uncertainty.throughout(trained.stated, student, region)
            facts = trained.facts | region.facts()
            if (stated.largest > _WORTH_BOTH_FIGURES * trained.stated.largest).any():
                facts["rmse_near_rows"] = figures(trained.stated.rmse)
                facts["max_error_near_rows"] = figures(trained.stated.largest)
            trained = replace(trained, region=region, stated=stated, facts=facts)
        return trained

    @cached_property
    def _region(self) -> TrustedRange:
        has_maps = self._recipe.may_use("region") and not self.path.room
        return self._layout.region(self.uncertainty.deviations, has_maps)

    def _with_slopes_held(self, sought: Mask) -> Distillation:
        rows, free, directions = self._rows, self._free, self._directions(sought)
        if not directions.any():
            return free
        ends = rows.ends if self.path.projection else self.path.as_taught(self._ends)
        # Every Gaussian falls off on both sides, so a sum of them needs a slope to lean on.
        slopes = SlopeLimits.over(directions, ends, free.answers.inputs)
        return replace(free, slopes=slopes, linear=self._recipe.linear is not False)

    def _first_growth(self) -> list[StandardNetwork]:
        """Monotonic along the inputs that were found to be, unless that spoils the fit."""
        centers, mismatch = self._recipe.centers, self.distillation.mismatch
        held = self.distillation.growth(LOOSE, centers, self._rng)
        share = max(_PRICE_OF_MONOTONIC, _NOISE_OF_SLOPES / self._rows.place_count)
        affordable = share * (self._rmse / self._rows.target_scaler.spread) ** 2
        slopes = self.distillation.slopes
        if not slopes or self.path.room:  # A calibration needs a curve that never turns back.
            return held
        doubtful = slopes.directions.any(axis=1) & (mismatch(held[-1]) > affordable)
        if not doubtful.any():
            return held
        freed = self._with_slopes_held(sought=~doubtful)
        free = freed.growth(LOOSE, centers, self._rng)
        spoiled = doubtful & (mismatch(held[-1]) > affordable + 4 * mismatch(free[-1]))
        if not spoiled.any():
            return held
        if (spoiled == doubtful).all():
            self.distillation = freed
            return free
        self.distillation = self._with_slopes_held(sought=~spoiled)
        return self.distillation.growth(LOOSE, centers, self._rng)

    def _trained(self, growth: list[StandardNetwork]) -> Trained:
        rows, teacher, network = self._rows, self.teacher, self._rows.model(growth[-1])
        if not self.path.projection:
            network = network.with_range(*self._ends)
        facts: dict[str, object] = {"monotonic": self._monotonic()}
        if rows.is_curve and max(len(network.inputs), len(network.outputs)) <= _MOST_PLOTTED:
            facts["uncertainty"] = self._bands(network)
        errors = (each.predict(rows.dataset.inputs) - rows.dataset.targets for each in growth)
        in_units = (self.path.in_units(e * rows.target_scaler.spread, rows.targets) for e in errors)
        epochs = [float(rms(each.ravel())) for each in in_units]
        wrong = at_wrong_places(self.path, teacher.wrong, network)
        return Trained(self.path, network, epochs, self.uncertainty.stated(network), facts, wrong)

    def _directions(self, sought: Mask) -> Indices:
        """For each output and input: 1 if it may only rise, -1 if it may only fall, and else 0."""
        rows, smoother = self._rows, self.teacher.smoother
        demanded = self.path.features_of(self._recipe.monotonic_inputs)
        # With more inputs the rows leave most of the range empty, and can't show what holds there.
        is_filled = rows.dataset.width <= MOST_INPUTS_FILLED or bool(self.path.room)
        sought = sought & (rows.is_curve and is_filled)
        if not (smoother and (sought.any() or demanded.any())):
            return np.zeros(0, np.intp)
        overall, throughout = find_directions(self.uncertainty.predict, smoother.places)
        if room := self.path.room:  # Past the rows, a condition's effect may well change its sign.
            throughout = overall * (np.arange(rows.dataset.width) == room.signal)
        return np.where(demanded, overall, throughout * sought[:, None])

    def _monotonic(self) -> dict[str, dict[str, str]]:
        path, slopes, found = self.path, self.distillation.slopes, dict[str, dict[str, str]]()
        for (output, feature), sign in np.ndenumerate(slopes.directions) if slopes else ():
            if sign:
                way = "rises" if sign > 0 else "falls"
                found.setdefault(path.outputs[output].name, {})[path.sources[feature]] = way
        return found

    def _bands(self, network: Student) -> dict[str, object]:
        """How far off each output may be along each input, with the others at a central place."""
        assert self.teacher.smoother
        places, scaler = self.teacher.smoother.places.inputs, self._rows.input_scaler
        center = places[np.abs(places).sum(axis=1).argmin()]
        slices, held = [], []
        for axis, column in enumerate(np.sort(places, axis=0).T):
            knots = column[spaced(len(column), _PLOTTED_KNOTS)]
            quarters = np.linspace(0, len(knots) - 1, 4 * len(knots) - 3)
            along = np.unique(np.interp(quarters, np.arange(len(knots)), knots))
            points = np.tile(center, (len(along), 1))
            points[:, axis] = along
            within = [figures(each, 2) for each in self.uncertainty.bounds(network, points).T]
            at = figures(self.path.raw(axis, scaler.undo(points)[:, axis]))
            slices.append({"at": at, "within": within})
            held += figures(self.path.raw(axis, scaler.undo(center)[[axis]]))
        return {"center": held, "along": slices}
