"""A model's numbers as the words of a fixed-point image, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rbfhil.arrays import Floats, Words
from rbfhil.exact.exponential import LOGARITHM_BITS, network_bits
from rbfhil.exact.float_image import LOG2_E
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.signal_path import Stages, tolerant_inputs
from rbfhil.model import formula
from rbfhil.model.model import FixedFormats, Input, Model
from rbfhil.words import (
    HIGHEST,
    Integers,
    cannot_represent,
    overflows_formats,
    rounded_to_fit,
    shortest,
    to_integers,
    to_words,
)

_HALF_WORD = 2**16 - 1
_BLANK_OUTPUT_BITS = 16
END_SLOPE_SHIFT = 31
"""The bits of an end slope's word that are also its shift."""


@dataclass(frozen=True)
class Axes:
    """How each input's integers relate to its raw and scaled values."""

    bits: Integers
    low: Integers
    high: Integers
    shift: Integers
    """The left shift that makes `high - low` fill a word."""
    start: Floats
    """The scaled value at `low`."""
    reach: Floats
    """The change in scaled value over a full word, after the shift."""

    @classmethod
    def of(cls, inputs: tuple[Input, ...], channel_bits: tuple[int, ...]) -> "Axes":
        bits = np.resize(channel_bits, len(inputs))
        *ends, offset, scale = np.array(
            [(i.min, i.max, i.offset, i.scale) for i in inputs], float
        ).T
        low, high = rounded_to_fit(np.ldexp(ends, bits), "an input's range")
        length = np.frexp(np.maximum(high - low, 1))[1].astype(np.int64)
        start = (np.ldexp(low, -bits) - offset) * scale
        return cls(bits, low, high, 32 - length, start, np.ldexp(scale, length - bits))

    @classmethod
    def of_network(cls, model: Model, input_bits: tuple[int, ...]) -> "Axes":
        """For the features, whose formats follow from those of the raw inputs."""
        bits = Stages(model, input_bits).feature_bits if model.features else input_bits
        return cls.of(tolerant_inputs(model), bits)

    @property
    def fill(self) -> Floats:
        """The part of a full word that the range covers."""
        return ((self.high - self.low) << self.shift) / 2**32

    @property
    def length(self) -> Floats:
        """`reach` without its sign, and zero for an input that never varies."""
        return np.where(self.high > self.low, np.abs(self.reach), 0)


@dataclass(frozen=True)
class Space:
    """The coordinates that the Gaussians see: the inputs, or the directions of a projection.

    Each is counted in scaled units from where every input is at its `low`.
    """

    start: Floats
    sign: Floats
    slopes: Floats
    """(coordinates, inputs): the change over a full word of each input."""
    bottoms: Floats
    tops: Floats
    """The least and the most that each coordinate reaches."""

    @classmethod
    def of(cls, axes: Axes, projection: Floats | None) -> "Space":
        if projection is None:
            start, sign, slopes = axes.start, np.sign(axes.reach), np.diag(axes.length)
        else:
            start, sign = _ordered_sums(projection * axes.start), np.ones(len(projection))
            slopes = projection * (axes.length * np.sign(axes.reach))
        ends = (_ordered_sums(side(slopes, 0) * axes.fill) for side in (np.minimum, np.maximum))
        return cls(start, sign, slopes, *ends)

    def along(self, centers: Floats) -> Floats:
        return (centers - self.start) * self.sign


