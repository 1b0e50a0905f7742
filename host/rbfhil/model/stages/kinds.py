"""Every kind of stage: its formula, and its bits as docs/reference/arithmetic.md specifies them."""

import math
from collections.abc import Iterator
from typing import ClassVar, TypeVar, get_args

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, Words
from rbfhil.errors import InputError
from rbfhil.model.stages.declaration import (
    FUNCTION_BITS,
    Filter,
    Function,
    Inverse,
    OnnxOperator,
    Range,
    Setting,
    check_period,
    declared_name,
)
from rbfhil.model.stages.spacings import Octaves, Turn
from rbfhil.words import (
    HIGHEST,
    LOWEST,
    Integers,
    encode,
    frequency_of,
    phase_of,
    saturate,
    single,
    to_integers,
    to_words,
)

MAX_DELAY = 1000
SHORTEST_TIME_CONSTANT, LONGEST_TIME_CONSTANT = 0.1, 1e6

_Numbers = TypeVar("_Numbers", Floats, Integers)

_TABLE_STEPS = np.arange(130) / 128
_LOGARITHMS = np.rint(np.log1p(_TABLE_STEPS) * 2**30).astype(np.int64)
_SINES = np.rint(np.sin(_TABLE_STEPS * np.pi / 2) * 2**30).astype(np.int64)
_LN_2 = round(math.log(2) * 2**FUNCTION_BITS)
_GAIN_BITS = 31
TOO_MANY_TURNS = 4096  # From there on, float32 holds less than 1 / 2,048 of a turn.


class Logarithm(Function, frozen=True, tag="log"):
    """The natural logarithm. It refuses a sample that is not above zero."""

    routine = "log"
    trend = "rising"
    examples = ("log({})",)
    sees_ratios = True
    refuses = "zero"

    @np.errstate(all="ignore")
    def apply(self, values: Floats, starts: Mask) -> Floats:
        return np.where(values > 0, np.log(values), np.nan)

    def bounds(self, low: float, high: float) -> Range:
        if low <= 0:
            raise InputError(f"a logarithm needs values above zero, and these reach {low:g}")
        return math.log(low), math.log(high)

    def unit(self, unit: str) -> str:
        return ""

    def repeats_every(self) -> None:
        return None

    def inverse(self) -> Inverse:
        return np.exp

    def onnx(self) -> list[OnnxOperator]:
        return [("Log", [])]

    def compile(self, bits: int | None, largest: float) -> Setting:
        return Setting() if bits is None else Setting(bits % 2**32, bits=FUNCTION_BITS)

    def accepts(self, setting: Setting, x: Words) -> Mask:
        return x.view(np.int32) > 0

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        values = x.view(np.float32 if setting.bits is None else np.int32).astype(float)
        halves, lengths = np.frexp(values)
        exponents = lengths.astype(np.int64) - 1 - setting.first
        fractions = ((2 * halves - 1) * 2**23).astype(np.int64)
        result = to_words(exponents * _LN_2 + _look_up(_LOGARITHMS, fractions))
        return _function_result(to_integers(result), setting)


