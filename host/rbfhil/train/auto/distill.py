"""Distillation: the smallest single network that gives a teacher's answers.

A teacher can be asked anywhere, so the network is fitted between the rows as well as on them
(Bucilua, Caruana and Niculescu-Mizil, "Model compression", 2006).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rbfhil.arrays import Floats, rms, spaced
from rbfhil.fitting.places import place_means
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, POINTS, box_points, points_near_rows
from rbfhil.train.auto.monotonic import SlopeLimits
from rbfhil.train.auto.teacher import Teacher
from rbfhil.train.classic.centers import place_centers
from rbfhil.train.classic.widths import gaussian_widths
from rbfhil.train.dataset import FEW_ROWS, MANY_ROWS, Dataset, joint_loss
from rbfhil.train.error_profile import TeacherProfile
from rbfhil.train.holdout import persists
from rbfhil.train.network.geometry import RoundingLimits
from rbfhil.train.network.grow import STEPS, grown, pruned, sizes_up_to
from rbfhil.train.network.minimax import leveled, misses
from rbfhil.train.network.ridge import NOISE_FLOOR, RidgeFit, StandardNetwork
from rbfhil.train.recipe import MOST_CHOSEN_CENTERS, Recipe
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import Uncertainty

_MISMATCH, _MISMATCH_OF_A_PLANE = 0.1, 0.7
"""How far a network may stray from the teacher: in standard deviations of a new reading's error,
and for the linear term alone, whose simplicity is worth more, in those of the curve's as well."""
_MOST_PRECISION = 100.0  # Of a sure point over a usual one. More would buy centers for nothing.
_AS_TYPED = 0.001  # Of the range: about the last digit of a table.
_CLOSE_ENOUGH = 4e-10  # Standardized: 6 parts in a million of the range, finer than any reference.
_ALLOWANCE_FOR_SLOPES = 2.0  # In tolerances: what staying monotonic may cost before more centers.
_MOST_SHARES = 3  # Outputs that each add room for the usual centers. A fourth doubles the time.
_LEEWAY, _LEAST_LEEWAY = 0.15, 0.005
"""How far the curve may bend from a straight line past the measured range: as a share of how far
past it is, and of that range. Less would take centers to make a kink that no sensor has."""
_SAME_END = 0.01  # Of the measured range. Further past it, a teacher's answers are guesses.
_MISMATCH_OF_A_UNIT = 0.4  # Of a reading's error, to which it adds 8%.
_STALLED = 0.7  # More centers must take the mismatch below this share to be worth having.
_WITHIN_REACH = 4.0  # In leeways. Leveling never takes a least-squares fit in from further out.
_WELL_WITHIN = 0.3  # In leeways. A network that is nearer to its teacher gains nothing by it.