@dataclass(frozen=True)
class Tables:
    """The constant part of an image, unpacked."""

    axes: Axes
    gains: Integers
    origins: Integers
    projection: Integers
    """For each direction, its origin and then a gain for each input. It may have no rows."""
    centers: Integers
    mantissas: Integers
    shifts: Integers

    @classmethod
    def of(cls, model: Model, formats: FixedFormats) -> "Tables":
        axes = Axes.of_network(model, formats.input_bits)
        space, count = Space.of(axes, model.projection), len(axes.low)
        along = rounded_to_fit(space.along(model.centers) * formats.steps, "a center")
        if model.projection is None:
            gains = rounded_to_fit(axes.length * formats.steps, "an input's scale")
            bottoms, tops = np.zeros(count, np.int64), np.ceil(gains * axes.fill)
        else:
            # Each input fills half a word by itself, and the projection does the scaling.
            gains = np.full(count, _HALF_WORD)
            slopes = rounded_to_fit(space.slopes * formats.steps * 2**16 / _HALF_WORD, "a slope")
            spans = slopes * np.ceil(gains * axes.fill).astype(np.int64)
            bottoms = np.minimum(spans, 0).sum(axis=1) >> 16
            tops = np.ceil(np.maximum(spans, 0).sum(axis=1) / 2**16)
        origins = -np.vstack([along, bottoms]).min(axis=0)
        farthest = np.square(np.maximum(np.abs(along - bottoms), np.abs(tops - along))).sum(axis=1)
        halves = np.concatenate([gains, origins + tops, (origins + along).ravel()])
        if halves.max() > _HALF_WORD or np.any(farthest >= 2**32):
            raise overflows_formats("a distance")
        centers = (origins + along, *_widths(model.sigmas, formats.steps))
        if model.projection is None:
            return cls(axes, gains, origins, np.zeros((0, 1 + count), np.int64), *centers)
        projection = np.column_stack([_with_rounding(origins), slopes])
        return cls(axes, gains, np.zeros(count, np.int64), projection, *centers)

    def words(self, layout: ImageLayout) -> Words:
        axes = self.axes
        gains = self.gains | (axes.shift << 16)
        inputs = np.column_stack([axes.low, axes.high, gains, _with_rounding(self.origins)])
        centers = layout.pad(self.centers)
        coordinates = layout.to_blocks(centers).astype("<u2").view("<u4")
        norms = layout.to_blocks(np.square(centers).sum(axis=1, keepdims=True))
        widths = layout.to_blocks(layout.pad(self.mantissas | (self.shifts << 16))[:, None])
        blocks = np.hstack([norms, coordinates, widths])
        return to_words(np.concatenate([inputs.ravel(), blocks.ravel(), self.projection.ravel()]))


def choose_formats(model: Model) -> FixedFormats:
    """The finest formats in which no distance overflows, and the weights have room to learn."""
    model = replace(model, end_slopes=None)  # They change no bit within the range.
    input_bits = tuple(
        _input_bits([item for item in model.inputs if item.name == channel.name], logged)
        for channel, logged in zip(model.channels, formula.logged_inputs(model), strict=False)
    )
    if model.is_table:
        rows = np.column_stack([model.weights, model.bias])
    else:
        rows = _parameter_rows(model, ImageLayout.of(model), Axes.of_network(model, input_bits))
    periods = [abs(item.period_start) + (item.period or 0) for item in model.outputs]
    lows, highs = formula.output_range(model)
    largest = np.abs(np.column_stack([rows, lows, highs, periods])).max(axis=1)
    output_bits = tuple(
        _bits_for_decades(low, high) if item.logarithmic else _output_bits(size)
        for item, low, high, size in zip(model.outputs, lows, highs, largest, strict=True)
    )
    return FixedFormats(input_bits, output_bits, choose_steps(model, input_bits))


def choose_steps(model: Model, input_bits: tuple[int, ...]) -> float:
    """The most steps in a scaled unit with which no distance overflows. A table has none."""
    if model.is_table:
        return 1.0
    space = Space.of(Axes.of_network(model, input_bits), model.projection)
    along, bottoms, tops = space.along(model.centers), space.bottoms, space.tops
    extent = np.ptp(np.vstack([along, bottoms, tops]), axis=0)
    farthest = np.linalg.norm(np.maximum(np.abs(along - bottoms), np.abs(tops - along)), axis=1)
    longest = max(np.abs(space.slopes).max(), extent.max(), farthest.max(initial=0)) or 1
    # Short of 2**16, to leave room for the rounding of this number and of each coordinate.
    return float(f"{65400 / longest:.4g}")


