"""What every exact reference offers: a model as the device holds it and computes with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Bytes, Floats, Mask, Words
from rbfhil.errors import InputError
from rbfhil.exact.exponential import Exponentials, network_bits
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import CompiledMap, Levels
from rbfhil.exact.rules import DESCRIPTORS
from rbfhil.exact.rules.descriptor import Descriptor
from rbfhil.exact.rules.guard import GUARDED, guard_words, number_in, size_for
from rbfhil.exact.signal_path import Passage, Stages, Wrapping, ages
from rbfhil.model.formula import as_starts
from rbfhil.model.model import Model
from rbfhil.words import decode, encode

Rule = str
RULES: tuple[Rule, ...] = tuple(DESCRIPTORS)

_SPOILED = 0xFFFFFFFF

Sizes = float | str | Sequence[float | str]
"""One for all outputs or one for each: in its unit, or such as "2%" if it is logarithmic."""

ErrorsOf = Callable[[int, Words, Words], Words | None]
"""Gives a sample's errors from its index, the network's outputs and their plain errors. None
refuses the update."""


class Status(IntEnum):
    """What became of one sample."""

    OK = 0
    OUT_OF_RANGE = 1
    """Computed and learned, outside the inputs' box or the region, warming up, or saturated."""
    BAD_SAMPLE = 2
    """An input or the result is not finite, or a stage refused it. The outputs are zero."""
    UPDATE_REFUSED = 3
    """The outputs stand, but the target or the update was not finite, and nothing is learned."""


@dataclass(frozen=True, eq=False)
class Learning:
    """How a model is to learn online. docs/reference/learning.md explains each setting."""

    rule: Rule = "nlms"
    rate: float | None = None
    """The step size, or for `rls` the forgetting factor. None takes the rule's default."""
    covariance: Floats | None = None
    """For `rls`: the prior over one output's weights, bias and linear terms, in that order.

    It is in multiples of the targets' noise variance, and may be singular.
    """
    leak: float = 0
    """The share of all that has been learned which each update gives back, from 0 to 1."""
    dead_zone: Sizes = 0
    """Errors up to this size teach nothing."""
    largest_correction: Sizes | None = None
    """How far learning may take each output from the model that it began with."""

    @property
    def descriptor(self) -> Descriptor:
        if self.rule not in DESCRIPTORS:
            raise InputError(f"the rule must be one of {', '.join(RULES)}, not {self.rule!r}")
        return DESCRIPTORS[self.rule]

    @property
    def is_guarded(self) -> bool:
        has_zone = any(number_in(size) != 0 for size in np.ravel(np.array(self.dead_zone, object)))
        return bool(self.leak or has_zone or self.largest_correction is not None)

    def checked_rate(self) -> float:
        """The rate or its default, if the rule can take it."""
        rule = self.descriptor
        rate = rule.default_rate if self.rate is None else self.rate
        if not rule.rates[0] <= rate <= rule.rates[1]:
            raise InputError(f"the rate of {rule.name} {rule.rates_in_words}, not {rate:g}")
        return rate


@dataclass(eq=False)
class Learner:
    """A `Learning` as the device holds it; `rbf_learner` in rbf.h."""

    rule: Rule
    rate: int
    """One word."""
    state: Words
    """The rule's own, which learning changes, and then the guard's if there is one."""
    guarded: bool = False

    @property
    def number(self) -> int:
        """Its `rbf_rule`."""
        return RULES.index(self.rule) + (GUARDED if self.guarded else 0)


@dataclass(frozen=True, eq=False)
class Results:
    """One row per sample. Under learning, the outputs are those before the sample's update."""

    outputs: Words
    status: Bytes
    saturated: int = 0
    """The updates in which fixed point cut a value short. Only the reference counts them."""


