"""Lookup tables as an engineer writes them: a shift finds the cell, and one branch clamps it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from benchmarks.accuracy.tasks import Task
from benchmarks.budget.integer_rival import (
    IntegerRival,
    as_words,
    bits_to_fill,
    c_source,
    is_count,
    wrapped,
)
from benchmarks.budget.small_tasks import AngleTask
from rbfhil.arrays import Floats
from rbfhil.words import Integers

FAMILY = "Hand-written table"
MOST_HALVINGS = {1: 12, 2: 6}
"""Of an input's range, by the number of inputs."""
MOST_OCTAVE_HALVINGS = 5
REPEATS = (1, 6, 12, 72)
"""In a turn. Whoever knows the motor tabulates one period of its ripple, for the same cycles."""
SMOOTHINGS = np.logspace(-12, -2, 11)
FOLDS = 5
# The fractions share 16 bits and an entry takes 15, so that no product needs a shift.
_FRACTION_BITS, _ENTRY_BITS = 16, 15
_ANGLE_BITS = 17  # Of a turn's word. The multiplier that wraps it gets the rest.


@dataclass(frozen=True)
class Axis:
    """A position is a cell's number, with `fraction` bits after the point."""

    bits: int
    """Of the input's word."""
    dropped: int
    """The word's low bits that the position has no room for."""
    fraction: int
    first: int
    cells: int
    multiplier: int = 0
    """For an angle: it takes the table's period to 2**32, where it wraps."""
    repeats: int = 1
    by_octaves: bool = False
    """For an input that spans decades: its leading zeros find the octave, and a shift the cell."""

    @property
    def ends(self) -> tuple[int, int]:
        return self.first << self.fraction, ((self.first + self.cells) << self.fraction) - 1

    def position(self, words: Integers) -> Integers:
        """Before the clamp, of an input that is no angle."""
        if not self.by_octaves:
            return words >> self.dropped
        words = np.maximum(words, 1)
        zeros = 32 - np.frexp(words)[1].astype(np.int64)
        return (words << zeros >> self.dropped) - (zeros << (31 - self.dropped))

    def located(self, words: Integers) -> tuple[Integers, Integers]:
        """The cell from 0, and the fraction."""
        if self.multiplier:
            position = (words * self.multiplier % 2**32) >> self.dropped
        else:
            position = np.clip(self.position(words), *self.ends)
        return (position >> self.fraction) - self.first, position % 2**self.fraction

    def statements(self, d: int) -> list[str]:
        """They give input d's position `pd` and cell `id`."""
        word = f"(x[{d}] * factor({self.multiplier}u))" if self.multiplier else f"x[{d}]"
        found = [f"int32_t p{d} = {word} >> {self.dropped};"]
        if self.by_octaves:
            found = [
                f"uint32_t word = x[{d}] > 0 ? x[{d}] : 1, zeros = __builtin_clz(word);",
                f"int32_t p{d} = (word << zeros >> {self.dropped})",
                f"    - (zeros << {31 - self.dropped});",
            ]
        found.append(f"uint32_t i{d} = (p{d} >> {self.fraction}) - ({self.first});")
        low, high = self.ends
        clamp = [
            f"if (__builtin_expect(i{d} >= {self.cells}u, 0)) {{",
            '    __asm__ volatile("");  /* Or GCC makes every call pay for this path. */',
            f"    if ((int32_t)i{d} < 0) {{ p{d} = {low}; i{d} = 0; }}",
            f"    else {{ p{d} = {high}; i{d} = {self.cells - 1}; }}",
            "}",
        ]
        return found if self.multiplier else found + clamp


def hand_tables(task: Task) -> Iterator[IntegerRival]:
    """Each kind from the smallest to the largest."""
    grids = sorted(_grids(task), key=lambda axes: prod(axis.cells + 1 for axis in axes))
    # The last two rows are beyond the table, to check its clamp.
    inputs, span = task.training[:, :-1], np.ptp(task.training[:, :-1], axis=0)
    rows = np.vstack([task.test[:, :-1], inputs.min(0) - 3 * span, inputs.max(0) + 3 * span])
    for axes in grids:
        knots, samples = _fitted(task, axes), _samples(axes, rows)
        corners = _corners(axes, samples)
        size = " by ".join(str(axis.cells + 1) for axis in axes) + " knots"
        size += f" {axes[0].repeats} times a turn" if axes[0].repeats > 1 else ""
        for kind, width in (("8-bit", 8), ("16-bit", 16), ("32-bit slopes", 32)):
            entries, bits, base = _rounded(knots, width)
            words = wrapped(corners @ (entries.ravel() + base))
            bits += sum(axis.fraction for axis in axes)
            source = _slopes(axes, entries) if width == 32 else _knots(axes, entries, width, base)
            outputs = np.ldexp(words[: len(task.test)], -bits)
            kind += ", by octaves" if axes[0].by_octaves else ""
            name = f"{size}, {kind}"
            yield IntegerRival(FAMILY, kind, name, source, samples, words, outputs)


