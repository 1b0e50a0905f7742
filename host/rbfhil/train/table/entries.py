"""The entries that come nearest to a teacher's answers, in the fewest bits that keep them so."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, rms
from rbfhil.fitting.entries import EntrySolver
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.table import corners

_NARROW_WIDTHS = (8, 16)
_AS_NEAR = 1.03  # Of a miss. Wider entries that gain less are not worth their bytes.
_OUT_OF_RANGE = 1e-4  # A point's weight there, where the entries need only stay tame.
_LEVELING_ROUNDS = 12
_WITHIN_REACH = 3.0  # In leeways. Leveling never takes a least-squares fit in from further out.


@dataclass(frozen=True, eq=False)
class TeacherAnswers:
    """Arrays are (points, columns), in the user's units."""

    inputs: Floats
    curve: Floats
    leeway: Floats
    in_range: Mask
    at_worst: bool
    """Whether the leeway is for every point, and not for their root mean square."""

    def miss(self, errors: Floats) -> Floats:
        """For each output, in leeways."""
        shares = np.abs(errors / self.leeway)[self.in_range]
        return np.asarray(shares.max(axis=0)) if self.at_worst else rms(shares)

    def of_output(self, index: int) -> "TeacherAnswers":
        return replace(self, curve=self.curve[:, [index]], leeway=self.leeway[:, [index]])


def fitted_table(blank: Model, answers: TeacherAnswers, directions: Indices) -> Model:
    """`directions` (outputs, inputs) are the slopes' signs that must hold, or 0."""
    solver = EntrySolver(blank.knots, *corners(blank.knots, formula.places(blank, answers.inputs)))
    rows = np.array(
        [
            _entries(solver, answers.of_output(index), signs)
            for index, signs in enumerate(directions.tolist())
        ]
    )
    return replace(blank, weights=rows[:, :-1], bias=rows[:, -1])


def _entries(solver: EntrySolver, answers: TeacherAnswers, directions: list[int]) -> Floats:
    """One output's, and then its bias."""
    curve, leeway, inside = answers.curve[:, 0], answers.leeway[:, 0], answers.in_range

    def miss(entries: Floats) -> float:
        return answers.miss((solver.design @ entries - curve)[:, None]).item()

    weights = (np.median(leeway) / leeway) ** 2 * np.where(inside, 1, _OUT_OF_RANGE)
    fits = [solver.solve(curve, weights, directions)]
    if answers.at_worst and 1 < miss(fits[0]) < _WITHIN_REACH:
        # Each round weighs a point by its error so far (Lawson, 1961), so the largest falls.
        for _ in range(_LEVELING_ROUNDS):
            shares = np.abs(solver.design @ fits[-1] - curve) / leeway
            factors = (shares / shares[inside].max()).clip(0.5, 1)
            weights = weights * np.where(inside, factors, factors[inside].mean())
            fits.append(solver.solve(curve, weights, directions))
            if miss(fits[-1]) <= 1:
                break
    best = min(fits, key=miss)
    least, enough = best.min(), 1 if miss(best) <= 1 else _AS_NEAR * miss(best)
    for width in _NARROW_WIDTHS:
        step = 2.0 ** math.ceil(math.log2((np.ptp(best) or 1) / (2**width - 1)))
        # A bias of whole steps is cheaper for an export to add, and often needs no sum at all.
        for origin in 0.0, least:
            narrow = np.rint((best - origin) / step) * step
            if np.ptp(narrow) < step * 2**width and miss(narrow + origin) <= enough:
                return np.append(narrow - narrow.min(), origin + narrow.min())
    return np.append(best - least, least)