@dataclass(frozen=True, eq=False)
class Distillation:
    answers: Dataset
    """The teacher's."""
    tolerance: Floats
    """For each output, the mean square by which a network may miss them."""
    plane_tolerance: Floats
    linear: bool
    usual_centers: int
    most_centers: int
    """Beyond the usual number, a network grows only while it is well short, and gains."""
    start: StandardNetwork | None
    """A network that is near the answers already."""
    slopes: SlopeLimits | None = None

    @classmethod
    def of(
        cls,
        teacher: Teacher,
        uncertainty: Uncertainty,
        recipe: Recipe,
        rng: Generator,
    ) -> "Distillation":
        """Unless the recipe settles it, there is a linear term if most of the teacher has one."""
        linear, centers = recipe.linear, recipe.centers
        networks = {each.networks[0]: share for each, share in teacher.committees.items()}
        answers, tolerance, of_plane = _answers(teacher, uncertainty, rng)
        tasks = len(answers.tasks)
        if tasks > 1 and linear is not False:
            answers = _with_planes(answers, of_plane)
        if linear is None:
            shares = (share for each, share in networks.items() if not each.prior.linear)
            without = sum(shares, 0 * tolerance)
            linear = bool((answers.pooled(without) < 0.5).any())
        # One output's network has switched off the inputs that only the others need.
        curved = [each for each in networks if len(each.geometry) and tasks == 1]
        start = max(curved, key=lambda each: networks[each].mean(), default=None)
        usual = MOST_CHOSEN_CENTERS if centers is None else centers
        most = usual * min(tasks, _MOST_SHARES) if centers is None else centers
        if recipe.like:  # Its firmware may have no room for more.
            most = min(most, max(usual, len(recipe.like.centers)))
        return cls(answers, tolerance, of_plane, linear, usual, most, start)

    def across_room(self, path: SignalPath, ends: Floats, error: Floats) -> "Distillation":
        """For a typical unit, whose curve must go on past its rows to these ends of the features.
        `error` is the RMSE of its readings."""
        assert path.room
        scaler, asked = path.rows.target_scaler, path.rows.input_scaler.undo(self.answers.inputs)
        reach = _SAME_END * np.ptp(path.targets)
        answers = self.answers.take(path.room.beyond(path.chains, asked)[0] <= reach)
        # The rows of many units pin it down far more closely than any one unit keeps to it.
        tolerance = np.maximum(self.tolerance, (_MISMATCH_OF_A_UNIT * error / scaler.spread) ** 2)
        points = box_points(ends, POINTS * len(path.inputs))
        past, values = path.room.beyond(path.chains, points)
        points, values, past = points[past > 0], values[past > 0], past[past > 0]
        leeway = _LEEWAY * past / scaler.spread + _LEAST_LEEWAY * answers.target_range
        weight = tolerance * answers.count / max(len(points), 1) / leeway**2
        answers = Dataset(
            np.vstack([answers.inputs, path.as_taught(points)]),
            np.vstack([answers.targets, scaler.apply(values[:, None])]),
            np.r_[answers.sample_weight, weight.clip(max=1)],
        )
        return replace(self, answers=answers, tolerance=tolerance)

    def beside(self, error: Floats) -> "Distillation":
        """For a model that has this further RMSE, so that a closer match would not show."""
        return replace(self, tolerance=self.tolerance + (_MISMATCH * error) ** 2)

    def growth(
        self, limits: RoundingLimits, centers: int | None, rng: Generator
    ) -> list[StandardNetwork]:
        """The network at each size on the way to the last, which is the one to use. That has spare
        centers up to `centers`, if so many are wanted."""
        fits: list[RidgeFit] = []
        mismatches: list[float] = []  # With the slopes held, in tolerances, for the last few fits.
        for fit in self._growing(sizes_up_to(self.most_centers), limits, rng):
            fits.append(fit)
            size = len(fit.geometry)
            tolerance = self.tolerance if size else self.plane_tolerance
            matches = (self.mismatch(fit.net) <= tolerance).all()
            if matches or mismatches or size >= self.usual_centers:
                ratios = self.mismatch(self._held(fit)) / tolerance
                worst = np.array([ratios[task].max() for task in self.answers.tasks])
                mismatches.append(joint_loss(worst.clip(1)))
                # A limit that the teacher itself breaks costs the same at every size.
                stalled = len(mismatches) > 2 and mismatches[-1] > _STALLED * mismatches[-3]
                if worst.max() <= _ALLOWANCE_FOR_SLOPES or stalled:
                    break
        enough = int(np.argmax(_STALLED * np.array(mismatches) <= min(mismatches)))
        *before, fit = fits[: len(fits) - len(mismatches) + enough + 1]
        return [*(each.net for each in before), self._held(_padded(fit, centers or 0, rng))]

    def ladder(
        self, sizes: Sequence[int], limits: RoundingLimits, rng: Generator
    ) -> Iterator[StandardNetwork]:
        """A network of each size, up to the first that matches."""
        for fit in self._growing(sizes, limits, rng):
            yield (net := self._held(fit))
            if (self.mismatch(net) <= self.tolerance).all():
                return

    def aimed(
        self,
        profile: TeacherProfile,
        sizes: Sequence[int],
        limits: RoundingLimits,
        rng: Generator,
        centers: int | None,
    ) -> Iterator[tuple[StandardNetwork, bool]]:
        """A network of each size whose largest error is least, as a share of the leeway that the
        tolerance leaves, and whether it is within that. With `centers`, only one of that size."""
        elsewhere = self.answers.inputs[spaced(len(self.answers), FEW_ROWS // 2)]
        inputs, (curve, leeway) = np.vstack([profile.points, elsewhere]), profile.leeway(elsewhere)
        weight = ((leeway / np.median(leeway, axis=0)) ** -2).mean(axis=1)
        answers = Dataset(inputs, curve, weight / weight.mean())
        near_enough = (_MISMATCH * _WELL_WITHIN) ** 2 / (leeway**-2).mean(axis=0)
        aimed = replace(self, answers=answers, tolerance=near_enough)

        def miss(network: StandardNetwork) -> float:
            return float(misses(network, inputs, curve, leeway).max())

        def finished(fit: RidgeFit) -> StandardNetwork:
            fits = [fit, *(leveled(fit, leeway) if miss(fit.net) < _WITHIN_REACH else ())]
            best = min(fits, key=lambda each: miss(each.net))
            return min(map(aimed._held, {fit: 0, best: 0}), key=miss)

        was_reached = False
        for fit in aimed._growing(sizes, limits, rng):
            if centers is not None:
                if len(fit.geometry) == centers or miss(fit.net) <= _WELL_WITHIN:
                    network = finished(_padded(fit, centers, rng))
                    yield network, miss(network) <= 1
                    return
                continue
            networks = [finished(fit)]
            # Growth often stalls at one size, and the next then has a center to spare.
            smaller = fit
            while not was_reached and len(smaller.geometry) > 1 and miss(networks[0]) <= 1:
                networks.insert(0, finished(smaller := pruned(smaller)))
            for network in networks:
                was_reached |= miss(network) <= 1
                yield network, miss(network) <= 1
            if miss(networks[-1]) <= _WELL_WITHIN:
                return

    def mismatch(self, network: StandardNetwork) -> Floats:
        squares = (network.predict(self.answers.inputs) - self.answers.targets) ** 2
        return self.answers.sample_weight @ squares / self.answers.count

    def _held(self, fit: RidgeFit) -> StandardNetwork:
        return self.slopes.enforced(fit) if self.slopes else fit.net

    def _growing(
        self, sizes: Sequence[int], limits: RoundingLimits, rng: Generator
    ) -> Iterator[RidgeFit]:
        answers, net = self.answers, StandardNetwork.blank(self.answers, self.linear)
        geometry = net.geometry.within(limits)
        prior = replace(net.prior, least_noise=self.tolerance, balanced=len(answers.tasks) > 1)
        known = self.start.geometry.within(limits) if self.start else geometry
        if pinned := bool(self.slopes and self.linear and not prior.balanced):
            # Beyond the range the linear term acts alone, so it must slope the right way. Left
            # free, it would trade slope with wide Gaussians and end with either sign. Several
            # outputs have no centers to spare for this.
            plane = RidgeFit.of(answers, geometry, prior).net
            answers = replace(answers, targets=answers.targets - plane.predict(answers.inputs))
            prior = replace(prior, linear=False)
        blank = replace(net, geometry=geometry, prior=prior)
        for size in sizes:
            if len(geometry) < len(known) <= size:
                geometry = known
            # At the largest size, nothing is left to try but more steps.
            polish = (
                size in (self.usual_centers, self.most_centers) and len(answers) < MANY_ROWS / 2
            )
            steps = 4 * STEPS if polish else STEPS
            fit = grown(answers, replace(net, geometry=geometry, prior=prior), size, steps, rng)
            if prior.balanced:
                fit = _or_afresh(fit, blank, rng)
            geometry, prior = fit.geometry, fit.prior
            if prior.balanced:  # An output that had no use for so few centers may have for more.
                least = np.full_like(prior.noise, prior.weight_ridge.min())
                prior = replace(prior, weight_ridge=least)
            if pinned:
                free = replace(prior, linear=True, linear_ridge=np.full_like(prior.noise, 1e-12))
                fit = RidgeFit.of(self.answers, geometry, free).restrained()
            yield fit


def _answers(
    teacher: Teacher, uncertainty: Uncertainty, rng: Generator
) -> tuple[Dataset, Floats, Floats]:
    """Weighted by how sure the teacher is of each, with the tolerances for a network or a plane."""
    rows, dataset = teacher.rows, teacher.rows.dataset
    # The corners of a box that has no rows in them are asked about too, to keep them tame.
    has_corners = rows.is_curve and (1 < dataset.width <= MOST_INPUTS_FILLED or teacher.is_a_sum)
    further = box_points(rows.ends, POINTS) if has_corners else points_near_rows(rows, rng)
    if shares := len(dataset.tasks[1:_MOST_SHARES]):  # More centers take more points to pin down.
        further = box_points(rows.ends, (1 + 3 * shares) * POINTS) if has_corners else further
        further = np.vstack([further, points_near_rows(rows, rng)])
    inputs = np.vstack([place_means(rows.places, dataset.inputs), uncertainty.domain, further])
    curve, variances = uncertainty.predict(inputs)
    of_curve = np.median(variances, axis=0)
    variances += uncertainty.noise + uncertainty.unseen(inputs) ** 2 + NOISE_FLOOR
    variances = variances.clip(np.median(variances, axis=0) / _MOST_PRECISION)
    weight = (variances / np.median(variances, axis=0)).mean(axis=1) ** -0.5
    # However few the places are, they count for a fair share.
    weight[: rows.place_count] *= rows.place_weights * max(1, POINTS / 2 / rows.place_count)

    of_reading = 1 / (1 / variances).mean(axis=0)
    tolerance = _MISMATCH**2 * (of_reading + of_curve)
    of_plane = tolerance + _MISMATCH_OF_A_PLANE**2 * of_curve
    if teacher.smoother and not (rows.holdout.blocked and persists(teacher.errors)):
        # Many independent rows pin the curve down far more closely than one reading does.
        tolerance = np.minimum(tolerance, _MISMATCH * of_curve)
    # However unsure it is between them, rows that the teacher goes through must read back.
    missed = rms(uncertainty.on_rows - dataset.targets) ** 2
    most = _MISMATCH * missed + (_AS_TYPED * dataset.target_range) ** 2
    tolerance, of_plane = np.minimum([tolerance, of_plane], most) + _CLOSE_ENOUGH
    return Dataset(inputs, curve, weight / weight.mean(), dataset.classes), tolerance, of_plane


def _or_afresh(fit: RidgeFit, blank: StandardNetwork, rng: Generator) -> RidgeFit:
    """The better of this fit and one of its size that is grown in one step. The first few centers
    can serve only some of the outputs, and may have switched off an input that the others need."""
    afresh = grown(fit.dataset, blank, len(fit.geometry), STEPS, rng)
    return min(fit, afresh, key=lambda each: (each.prior.noise / each.prior.unit).sum())


def _with_planes(answers: Dataset, plane_tolerance: Floats) -> Dataset:
    """An output that would be a plane by itself is one beside the others too."""
    blank = StandardNetwork.blank(answers, linear=True)
    plane = RidgeFit.of(answers, blank.geometry, blank.prior).reweighed()
    flat = plane.squared_error / answers.count <= plane_tolerance
    targets = np.where(flat, plane.net.predict(answers.inputs), answers.targets)
    return replace(answers, targets=targets)


def _padded(fit: RidgeFit, size: int, rng: Generator) -> RidgeFit:
    """With spare centers spread over the rows, where online learning can put them to use."""
    geometry, inputs = fit.geometry, fit.dataset.inputs
    scales = np.exp(geometry.log_scales)
    points = np.unique(inputs[spaced(len(inputs), FEW_ROWS)], axis=0) * scales
    if (spare := min(size - len(geometry), len(points))) <= 0:
        return fit
    centers = place_centers("kmeans", points, spare, rng)
    log_sigmas = np.log(gaussian_widths("nearest", centers))
    wider = geometry.with_centers(centers / scales, log_sigmas)
    return RidgeFit.of(fit.dataset, wider, fit.prior).reweighed().restrained()
