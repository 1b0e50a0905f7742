"""The range for which a verdict holds: what the points enclose of the one that was asked for.

It is laid out in *settings*, which are what a technician applies: the true value in the place of
each signal, and the other inputs as they are. Of a logarithmic output, it has the logarithm.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, Domain
from rbfhil.calibrate.ranges import asked_ranges, refuse_beyond_reach
from rbfhil.calibrate.record import Terms
from rbfhil.errors import InputError
from rbfhil.model.covered import is_covered, over_region
from rbfhil.model.model import Input, Output

NEAR_AN_END = 0.1
"""Points that stop further than this share from an end have not covered the range."""

ON_A_LIMIT = 5e-4
"""As a share of a span: how near a probe must come to a limit to count as lying on it."""
WHOLE_TURN = 0.99
"""This share of a period counts as all of it."""
LEVELS = 9
"""Of each setting, among which a point is suggested."""


@dataclass(frozen=True, eq=False)
class Scope:
    """A box of raw inputs, cut down to where the true outputs lie between `least` and `most`."""

    domain: Domain
    terms: Terms
    asked_for: dict[str, tuple[float, float]]
    """By `--range`."""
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
        model, asked = domain.model, asked_ranges(domain.model, terms.range)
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
        turns = (high - low >= WHOLE_TURN * periods) & (not terms.allow_low_coverage)
        scope = cls(domain, terms, asked, low, high, least, most, led, turns)
        if asked and model.region and scope.covered is None:
            raise InputError(
                f"the model is out of range all over --range {', '.join(terms.range)}, since its "
                "log did not go there. Train it on a log that does"
            )
        return scope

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

    def covers(self, settings: Floats) -> Mask:
        """Whether the model's log covered each of these."""
        domain, signals = self.domain, list(self.led)
        inputs, true = settings.copy(), np.zeros((len(settings), len(domain.spans)))
        inputs[:, signals] = ratios.between(domain.model, domain.low, domain.high, 0.5)[signals]
        true[:, list(self.led.values())] = settings[:, signals]
        inputs, found = domain.inputs_for(inputs, true, np.isin(range(len(self.low)), signals))
        return found & is_covered(domain.model, inputs)

    @cached_property
    def covered(self) -> Floats | None:
        """Settings all over the part that the model's log covered, at even levels where those lie
        in it. None if the model has no region, or if none of that is in the scope."""
        domain, (start, end) = self.domain, self.ends
        if not domain.model.region:
            return None
        box = self.low, self.high
        if not len(inputs := over_region(domain.model, domain.spread(*box), box, depth=0.5)):
            return None
        settings = self.settings(inputs, domain.continued(inputs)[0]).clip(start, end)
        for index in np.flatnonzero(end > start):
            even, step = settings.copy(), (end - start)[index] / (LEVELS - 1)
            even[:, index] = start[index] + step * np.rint((even[:, index] - start[index]) / step)
            settings = np.unique(np.where(self.covers(even)[:, None], even, settings), axis=0)
        return settings[found] if (found := self.covers(settings)).any() else None

    def enclosed(self, inputs: Floats, references: Floats) -> "Scope":
        """From the outermost points on one side to those on the other, and within `--range`.
        Points that fill no box of settings may yet fill one of raw inputs."""
        sizes = np.linalg.norm(references, axis=1)
        is_turned = self.domain.is_vector and np.ptp(sizes) < NEAR_AN_END / 2 * sizes.mean()
        scope = self._enclosed(inputs, references, may_be_box=not is_turned)
        if is_turned:
            return replace(scope, magnitude=float(sizes.mean()))
        if scope.hull is None or self.asked_for.keys() & {self.names[each] for each in self.led}:
            return scope
        free = np.isin(np.arange(len(self.least)), list(self.led.values()))
        least, most = np.where(free, -np.inf, self.least), np.where(free, np.inf, self.most)
        raw = replace(self, led={}, least=least, most=most)._enclosed(inputs, references)
        return raw if raw.hull is None else scope

    def _enclosed(self, inputs: Floats, references: Floats, may_be_box: bool = True) -> "Scope":
        near = np.where(self.domain.periodic, inputs, inputs.clip(*self.domain.reach))
        settings = self.settings(near, references)
        is_asked = np.array([name in self.asked_for for name in self.names])
        settings = np.where(is_asked, settings.clip(*self.ends), settings)
        start, end = settings.min(axis=0), settings.max(axis=0)
        varied = (end - start > SAME_PLACE * self.spans) & ~self.turns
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

    def holds(self, inputs: Floats, true_values: Floats, slack: float = ON_A_LIMIT) -> Mask:
        margin = self.domain.steps(slack).diagonal()
        low, high = self.domain.moved(self.low, -margin), self.domain.moved(self.high, margin)
        boxed = ((low <= inputs) & (inputs <= high)) | self.turns
        inside: Mask = boxed.all(axis=1) & (self.excess(true_values) <= slack)
        return inside

    @property
    def items(self) -> list[Input | Output]:
        """What each setting is."""
        model = self.domain.model
        return [
            model.outputs[self.led[index]] if index in self.led else item
            for index, item in enumerate(model.inputs)
        ]

    @property
    def names(self) -> list[str]:
        return [item.name for item in self.items]

    @property
    def spans(self) -> Floats:
        """Of the settings, over the model's range."""
        return self.settings(self.domain.high - self.domain.low, self.domain.spans)

    def excess(self, true_values: Floats) -> Floats:
        """How far beyond its limits the farthest output is, as a share of its span."""
        beyond = np.maximum(self.least - true_values, true_values - self.most) / self.domain.spans
        excess: Floats = beyond.max(axis=1).clip(-1)
        return excess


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
