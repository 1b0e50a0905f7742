"""The exact reference for a table. Every value is an integer, held wider than the device's."""

from dataclasses import replace

import numpy as np

from rbfhil.arrays import Indices, Mask, Words
from rbfhil.exact.fixed_network import rate_word
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import Levels
from rbfhil.exact.network import ErrorsOf, Learner, Network, Results
from rbfhil.exact.rules import DESCRIPTORS
from rbfhil.exact.rules.descriptor import TableBatch
from rbfhil.exact.rules.guard import guard_table
from rbfhil.exact.table_image import (
    FRACTION_BITS,
    TableAxis,
    TableCircle,
    entry_words,
    read_entries,
    table_words,
)
from rbfhil.model.model import FixedFormats, Model
from rbfhil.words import Integers, Saturation, saturate, to_integers, to_words

_WHOLE = 2**FRACTION_BITS


class TableNetwork(Network):
    def __init__(self, model: Model, formats: FixedFormats) -> None:
        model = replace(model, arithmetic="fixed", fixed=formats)
        self.formats = formats
        self.axes = [TableAxis.of(model, formats, index) for index in range(len(model.inputs))]
        self.circles = [TableCircle.of(model, formats, each) for each in range(len(model.outputs))]
        tables, parameters = table_words(self.axes, self.circles), entry_words(model, formats)
        super().__init__(model, ImageLayout.of(model), None, tables, tables[:0], parameters)

    def to_model(self) -> Model:
        return replace(self.model, **read_entries(self.parameters, self.formats))

    @property
    def rows(self) -> Integers:
        """For each output, its entries and then its bias."""
        return to_integers(self.parameters).reshape(self.layout.outputs, -1)

    def _predict(self, features: Words) -> Results:
        positions, rows = self.positions(features), self.rows
        mixed = _mixed(rows[:, self._corners(positions)[0]], positions % _WHOLE)
        outputs = self._wrapped(saturate(mixed + rows[:, -1:]), features)
        return Results(to_words(outputs.T), self._outside(features, positions).astype(np.uint8))

    def _learn(
        self, learner: Learner, features: Words, targets: Words, errors_of: ErrorsOf | None
    ) -> Results:
        positions, rows, saturation = self.positions(features), self.rows, Saturation()
        batch = TableBatch(rows, learner.rate, *self._corners(positions), saturation)
        update = DESCRIPTORS[learner.rule].table(batch)
        if learner.guarded:
            update = guard_table(update, batch, self._split_state(learner)[1])
        outputs, saturated = np.zeros(targets.shape, np.int64), 0
        for i, (fractions, wanted) in enumerate(
            zip(positions % _WHOLE, to_integers(targets), strict=True)
        ):
            saturation.happened = False
            mixed = _mixed(rows[:, None, batch.corners[i]], fractions[None])
            unwrapped = saturation.each(mixed + rows[:, -1:])
            outputs[i] = self._wrapped(unwrapped, features[i : i + 1])[:, 0]
            plain = saturation.each(wanted - outputs[i]).tolist()
            update(i, list(map(TableCircle.error, self.circles, plain)))
            saturated += saturation.happened
        self.parameters = to_words(rows.ravel())
        status = self._outside(features, positions).astype(np.uint8)
        return Results(to_words(outputs), status, saturated)

    def _trace(self, features: Words) -> list[Words]:
        return [to_words(self.positions(features))]

    def _encode_rate(self, rate: float, what: str) -> int:
        return rate_word(rate, what)

    def _levels(self) -> list[Levels]:
        return [axis.levels for axis in self.axes]

    def positions(self, inputs: Words) -> Integers:
        """(samples, inputs)"""
        return np.column_stack(list(map(TableAxis.positions, self.axes, inputs.T)))

    def _outside(self, inputs: Words, positions: Integers) -> Mask:
        clamped = np.asarray(np.any(list(map(TableAxis.outside, self.axes, inputs.T)), axis=0))
        return self._uncovered(clamped, to_words(positions))

    def _corners(self, positions: Integers) -> tuple[Indices, Integers]:
        """(samples, corners): the cell's entries, with the last input fastest, and their shares."""
        indices, shares = np.zeros((len(positions), 1), np.intp), np.full((1, 1), _WHOLE)
        for axis, position in zip(self.axes, positions.T, strict=True):
            cell, fraction = np.divmod(position[:, None], _WHOLE)
            upper, shape = (shares * fraction) >> FRACTION_BITS, (len(cell), 2 * shares.shape[1])
            sides = [indices * axis.knots + (cell + side) % axis.knots for side in (0, 1)]
            indices = np.stack(sides, axis=2).reshape(shape)
            shares = np.stack([shares - upper, upper], axis=2).reshape(shape)
        return indices, shares

    def _wrapped(self, outputs: Integers, inputs: Words) -> Integers:
        """(outputs, samples), in place."""
        for values, circle in zip(outputs, self.circles, strict=True):
            if circle.period:
                values[:] = circle.wrap(values, self.axes[circle.column], inputs[:, circle.column])
        return outputs


def _mixed(entries: Integers, fractions: Integers) -> Integers:
    """(outputs, samples), from the corners' (outputs, samples, corners)."""
    for fraction in fractions.T[::-1, :, None]:
        lower, upper = entries[..., ::2], entries[..., 1::2]
        entries = lower + (((upper - lower) * fraction) >> FRACTION_BITS)
    return entries[..., 0]
