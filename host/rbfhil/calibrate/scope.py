"""The range for which a verdict holds: what the points enclose of the one that was asked for.

It is laid out in *settings*, which are what a technician applies: the true value in the place of
each signal, and the other inputs as they are.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate.domain import SAME_PLACE, Domain, steady
from rbfhil.calibrate.ranges import parse_ranges, refuse_beyond_reach
from rbfhil.calibrate.record import Interval, Terms
from rbfhil.fitting.places import nearest

NEAR_AN_END = 0.1
"""Points that stop further than this share from an end have not covered the range."""

# A circle has no ends. Three even points are the fewest that go round it.
_WIDEST_ARC = 1 / 3
# As a share of a condition's range. It lets the middle one of three levels lie well off the middle.
_WIDEST_GAP = 0.8
# As a share of a span: how near a probe must come to a limit to count as lying on it.
_ON_A_LIMIT = 5e-4
_PLAY = 0.01
# How much faster than on average a signal may change at an end. Beyond that, less is stated.
_STEEPEST = 8
_MOST_EDGE_PROBES = 96
_HULL_PROBES = 768
_NEWTON_STEPS = 4

Truth = Callable[[Floats], Floats]
"""The best estimate of the true outputs, for rows of raw inputs."""


class Gap(NamedTuple):
    """A setting at which a point is missing."""

    words: str
    column: int
    value: float
    otherwise: str = "state a shorter range with --range, or pass --allow-low-coverage"


@dataclass(frozen=True, eq=False)
class Scope:
    """A box of raw inputs, cut down to where the true outputs lie between `least` and `most`."""

    domain: Domain
    terms: Terms
    low: Floats
    high: Floats
    least: Floats
    most: Floats
    led: dict[int, int]
    """The signals whose range is set by an output's limits, each with that output."""
    turns: Mask
    """The inputs that go all the way round."""
    hull: Floats | None = None
    """The points, if they leave a corner open. Then it holds only within their convex hull."""
    magnitude: float | None = None
    """That of a vector which was only turned, as gravity is. The hull then lies on a sphere."""

    @classmethod
    def asked(cls, domain: Domain, terms: Terms) -> "Scope":
        """The model's whole range, but for `--range`."""
        model, asked = domain.model, parse_ranges(domain.model, terms.range)
        refuse_beyond_reach(domain, asked)
        low, high = domain.low.copy(), domain.high.copy()
        least, most = np.full((2, len(model.outputs)), [[-np.inf], [np.inf]])
        led = {s: o for o, s in domain.signals.items() if model.inputs[s].name not in asked}
        for signal, output in led.items():
            low[signal], high[signal] = (end[signal] for end in domain.reach)
            least[output], most[output] = domain.least[output], domain.most[output]
        for index, item in enumerate(model.inputs):
            low[index], high[index] = asked.get(item.name, (low[index], high[index]))
        for index, output_item in enumerate(model.outputs):
            least[index], most[index] = asked.get(output_item.name, (least[index], most[index]))
        periods = np.array([item.period or np.inf for item in model.inputs])
        turns = (high - low >= (1 - _PLAY) * periods) & (not terms.allow_low_coverage)
        return cls(domain, terms, low, high, least, most, led, turns)

    @property
    def limited(self) -> bool:
        """Whether it was narrowed on purpose, so that the rest of the curve keeps its shape."""
        return bool(self.terms.range) or self.terms.allow_low_coverage

    @property
    def is_hull_alone(self) -> bool:
        """Whether open corners are passed over. A vector sensor may never reach them. Any other
        sensor will, so it is judged there too, though nothing is claimed for them."""
        return self.hull is not None and (self.domain.is_vector or self.terms.allow_low_coverage)

    def settings(self, inputs: Floats, true_values: Floats) -> Floats:
        settings = inputs.copy()
        settings[..., list(self.led)] = true_values[..., list(self.led.values())]
        return settings

    @property
    def ends(self) -> tuple[Floats, Floats]:
        return self.settings(self.low, self.least), self.settings(self.high, self.most)

    def enclosed(self, inputs: Floats, references: Floats) -> "Scope":
        """From the outermost points on one side to those on the other, and within `--range`.
        Points that fill no box of settings may yet fill one of raw inputs."""
        sizes = np.linalg.norm(references, axis=1)
        is_turned = self.domain.is_vector and np.ptp(sizes) < NEAR_AN_END / 2 * sizes.mean()
        scope = self._enclosed(inputs, references, may_be_box=not is_turned)
        if is_turned:
            return replace(scope, magnitude=float(sizes.mean()))
        if scope.hull is None or self.asked_for.keys() & {self._names[each] for each in self.led}:
            return scope
        free = np.isin(np.arange(len(self.least)), list(self.led.values()))
        least, most = np.where(free, -np.inf, self.least), np.where(free, np.inf, self.most)
        raw = replace(self, led={}, least=least, most=most)._enclosed(inputs, references)
        return raw if raw.hull is None else scope

    def _enclosed(self, inputs: Floats, references: Floats, may_be_box: bool = True) -> "Scope":
        near = np.where(self.domain.periodic, inputs, inputs.clip(*self.domain.reach))
        settings = self.settings(near, references)
        is_asked = np.array([name in self.asked_for for name in self._names])
        settings = np.where(is_asked, settings.clip(*self.ends), settings)
        start, end = settings.min(axis=0), settings.max(axis=0)
        varied = (end - start > SAME_PLACE * self._spans) & ~self.turns
        ends = (side[varied] for side in self.ends)
        if box := _box_within(settings[:, varied], *ends) if may_be_box else None:
            start[varied], end[varied] = box
        least, most = self.least.copy(), self.most.copy()
        outputs, signals = list(self.led.values()), list(self.led)
        least[outputs], most[outputs] = start[signals], end[signals]
        start[signals] = np.maximum(near.min(axis=0), self.low)[signals]
        end[signals] = np.minimum(near.max(axis=0), self.high)[signals]
        low, high = np.where(self.turns, self.low, start), np.where(self.turns, self.high, end)
        return replace(self, low=low, high=high, least=least, most=most, hull=None if box else near)

    def gaps(self, inputs: Floats, references: Floats) -> Iterator[Gap]:
        """The ends that the points stop short of, and the arcs that they leave open."""
        settings, (starts, ends) = self.settings(inputs, references), self.ends
        # A unit that reads to the end of its range has covered it, whatever the reference says.
        read = (
            settings if self.limited else self.settings(inputs, steady(self.domain.model, inputs))
        )
        slacks = np.maximum(NEAR_AN_END * (ends - starts), SAME_PLACE * self._spans) * (1 + 1e-6)
        for index, item in enumerate(self.domain.model.channels):
            name, values = self._names[index], settings[:, index]
            start, end = starts[index], ends[index]
            if item.period and self.turns[index]:
                around = np.sort((values - start) % item.period) + start
                arcs = np.diff(around, append=around[0] + item.period)
                first, arc = around[arcs.argmax()], arcs.max()
                if arc > _WIDEST_ARC * item.period:
                    words = f"The points cover no {name} from {first:.4g} to {first + arc:.4g}"
                    yield Gap(words, index, (first + arc / 2 - start) % item.period + start)
            elif not self.terms.allow_low_coverage or name in self.asked_for:
                words = (
                    f"The points cover {name} from {values.min():.4g} to {values.max():.4g}, "
                    f"and its range is {start:.4g} to {end:.4g}"
                )
                seen = np.append(values, read[:, index])
                if seen.min() > start + slacks[index]:
                    yield Gap(words, index, start)
                if seen.max() < end - slacks[index]:
                    yield Gap(words, index, end)

    def open_middles(self, references: Floats) -> Iterator[Gap]:
        """The signals with points at their ends alone, as for a zero and a span."""
        for signal, output in self.led.items():
            values = references[:, output]
            middle, span = (values.min() + values.max()) / 2, np.ptp(values)
            if span and (np.abs(values - middle) >= (0.5 - NEAR_AN_END) * span).all():
                words = f"No point lies between the ends of {self._names[signal]}"
                otherwise = "pass --adjust zero-span for a verdict at these points alone"
                yield Gap(words, signal, middle, otherwise)

    def open_conditions(self, inputs: Floats) -> Iterator[Gap]:
        """The conditions with a wide gap. A chamber's wobble at each end would show the fit a
        slope there, from which it would take the bend between them for known."""
        for index in np.flatnonzero(self.domain.conditions[: len(self.domain.model.channels)]):
            levels = np.sort(inputs[:, index].clip(self.low[index], self.high[index]))
            widest = int(np.diff(levels).argmax())
            below, above = levels[widest : widest + 2]
            if above - below > _WIDEST_GAP * self._spans[index]:
                words = f"The points cover no {self._names[index]} from {below:.4g} to {above:.4g}"
                yield Gap(words, int(index), (below + above) / 2, "state less with --range")

    def holds(self, inputs: Floats, true_values: Floats, slack: float = _ON_A_LIMIT) -> Mask:
        margin = slack * (self.domain.high - self.domain.low)
        boxed = ((self.low - margin <= inputs) & (inputs <= self.high + margin)) | self.turns
        inside: Mask = boxed.all(axis=1) & (self._excess(true_values) <= slack)
        return inside

    def probes(self, truth: Truth, points: Floats) -> Floats:
        """Raw inputs all over it, and right on its edges, where the error is often largest."""
        spread = self.domain.spread(self.low, self.high)
        if self.hull is not None and self.is_hull_alone:
            around = np.random.default_rng(1).choice(spread, _HULL_PROBES)
            spread = np.where(self.turns, around, self._blends(truth, self.hull))
        some = points[:: 1 + len(points) // len(spread)]
        inputs = np.vstack([spread, some]).clip(self.low, self.high)
        excess = self._excess(truth(inputs))
        inside = excess <= 0
        if inside.all() or not inside.any():
            return inputs[excess <= _ON_A_LIMIT]
        return np.vstack([inputs[inside], self._edges(truth, inputs, excess)])

    def grown(self, margins: Floats) -> "Scope":
        """Where an output's limit lies among the inputs is itself uncertain, and the model may
        have a kink just past it. So the probes go further than what is stated."""
        domain, signals = self.domain, list(self.led)
        shares = np.zeros(len(self.low))
        shares[signals] = (_STEEPEST * margins / domain.spans)[list(self.led.values())]
        play = shares.clip(max=SAME_PLACE) * (domain.high - domain.low)
        low, high = self.low - play, self.high + play
        low[signals], high[signals] = np.clip([low, high], *domain.reach)[:, signals]
        return replace(
            self, low=low, high=high, least=self.least - margins, most=self.most + margins
        )

    def stated(self, probes: Floats, true_values: Floats, margins: Floats) -> tuple[Interval, ...]:
        """The range as it is printed, from the probes of the grown scope. A signal's own limits
        are left out where its output's say it all."""
        domain, model = self.domain, self.domain.model
        intervals = []
        for index, output in enumerate(model.outputs):
            limits = self.least[index], self.most[index]
            values = true_values[:, index]
            margin = min(margins[index], np.ptp(values) / 2)
            reached = values.min() + margin, values.max() - margin
            low, high = (
                limit if abs(limit - end) <= 2 * _ON_A_LIMIT * domain.spans[index] else end
                for limit, end in zip(limits, reached, strict=True)
            )
            if output.period:
                low, high = _arc(output.period_start, output.period, values, reached)
            intervals.append(Interval(output.name, output.unit, float(low), float(high)))
        inner, grown = probes[self._excess(true_values) < -_ON_A_LIMIT], self.grown(margins)
        for index, item in enumerate(model.channels):
            ends, probed = ((each.low[index], each.high[index]) for each in (self, grown))
            cuts = len(model.inputs) > 1 and np.isin(inner[:, index], probed).any()
            if cuts or index not in self.led:
                intervals.append(Interval(item.name, item.unit, *map(float, ends)))
        return tuple(intervals)

    @property
    def asked_for(self) -> dict[str, tuple[float, float]]:
        return parse_ranges(self.domain.model, self.terms.range)

    @property
    def _names(self) -> list[str]:
        """Of the settings."""
        model = self.domain.model
        return [
            model.outputs[self.led[index]].name if index in self.led else item.name
            for index, item in enumerate(model.inputs)
        ]

    @property
    def _spans(self) -> Floats:
        """Of the settings, over the model's range."""
        return self.settings(self.domain.high - self.domain.low, self.domain.spans)

    def _blends(self, truth: Truth, points: Floats) -> Floats:
        """Raw inputs all over the convex hull of the points' settings, mostly near its faces."""
        rng, distinct = np.random.default_rng(0), np.unique(points, axis=0)
        chosen = rng.integers(len(distinct), size=(_HULL_PROBES, points.shape[1] + 1))
        shares = rng.dirichlet(np.full(chosen.shape[1], 0.5), _HULL_PROBES)
        inputs, wanted = (
            np.einsum("pk,pkd->pd", shares, rows[chosen]) for rows in (distinct, truth(distinct))
        )
        if self.magnitude:
            wanted *= self.magnitude / np.linalg.norm(wanted, axis=1, keepdims=True).clip(1e-30)
        # The sensors are not linear, so Newton's method moves them to the blend of the true values.
        model, moved = self.domain.model, np.flatnonzero(self.domain.carriers)
        steps = np.diag(_ON_A_LIMIT * (self.high - self.low))[moved]
        for _ in range(_NEWTON_STEPS * bool(len(moved))):
            here = steady(model, inputs)
            slopes = np.stack([steady(model, inputs + step) - here for step in steps], axis=2)
            amounts = np.linalg.pinv(slopes) @ (wanted - truth(inputs))[..., None]
            inputs = (inputs + amounts[..., 0] @ steps).clip(self.low, self.high)
        return np.asarray(inputs)

    def _excess(self, true_values: Floats) -> Floats:
        """How far beyond its limits the farthest output is, as a share of its span."""
        beyond = np.maximum(self.least - true_values, true_values - self.most) / self.domain.spans
        excess: Floats = beyond.max(axis=1).clip(-1)
        return excess

    def _edges(self, truth: Truth, inputs: Floats, excess: Floats) -> Floats:
        """Between each near probe outside and the nearest one inside, by false position."""
        where = self.domain.positions(inputs)
        inner, outer = np.flatnonzero(excess <= 0), np.flatnonzero(excess > 0)
        outer = outer[np.argsort(excess[outer])[:_MOST_EDGE_PROBES]]
        inner = inner[nearest(where[outer], where[inner])]
        start, end, below, above = inputs[inner], inputs[outer], excess[inner], excess[outer]
        for _ in range(4):
            middle = start + (below / (below - above))[:, None] * (end - start)
            there = self._excess(truth(middle))
            out = there > 0
            start, below = np.where(out[:, None], start, middle), np.where(out, below, there)
            end, above = np.where(out[:, None], middle, end), np.where(out, there, above)
        found = middle[np.abs(there) <= _ON_A_LIMIT]
        distinct = np.unique(self.domain.fractions(found).round(3), axis=0, return_index=True)[1]
        return np.take(found, distinct, axis=0)


def _box_within(settings: Floats, starts: Floats, ends: Floats) -> tuple[Floats, Floats] | None:
    """The box whose every corner has a point beyond it, if that is nearly all that they span of the
    range from `starts` to `ends`."""
    count, columns = settings.shape
    low, high = settings.min(axis=0), settings.max(axis=0)
    if columns < 2:
        return low, high
    if 2**columns > count:
        return None
    near, far = low.clip(starts, ends), high.clip(starts, ends)
    sides = np.array(list(product((-1, 1), repeat=columns)))
    where = (settings - (near + far) / 2) / np.where(far > near, far - near, high - low)
    corners = settings[[(side * where).min(axis=1).argmax() for side in sides]]
    start = corners.max(axis=0, where=sides < 0, initial=-np.inf)
    end = corners.min(axis=0, where=sides > 0, initial=np.inf)
    fills = np.maximum(start - near, far - end) <= NEAR_AN_END * (high - low)
    return (start, end) if (fills & (start < end)).all() else None


def _arc(
    start: float, period: float, angles: Floats, ends: tuple[float, float]
) -> tuple[float, float]:
    """A whole turn, or the part between `ends`. One that crosses the seam ends past the period."""
    if np.ptp(angles) >= (1 - _PLAY) * period:
        return start, start + period
    turns = (ends[0] - start) // period * period
    return ends[0] - turns, ends[1] - turns
