"""Polynomials in fixed point by Horner's rule, with each partial sum scaled by hand."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product

import numpy as np

from benchmarks.accuracy.tasks import Task
from benchmarks.budget.integer_rival import (
    IntegerRival,
    as_words,
    bits_to_fill,
    c_source,
    is_count,
    wrapped,
)
from benchmarks.budget.rivals import PolynomialFit, Terms, fitted_polynomials
from rbfhil.arrays import Floats, rms
from rbfhil.words import Integers

FAMILY = "Fixed polynomial"
NARROW_BITS = (5, 6, 7, 8, 10, 12, 14, 16)
"""For a variable in 32-bit products. What it takes, the partial sums lose."""
PRECISE_ENOUGH = 1.01
"""The error on the training rows, over that of the same polynomial in float64."""
MARGIN = 0.05
"""No sum overflows within this share of each input's range beyond the training rows."""
_WIDE_BITS = 15
_WIDE_PRODUCT = """
/* c + (a * t >> 16), for a t of 16 bits. */
#ifdef __ARM_FEATURE_DSP
#include <arm_acle.h>
#define wide __smlawb
#else
static inline __attribute__((always_inline)) int32_t wide(int32_t a, int32_t t, uint32_t c) {
    return c + (a >> 16) * t + ((uint16_t)a * t >> 16);
}
#endif
"""


@dataclass(frozen=True)
class Variable:
    """An input's word, less `middle`, and shifted right by `dropped`."""

    bits: int
    middle: int
    dropped: int

    def of(self, words: Integers) -> Integers:
        return _shifted(words - self.middle, self.dropped)

    def line(self) -> tuple[float, float]:
        """The reading at 0, and its rise for each count. A shift loses half a step on average."""
        lost = max(2.0**self.dropped - 1, 0) / 2
        return (self.middle + lost) * 2.0**-self.bits, 2.0 ** (self.dropped - self.bits)


@dataclass(frozen=True)
class Sum:
    """A constant, plus each of some variables times a further sum."""

    constant: float
    products: list[tuple[int, "Sum"]]
    probed: Floats
    """Its exact values over the inputs' range."""

    @property
    def most_bits(self) -> int:
        return bits_to_fill(1.1 * np.abs(self.probed).max(), 31)  # The probes may miss the peak.

    def most_bits_unshifted(self) -> int:
        """In wide products, each of which takes 16 bits from the sum within it."""
        inner = (each.most_bits_unshifted() - 16 for _, each in self.products)
        return min([self.most_bits, *inner])


Computed = tuple[str, Integers]
"""An expression in C, and its value on each row."""


@dataclass(frozen=True)
class Plan:
    is_wide: bool
    shifts: bool
    """Whether partial sums are shifted, to keep more of their bits."""
    centered: bool

    def __str__(self) -> str:
        extras = ", centered" * self.centered + ", shifted" * self.shifts
        return f"{'wide' if self.is_wide else '32-bit'} products{extras}"


def fixed_polynomials(task: Task) -> Iterator[IntegerRival]:
    """For each degree and width of product, from the cheapest plan to one that is precise."""
    for fit, is_wide in product(fitted_polynomials(task), (False, True)):
        enough = PRECISE_ENOUGH * rms(fit.on_training - task.training[:, -1])
        for shifts, centered in product((False, True), repeat=2):
            plan = Plan(is_wide, shifts, centered)
            lengths = [_WIDE_BITS] if is_wide else NARROW_BITS
            tried = (_converted(task, fit, plan, length) for length in lengths)
            error, rival = min(tried, key=lambda pair: pair[0])
            yield rival
            if error <= enough:
                break


def _converted(
    task: Task, fit: PolynomialFit, plan: Plan, length: int
) -> tuple[float, IntegerRival]:
    """With variables of `length` bits, and its error on the training rows."""
    inputs, tests = task.training[:, :-1], len(task.test)
    probes = _probes(inputs)
    variables = [_variable(*each, length, plan) for each in zip(inputs.T, probes.T, strict=True)]
    whole = _nested(_restated(fit.terms, inputs, variables), _values(variables, probes))
    values = _values(variables, np.vstack([task.test, task.training]))
    if plan.is_wide:
        bits = whole.most_bits if plan.shifts else whole.most_bits_unshifted()
        code, words = _wide(whole, bits, values)
    else:
        bits = whole.most_bits
        code, words = _narrow(whole, bits, values, plan.shifts)
    outputs = np.ldexp(words, -bits)
    name, source = f"degree {fit.degree}, {plan}", _source(variables, code, plan.is_wide)
    on_test = _samples(variables, task.test), words[:tests], outputs[:tests]
    error = float(rms(outputs[tests:] - task.training[:, -1]))
    return error, IntegerRival(FAMILY, str(plan), name, source, *on_test)


