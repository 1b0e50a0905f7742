"""What lies around the network on a signal path: stages before it, and wrapping after."""

import zlib
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from rbfhil.arrays import Mask, Words, finite_rows
from rbfhil.errors import InputError
from rbfhil.exact.layout import OUTPUT_ROW_WORDS
from rbfhil.model.model import Feature, Input, Model
from rbfhil.model.stages import (
    ROUTINES,
    Chain,
    Filter,
    Function,
    Setting,
    Stage,
    starts_among,
    state_limits,
    steps_of,
)
from rbfhil.words import (
    Integers,
    encode,
    frequency_of,
    phase_of,
    rounded_to_fit,
    to_integers,
    to_words,
)

_LARGEST_WITH_STATE = 1e37  # No difference of two samples overflows float32.
_MOST_COUNTED = 2**32 - 1


@dataclass(frozen=True)
class _Step:
    """One stage. It reads a signal, which is a raw input or an earlier result, and makes one."""

    stage: Stage
    source: int
    setting: Setting

    @property
    def row(self) -> list[int]:
        routine = list(ROUTINES).index(self.stage.routine)
        head = routine | (self.source << 8) | (self.stage.history_words << 16)
        return [head, self.setting.first, self.setting.second, *self.setting.limits]


@dataclass(frozen=True)
class Passage:
    """Rows on their way to the network."""

    taken: Mask
    """The rows that no stage refused. The other fields have these rows alone."""
    signals: Words
    features: Words
    limited: Mask
    unknown: Mask
    """Where a stage does not yet know its result."""
    fresh: Mask
    """Where the history started."""


class Stages:
    """A model's stages in the order that the device runs them. `input_bits` is for fixed point."""

    def __init__(self, model: Model, input_bits: tuple[int, ...] | None) -> None:
        self._model, self._fixed = model, input_bits is not None
        self.signals = [Chain(item.name) for item in model.inputs]
        self._bits: list[int | None] = [*(input_bits or [None] * len(model.inputs))]
        self._steps: list[_Step] = []
        chains = [feature.chain for feature in model.features] or list(self.signals)
        for prefix in steps_of(chains):
            self._add(prefix)
        self._sources = [self.signals.index(chain) for chain in chains]
        settings = [word for step in self._steps for word in step.row[:3]]
        settings += [-1] if model.warm_up else []  # Only then does the history count samples.
        self._signature = (
            zlib.crc32(np.array([*settings, *(input_bits or ())], "<i8").tobytes()) | 1
        )

    def __len__(self) -> int:
        return len(self._steps)

    @property
    def words(self) -> Words:
        rows = [word for step in self._steps for word in step.row]
        return np.array([self._signature, *self._sources, *rows], np.uint32)

    @property
    def history_words(self) -> int:
        words = sum(step.stage.history_words for step in self._steps)
        return words + 1 + bool(self._model.warm_up) if words else 0

    @property
    def feature_bits(self) -> tuple[int, ...]:
        return tuple(self._bits[source] or 0 for source in self._sources)

    @np.errstate(all="ignore")
    def run(self, inputs: Words, starts: Mask, history: Words) -> Passage:
        """Consecutive samples through every stage. `history` changes in place."""
        taken = finite_rows(inputs.view(np.int32 if self._fixed else np.float32).astype(float))
        signals = np.zeros((len(self.signals), len(inputs)), np.uint32)
        signals[: inputs.shape[1]] = inputs.T
        steps = list(enumerate(self._steps, inputs.shape[1]))
        for index, step in steps:
            if isinstance(step.stage, Function):
                taken &= step.stage.accepts(step.setting, signals[step.source])
                x = signals[step.source, taken]
                signals[index, taken] = step.stage.run(step.setting, x, starts[taken], history[:0])
        signals, limited = signals[:, taken], np.zeros(taken.sum(), bool)
        fresh, place = starts_among(starts, taken) if taken.any() else limited, 1
        unknown = limited.copy()
        if len(history) and taken.any():
            fresh[0] |= history[0] != self._signature
            history[0] = self._signature
            for index, step in steps:
                if isinstance(step.stage, Filter):
                    x = self._clamped(np.ascontiguousarray(signals[step.source]), step.setting)
                    own = history[place:][: step.stage.history_words]
                    limited |= x != signals[step.source]
                    unknown |= ~step.stage.knows(step.setting, x, fresh, own)
                    signals[index] = step.stage.run(step.setting, x, fresh, own)
                    place += len(own)
        if len(history) and starts[np.flatnonzero(np.r_[True, taken])[-1] :].any():
            history[0] = 0  # A start at a refused sample waits for the next call.
        features = np.ascontiguousarray(signals[self._sources].T)
        return Passage(taken, signals.T, features, limited, unknown, fresh)

    def counted(self, history: Words) -> int:
        """The samples since the start, for a model that warms up."""
        return int(history[-1]) if history[0] == self._signature else 0

    def _add(self, chain: Chain) -> None:
        source = self.signals.index(Chain(chain.input, chain.stages[:-1]))
        item, stage = self._model.inputs[self._model.column(chain.input)], chain.stages[-1]
        bounds, bits = chain.bounds(item.min, item.max)[-2], self._bits[source]
        limits = np.array(state_limits(*bounds) if stage.keeps_state else (0.0, 0.0))
        if (largest := float(np.abs(limits).max())) > _LARGEST_WITH_STATE:
            raise InputError(f"{chain} takes values too large for a stage with state")
        setting = stage.compile(bits, largest)
        ends = encode(np.array(bounds), bits)
        if isinstance(stage, Function) and not (accepted := stage.accepts(setting, ends)).all():
            end = int(accepted[0])
            raise InputError(
                f"{chain} would refuse the {('low', 'high')[end]} end of its own range, "
                f"{bounds[end]:g}, which is {stage.refuses} "
                f"in {'float32' if bits is None else f'the format Q{bits}'}"
            )
        low, high = encode(limits, bits).tolist()
        self._steps.append(_Step(stage, source, replace(setting, limits=(low, high))))
        self.signals.append(chain)
        self._bits.append(setting.bits)

    def _clamped(self, x: Words, setting: Setting) -> Words:
        kind, limits = np.int32 if self._fixed else np.float32, np.array(setting.limits, np.uint32)
        values, (low, high) = x.view(kind), limits.view(kind)
        return np.where(values < low, limits[0], np.where(values > high, limits[1], x))