class _Wave(Function, frozen=True):
    period: float
    quarter_turns_ahead: ClassVar[int]

    routine = "wave"
    trend = "other"
    sees_ratios = False
    refuses = "too many periods from zero"

    def __post_init__(self) -> None:
        check_period(self.period)

    @np.errstate(invalid="ignore")
    def apply(self, values: Floats, starts: Mask) -> Floats:
        turns = values / self.period % 1 + self.quarter_turns_ahead / 4
        wave: Floats = np.sin(2 * np.pi * turns)
        return wave

    def bounds(self, low: float, high: float) -> Range:
        return -1.0, 1.0

    def unit(self, unit: str) -> str:
        return ""

    def repeats_every(self) -> float:
        return self.period

    def inverse(self) -> None:
        return None

    def onnx(self) -> list[OnnxOperator]:
        return [("Mul", [2 * np.pi / self.period]), (self.name.title(), [])]

    def compile(self, bits: int | None, largest: float) -> Setting:
        frequency, shift = frequency_of(self.period, bits)
        halves = shift | (self.quarter_turns_ahead << 16)
        return Setting(frequency, halves, None if bits is None else FUNCTION_BITS)

    @np.errstate(all="ignore")
    def accepts(self, setting: Setting, x: Words) -> Mask:
        """A sample whose phase is lost would give a plausible angle, which no range flags."""
        if setting.bits is not None:
            return ~np.isin(to_integers(x), (LOWEST, HIGHEST))
        turns = x.view(np.float32) * np.uint32(setting.first).view(np.float32)
        held: Mask = np.abs(turns) < TOO_MANY_TURNS
        return held

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        ahead, shift = divmod(setting.second, 2**16)
        phases = phase_of(x, setting.first, shift, setting.bits is not None) + (ahead << 30)
        quarters, within = (phases >> 30) % 4, (phases >> 7) % 2**23
        sizes = _look_up(_SINES, np.where(quarters % 2, 2**23 - 1 - within, within))
        return _function_result(np.where(quarters < 2, sizes, -sizes), setting)


class Sine(_Wave, frozen=True, tag="sin"):
    """With `Cosine`, it puts a periodic input on a circle, which has no seam."""

    quarter_turns_ahead = 0
    examples = ("sin({},3)",)


class Cosine(_Wave, frozen=True, tag="cos"):
    quarter_turns_ahead = 1
    examples = ("cos({},3)",)


