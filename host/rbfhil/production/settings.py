"""What a bench applies to a model's sensor: true values and conditions, at round levels."""

import math
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import SAME_PLACE, Domain
from rbfhil.calibrate.prescribed import settings_of
from rbfhil.calibrate.ranges import in_units
from rbfhil.calibrate.record import Terms
from rbfhil.calibrate.scope import Scope
from rbfhil.data.names import split_unit, words
from rbfhil.data.table import listed
from rbfhil.errors import InputError
from rbfhil.fitting.places import nearest
from rbfhil.instruments import units
from rbfhil.model import formula
from rbfhil.model.covered import is_covered, over_region
from rbfhil.model.model import Input, Model, Output

STEPS = 20
"""A range has at least this many round levels."""

# As shares of a range: how far an end may move in, and out, to be a round number.
_INWARD, _OUTWARD = 0.01, 0.001
_NEWTON_STEPS, _NEWTON_STEP, _SOLVED = 8, 1e-4, 1e-3  # The last two are shares of a range.
_HEAT = ("temp", "celsius", "fahrenheit", "kelvin", "degc", "degf")
_WARM_PLACES = (["t"], ["ambient"], ["chamber"], ["oven"], ["bath"])


def is_temperature(item: Input | Output) -> bool:
    if kind := units.kind(item.unit or split_unit(item.name)[1]):
        return kind == "temperature"
    name = words(item.name)
    return name in _WARM_PLACES or any(word.startswith(_HEAT) for word in name)


class SettingSpace:
    """A row of settings has the true value of each output, and then each condition. Of a
    logarithmic output it has the logarithm."""

    def __init__(self, model: Model, terms: Terms) -> None:
        if model.classifies:
            raise InputError("the model is a classifier, which has no reading to calibrate")
        if model.horizon:
            raise InputError("the model is a forecast, so no steady point says what it should give")
        self.model, self.domain = model, Domain(model)
        self.scope = Scope.asked(self.domain, terms)
        self.conditions = _conditions(model)
        """Which of the model's channels are set. The others carry the true values."""
        channels = [model.channels[index] for index in np.flatnonzero(self.conditions)]
        self.items: list[Input | Output] = [*model.outputs, *channels]
        self.names = [item.name for item in self.items]
        self.outputs = len(model.outputs)
        self._logged = np.append(ratios.logged_outputs(model), np.zeros(len(channels), bool))
        self.periods = np.array([item.period or 0.0 for item in self.items])
        carriers, led = int(np.sum(~self.conditions)), list(self.scope.led.values())
        self.chosen = np.ones(len(self.items), bool)
        """False for an output that follows from another, since one input carries both."""
        if carriers < self.outputs:
            first = led or list(range(self.outputs))
            self.chosen[: self.outputs] = np.isin(range(self.outputs), first[:carriers])
        for item, is_set in zip(model.channels, self.conditions, strict=True):
            if item.name in self.scope.asked_for and not (is_set or item.period):
                raise InputError(
                    f"--range: each unit gives another {item.name} at a point, so limit "
                    f"{listed(self.names[: self.outputs])} instead"
                )

    @cached_property
    def is_turned(self) -> bool:
        """Whether it senses a vector of one magnitude, as gravity is."""
        centered = np.abs(np.add(*self.ends)) < 0.1 * self.spans
        return bool(self.domain.is_vector and centered[: self.outputs].all())

    @cached_property
    def sample(self) -> Floats:
        """Steady raw inputs all over the range that is asked for."""
        box, count = (self.scope.low, self.scope.high), len(self.conditions)
        rows = over_region(self.model, self.domain.spread(*box), box, depth=0.5)
        rows = np.tile(rows[:, :count], self.model.lags)
        if not (inside := self.holds(rows)).any():
            raise InputError("the model is out of range wherever its inputs are steady")
        return np.compress(inside, rows, axis=0)

    @cached_property
    def _sampled(self) -> Floats:
        return self.at(self.sample)

    @cached_property
    def turns(self) -> Mask:
        """Which settings go all the way round."""
        reached = np.ptp(self._sampled, axis=0)
        limited = any(i.period and i.name in self.scope.asked_for for i in self.model.channels)
        return np.asarray((self.periods > 0) & (reached > 0.9 * self.periods) & (not limited))

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each setting's lowest level and its highest. A whole turn's are the same place."""
        domain, scope, reached = self.domain, self.scope, self._sampled
        lows, highs = reached.min(axis=0), reached.max(axis=0)
        for index, item in enumerate(self.items):
            low, high = lows[index], highs[index]
            if index >= self.outputs:
                column = self.model.column(item.name)
                low, high = scope.low[column], scope.high[column]
            elif index in scope.led.values() or item.name in scope.asked_for:
                low, high = scope.least[index], scope.most[index]
            elif not item.period:
                low, high = max(low, domain.least[index]), min(high, domain.most[index])
            if self.turns[index]:
                low = item.period_start if isinstance(item, Output) else low
                high = low + self.periods[index]
            elif item.name not in scope.asked_for:
                if family := self.model.family:  # Its model has room past what was measured.
                    knots = family.axes[index].knots
                    low, high = max(low, knots[0]), min(high, knots[-1])
                round_end = _round_ratio_end if self._logged[index] else _round_end
                low, high = round_end(low, high - low), round_end(high, low - high)
            lows[index], highs[index] = low, high
        return lows, highs

    @cached_property
    def spans(self) -> Floats:
        """Infinite for a setting that has only one level."""
        low, high = self.ends
        return np.where(high > low, high - low, np.inf)

    def at(self, inputs: Floats) -> Floats:
        """The settings at which a unit that follows the model gives these inputs."""
        held = inputs[:, np.flatnonzero(self.conditions)]
        return np.hstack([self.domain.continued(inputs)[0], held])

    def holds(self, inputs: Floats) -> Mask:
        inside = self.scope.holds(inputs, self.domain.continued(inputs)[0], SAME_PLACE / 4)
        return inside & is_covered(self.model, inputs)

    def inputs_for(self, settings: Floats, start: Floats | None = None) -> tuple[Floats, Mask]:
        """The inverse of `at`, by Newton's method, and the rows for which there is one."""
        domain, lags, chosen = self.domain, self.model.lags, self.chosen[: self.outputs]
        wanted, held = np.split(settings, [self.outputs], axis=1)
        if start is None:
            scale = np.where(self.chosen, self.spans, np.inf)
            start = self.sample[nearest(settings / scale, self._sampled / scale)]
        inputs = start.copy()
        inputs[:, np.tile(self.conditions, lags)] = np.tile(held, lags)

        def miss(rows: Floats) -> Floats:
            apart = formula.difference(self.model, domain.continued(rows)[0], wanted)
            return np.asarray(np.nan_to_num(apart / domain.spans)[:, chosen])

        free = np.tile(~self.conditions, lags) & ~domain.periodic
        steps = np.tile(np.eye(len(self.conditions)), lags)[~self.conditions]
        steps *= domain.steps(_NEWTON_STEP).diagonal()
        for _ in range(_NEWTON_STEPS):
            if np.abs(here := miss(inputs)).max() < _SOLVED**2:
                break
            slopes = np.stack([miss(domain.moved(inputs, step)) - here for step in steps], axis=2)
            inputs = domain.moved(
                inputs, -(np.linalg.pinv(slopes) @ here[..., None])[..., 0] @ steps
            )
            inputs = np.where(free, inputs.clip(*domain.reach), inputs)
        return inputs, np.abs(miss(inputs)).max(axis=1) <= _SOLVED

    def rounded(self, settings: Floats, steps: int = STEPS) -> Floats:
        """To the nearest of at least `steps` levels of each, of which two are its ends."""
        low, high = self.ends
        sizes = np.array([_round_step(span / steps) for span in np.nan_to_num(self.spans)])
        levels = np.rint(settings / sizes) * sizes
        for column in np.flatnonzero(self._logged):
            levels[:, column] = [_round_ratio(each, sizes[column]) for each in settings[:, column]]
        for end, side in (low, 1), (high, -1):
            past = side * (np.where(np.abs(settings - end) < sizes / 2, end, levels) - end)
            levels = np.where((past < sizes / 2) & ~self.turns, end, levels)
        return self.tidied(np.where(high > low, levels, low))

    def tidied(self, settings: Floats) -> Floats:
        """With each angle within its first turn, and no digits that arithmetic left behind."""
        true = formula.wrap(self.model, settings[:, : self.outputs])
        rows = np.hstack([true, settings[:, self.outputs :]])
        rows = np.where(self.turns & (rows >= self.ends[1]), rows - self.periods, rows)
        tidy = np.reshape([float(f"{value:.10g}") + 0.0 for value in rows.flat], rows.shape)
        return np.where(self._logged, rows, tidy)

    def points(self, settings: Floats) -> tuple[dict[str, float], ...]:
        """As a procedure gives them."""
        return tuple(
            {
                item.name: in_units(item, value)[0]
                for item, value in zip(self.items, row, strict=True)
            }
            for row in self.tidied(settings).tolist()
        )


