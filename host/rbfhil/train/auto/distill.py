"""Distillation: the smallest single network that gives a teacher's answers.

A teacher can be asked anywhere, so the network is fitted between the rows as well as on them
(Bucilua, Caruana and Niculescu-Mizil, "Model compression", 2006).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from rbfhil.arrays import Floats, spaced
from rbfhil.fitting.places import place_means
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, box_points, points_near_rows
from rbfhil.train.auto.monotonic import SlopeLimits
from rbfhil.train.auto.teacher import Teacher
from rbfhil.train.classic.centers import place_centers
from rbfhil.train.classic.widths import gaussian_widths
from rbfhil.train.dataset import Dataset, rms
from rbfhil.train.network.geometry import RoundingLimits
from rbfhil.train.network.grow import grown, sizes_up_to
from rbfhil.train.network.ridge import NOISE_FLOOR, RidgeFit, StandardNetwork
from rbfhil.train.stated_error import Uncertainty

_MISMATCH, _MISMATCH_OF_A_PLANE = 0.1, 0.7
"""How far a network may stray from the teacher: in standard deviations of a new reading's error,
and for the linear term alone, whose simplicity is worth more, in those of the curve's as well."""
_MOST_PRECISION = 100.0  # Of a sure point over a usual one. More would buy centers for nothing.
_AS_TYPED = 0.002  # Of the range: about the last digit of a table.
_CLOSE_ENOUGH = 4e-10  # Standardized: 6 parts in a million of the range, finer than any reference.
_CORNER_POINTS = 240  # Keep the network tame in the corners of its range that have no rows.
_STEPS = 15  # Of refinement at each size. Growth continues it, so no size needs to converge.
_ALLOWANCE_FOR_SLOPES = 2.0  # In tolerances: what staying monotonic may cost before more centers.
_STALLED = 0.7  # More centers must take the mismatch below this share to be worth having.
_MANY_POINTS = 4000  # More are too slow to polish a network on, or to place spare centers by.


@dataclass(frozen=True, eq=False)
class Distillation:
    answers: Dataset
    """The teacher's."""
    tolerance: Floats
    """For each output, the mean square by which a network may miss them."""
    plane_tolerance: Floats
    linear: bool
    most_centers: int
    start: StandardNetwork | None
    """A network that is near the answers already."""
    slopes: SlopeLimits | None = None

    @classmethod
    def of(
        cls,
        teacher: Teacher,
        uncertainty: Uncertainty,
        linear: bool | None,
        most: int,
        rng: Generator,
    ) -> "Distillation":
        """Each answer counts by how sure the teacher is of it."""
        rows, dataset = teacher.rows, teacher.rows.dataset
        parts = [place_means(rows.places, dataset.inputs), uncertainty.domain]
        if rows.domain is not None or not 1 < dataset.width <= MOST_INPUTS_FILLED:
            parts.append(points_near_rows(rows, rng))
        else:
            parts.append(box_points(rows.ends, _CORNER_POINTS))
        inputs = np.vstack(parts)
        curve, of_curve = uncertainty.predict(inputs)
        variances = of_curve + uncertainty.noise + NOISE_FLOOR
        typical = np.median(variances, axis=0)
        variances = np.maximum(variances, typical / _MOST_PRECISION)
        weight = (variances / typical).mean(axis=1) ** -0.5
        weight[: rows.place_count] *= rows.place_weights
        usual, usual_of_curve = 1 / (1 / variances).mean(axis=0), np.median(of_curve, axis=0)
        tolerance = _MISMATCH**2 * (usual + usual_of_curve)
        if teacher.smoother:  # Many rows pin the curve down far more closely than one reading.
            tolerance = np.minimum(tolerance, _MISMATCH * usual_of_curve)
        tolerance += _CLOSE_ENOUGH
        of_plane = tolerance + _MISMATCH_OF_A_PLANE**2 * usual_of_curve
        # However unsure it is between them, rows that the teacher goes through must read back.
        residuals = uncertainty.on_rows - dataset.targets
        most_missed = rms(residuals) ** 2 + (_AS_TYPED * dataset.target_range) ** 2
        tolerance, of_plane = np.minimum([tolerance, of_plane], most_missed)

        networks = {each.networks[0]: share for each, share in teacher.committees.items()}
        if linear is None:
            linear = sum(share for each, share in networks.items() if not each.prior.linear) < 0.5
        start = max(
            (each for each in networks if len(each.geometry)),
            key=networks.__getitem__,
            default=None,
        )
        answers = Dataset(inputs, curve, weight / weight.mean(), dataset.classes)
        return cls(answers, tolerance, of_plane, bool(linear), most, start)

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
            if (
                mismatches
                or size == self.most_centers
                or (self.mismatch(fit.net) <= tolerance).all()
            ):
                mismatches.append(float((self.mismatch(self._held(fit)) / tolerance).max()))
                # A limit that the teacher itself breaks costs the same at every size.
                stalled = len(mismatches) > 2 and mismatches[-1] > _STALLED * mismatches[-3]
                if mismatches[-1] <= _ALLOWANCE_FOR_SLOPES or stalled:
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

    def mismatch(self, network: StandardNetwork) -> Floats:
        squares = (network.predict(self.answers.inputs) - self.answers.targets) ** 2
        return self.answers.sample_weight @ squares / self.answers.count

    def _held(self, fit: RidgeFit) -> StandardNetwork:
        return self.slopes.enforced(fit) if self.slopes else fit.net

    def _growing(
        self, sizes: Sequence[int], limits: RoundingLimits, rng: Generator
    ) -> Iterator[RidgeFit]:
        answers, net = self.answers, StandardNetwork.blank(self.answers, self.linear)
        geometry, prior = (
            net.geometry.within(limits),
            replace(net.prior, least_noise=self.tolerance),
        )
        known = self.start.geometry.within(limits) if self.start else geometry
        if pinned := bool(self.slopes and self.linear):
            # Beyond the range the linear term acts alone, so it must slope the right way. Left
            # free, it would trade slope with wide Gaussians and end with either sign.
            plane = RidgeFit.of(answers, geometry, prior).net
            answers = replace(answers, targets=answers.targets - plane.predict(answers.inputs))
            prior = replace(prior, linear=False)
        for size in sizes:
            if len(geometry) < len(known) <= size:
                geometry = known
            # At the largest size, nothing is left to try but more steps.
            steps = _STEPS * (
                4 if size == self.most_centers and len(answers) <= _MANY_POINTS else 1
            )
            fit = grown(answers, replace(net, geometry=geometry, prior=prior), size, steps, rng)
            geometry, prior = fit.geometry, fit.prior
            if pinned:
                free = replace(prior, linear=True, linear_ridge=np.full_like(prior.noise, 1e-12))
                fit = RidgeFit.of(self.answers, geometry, free).restrained()
            yield fit


def _padded(fit: RidgeFit, size: int, rng: Generator) -> RidgeFit:
    """With spare centers spread over the rows, where online learning can put them to use."""
    geometry, inputs = fit.geometry, fit.dataset.inputs
    scales = np.exp(geometry.log_scales)
    points = np.unique(inputs[spaced(len(inputs), _MANY_POINTS)], axis=0) * scales
    if (spare := min(size - len(geometry), len(points))) <= 0:
        return fit
    centers = place_centers("kmeans", points, spare, rng)
    log_sigmas = np.log(gaussian_widths("nearest", centers))
    wider = geometry.with_centers(centers / scales, log_sigmas)
    return RidgeFit.of(fit.dataset, wider, fit.prior).reweighed().restrained()