class _Timed(Filter, frozen=True):
    """A filter that forgets as samples pass, so that a model's warm-up covers its start."""

    needs_sample_period = True
    travel = 0

    def knows(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Mask:
        return np.ones(len(x), bool)


class LowPass(_Timed, frozen=True, tag="lowpass"):
    """A first-order filter: after `samples`, it has covered 63% of a step.

    The device carries what each step loses to rounding into the next, so it has no dead band.
    """

    samples: float

    routine = "lowpass"
    trend = "rising"
    examples = ("lowpass({},20)",)
    least_history_words = history_words = 2
    looks_back = 0

    def __post_init__(self) -> None:
        if not SHORTEST_TIME_CONSTANT <= self.samples <= LONGEST_TIME_CONSTANT:
            raise InputError(
                f"a low-pass has a time constant of {SHORTEST_TIME_CONSTANT} to "
                f"{LONGEST_TIME_CONSTANT:,.0f} samples, not {self.samples:g}"
            )

    @property
    def gain(self) -> float:
        """The share of the remaining distance that each sample covers."""
        return -math.expm1(-1 / self.samples)

    def apply(self, values: Floats, starts: Mask) -> Floats:
        from scipy.signal import lfilter  # Slow to import, and few models need it.

        filtered = values.copy()
        for run in _runs_between(starts):
            first = values[run.start]
            filtered[run] = first + lfilter([self.gain], [1, self.gain - 1], values[run] - first)
        return filtered

    def bounds(self, low: float, high: float) -> Range:
        return low, high

    def compile(self, bits: int | None, largest: float) -> Setting:
        if bits is None:
            return Setting(int(single(self.gain).view(np.uint32)))
        shift = max(30 - math.ceil(math.ldexp(largest, bits)).bit_length(), 0)
        return Setting(round(self.gain * 2**_GAIN_BITS), shift, bits + shift)

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        fixed = setting.bits is not None
        return (self._fixed if fixed else self._float32)(setting, x, starts, history)

    def _float32(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        gain, results = np.uint32(setting.first).view(np.float32), []
        y, carry = history.view(np.float32)
        for sample, start in zip(x.view(np.float32), starts.tolist(), strict=True):
            if start:
                y, carry = sample, np.float32(0)
            else:
                step = gain * (sample - y) + carry
                moved = y + step
                y, carry = moved, step - (moved - y)
            results.append(y)
        history.view(np.float32)[:] = y, carry
        return np.array(results, np.float32).view(np.uint32)

    def _fixed(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        (y, carry), results = to_integers(history).tolist(), []
        samples = to_integers(x) << setting.second
        for sample, start in zip(samples.tolist(), starts.tolist(), strict=True):
            if start:
                y, carry = sample, 2 ** (_GAIN_BITS - 1)
            else:
                step, carry = divmod((sample - y) * setting.first + carry, 2**_GAIN_BITS)
                y += step
            results.append(y)
        history[:] = to_words(np.array([y, carry]))
        return to_words(np.array(results))


class Difference(_Timed, frozen=True, tag="diff"):
    """The change since the sample before."""

    routine = "diff"
    trend = "flat"
    examples = ("diff({})",)
    least_history_words = history_words = 1
    looks_back = 1

    def apply(self, values: Floats, starts: Mask) -> Floats:
        return values - values[rows_before(starts, 1)]

    def bounds(self, low: float, high: float) -> Range:
        return low - high, high - low

    def compile(self, bits: int | None, largest: float) -> Setting:
        return Setting(bits=bits)

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        before = np.where(starts, x, np.concatenate([history, x[:-1]]))
        history[0] = x[-1]
        if setting.bits is None:
            return (x.view(np.float32) - before.view(np.float32)).view(np.uint32)
        return to_words(saturate(to_integers(x) - to_integers(before)))


class Delay(_Timed, frozen=True, tag="delay"):
    """The value from `samples` earlier."""

    samples: int

    routine = "delay"
    trend = "rising"
    examples = ("delay({},2)", "delay({},40)")
    least_history_words = 2

    def __post_init__(self) -> None:
        if not 1 <= self.samples <= MAX_DELAY:
            raise InputError(f"a delay is 1 to {MAX_DELAY} samples, not {self.samples}")

    @property
    def history_words(self) -> int:
        """The place of the oldest sample in a ring, and then the ring."""
        return 1 + self.samples

    @property
    def looks_back(self) -> int:
        return self.samples

    def apply(self, values: Floats, starts: Mask) -> Floats:
        return values[rows_before(starts, self.samples)]

    def bounds(self, low: float, high: float) -> Range:
        return low, high

    def compile(self, bits: int | None, largest: float) -> Setting:
        return Setting(bits=bits)

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        place, ring, length = int(history[0]), history[1:], len(history) - 1
        line = np.concatenate([np.roll(ring, -place), x])
        fresh = np.concatenate([np.zeros(length, bool), starts, np.zeros(length, bool)])
        delayed = line[rows_before(fresh, length)[length:]]
        since = len(x) - np.flatnonzero(starts)[-1] if starts.any() else place + len(x)
        history[0] = since % length
        ring[:] = np.roll(delayed[len(x) :], since % length)
        return delayed[: len(x)]


class Backlash(Filter, frozen=True, tag="backlash"):
    """It stays where it is until its input is `width` away, and then follows at that distance.

    It forgets by travel. So the device also keeps the least and the most that the result could be,
    whatever came before the start, and the result is known once those meet.
    """

    width: float

    routine = "backlash"
    trend = "rising"
    examples = ("backlash({},0.25)",)
    needs_sample_period = False
    least_history_words = history_words = 3
    looks_back = 0

    def __post_init__(self) -> None:
        if not 1e-30 <= self.width <= 1e30:
            raise InputError(f"a backlash has a width above zero, not {self.width:g}")

    @property
    def travel(self) -> float:
        return 2 * self.width

    def apply(self, values: Floats, starts: Mask) -> Floats:
        widths = np.where(starts, 0, self.width)
        return _dragged(values[:1], values - widths, values + widths)

    def bounds(self, low: float, high: float) -> Range:
        return low, high

    def compile(self, bits: int | None, largest: float) -> Setting:
        return Setting(int(encode(np.array([self.width]), bits)[0]), bits=bits)

    def knows(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Mask:
        _, least, most = self._ranks(setting, x, starts, history)
        return np.asarray(least == most)

    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        ranks = self._ranks(setting, x, starts, history)
        history[:] = to_words(ranks[:, -1])
        return to_words(_rank(to_words(ranks[0]), setting))

    def _ranks(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Integers:
        """(3, samples): the history after each."""
        if setting.bits is None:
            width = np.uint32(setting.first).view(np.float32)
            ends = [(x.view(np.float32) + side).view(np.uint32) for side in (-width, width)]
            below, above = (_rank(end, setting) for end in ends)
        else:
            below, above = (saturate(to_integers(x) + side * setting.first) for side in (-1, 1))
        at_start = np.array([_rank(x, setting), below, above])
        lows, highs = np.where(starts, at_start, below), np.where(starts, at_start, above)
        wild = np.isin(x, setting.limits)
        lows[1:, wild] = highs[1:, wild] = [[LOWEST], [HIGHEST]]
        first: Integers = to_integers(history)[:, None]
        return np.asarray(_dragged(first, np.asarray(lows, np.int64), np.asarray(highs, np.int64)))


_Numbered = Logarithm | Sine | Cosine | LowPass | Difference | Delay | Backlash
"""The order gives each routine its number in an image, so a new kind goes last."""
Stage = _Numbered | Octaves | Turn

KINDS: dict[str, type[Stage]] = {declared_name(kind): kind for kind in get_args(_Numbered)}
ROUTINES = {kind.routine: kind.least_history_words for kind in KINDS.values()}


def circle(period: float) -> tuple[Stage, Stage]:
    """The stages whose results stand for a periodic input."""
    return Sine(period), Cosine(period)


def rows_before(starts: Mask, count: int) -> Indices:
    """For each row, the one `count` earlier, or the latest start if that is nearer."""
    rows = np.arange(len(starts))
    earlier: Indices = np.maximum(rows - count, np.maximum.accumulate(np.where(starts, rows, 0)))
    return earlier


def _runs_between(starts: Mask) -> Iterator[slice]:
    """Each stretch of two rows or more that has no start but at its first."""
    edges = np.flatnonzero(np.r_[True, starts[1:], True])
    for index in np.flatnonzero(np.diff(edges) > 1):
        yield slice(edges[index], edges[index + 1])


def _dragged(first: _Numbers, lows: _Numbers, highs: _Numbers) -> _Numbers:
    """What becomes of `first` as it is clamped to each pair in turn, along the last axis.

    Two clamps in a row are one clamp, so each pass doubles the stretch that a pair stands for.
    `lows` and `highs` are used up.
    """
    step = 1
    while step < lows.shape[-1] and (lows[..., step:] < highs[..., step:]).any():
        low, high = lows[..., step:], highs[..., step:]
        low[:], high[:] = (np.clip(ends[..., :-step], low, high) for ends in (lows, highs))
        step *= 2
    return np.clip(first, lows, highs)


def _rank(x: Words, setting: Setting) -> Integers:
    """Integers that order as the words do. A rank's rank is the word, but for a negative zero."""
    values = to_integers(x)
    return values if setting.bits is not None else np.where(values < 0, LOWEST - values, values)


def _look_up(table: Integers, positions: Integers) -> Integers:
    """Newton's quadratic through three entries, at positions with 16 bits after the point."""
    index, fraction = np.divmod(positions, 2**16)
    rise = table[index + 1] - table[index]
    bend = rise - (table[index + 2] - table[index + 1])
    slope = rise + ((bend * (2**16 - 1 - fraction)) >> 17)
    values: Integers = (table[index] + ((slope * fraction) >> 16) + 32) >> 6
    return values


def _function_result(values: Integers, setting: Setting) -> Words:
    if setting.bits is not None:
        return to_words(values)
    return (values.astype(np.float32) * np.float32(2.0**-FUNCTION_BITS)).view(np.uint32)