def ages(counted: int, starts: Mask, computed: Mask) -> Integers:
    """The samples since the start, ahead of each row and then after the last."""
    totals = np.r_[0, np.cumsum(computed)]
    at_start = np.maximum.accumulate(np.where(np.r_[starts, False], totals, -counted))
    since: Integers = np.minimum(totals - at_start, _MOST_COUNTED)
    return since


def tolerant_inputs(model: Model) -> tuple[Input, ...]:
    """The network's inputs, with room for the stages' rounding at both ends of each range.

    Otherwise the first and last rows of a table could be flagged as out of range.
    """
    if not model.features:
        return model.inputs
    return tuple(map(_with_room, model.network_inputs, model.features))


def _with_room(item: Input, feature: Feature) -> Input:
    if not feature.stages or item.min == item.max:
        return item
    size = max(-item.min, item.max, 0 if feature.stages[0].keeps_state else 1)
    room = (item.max - item.min) * 2**-16 + size * 2**-21
    return msgspec.structs.replace(item, min=item.min - room, max=item.max + room)


@dataclass(frozen=True)
class _Circle:
    """One periodic output."""

    column: int
    turns: int
    """Zero if it follows no input."""
    input_frequency: tuple[int, int]
    frequency: tuple[int, int]
    period: int
    start: int

    @property
    def row(self) -> list[int]:
        head = self.column | ((self.turns % 2**16) << 16)
        return [head, *self.input_frequency, *self.frequency, self.period, self.start]


class Wrapping:
    """The periodic outputs of a compiled model. Angles add as phases, which wrap by themselves."""

    def __init__(self, model: Model) -> None:
        self._fixed, self._outputs = model.fixed is not None, len(model.outputs)
        self._circles = {
            index: _circle(model, index) for index, item in enumerate(model.outputs) if item.period
        }

    @property
    def rows(self) -> Words:
        rows = np.zeros((self._outputs, OUTPUT_ROW_WORDS), np.uint32)
        for index, circle in self._circles.items():
            rows[index] = circle.row
        return rows

    def wrap(self, inputs: Words, outputs: Words) -> Words:
        """The outputs, for rows of raw inputs and of what the network gave."""
        wrapped = outputs.copy()
        for index, circle in self._circles.items():
            start = np.array([circle.start], np.uint32)
            followed = phase_of(inputs[:, circle.column], *circle.input_frequency, self._fixed)
            own = self._phase(circle, outputs[:, index]) - self._phase(circle, start)
            arc = self._arc(circle, (own + circle.turns * followed) % 2**32)
            if self._fixed:
                wrapped[:, index] = start + arc
            else:
                wrapped[:, index] = (start.view(np.float32) + arc.view(np.float32)).view(np.uint32)
        return wrapped

    def errors(self, outputs: Words, targets: Words, plain: Words) -> Words:
        """One sample's `plain` errors, with the short way round for each periodic output."""
        errors = plain.copy()
        for index, circle in self._circles.items():
            if self._fixed or np.isfinite(targets.view(np.float32)[index]):
                target, output = self._phase(circle, np.array([targets[index], outputs[index]]))
                errors[index] = self._arc(circle, to_integers(to_words(np.r_[target - output])))[0]
        return errors

    def _phase(self, circle: _Circle, values: Words) -> Integers:
        return phase_of(values, *circle.frequency, self._fixed)

    def _arc(self, circle: _Circle, phases: Integers) -> Words:
        if self._fixed:
            return to_words((phases * circle.period) >> 32)
        turns = (phases >> 8).astype(np.float32) * np.float32(2**-24)
        return (turns * np.uint32(circle.period).view(np.float32)).view(np.uint32)


def _circle(model: Model, index: int) -> _Circle:
    output, formats = model.outputs[index], model.fixed
    period, bits = output.period or 0, formats.output_bits[index] if formats else None
    numbers = np.array([period, output.period_start, output.period_start + period])
    if bits is not None:
        rounded_to_fit(np.ldexp(numbers, bits), "an output's period")
    column, turns, input_frequency = 0, 0, (0, 0)
    if output.follows is not None:
        column, turns = model.column(output.follows), output.turns
        input_bits = formats.input_bits[column] if formats else None
        input_frequency = frequency_of(model.inputs[column].period or 0, input_bits)
    period_word, start_word = encode(numbers[:2] + 0.0, bits).tolist()
    frequency = frequency_of(period, bits)
    return _Circle(column, turns, input_frequency, frequency, period_word, start_word)
