"""A dead zone, a bound and a leak around any rule. They measure from the anchor: the parameters
that learning began with."""

import math
from collections.abc import Sequence

import numpy as np

from rbfhil.arrays import Words
from rbfhil.errors import InputError
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.rules.descriptor import (
    FixedBatch,
    FixedUpdate,
    FloatBatch,
    FloatUpdate,
    TableBatch,
)
from rbfhil.model.model import Output
from rbfhil.words import SMALLEST_WEIGHT, Integers, times_rate, to_integers

GUARDED = 0x80
"""Added to a rule's number. The guard's words then follow the rule's own state."""


def guard_words(outputs: int, parameter_words: int) -> int:
    """The leak, each output's dead zone, each output's bound, and the anchor."""
    return 1 + 2 * outputs + parameter_words


def anchor_words(layout: ImageLayout) -> int:
    """What learning in service appends to a record: a guard, a count of saves and a mark."""
    return guard_words(layout.outputs, layout.outputs * layout.row_words) + 2


def number_in(size: float | str) -> float:
    """Of a dead zone or a bound, which may be a percentage. NaN if it has none."""
    try:
        return float(size.removesuffix("%rdg").removesuffix("%") if isinstance(size, str) else size)
    except ValueError:
        return math.nan


def size_for(output: Output, size: float | str, what: str) -> float:
    """A dead zone or a bound as the network sees it.

    A logarithmic output takes only a percentage, so that 5 ppm is never read as a factor of 148.
    """
    number, percent = number_in(size), "%" in str(size)
    if not 0 < number < math.inf:
        return number
    if percent and not output.logarithmic:
        raise InputError(f"{output.name} is not logarithmic: give its {what} as a plain number")
    if output.logarithmic and not percent:
        raise InputError(
            f"{output.name} is logarithmic, so it learns by ratios: give its {what} "
            "in percent of the reading, such as 2%"
        )
    return math.log1p(number / 100) if percent else number


def _ends(outputs: int) -> Sequence[int]:
    return 1, 1 + outputs, 1 + 2 * outputs


def guard_float32(update: FloatUpdate, batch: FloatBatch, guard: Words) -> FloatUpdate:
    rows, layout = batch.rows, batch.layout
    leak, zones, bounds, anchor = np.split(guard.view(np.float32), _ends(layout.outputs))
    anchor = anchor.reshape(rows.shape)
    lowest, highest = anchor - bounds[:, None], anchor + bounds[:, None]
    ones = np.ones((len(batch.activations), 1), np.float32)
    regressors = np.hstack([batch.activations, ones, batch.unclamped])[:, : layout.row_words]

    def guarded(sample: int, each_error: list[np.float32]) -> bool:
        errors = np.array(each_error)
        corrections = np.add.accumulate((rows - anchor) * regressors[sample], axis=1)[:, -1]
        if not (np.isfinite(errors).all() and np.isfinite(corrections).all()):
            return False
        if np.all(np.abs(errors) < zones):
            return True
        beyond = errors - np.clip(errors, -zones, zones)
        if not update(sample, list(np.clip(beyond, -bounds - corrections, bounds - corrections))):
            return False
        held = np.clip(rows, lowest, highest)
        held -= leak * (held - anchor)
        changed = np.isfinite(held) & (held != rows)
        held[np.abs(held) < SMALLEST_WEIGHT] = 0
        rows[changed] = held[changed]
        return True

    return guarded


def guard_fixed(update: FixedUpdate, batch: FixedBatch, guard: Words) -> FixedUpdate:
    rows, padded = batch.rows, batch.layout.padded
    leak, zones, bounds, anchor = np.split(to_integers(guard), _ends(batch.layout.outputs))
    anchor = anchor.reshape(rows.shape)

    def guarded(sample: int, each_error: list[int]) -> None:
        errors, moved = np.array(each_error), rows - anchor
        if np.all(np.abs(errors) < zones):
            return
        corrections = ((moved[:, :padded] @ batch.activations[sample]) >> 16) + moved[:, padded]
        update(sample, batch.saturation.each(_allowed(errors, zones, bounds, corrections)).tolist())
        rows[:] = _held(rows, anchor, bounds, leak)

    return guarded


def guard_table(update: FixedUpdate, batch: TableBatch, guard: Words) -> FixedUpdate:
    """It holds only the bias and the entries that have a share in the sample. So an update costs
    the same in any table, and an entry leaks only while it is taught."""
    rows = batch.rows
    leak, zones, bounds, anchor = np.split(to_integers(guard), _ends(len(rows)))
    anchor = anchor.reshape(rows.shape)

    def guarded(sample: int, each_error: list[int]) -> None:
        errors, shares = np.array(each_error), batch.shares[sample]
        if np.all(np.abs(errors) < zones):
            return
        own = np.append(batch.corners[sample][shares > 0], -1)
        moved = rows[:, own] - anchor[:, own]
        corrections = ((moved[:, :-1] @ shares[shares > 0]) >> 16) + moved[:, -1]
        update(sample, batch.saturation.each(_allowed(errors, zones, bounds, corrections)).tolist())
        rows[:, own] = _held(rows[:, own], anchor[:, own], bounds, leak)

    return guarded


def _allowed(errors: Integers, zones: Integers, bounds: Integers, moved: Integers) -> Integers:
    return np.clip(errors - np.clip(errors, -zones, zones), -bounds - moved, bounds - moved)


def _held(rows: Integers, anchor: Integers, bounds: Integers, leak: Integers) -> Integers:
    moved = np.clip(rows - anchor, -bounds[:, None], bounds[:, None])
    held: Integers = anchor + moved - times_rate(moved, int(leak[0]))
    return held
