"""The settings of a Gaussian process that the places allow.

A handful of places can't settle how smooth the curve is, or how much of it is noise. So settings
are searched on a lattice, and drawn by their posterior among those near the best (Madigan and
Raftery's "Occam's window", 1994). Their disagreement becomes part of the uncertainty.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from rbfhil.arrays import Floats, spaced
from rbfhil.fitting.places import levels_of, place_means
from rbfhil.fitting.process import matern_3_2, matern_5_2, squared_exponential
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, ratio_of_ends
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.process import RATIOS, STRAIGHT, Hyperparameters, Process, Trend

_KERNELS = squared_exponential, matern_5_2, matern_3_2
_LENGTHS = (0.02 * 1.6 ** np.arange(17)).tolist()  # In ranges of the input, up to nearly a line.
_TRENDS = [Trend(*t) for t in [(0, 0), (1e2, 0), (1e4, 0), (1e4, 1e-2), (1e6, 1e-2), (1e6, 0)]]
"""Up to a line or a parabola that the curve follows within 0.1%."""
_STARTS = [(_LENGTHS[n], _TRENDS[0]) for n in (4, 7, 11)] + [(_LENGTHS[8], _TRENDS[4])]
"""A ripple, one bend, a gentle bow, and a parabola."""
_POLES = (np.inf, 0.5, 0.15, 0.05, 0.015, 0.004)  # From none to a knee in the last percent.
_LOGARITHM_FROM = 2.0  # Over a smaller ratio of its ends, a logarithm is nearly a line.
_CLEAR_OF_ZERO = 10.0  # Standard errors. A zero that noise made positive has no logarithm.
# The priors, as what each costs in log evidence. They keep a few places from earning a warp by
# luck. A logarithm costs least, since many sensors have one by nature.
_COST_OF_A_POLE, _COST_OF_A_LOGARITHM = 2.0, 0.7
_COST_OF_UNSEEN_DETAIL = 3.0  # For a length below the gaps between the places.
_LOG_LENGTH_SPREAD = 2.0
_MOST_ROWS_INTERPOLATED, _EXACT = 6, 1e7  # From seven on, the evidence tells noise from shape.
_WINDOW = 5.0  # In log evidence. A setting further behind would weigh under 1%.
_MOST_PLACES_SEARCHED = 160  # A trial takes time by the cube of this.
_TRIALS = 90  # For each input, up to three. More would cost time, and find nothing better.
_DRAWS = 32  # From the posterior. More change the average by less than its uncertainty.

Draws = dict[Hyperparameters, Floats]
"""The ratios of signal to noise that were drawn for each setting. All draws count alike."""


class _Dimension(NamedTuple):
    """One hyperparameter of the lattice, with its values in order."""

    name: str
    values: Sequence[Any]
    axis: int | None = None

    def around(self, setting: Hyperparameters, *steps: int) -> Iterator[Hyperparameters]:
        """The settings that lie these many values away, on either side."""
        field = getattr(setting, self.name)
        at = self.values.index(field if self.axis is None else field[self.axis])
        for index in (at + sign * step for step in steps for sign in (1, -1)):
            if 0 <= index < len(self.values):
                value = self.values[index]
                if self.axis is not None:
                    value = (*field[: self.axis], value, *field[self.axis + 1 :])
                yield setting._replace(**{self.name: value})


class Lattice:
    def __init__(self, places: Places, output: int, zero: float, input_zeros: Floats) -> None:
        """The zeros are where the output's and each input's own zero lie, for their logarithms."""
        self._all, self._output = places, output
        self._width = places.inputs.shape[1]
        order = np.lexsort(places.inputs.T)
        if self._width > 1:
            order = np.random.default_rng(0).permutation(order)
        self._places = places.take(np.sort(order[spaced(len(order), _MOST_PLACES_SEARCHED)]))
        self._posteriors: dict[Hyperparameters, Floats] = {}
        self._scores: dict[Hyperparameters, float] = {}

        repeats = bool(places.freedom[output])
        lowest = places.targets - repeats * _CLEAR_OF_ZERO * np.sqrt(places.variances)
        logarithm = ratio_of_ends(lowest[:, output] - zero) > _LOGARITHM_FROM
        self._log_origins = [None, zero][: 1 + logarithm]
        self._log_poles = tuple(map(_pole_of_logarithm, places.inputs.T, input_zeros.tolist()))
        self._dimensions = [each for axis in range(self._width) for each in self._of_input(axis)]
        self._dimensions.sort(key=lambda each: each.name != "lengths")
        self._dimensions += (
            _Dimension("trend", _TRENDS),
            _Dimension("log_origin", self._log_origins),
            _Dimension("noisy_inputs", [False, True][: 2 - repeats]),
        )
        # A table that is too short to tell noise from shape is meant as it was typed.
        is_exact = self._width == 1 and len(places) <= _MOST_ROWS_INTERPOLATED and not repeats
        self._ratio_costs = np.where(is_exact & (RATIOS < _EXACT), np.inf, 0)

    def draws(self) -> Draws:
        self._explore()
        ranked = sorted(self._scores, key=self._score, reverse=True)
        if len(self._all) > len(self._places):
            # More places show finer detail than the search saw, so each kernel gets its turn.
            bests = {setting.kernel: setting for setting in reversed(ranked)}.values()
            processes = (Process(self._all, self._output, setting) for setting in bests)
            best = max(processes, key=lambda process: process.log_evidence.max())
            return {best.setting: RATIOS[[best.log_evidence.argmax()]]}
        chances = softmax(np.ravel([self._posteriors[setting] for setting in ranked]))
        drawn = np.searchsorted(np.cumsum(chances), (np.arange(_DRAWS) + 0.5) / _DRAWS)
        which, ratios = np.divmod(drawn, len(RATIOS))
        return {ranked[index]: RATIOS[ratios[which == index]] for index in np.unique(which)}

    def _of_input(self, axis: int) -> Iterator[_Dimension]:
        column, values = self._all.inputs[:, axis], self._all.targets[:, self._output]
        count = np.inf
        if (levels := levels_of(column)) is not None:
            means, count = place_means(levels, column), levels.max() + 1
            # On its levels, the signal itself would fit a nominal reference by cheating.
            is_signal = np.var(values - place_means(levels, values)[levels]) < values.var() / 10
            if not (is_signal or np.allclose(means[levels], column)):
                yield _Dimension("levels", [(), tuple(means.tolist())], axis)
        # Between two levels an engineer draws a line, and through three a parabola.
        if count > 2:
            yield _Dimension("lengths", _LENGTHS, axis)
        if count > 3:
            poles = _POLES if self._width <= MOST_INPUTS_FILLED else _POLES[:1]
            yield _Dimension("poles_below", [*dict.fromkeys([self._log_poles[axis], *poles])], axis)
            yield _Dimension("poles_above", poles, axis)

    def _explore(self) -> None:
        """Coordinate ascent for each kernel, and then the neighbors of all that are good."""
        trials = _TRIALS * min(self._width, MOST_INPUTS_FILLED)
        trials *= 1 + sum(len(self._places) <= cheap for cheap in (20, 60))
        starts = sorted(self._starts(), key=self._score, reverse=True)
        for kernel in dict.fromkeys(start.kernel for start in starts):
            own = next(start for start in starts if start.kernel is kernel)
            best = max(self._scores, key=self._score)._replace(kernel=kernel)
            self._climb(max(own, best, key=self._score), trials)
        dimensions, expanded = [_Dimension("kernel", _KERNELS), *self._dimensions], set()
        while len(self._scores) < trials:
            setting = max(self._scores.keys(), key=lambda s: (s not in expanded, self._score(s)))
            if setting in expanded or self._score(setting) < max(self._scores.values()) - _WINDOW:
                return
            expanded.add(setting)
            for dimension in dimensions:
                for neighbor in dimension.around(setting, 1, 2):
                    self._score(neighbor)

    def _starts(self) -> Iterator[Hyperparameters]:
        curved = {each.axis for each in self._dimensions if each.name == "lengths"}
        no_poles, no_levels = (np.inf,) * self._width, ((),) * self._width
        for kernel, origin, (length, trend), poles in itertools.product(
            _KERNELS, self._log_origins, _STARTS, (no_poles, self._log_poles)
        ):
            lengths = tuple(length if axis in curved else STRAIGHT for axis in range(self._width))
            yield Hyperparameters(kernel, trend, origin, False, lengths, poles, no_poles, no_levels)

    def _climb(self, setting: Hyperparameters, trials: int) -> None:
        """In long steps first."""
        for step in 3, 2, 1, 1, 1:
            for dimension in self._dimensions:
                near = dimension.around(setting, min(step, len(dimension.values) // 2))
                setting = max([setting, *near], key=self._score)
            if len(self._scores) > trials:
                return

    def _score(self, setting: Hyperparameters) -> float:
        """The log posterior, over all ratios of signal to noise."""
        if setting not in self._scores:
            process = Process(self._places, self._output, setting)
            self._posteriors[setting] = (
                process.log_evidence - self._ratio_costs - self._prior_cost(process)
            )
            self._scores[setting] = float(np.logaddexp.reduce(self._posteriors[setting]))
        return self._scores[setting]

    def _prior_cost(self, process: Process) -> float:
        setting = process.setting
        gaps = (np.diff(np.sort(process.points, axis=0), axis=0) ** 2).sum(axis=0) + 1e-12
        unseen = np.log(gaps / setting.lengths).clip(0)
        own_poles = zip(setting.poles_below, self._log_poles, strict=True)
        logarithms = sum(pole == of_logarithm < np.inf for pole, of_logarithm in own_poles)
        poles = sum(pole < np.inf for pole in setting.poles_below + setting.poles_above)
        return float(
            _COST_OF_A_LOGARITHM * (logarithms + (setting.log_origin is not None))
            + _COST_OF_A_POLE * (poles - logarithms)
            + _COST_OF_UNSEEN_DETAIL * unseen @ unseen
            + ((np.log(setting.lengths) / _LOG_LENGTH_SPREAD) ** 2).sum() / 2
        )


def _pole_of_logarithm(column: Floats, zero: float) -> float:
    """Where an input's warp is its plain logarithm, if it has one that the places can show."""
    levels = levels_of(column)
    shows = (levels is None or levels.max() > 2) and ratio_of_ends(column - zero) > _LOGARITHM_FROM
    return -zero if shows and zero < 0 else np.inf
