"""The exact reference for fixed point. Every value is an integer, held wider than the device's."""

from dataclasses import replace

import numpy as np

from rbfhil.arrays import Mask, Words
from rbfhil.errors import InputError
from rbfhil.exact import fixed_image
from rbfhil.exact.exponential import network_bits
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import Levels
from rbfhil.exact.network import ErrorsOf, Learner, Network, Results, Status
from rbfhil.exact.rules import DESCRIPTORS
from rbfhil.exact.rules.descriptor import FixedBatch, FixedUpdate
from rbfhil.exact.rules.guard import guard_fixed
from rbfhil.exact.signal_path import Stages
from rbfhil.model.model import FixedFormats, Model
from rbfhil.words import (
    HIGHEST,
    RATE_BITS,
    Integers,
    Saturation,
    saturate,
    to_integers,
    to_words,
)

_POWERS = np.rint(2 ** (22 - np.arange(129) / 128)).astype(np.int64)
# The device interpolates for each activation. Here every fraction is worked out once.
_FRACTIONAL_POWERS: Integers = (
    ((_POWERS[:-1, None] << 9) + np.diff(_POWERS)[:, None] * np.arange(512)) >> 15
).ravel()


def negative_exp2(t: Integers) -> Integers:
    """2**-t, both with 16 bits after the point."""
    between = _FRACTIONAL_POWERS.take(t & 0xFFFF)
    between >>= t >> 16
    return between


def rate_word(rate: float, what: str) -> int:
    word = int(rate * 2**RATE_BITS + 0.5)
    if not 0 < word <= HIGHEST:
        raise InputError(f"in fixed point the {what} is from 1e-9 to below 2, not {rate:g}")
    return word