def parameter_words(model: Model, layout: ImageLayout, axes: Axes, formats: FixedFormats) -> Words:
    rows = np.ldexp(_parameter_rows(model, layout, axes), network_bits(model, formats)[:, None])
    for item, row in zip(model.outputs, rows, strict=True):
        if item.logarithmic and np.abs(row).max() > HIGHEST:
            raise cannot_represent(
                f"a weight of log({item.name}) passes {2 ** (31 - LOGARITHM_BITS)}. "
                "Train it with --arithmetic fixed, or use float32"
            )
    return to_words(rounded_to_fit(rows, "a weight").ravel())


def read_parameters(
    words: Words, layout: ImageLayout, axes: Axes, bits: Integers
) -> dict[str, Any]:
    unit: Floats = np.ldexp(1.0, -bits)[:, None]
    fields = layout.split_rows(to_integers(words).reshape(layout.outputs, -1) * unit)
    weights = shortest(fields["weights"], lambda values: np.rint(values / unit))
    linear, at_low = None, np.zeros(layout.outputs)
    if layout.linear:
        exact = fields["linear"] / axes.reach
        linear = shortest(exact, lambda values: np.rint(values * axes.reach / unit))
        at_low = _linear_at_low(linear, axes)
    bias = shortest(fields["bias"] - at_low, lambda values: np.rint((values + at_low) / unit[:, 0]))
    return {"weights": weights, "bias": bias, "linear": linear}


def end_slope_table(model: Model, axes: Axes, formats: FixedFormats) -> Integers:
    """(features, outputs, 2). Each has a shift of its own, so no format needs room for it."""
    if model.end_slopes is None:
        return np.zeros((0, 0, 2), np.int64)
    return _end_slope_words(model.end_slopes * _counts_per_count(model, axes, formats)).T


def read_end_slopes(words: Words, model: Model, axes: Axes, formats: FixedFormats) -> Floats:
    table = to_integers(words).reshape(-1, len(model.outputs), 2).T
    unit = _counts_per_count(model, axes, formats)
    exact = np.ldexp(table & ~END_SLOPE_SHIFT, (table & END_SLOPE_SHIFT) - 32) / unit
    return shortest(exact, lambda values: _end_slope_words(values * unit))


def _counts_per_count(model: Model, axes: Axes, formats: FixedFormats) -> Floats:
    """(outputs, features): an output's counts for each of a feature's, at a slope of 1."""
    scales = np.array([item.scale for item in model.network_inputs])
    unit: Floats = np.ldexp(scales, network_bits(model, formats)[:, None] - axes.bits)
    return unit


def _end_slope_words(slopes: Floats) -> Integers:
    """A slope beyond 2**29 is cut to that: it saturates the output within a few counts."""
    slopes = np.clip(slopes, -(2.0**29), 2.0**29)
    # The factor carries a slope that would round up to a power of two into the next binade.
    shifts = np.where(np.abs(slopes) < 0.25, 0, np.frexp(slopes * (1 + 2**-26))[1] + 1)
    words: Integers = (np.rint(np.ldexp(slopes, 27 - shifts)).astype(np.int64) << 5) | shifts
    return words


def read_ranges(rows: Words, formats: FixedFormats) -> Floats:
    """Each input's min and max."""
    bits = np.resize(formats.input_bits, len(rows))[:, None]
    exact = np.ldexp(to_integers(rows[:, :2]), -bits)
    return shortest(exact, lambda values: np.rint(np.ldexp(values, bits)))