def _grids(task: Task) -> Iterator[tuple[Axis, ...]]:
    columns = task.training[:, :-1].T
    halvings = range(MOST_HALVINGS[len(columns)] + 1)
    if isinstance(task, AngleTask):
        bits = bits_to_fill(task.period, _ANGLE_BITS)
        for repeats, halved in product(REPEATS, halvings[2:]):
            multiplier = round(repeats * 2.0 ** (32 - bits) / task.period)
            dropped = 32 - halved - _FRACTION_BITS
            yield (Axis(bits, dropped, _FRACTION_BITS, 0, 2**halved, multiplier, repeats),)
        return
    fraction = _FRACTION_BITS // len(columns)
    choices = [dict.fromkeys(_axis(each, n, fraction) for n in halvings) for each in columns]
    yield from product(*choices)
    if len(columns) == 1 and 0 < 10 * columns.min() < columns.max():
        yield from ((_octaves(columns[0], halved),) for halved in range(MOST_OCTAVE_HALVINGS + 1))


def _axis(readings: Floats, halvings: int, fraction: int) -> Axis:
    """Knots at multiples of their spacing, so that the fraction is the word's low bits."""
    spacing = int(np.frexp(np.ptp(readings))[1]) - halvings  # As a power of two.
    bits, dropped = fraction - spacing, 0
    if is_count(readings):
        fraction = int(np.clip(spacing, 0, fraction))
        bits, dropped = 0, max(spacing - fraction, 0)
    cells = as_words(readings, bits) >> (dropped + fraction)
    first, last = int(cells.min()), int(cells.max())
    if 0 < first <= last - first:  # Some unused entries save the subtraction.
        first = 0
    return Axis(bits, dropped, fraction, first, last - first + 1)


def _octaves(readings: Floats, halvings: int) -> Axis:
    bits = 0 if is_count(readings) else bits_to_fill(readings.max(), 28)
    axis = Axis(bits, 31 - _FRACTION_BITS - halvings, _FRACTION_BITS, 0, 0, by_octaves=True)
    cells = axis.position(as_words(readings, bits)) >> axis.fraction
    return replace(axis, first=int(cells.min()), cells=int(np.ptp(cells)) + 1)


def _samples(axes: tuple[Axis, ...], rows: Floats) -> Integers:
    return np.column_stack([as_words(rows[:, d], axis.bits) for d, axis in enumerate(axes)])


def _corners(axes: tuple[Axis, ...], samples: Integers) -> sparse.csr_array:
    """(samples, knots): each knot's weight, as an integer with all the fractions' bits."""
    knots, weights = np.zeros((1, len(samples)), np.int64), np.ones((1, len(samples)), np.int64)
    for axis, words in zip(axes, samples.T, strict=True):
        cell, fraction = axis.located(words)
        knots = np.vstack([knots * (axis.cells + 1) + cell + side for side in (0, 1)])
        weights = np.vstack([weights * (2**axis.fraction - fraction), weights * fraction])
    rows = np.tile(np.arange(len(samples)), len(knots))
    shape = len(samples), prod(axis.cells + 1 for axis in axes)
    return sparse.csr_array((weights.ravel(), (rows, knots.ravel())), shape)


def _fitted(task: Task, axes: tuple[Axis, ...]) -> Floats:
    """Least squares, smoothed as much as cross-validation on the training rows asks."""
    mean = task.training[:, -1].mean()
    targets = task.training[:, -1] - mean
    design = _corners(axes, _samples(axes, task.training)) / 2 ** sum(a.fraction for a in axes)
    free, bending = _bending(axes)
    design = sparse.csr_array(design @ free)
    faint = 1e-9 * sparse.eye_array(design.shape[1])  # For a knot that nothing else decides.

    def solutions(rows: Integers, smoothings: Floats) -> Floats:
        kept = design[rows]
        normal, moments = kept.T @ kept + faint, kept.T @ targets[rows]
        systems = (sparse.csc_array(normal + each * len(rows) * bending) for each in smoothings)
        options = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0}
        return np.column_stack([splu(system, **options).solve(moments) for system in systems])

    rows = np.arange(len(targets))
    stretch = len(rows) // 100 + 1 if task.in_time else 1  # Neighbors in time stay together.
    errors = np.zeros(len(SMOOTHINGS))
    for fold in range(FOLDS):
        held = rows // stretch % FOLDS == fold
        predicted = design[rows[held]] @ solutions(rows[~held], SMOOTHINGS)
        errors += ((predicted - targets[held, None]) ** 2).sum(axis=0)
    knots = free @ solutions(rows, SMOOTHINGS[[errors.argmin()]])[:, 0] + mean
    return knots.reshape([axis.cells + 1 for axis in axes])