def _probes(inputs: Floats) -> Floats:
    """The training rows, and points of their widened box, many on its faces and corners."""
    shares = np.random.default_rng(0).uniform(-0.5, 1.5, (1000, inputs.shape[1]))
    box = inputs.min(axis=0) + np.ptp(inputs, axis=0) * shares.clip(-MARGIN, 1 + MARGIN)
    return np.vstack([inputs[:: len(inputs) // 1000 + 1], box])


def _variable(readings: Floats, ends: Floats, length: int, plan: Plan) -> Variable:
    middle = (ends.min() + ends.max()) / 2 if plan.centered else 0.0
    bits = bits_to_fill(np.abs(ends - middle).max() * 1.02, length)
    if not is_count(readings):
        return Variable(bits, round(middle * 2.0**bits), 0)
    # A wide product drops 16 bits, so small counts are shifted up for it.
    return Variable(0, round(middle), -bits if plan.is_wide else max(-bits, 0))


def _samples(variables: list[Variable], rows: Floats) -> Integers:
    return np.column_stack([as_words(rows[:, d], each.bits) for d, each in enumerate(variables)])


def _values(variables: list[Variable], rows: Floats) -> list[Integers]:
    samples = _samples(variables, rows)
    return [each.of(samples[:, d]) for d, each in enumerate(variables)]


def _restated(terms: Terms, inputs: Floats, variables: list[Variable]) -> Terms:
    """From standardized inputs to the variables."""
    at_zero, rise = np.transpose([each.line() for each in variables])
    at_zero, rise = (at_zero - inputs.mean(axis=0)) / inputs.std(axis=0), rise / inputs.std(axis=0)
    result: dict[tuple[int, ...], float] = defaultdict(float)
    for term, coefficient in terms:
        expanded = {(): coefficient}
        for d in term:
            before, expanded = expanded, defaultdict(float)
            for factors, value in before.items():
                expanded[factors] += value * at_zero[d]
                expanded[(*factors, d)] += value * rise[d]
        for factors, value in expanded.items():
            result[factors] += value
    return sorted(result.items())


def _nested(terms: Terms, probes: list[Integers]) -> Sum:
    products = [
        (first, _nested([(term[1:], value) for term, value in group], probes))
        for first, group in groupby(terms[1:], lambda pair: pair[0][0])
    ]
    probed = terms[0][1] + sum(probes[d] * inner.probed for d, inner in products)
    return Sum(terms[0][1], products, np.asarray(probed))


def _narrow(whole: Sum, bits: int, values: list[Integers], shifts: bool) -> Computed:
    """Unsigned sums wrap and come back, so only one that is shifted has to fit."""
    spare = min(max(whole.most_bits - bits, 0), 31) if shifts and whole.products else 0
    code, words = _constant(whole.constant * 2.0 ** (bits + spare) + 2**spare // 2)
    for d, inner in whole.products:
        inner_code, inner_words = _narrow(inner, bits + spare, values, shifts)
        inner_code = inner_code if inner.products else f"factor({inner_code})"
        code, words = f"{code} + ({inner_code}) * t{d}", wrapped(words + inner_words * values[d])
    return f"(uint32_t)((int32_t)({code}) >> {spare})" if spare else code, words >> spare


def _wide(whole: Sum, bits: int, values: list[Integers]) -> Computed:
    code, words = _constant(whole.constant * 2.0**bits)
    for d, inner in whole.products:
        short = min(max(bits + 16 - inner.most_bits, 0), 31)
        inner_code, inner_words = _wide(inner, bits + 16 - short, values)
        inner_code = inner_code if inner.products else f"factor({inner_code})"
        words = wrapped(words + (inner_words * values[d] >> 16 << short))
        if short:
            code = f"{code} + ((uint32_t)wide({inner_code}, t{d}, 0) << {short})"
        else:
            code = f"wide({inner_code}, t{d}, {code})"
    return code, words


def _constant(value: float) -> Computed:
    word = round(value) % 2**32
    return f"{word}u", wrapped(np.array(word))


def _shifted(words: Integers, right: int) -> Integers:
    return words >> right if right >= 0 else words << -right


def _source(variables: list[Variable], code: str, is_wide: bool) -> str:
    statements = [
        f"int32_t t{d} = (x[{d}] - ({each.middle}))"
        + (f" >> {each.dropped};" if each.dropped >= 0 else f" * {2**-each.dropped};")
        for d, each in enumerate(variables)
    ]
    return c_source(_WIDE_PRODUCT if is_wide else "", [*statements, f"*y = {code};"])