def read_centers(image: Words, layout: ImageLayout, space: Space, steps: float) -> dict[str, Any]:
    rows, words, projection, _ = layout.split(image)
    origins = (projection[:: 1 + layout.inputs] if layout.directions else rows[:, 3]) >> 16
    blocks = words.reshape(-1, 2 * layout.dimensions + 8)
    coordinates, widths = blocks[:, 4:-4], layout.from_blocks(blocks[:, -4:], 1)[:, 0]
    halves = np.ascontiguousarray(coordinates, "<u4").view("<u2").astype(float)
    along = (layout.from_blocks(halves, layout.dimensions) - origins) / steps
    mantissas, shifts = widths & _HALF_WORD, widths >> 16
    sigmas = np.sqrt(np.ldexp(LOG2_E / mantissas, 31 + shifts.astype(int))) / steps
    centers = space.start + along * space.sign
    # To a hundredth of a step: any coarser, and the formula would stray from what the device has.
    return {
        "centers": shortest(centers, lambda values: np.rint(space.along(values) * steps * 100)),
        "sigmas": np.array([float(f"{sigma:.8g}") for sigma in sigmas]),
    }


def _parameter_rows(model: Model, layout: ImageLayout, axes: Axes) -> Floats:
    """In the outputs' units. The device counts the linear term from each input's `low`."""
    if model.linear is None:
        return layout.join_rows(model.weights, model.bias, None)
    bias = model.bias + _linear_at_low(model.linear, axes)
    return layout.join_rows(model.weights, bias, model.linear * axes.reach)


def _linear_at_low(linear: Floats, axes: Axes) -> Floats:
    return _ordered_sums(linear * axes.start)


def _ordered_sums(terms: Floats) -> Floats:
    """Each row's sum, added in order so that every computer rounds it alike."""
    total: Floats = np.add.accumulate(terms, axis=1)[:, -1]
    return total


def _with_rounding(origins: Integers) -> Integers:
    return (origins << 16) + 2**15


def _widths(sigmas: Floats, steps: float) -> tuple[Integers, Integers]:
    """Mantissas and shifts: a squared distance times mantissa / 2**(32 + shift) is the exponent."""
    coefficients = LOG2_E * 2**31 / np.clip(sigmas * steps, 1, 2.0**31) ** 2
    # The factor carries a mantissa that would round up to 2**16 into the next binade.
    shifts = np.minimum(16 - np.frexp(coefficients * (2**16 / (2**16 - 0.5)))[1], 31)
    if (narrow := np.flatnonzero(shifts < 0)).size:
        raise cannot_represent(
            f"sigmas[{narrow[0]}] is {sigmas[narrow[0]]:g}, and beside the spread of its inputs "
            f"and centers the narrowest width is {np.sqrt(LOG2_E * 2**15) / steps:.3g}"
        )
    return np.rint(np.ldexp(coefficients, shifts)).astype(np.int64), shifts.astype(np.int64)


def _input_bits(lags: list[Input], logged: bool) -> int:
    """Room for 128 times the largest reading, unless a narrow range or a logarithm needs it."""
    low, high = min(item.min for item in lags), max(item.max for item in lags)
    largest = max(-low, high)
    if lags[0].is_count and largest <= 2**31 and high <= HIGHEST:
        return 0
    largest = largest or 1
    wanted = [_bits(largest, 24), _bits(high - low or largest, 20)]
    return min(max(*wanted, _bits(low if logged else largest, 16)), _bits(largest, 30))


def _output_bits(largest: float) -> int:
    return _bits(largest, 28) if largest else _BLANK_OUTPUT_BITS


def _bits_for_decades(low: float, high: float) -> int:
    """Room for 8 times the highest reading, or for twice that if the lowest needs the bits."""
    return max(min(max(_bits(high, 28), _bits(low, 16)), _bits(high, 30)), -200)


def _bits(value: float, length: int) -> int:
    """The bits after the point that make `value` an integer of `length` bits."""
    return min(length - int(np.frexp(value)[1]), 200)