def _bending(axes: tuple[Axis, ...]) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The map from the free entries to the knots, and their thin-plate energy on a unit square."""
    if axes[0].multiplier:
        cells = axes[0].cells
        around = sparse.eye_array(cells, format="csr")[np.arange(cells + 2) % cells]
        second = around[2:] - 2 * around[1:-1] + around[:-2]
        return around[:-1], cells**3 * (second.T @ second)

    def derivative(axis: Axis, order: int) -> sparse.csr_array:
        result = sparse.eye_array(axis.cells + 1, format="csr")
        for _ in range(order):
            result = axis.cells * (result[1:] - result[:-1])
        return result

    energy = 0
    for pair in product(range(len(axes)), repeat=2):
        second = reduce(sparse.kron, [derivative(a, pair.count(d)) for d, a in enumerate(axes)])
        energy = energy + second.T @ second / prod(axis.cells for axis in axes)
    return sparse.eye_array(prod(axis.cells + 1 for axis in axes), format="csr"), energy


def _rounded(knots: Floats, width: int) -> tuple[Integers, int, int]:
    """The entries, their bits after the point, and a base to add, which only bytes have need of."""
    bits = bits_to_fill(np.abs(knots).max(), _ENTRY_BITS)
    if width > 8:
        return as_words(knots, bits), bits, 0
    bits = min(bits, bits_to_fill(np.ptp(knots) * 256 / 254, 8))
    entries = as_words(knots, bits)
    base = 0 if entries.min() >= 0 and entries.max() < 256 else int(entries.min())
    return entries - base, bits, base


def _knots(axes: tuple[Axis, ...], entries: Integers, width: int, base: int) -> str:
    """One entry for each knot: the fewest bytes."""
    kind = f"{'int' if entries.min() < 0 else 'uint'}{width}_t"
    stride = axes[-1].cells + 1
    statements = [line for d, axis in enumerate(axes) for line in axis.statements(d)]
    statements.append(f"const {kind} *at = table + {_index(axes, stride)};")

    def between(low: str, high: str, d: int) -> str:
        one = 2 ** axes[d].fraction
        return f"{low} * {one} + ({high} - {low}) * (p{d} & {one - 1})"

    if len(axes) == 1:
        statements.append("uint32_t low = at[0], high = at[1];")
    else:
        statements += [
            f"uint32_t a = at[0], b = at[1], c = at[{stride}], d = at[{stride + 1}];",
            f"uint32_t low = {between('a', 'b', 1)}, high = {between('c', 'd', 1)};",
        ]
    base <<= sum(axis.fraction for axis in axes)
    statements.append(f"*y = {between('low', 'high', 0)} + ({base});")
    return c_source(_array(kind, entries), statements)


def _slopes(axes: tuple[Axis, ...], entries: Integers) -> str:
    """Each cell's own line in the position: the same bits in the fewest cycles.

    Its terms may pass 32 bits, and as unsigned sums they come back.
    """
    terms = entries
    for d, axis in enumerate(axes):
        terms = np.moveaxis(terms, d, -1)
        slopes = np.diff(terms)
        at_zero = (terms[..., :-1] - slopes * (axis.first + np.arange(axis.cells))) << axis.fraction
        terms = np.moveaxis(np.stack([at_zero, slopes], axis=-1), -2, d)
    statements = [line for d, axis in enumerate(axes) for line in axis.statements(d)]
    cell = _index(axes, axes[-1].cells)
    statements += [
        f"const uint32_t *at = table + {2 ** len(axes)} * ({cell});",
        '__asm__("" : "+r"(at));  /* Or GCC works out each entry\'s address afresh. */',
        "*y = at[0] + at[1] * p0;"
        if len(axes) == 1
        else "*y = at[0] + at[1] * p1 + (at[2] + at[3] * p1) * p0;",
    ]
    return c_source(_array("uint32_t", terms % 2**32), statements)


def _index(axes: tuple[Axis, ...], stride: int) -> str:
    return "i0" if len(axes) == 1 else f"i0 * {stride} + i1"


def _array(kind: str, values: Integers) -> str:
    return f"static const {kind} table[] = {{{', '.join(map(str, values.ravel()))}}};"
