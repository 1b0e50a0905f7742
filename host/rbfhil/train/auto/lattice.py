"""The settings of a Gaussian process that the places allow.

A handful of places can't settle how smooth the curve is, or how much of it is noise. So settings
are searched on a lattice, and drawn by their posterior among all that were tried (Bayesian model
averaging: Hoeting and others, 1999). Their disagreement becomes part of the uncertainty.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from rbfhil.arrays import Floats, Indices, spaced
from rbfhil.fitting.places import levels_of, place_means
from rbfhil.fitting.process import matern_3_2, matern_5_2, squared_exponential
from rbfhil.train.auto.domain import MOST_INPUTS_FILLED, ratio_of_ends
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.poles import FINE_POLES, straightening_poles
from rbfhil.train.auto.process import RATIOS, STRAIGHT, Hyperparameters, Process, Trend
from rbfhil.train.auto.views import separate_inputs

_KERNELS = squared_exponential, matern_5_2, matern_3_2
_LENGTHS = (0.02 * 1.6 ** np.arange(17)).tolist()  # In ranges of the input, up to nearly a line.
_TRENDS = [Trend(*t) for t in [(0, 0), (1e2, 0), (1e4, 0), (1e4, 1e-2), (1e6, 1e-2), (1e6, 0)]]
"""Up to a line or a parabola that the curve follows within 0.1%."""
_STARTS = [(_LENGTHS[n], _TRENDS[0]) for n in (4, 7, 11)] + [(_LENGTHS[8], _TRENDS[4])]
"""A ripple, one bend, a gentle bow, and a parabola."""
_POLES = (np.inf, 0.5, 0.15, 0.05, 0.015, 0.004)  # From none to a knee in the last percent.
_BOTH_STEEP = 0.2  # Two poles this near, or one past the last above, call for finer ones.
_LOGARITHM_FROM = 2.0  # Over a smaller ratio of its ends, a logarithm is nearly a line.
# The priors, as what each costs in log evidence. They keep a few places from earning a warp by
# luck. A logarithm costs least, since many sensors have one by nature.
_COST_OF_A_POLE, _COST_OF_A_LOGARITHM = 2.0, 0.7
_LOG_LENGTH_SPREAD = 2.0
_MOST_ROWS_INTERPOLATED = 6  # From seven on, the evidence begins to tell noise from shape.
_MOST_PLACES_SEARCHED, _MOST_TRIALS = 160, 270  # Together, about a second.
_DRAWS = 32  # From the posterior. More change the average by less than its uncertainty.

Draws = dict[Hyperparameters, Floats]
"""The ratios of signal to noise that were drawn for each setting. All draws count alike."""


class _Dimension(NamedTuple):
    """One hyperparameter of the lattice, with its values in order."""

    name: str
    values: Sequence[Any]
    axis: int | None = None

    def around(self, setting: Hyperparameters, step: int) -> Iterator[Hyperparameters]:
        """The settings that lie up to this many values away, on either side."""
        field, step = getattr(setting, self.name), min(step, len(self.values) // 2)
        at = self.values.index(field if self.axis is None else field[self.axis])
        for index in at + step, at - step:
            if 0 <= index < len(self.values):
                value = self.values[index]
                if self.axis is not None:
                    value = (*field[: self.axis], value, *field[self.axis + 1 :])
                yield setting._replace(**{self.name: value})


class Lattice:
    def __init__(self, places: Places, output: int, zero: float, input_zeros: Floats) -> None:
        """The zeros are where the output's and each input's own zero lie, for their logarithms."""
        self._all, self._output, width = places, output, len(input_zeros)
        order = np.lexsort(places.inputs.T)
        order = np.random.default_rng(0).permutation(order) if width > 1 else order
        self._places = places.take(np.sort(order[spaced(len(order), _MOST_PLACES_SEARCHED)]))
        self._posteriors: dict[Hyperparameters, Floats] = {}

        # Across a sweep there is only jitter, from which a freer curve would learn a false slope.
        self._groups = separate_inputs(places.inputs)
        self._curved, self._log_poles = [False] * width, [np.inf] * width
        self._steep_ends: tuple[float, ...] | None = None
        self._dimensions = [
            each for n in range(width) for each in self._of_input(n, input_zeros[n])
        ]
        self._dimensions.sort(key=lambda dimension: dimension.name != "lengths")
        positive = ratio_of_ends(places.targets[:, output] - zero) > _LOGARITHM_FROM
        self._log_origins, repeats = [None, zero] if positive else [None], places.freedom[output]
        self._dimensions += [
            _Dimension("trend", _TRENDS),
            _Dimension("log_origin", self._log_origins),
            _Dimension("noisy_inputs", [False] if repeats else [False, True]),
        ]
        # A table that is too short to tell noise from shape is meant as it was typed.
        is_exact = width == 1 and len(places) <= _MOST_ROWS_INTERPOLATED and not repeats
        self._ratio_costs = np.where(is_exact & (RATIOS < 1e7), np.inf, 0)

    def draws(self) -> Draws:
        starts = sorted(self._starts(), key=self._score, reverse=True)
        for kernel in dict.fromkeys(start.kernel for start in starts):
            own = next(start for start in starts if start.kernel is kernel)
            best = max(self._posteriors, key=self._score)._replace(kernel=kernel)
            self._climb(max(own, best, key=self._score))
        ranked = sorted(self._posteriors, key=self._score, reverse=True)
        if len(self._all) > len(self._places):
            # More places show finer detail than the search saw, so each kind gets its turn.
            bests = {(each.kernel, each.has_even_noise): each for each in reversed(ranked)}.values()
            finalists = dict.fromkeys([*bests, *self._unwarped(ranked)])
            return min(map(self._on_all_places, finalists), key=lambda each: each[0])[1]
        # On a grid that goes one way, a curve that overshoots between two places is ringing.
        if len(steps := self._places.one_way_steps(self._output)):
            tame = (each for each in ranked if not self._overshoots(each, steps))
            ranked = list(itertools.islice(tame, _DRAWS)) or ranked
        chances = softmax(np.ravel([self._posteriors[setting] for setting in ranked]))
        drawn = np.searchsorted(np.cumsum(chances), (np.arange(_DRAWS) + 0.5) / _DRAWS)
        which, ratios = np.divmod(drawn, len(RATIOS))
        return {ranked[index]: RATIOS[ratios[which == index]] for index in np.unique(which)}

    def _unwarped(self, ranked: list[Hyperparameters]) -> list[Hyperparameters]:
        """Each kernel's best with no pole. A sample of a surface has too few places near an edge
        to vouch for a warp there."""
        plain = (each for each in ranked if min(each.poles_below + each.poles_above) == np.inf)
        bests = {each.kernel: each for each in reversed(list(plain))}
        return list(bests.values()) if len(self._curved) > 1 else []

    def _overshoots(self, setting: Hyperparameters, steps: Indices) -> bool:
        process = Process(self._places, self._output, setting)
        ratios = RATIOS[[self._posteriors[setting].argmax()]]
        first, second = self._places.inputs[steps.T]
        points = np.linspace(first, second, 6)
        curve = process.predict(points.reshape(-1, 2), ratios)[0].reshape(6, -1)
        return bool((np.diff(curve, axis=0) * np.sign(curve[-1] - curve[0]) < 0).any())

    def _on_all_places(self, setting: Hyperparameters) -> tuple[float, Draws]:
        """With the leave-one-out error, which so many places show well."""
        process = Process(self._all, self._output, setting)
        ratios = RATIOS[[process.log_evidence.argmax()]]
        errors = process.leave_one_out(ratios)[0][0] - self._all.targets[:, self._output]
        return float(errors**2 @ self._all.readings), {setting: ratios}

    def _of_input(self, axis: int, zero: float) -> Iterator[_Dimension]:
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
            self._curved[axis] = True
            yield _Dimension("lengths", _LENGTHS, axis)
        if count > 3:
            below = above = list(_POLES[: None if len(self._curved) <= MOST_INPUTS_FILLED else 1])
            poles = straightening_poles(column, values) if len(self._curved) == 1 else None
            if poles and (max(poles) < _BOTH_STEEP or min(poles) < _POLES[-1]):
                self._steep_ends, below, above = poles, FINE_POLES, FINE_POLES
            if zero < 0 and ratio_of_ends(column - zero) > _LOGARITHM_FROM:
                self._log_poles[axis], below = -zero, [-zero, *above]
            yield _Dimension("poles_below", below, axis)
            yield _Dimension("poles_above", above, axis)

    def _starts(self) -> Iterator[Hyperparameters]:
        no_poles, no_levels = (np.inf,) * len(self._curved), ((),) * len(self._curved)
        warps = [(no_poles, no_poles), (tuple(self._log_poles), no_poles)]
        if self._steep_ends:  # No climb would get there, as either pole alone is no gain.
            warps.append((self._steep_ends[:1], self._steep_ends[1:]))
        choices = _KERNELS, self._log_origins, _STARTS, warps
        for kernel, origin, (length, trend), (below, above) in itertools.product(*choices):
            lengths = tuple(length if curved else STRAIGHT for curved in self._curved)
            of_inputs = lengths, below, above, no_levels, self._groups
            yield Hyperparameters(kernel, trend, origin, False, *of_inputs)

    def _climb(self, setting: Hyperparameters) -> None:
        """Coordinate ascent, in long steps first."""
        for step in 3, 2, 1, 1, 1:
            for dimension in self._dimensions:
                setting = max([setting, *dimension.around(setting, step)], key=self._score)
            if len(self._posteriors) > _MOST_TRIALS:
                return

    def _score(self, setting: Hyperparameters) -> float:
        """The log posterior, over all ratios of signal to noise."""
        if setting not in self._posteriors:
            process = Process(self._places, self._output, setting)
            costs = self._ratio_costs + self._prior_cost(setting)
            self._posteriors[setting] = process.log_evidence - costs
        return float(np.logaddexp.reduce(self._posteriors[setting]))

    def _prior_cost(self, setting: Hyperparameters) -> float:
        own_poles = zip(setting.poles_below, self._log_poles, strict=True)
        logarithms = sum(pole == of_logarithm < np.inf for pole, of_logarithm in own_poles)
        poles = sum(pole < np.inf for pole in setting.poles_below + setting.poles_above)
        return float(
            _COST_OF_A_LOGARITHM * (logarithms + (setting.log_origin is not None))
            + _COST_OF_A_POLE * (poles - logarithms)
            + ((np.log(setting.lengths) / _LOG_LENGTH_SPREAD) ** 2).sum() / 2
        )