def _conditions(model: Model) -> Mask:
    """Those that a procedure must give, and those that no output can be following."""
    offered, needed = settings_of(model)
    has_angle = any(output.period for output in model.outputs)
    channels, outputs = model.channels, [output.name for output in model.outputs]
    held = np.array([item.name in needed[len(outputs) :] for item in channels])
    for index, item in enumerate(channels):
        is_set = is_temperature(item) or (item.period and not has_angle)
        if is_set and item.name in offered and np.sum(~held) > len(outputs):
            held[index] = True
    carriers = [item.name for item, is_held in zip(channels, held, strict=True) if not is_held]
    # An angle may come as its sine and its cosine.
    if not 1 <= len(carriers) <= len(outputs) + has_angle:
        raise InputError(
            f"{listed(outputs)} does not follow one input: it is not clear which of "
            f"{listed(carriers or [item.name for item in channels])} a bench would set. "
            "Write the procedure's points yourself"
        )
    return held


def _round_step(most: float) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is no more than this."""
    power = 10.0 ** math.floor(math.log10(most) + 1e-9)
    return power * max(digit for digit in (1, 2, 5) if digit * power <= most * (1 + 1e-6))


def _round_ratio(logarithm: float, size: float) -> float:
    """That of a round number, among those whose logarithms are about `size` apart."""
    value = math.exp(logarithm)
    step = _round_step(value * min(2 * size, 1))
    return math.log(ratios.tidy(round(value / step) * step))


def _round_ratio_end(logarithm: float, inward: float) -> float:
    """`_round_end`, in logarithms."""
    end = math.exp(logarithm)
    return math.log(_round_end(end, inward * end))


def _round_end(end: float, inward: float) -> float:
    """The roundest number near an end of a range, whose other end is `inward` from it."""
    if not inward:
        return float(f"{end:.6g}")
    low, high = sorted((end - _OUTWARD * inward, end + _INWARD * inward))
    power = 10.0 ** math.ceil(math.log10(abs(inward)))
    steps = (power / 10**digits / half for digits in range(6) for half in (1, 2))
    near = (step * pick(end / step) for step in steps for pick in (round, math.floor, math.ceil))
    return float(next(value for value in near if low <= value <= high))