class FixedNetwork(Network):
    def __init__(self, model: Model, formats: FixedFormats) -> None:
        model = replace(model, arithmetic="fixed", fixed=formats)
        stages = Stages(model, formats.input_bits) if model.has_signal_path else None
        layout = ImageLayout.of(model, len(stages or ()))
        self.formats = formats
        self._tables = fixed_image.Tables.of(model, formats)
        self._axes = self._tables.axes
        parameters = fixed_image.parameter_words(model, layout, self._axes, formats)
        self._end_slopes = fixed_image.end_slope_table(model, self._axes, formats)
        tables, slopes = self._tables.words(layout), to_words(self._end_slopes.ravel())
        super().__init__(model, layout, stages, tables, slopes, parameters)

    def to_model(self) -> Model:
        bits = network_bits(self.model, self.formats)
        learned = fixed_image.read_parameters(self.parameters, self.layout, self._axes, bits)
        return replace(self.model, **learned)

    def _predict(self, features: Words) -> Results:
        results = self._blank_results(len(features))
        rows, padded = self._rows(), self.layout.padded
        for batch in self._batches(len(features)):
            x = to_integers(features[batch])
            sums = (self._activations(self._places(x)) @ rows[:, :padded].T) >> 16
            outputs = saturate(sums + self._linear_terms(rows, x) + rows[:, padded])
            for terms in self._end_terms(x).swapaxes(0, 1):
                outputs = saturate(outputs + terms)
            results.outputs[batch], results.status[batch] = to_words(outputs), self._outside(x)
        return results

    def _learn(
        self, learner: Learner, features: Words, targets: Words, errors_of: ErrorsOf | None
    ) -> Results:
        results, rows = self._blank_results(len(features)), self._rows()
        padded, saturation, saturated = self.layout.padded, Saturation(), 0
        each = list(enumerate(rows[:, :padded]))
        for batch in self._batches(len(features)):
            x, wanted = to_integers(features[batch]), to_integers(targets[batch]).tolist()
            activations = np.ascontiguousarray(self._activations(self._places(x)))
            update = self._updater(learner, rows, activations, saturation)
            linear, outputs = self._linear_terms(rows, x).tolist(), []
            ends, results.status[batch] = self._end_terms(x).tolist(), self._outside(x)
            for i, p in enumerate(activations):
                saturation.happened = False
                y = [
                    saturation.one((int(weights @ p) >> 16) + linear[i][o] + rows.item(o, padded))
                    for o, weights in each
                ]
                for terms in ends[i]:
                    y = [saturation.one(y[o] + terms[o]) for o, _ in each]
                errors = [saturation.one(wanted[i][o] - y[o]) for o, _ in each]
                if errors_of:
                    own = errors_of(batch.start + i, *to_words(np.array([y, errors])))
                    errors = [] if own is None else to_integers(own).tolist()
                if errors:
                    update(i, errors)
                else:
                    results.status[batch.start + i] = Status.UPDATE_REFUSED
                outputs.append(y)
                saturated += saturation.happened
            results.outputs[batch] = to_words(np.array(outputs))
        self.parameters = to_words(rows.ravel())
        return Results(results.outputs, results.status, saturated)

    def _trace(self, features: Words) -> list[Words]:
        x = to_integers(features)
        places, unused = self._places(x), self.layout.inputs - self.layout.dimensions
        unprojected = [2 * self._scale(x)] if self.layout.directions else []
        parts = [np.zeros(unused, np.int64), 2 * places, self._activations(places), *unprojected]
        return list(map(to_words, parts))

    def _encode_rate(self, rate: float, what: str) -> int:
        return rate_word(rate, what)

    def _updater(
        self, learner: Learner, rows: Integers, activations: Integers, saturation: Saturation
    ) -> FixedUpdate:
        own, guard = self._split_state(learner)
        batch = FixedBatch(self.layout, rows, learner.rate, own, activations, saturation)
        update = DESCRIPTORS[learner.rule].fixed(batch)
        return guard_fixed(update, batch, guard) if learner.guarded else update

    def _rows(self) -> Integers:
        return to_integers(self.parameters).reshape(self.layout.outputs, -1)

    def _outside(self, x: Integers) -> Mask:
        clamped = np.asarray(np.any((x < self._axes.low) | (x > self._axes.high), axis=1))
        return self._uncovered(clamped, to_words(x))

    def _levels(self) -> list[Levels]:
        axes = self._axes
        return list(map(Levels.in_fixed, axes.low.tolist(), axes.high.tolist(), axes.bits.tolist()))

    def _end_terms(self, x: Integers) -> Integers:
        """(samples, features, outputs), for the features that some sample takes past an end."""
        if not self._end_slopes.size:
            return np.zeros((len(x), 0, 0), np.int64)
        beyond = saturate(x - np.clip(x, self._axes.low, self._axes.high))
        past = beyond.any(axis=0)
        beyond, (below, above) = beyond[:, past, None], self._end_slopes[past].transpose(2, 0, 1)
        slopes = np.where(beyond > 0, above, below)
        return saturate((beyond * slopes) >> (32 - (slopes & fixed_image.END_SLOPE_SHIFT)))

    def _scale(self, x: Integers) -> Integers:
        axes = self._axes
        along = (np.clip(x, axes.low, axes.high) - axes.low) << axes.shift
        scaled: Integers = self._tables.origins + ((along * self._tables.gains + 2**31) >> 32)
        return scaled

    def _places(self, x: Integers) -> Integers:
        """What the Gaussians see."""
        scaled, projection = self._scale(x), self._tables.projection
        return (
            (projection[:, 0] + scaled @ projection[:, 1:].T) >> 16 if len(projection) else scaled
        )

    def _activations(self, places: Integers) -> Integers:
        """(samples, padded activations)"""
        tables = self._tables
        squares = np.zeros((self.layout.centers, len(places)), np.int64)
        for values, centers in zip(np.ascontiguousarray(places.T), tables.centers.T, strict=True):
            squares += np.square(values - centers[:, None])
        exponents = (squares * tables.mantissas[:, None]) >> (16 + tables.shifts[:, None])
        return self.layout.pad(negative_exp2(exponents)).T

    def _linear_terms(self, rows: Integers, x: Integers) -> Integers:
        """(samples, outputs)"""
        terms = np.zeros((len(x), len(rows)), np.int64)
        along = saturate(x - self._axes.low)
        for d, slopes in enumerate(rows.T[self.layout.padded + 1 :]):
            terms += saturate((along[:, d, None] * slopes) >> (32 - self._axes.shift[d]))
        return terms