class Network(ABC):
    """One model in one arithmetic. Samples are rows of words, as they cross the link.

    Stages with state carry on from one call to the next, unless `starts` says otherwise.
    """

    model: Model
    """The model that this was made from, before any learning, with this arithmetic and formats."""
    parameters: Words
    """The words that learning changes: the end of the image. They may be assigned."""
    history: Words
    """The state of the stages; empty if they have none. It may be assigned."""

    def __init__(
        self,
        model: Model,
        layout: ImageLayout,
        stages: Stages | None,
        tables: Words,
        end_slopes: Words,
        parameters: Words,
    ) -> None:
        self.model = model
        self.layout = layout
        self.parameters = parameters
        self.history = np.zeros(0 if stages is None else stages.history_words, np.uint32)
        self._stages, self._exponentials = stages, Exponentials(model)
        formats = model.fixed
        self._input_bits = np.resize(formats.input_bits, len(model.inputs)) if formats else None
        self._output_bits = np.array(formats.output_bits) if formats else None
        path = [] if stages is None else [stages.words]
        if layout.has_output_rows and layout.has_signal_path:
            path.append(self._exponentials.mark(self._wrapping.rows).ravel())
        levels = self._levels() if model.region else []
        self.maps = [CompiledMap(each, levels, fixed=bool(formats)) for each in model.region]
        head = np.array([len(self.maps) | (bool(len(end_slopes)) << 16), model.warm_up], np.uint32)
        range_part = [head, end_slopes, *(each.words for each in self.maps)]
        self._constants = np.concatenate(
            [layout.header, tables, *path, *(range_part if layout.range_words else [])]
        )

    @cached_property
    def _wrapping(self) -> Wrapping:
        return Wrapping(self.model)

    @property
    def image(self) -> Words:
        """What `rbf_any_open` takes, with the present parameters."""
        return np.concatenate([self._constants, self.parameters])

    @property
    def work_words(self) -> int:
        """The scratch that the device needs; `work_words` in rbf.h."""
        return self.layout.work_words

    @property
    def history_words(self) -> int:
        """What `rbf_step` keeps between samples: the stages' state, or a time series' window."""
        return 1 + len(self.model.inputs) if self.model.lags > 1 else len(self.history)

    @abstractmethod
    def to_model(self) -> Model:
        """The model with the present parameters. It compiles to the same image."""

    def encode_inputs(self, inputs: Floats) -> Words:
        """Raw inputs as words. Fixed point saturates, and has no word for NaN."""
        return encode(inputs, self._input_bits)

    def encode_targets(self, targets: Floats) -> Words:
        return encode(targets, self._output_bits)

    def decode_inputs(self, inputs: Words) -> Floats:
        return decode(inputs, self._input_bits)

    def decode_outputs(self, outputs: Words) -> Floats:
        return decode(outputs, self._output_bits)

    def decode(self, words: Words) -> Floats:
        """Words of a trace or of the parameters as the plain floats or integers that they are."""
        return decode(words, 0 if self.model.fixed else None)

    def predict(self, inputs: Words, starts: ArrayLike | None = None) -> Results:
        if self._stages is None:
            return self._predict(inputs)
        passage = self._pass(self._stages, inputs, starts)
        return self._finish(inputs, passage, self._predict(passage.features))

    def warming_up(
        self, history: Words | None, inputs: Words, starts: Mask, results: Results
    ) -> Mask:
        """Which of the rows that gave `results`, from this history on, follow a start too soon."""
        computed = results.status != Status.BAD_SAMPLE
        if self._stages is None or not (self.model.warm_up or self.model.needs_travel):
            return np.zeros(len(computed), bool)
        history = np.zeros_like(self.history) if history is None else history.copy()
        early = ages(self._stages.counted(history), starts, computed)[:-1] < self.model.warm_up
        if self.model.needs_travel:
            passage = self._stages.run(inputs, starts, history)
            early[passage.taken] |= passage.unknown
        return np.asarray(computed & early)

    def steady_in_range(self, inputs: Words) -> Mask:
        """Whether each row is in range as a steady state, which a device takes for a restart."""
        if self._stages is None:
            return np.asarray(self._predict(inputs).status == Status.OK)
        passage = self._stages.run(inputs, np.ones(len(inputs), bool), self.history.copy())
        inside, inner = passage.taken.copy(), self._predict(passage.features)
        flagged = passage.limited | self._exponentials.apply(inner.outputs)[1]
        inside[inside] = (inner.status == Status.OK) & ~flagged
        return inside

    def learner(self, learning: Learning) -> Learner:
        """Raises InputError for a rule or a setting that this arithmetic can't use."""
        rule, arithmetic = learning.descriptor, self.model.arithmetic
        if arithmetic not in rule.arithmetics:
            others = " or ".join(n for n in RULES if arithmetic in DESCRIPTORS[n].arithmetics)
            raise InputError(
                f"a table does not learn by {rule.name}: use {others}"
                if self.model.is_table
                else f"{rule.name} needs {rule.arithmetics[0]}: in this model's arithmetic, "
                f"learn by {others}"
            )
        rate = self._encode_rate(learning.checked_rate(), "rate")
        state = rule.start(self.layout, learning.covariance)
        if learning.is_guarded:
            state = np.concatenate([state, self._guard(learning)])
        return Learner(rule.name, rate, state, learning.is_guarded)

    def learn(
        self, learner: Learner, inputs: Words, targets: Words, starts: ArrayLike | None = None
    ) -> Results:
        """Predict, then learn, each row in order."""
        self.parameters, learner.state = self.parameters.copy(), learner.state.copy()
        if self._stages is None:
            return self._learn(learner, inputs, targets, None)
        passage = self._pass(self._stages, inputs, starts)
        raw, wanted = inputs[passage.taken], targets[passage.taken]

        def errors_of(row: int, outputs: Words, errors: Words) -> Words | None:
            wrapped = self._wrapping.wrap(raw[row : row + 1], outputs[None])
            given = self._exponentials.apply(wrapped)[0][0]
            errors = self._wrapping.errors(given, wanted[row], errors)
            return self._exponentials.errors(given, wanted[row], errors)

        plain = wanted.copy()
        plain[:, self._exponentials.columns] = 0  # Or an unused error could count as saturated.
        own = errors_of if self.layout.has_output_rows else None
        return self._finish(inputs, passage, self._learn(learner, passage.features, plain, own))

    def trace(self, sample: Words) -> Words:
        """The scratch that predicting this sample next would leave: all `work_words` of it."""
        features, around = sample.reshape(1, -1), []
        if self._stages is not None:
            passage = self._stages.run(features, np.zeros(1, bool), self.history.copy())
            features, around = passage.features, [passage.features, passage.signals]
        if not len(features) or self._predict(features).status[0] == Status.BAD_SAMPLE:
            return np.full(self.work_words, _SPOILED, np.uint32)
        parts = [*self._trace(features), *around]
        return np.concatenate([part.ravel() for part in parts])

    def parts_of_trace(self, work: Words) -> dict[str, Words]:
        """A trace, or the device's scratch, in the order in which it is computed.

        First each stage's result, under a name such as "log(ohms)". Then "scaling", "projection"
        if there is one, and "activation".
        """
        layout, parts = self.layout, {}
        if self._stages is not None:
            signals = work[-len(self._stages.signals) :, None]
            parts = dict(zip(map(str, self._stages.signals), signals, strict=True))
            parts = {name: parts[name] for name in list(parts)[layout.channels :]}
        start = layout.scaled_words
        if layout.directions:
            parts["scaling"] = work[start + layout.padded :][: layout.inputs]
        parts["projection" if layout.directions else "scaling"] = work[:start]
        return parts | {"activation": work[start:][: layout.activations]}

    @abstractmethod
    def _predict(self, features: Words) -> Results: ...

    @abstractmethod
    def _learn(
        self, learner: Learner, features: Words, targets: Words, errors_of: ErrorsOf | None
    ) -> Results: ...

    @abstractmethod
    def _trace(self, features: Words) -> list[Words]: ...

    @abstractmethod
    def _encode_rate(self, rate: float, what: str) -> int: ...

    @abstractmethod
    def _levels(self) -> list[Levels]: ...

    def _uncovered(self, outside: Mask, values: Words) -> Mask:
        """The rows that lie `outside` the box, and those that some map leaves out."""
        inside = ~outside
        for each in self.maps:
            inside[inside] = each.covers(values[inside])
        return ~inside

    def _pass(self, stages: Stages, inputs: Words, starts: ArrayLike | None) -> Passage:
        self.history = self.history.copy()
        return stages.run(inputs, as_starts(starts, len(inputs)), self.history)

    def _finish(self, inputs: Words, passage: Passage, inner: Results) -> Results:
        wrapped = self._wrapping.wrap(inputs[passage.taken], inner.outputs)
        outputs, saturated = self._exponentials.apply(wrapped)
        outputs[inner.status == Status.BAD_SAMPLE] = 0
        results = self._blank_results(len(inputs))
        results.status[:] = Status.BAD_SAMPLE
        results.outputs[passage.taken] = outputs
        flagged = passage.limited | passage.unknown | saturated
        if self.model.warm_up:
            since = ages(int(self.history[-1]), passage.fresh, inner.status != Status.BAD_SAMPLE)
            flagged, self.history[-1] = flagged | (since[:-1] < self.model.warm_up), since[-1]
        results.status[passage.taken] = np.maximum(inner.status, flagged)
        return Results(results.outputs, results.status, inner.saturated)

    def _guard(self, learning: Learning) -> Words:
        if not 0 <= learning.leak <= 1:
            raise InputError(f"the leak is a share from 0 to 1, not {learning.leak:g}")
        bound = np.inf if learning.largest_correction is None else learning.largest_correction
        zones = self._for_each_output(learning.dead_zone, "dead zone")
        bounds = self._for_each_output(bound, "largest correction")
        if not bounds.all():
            raise InputError("the largest correction must be above zero in the output's format")
        leak = self._encode_rate(learning.leak, "leak") if learning.leak else 0
        return np.concatenate([np.array([leak], np.uint32), zones, bounds, self.parameters])

    def _for_each_output(self, sizes: Sizes, what: str) -> Words:
        model, given = self.model, np.ravel(np.array(sizes, object))
        values = np.array([np.nan])
        if len(given) in (1, len(model.outputs)):
            pairs = zip(np.resize(given, len(model.outputs)), model.outputs, strict=True)
            values = np.array([size_for(output, size, what) for size, output in pairs])
        if not np.all(values >= 0):
            raise InputError(
                f"the {what} is a number from zero up, "
                f"or one for each of the {len(model.outputs)} output(s)"
            )
        return encode(np.abs(values), network_bits(model, model.fixed) if model.fixed else None)

    def _split_state(self, learner: Learner) -> tuple[Words, Words]:
        """Views of the rule's own state, and of the guard's."""
        size = guard_words(self.layout.outputs, len(self.parameters)) if learner.guarded else 0
        end = len(learner.state) - size
        return learner.state[:end], learner.state[end:]

    def _blank_results(self, count: int) -> Results:
        return Results(np.zeros((count, self.layout.outputs), np.uint32), np.zeros(count, np.uint8))

    def _batches(self, count: int) -> list[slice]:
        """Rows in batches whose activations stay in the processor's cache."""
        size = max(16, 65536 // self.layout.work_words)
        return [slice(start, start + size) for start in range(0, count, size)]
