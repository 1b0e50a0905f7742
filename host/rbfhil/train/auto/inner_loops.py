"""How far off a sum of backlashes may be at turns that its log lacks.

Backlashes remember each turn, and friction after Dahl, Bouc or Wen does not. Two such laws may
share their outer loop, and still differ by a quarter of its height inside it. So the fit's errors
are taken for a mix of rival laws, by Bayesian linear regression. Mixes that suit the log are then
run over a course that turns back anywhere. The feature, `x`, runs from -1 to 1.

No mix shows what happens between a turn and the next row. That is bounded apart.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from rbfhil.arrays import Floats, Mask, rms
from rbfhil.model.stages import Backlash
from rbfhil.model.turns import turns
from rbfhil.train.dataset import RIDGE_PER_ROW
from rbfhil.train.loops import slack
from rbfhil.train.network.ridge import NOISE_FLOOR
from rbfhil.train.stated_error import COVERAGE_FACTOR

_WIDTHS = np.geomspace(0.02, 0.8, 9)  # Also wider ones than are fitted, which the outer loop hides.
_OF_A_WIDTH, _OF_FORGETTING = 1 / 3, 0.8
"""Standard deviations of the gains before the log is seen, for a loop that runs from -1 to 1.
Larger ones overstate the error of more sensors, and smaller ones understate it."""
_DITHER = 0.004  # A smaller move may be noise, which would wear the state away in a dwell.
_LEGS, _PROBES_IN_A_LEG = 100, 8
_DRAWS, _KEPT = 100, 95  # So the largest error of those kept is a 95% bound.


@dataclass(frozen=True, eq=False)
class RivalLaws:
    """Ways in which a sensor may differ from these backlashes."""

    widths: Floats
    heights: Floats
    """(widths, outputs): what each adds to the targets, when it is taken up."""
    side: int

    def along(self, x: Floats, starts: Mask) -> Floats:
        """(samples, laws): backlashes of other widths, and what forgetting the turns would add."""
        others = [slack(x, starts, width, self.side) / width for width in _WIDTHS]
        steady = Backlash(_DITHER).apply(x, starts)
        own = self._gains @ [slack(steady, starts, width, self.side) for width in self.widths]
        # Until the widest is taken up, the two differ by how the log began, which nobody knows.
        above, below = (slack(steady, starts, self.widths.max(), side) for side in (1, -1))
        forgetting = (self._without_memory(steady, starts) - own) * (above == below)
        return np.column_stack([_OF_A_WIDTH * np.transpose(others), _OF_FORGETTING * forgetting])

    def on_inner_loops(self, x: Floats, laws: Floats, rest: Floats, errors: Floats) -> Floats:
        """(points, outputs): a sample of the errors there, less what the log's own already show.

        Each argument has a row for each visit, in order. The `rest` are the fit's other terms."""
        rng, legs = np.random.default_rng(0), np.arange(0, _LEGS, 1 / _PROBES_IN_A_LEG)
        course = np.interp(legs, np.arange(_LEGS + 1), rng.uniform(-1, 1, _LEGS + 1))
        # The other terms are those of the nearest visit, since some may be tied to this feature.
        nearest = np.abs(course[:, None] - x).argmin(axis=1)
        probes = np.hstack([self.along(course, legs == 0), rest[nearest]])
        terms, found = np.hstack([laws, rest]), []
        for own, height in zip(errors.T, np.abs(self.heights.sum(axis=0)), strict=True):
            noise, ridges = _noise(own), np.full(terms.shape[1], RIDGE_PER_ROW * len(terms))
            ridges[: laws.shape[1]] += (noise / (height + NOISE_FLOOR)) ** 2
            precision = terms.T @ terms + np.diag(ridges)
            normal = rng.standard_normal((terms.shape[1], _DRAWS))
            mixes = noise * np.linalg.solve(np.linalg.cholesky(precision).T, normal)
            mixes += np.linalg.solve(precision, terms.T @ own)[:, None]
            beyond = np.sqrt(((probes @ mixes) ** 2 - rms(terms @ mixes) ** 2).clip(0))
            found.append(beyond[:, beyond.max(axis=0).argsort()[:_KEPT]].ravel())
        return np.column_stack(found)

    def after_a_turn(self, first: float, second: float, errors: Floats, points: int) -> Floats:
        """(points, outputs): a sample of the errors over a leg of the usual length, if the log's
        rows come no nearer to a turn than these two travels.

        A branch leaves a turn ever less steeply. So up to the first row it lies above the chord,
        and below the line through both rows. A dead band keeps to that line: the target has moved
        by all of it before the feature moves at all. The fit's `errors` come on top of that."""
        travels = np.linspace(0, 1, points)[:, None]
        own, near, far = self._crossed(travels), self._crossed(first), self._crossed(second)
        upper = near + (far - near) * (travels - first) / (second - first)
        worst = np.maximum(np.abs(upper - own), np.abs(own - near * travels / first))
        shown = COVERAGE_FACTOR * rms(errors)
        return np.asarray(np.sqrt((worst + shown) ** 2 - shown**2) * (travels < first))

    def _crossed(self, travels: Floats | float) -> Floats:
        """How much of the loop, so far past a turn."""
        return np.asarray(np.minimum(travels / self.widths, 2) @ self.heights)

    @cached_property
    def _gains(self) -> Floats:
        """Of the slacks, in a loop of this shape that runs from -1 to 1."""
        sizes = np.abs(self.heights).sum(axis=1) + NOISE_FLOOR
        return np.asarray(sizes / sizes.sum() / self.widths)

    def _without_memory(self, x: Floats, starts: Mask) -> Floats:
        """After each turn it joins the outer loop's branch, where that has the same height."""
        travels = np.r_[0, 2 * np.sort(self.widths)]
        branch = np.minimum(travels[:, None], 2 * self.widths) @ self._gains - 1
        moves = np.where(starts, 0, np.diff(x, prepend=x[0]))
        moving = np.flatnonzero(moves)
        firsts = moving[np.diff(np.sign(moves[moving]), prepend=0) != 0]
        states = np.zeros(len(x))
        for first, end in pairwise(np.union1d(firsts, np.flatnonzero(np.r_[starts, True]))):
            way = -np.sign(moves[first:end].sum()) or 1
            last = self.side if starts[first] else states[first - 1]
            along = np.interp(way * last, branch, travels) + np.abs(moves[first:end]).cumsum()
            states[first:end] = way * np.interp(along, travels, branch)
        return states


def nearest_travels(x: Floats, starts: Mask, still: float) -> tuple[float, float]:
    """The least travel past a turn at which there is a row, and the next that is well beyond it.

    A move of less than `still` may be noise in a dwell, so of those only the longest counts."""
    found = turns(x, starts, still)
    first = min((np.abs(np.diff(x[turn : row + 1])).max() for turn, row in found), default=1.0)
    ends = np.r_[found[1:, 0], len(x)]
    legs = [
        np.abs(x[turn : end + 1] - x[turn]) for turn, end in zip(found[:, 0], ends, strict=False)
    ]
    travels = np.concatenate([*legs, [4.0]])
    return float(first), float(travels[travels > 1.5 * first].min())


def _noise(errors: Floats) -> float:
    """Errors that carry on from visit to visit say less than their number does."""
    square = np.mean(errors**2) + NOISE_FLOOR
    alike = np.clip(np.mean(errors[1:] * errors[:-1]) / square, 0, 0.95)
    return float(np.sqrt(square * (1 + alike) / (1 - alike)))
