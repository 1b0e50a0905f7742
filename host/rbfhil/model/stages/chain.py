"""A raw input and the stages that it passes through."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

import msgspec
import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.errors import InputError
from rbfhil.model.stages.declaration import Range
from rbfhil.model.stages.kinds import KINDS, Stage

# The share of a step that a filter has yet to cover when it counts as settled: ten time constants.
_UNSETTLED_SHARE = 5e-5


@dataclass(frozen=True)
class Chain:
    """A raw input, and the stages that it passes through in order. It may have none."""

    input: str
    stages: tuple[Stage, ...] = ()

    def __post_init__(self) -> None:
        # A sample can then be refused before it has touched any state.
        with_state = [stage.keeps_state for stage in self.stages]
        if with_state != sorted(with_state):
            raise InputError(
                f"in {self}, put the stages without state innermost, as in lowpass(log(x),10)"
            )

    def __str__(self) -> str:
        text = self.input
        for stage in self.stages:
            text = stage.around(text)
        return text

    @classmethod
    def parse(cls, text: str) -> "Chain":
        """The inverse of `str`. What does not start as a stage does is a column's name."""
        call = re.fullmatch(r"\s*(\w+)\((.*)\)\s*", text)
        if not call or call[1].lower() not in KINDS:
            return cls(text.strip())
        kind, (argument, *numbers) = KINDS[call[1].lower()], split_at_commas(call[2])
        fields = kind.__struct_fields__
        try:
            values = dict(zip(fields, map(_quotient, numbers), strict=True))
            stage = msgspec.convert(values, kind, strict=False)
        except (ValueError, ZeroDivisionError, msgspec.ValidationError) as error:
            usage = f"{call[1]}({','.join(['COLUMN', *map(str.upper, fields)])})"
            raise InputError(f"can't read {text.strip()!r}: write it as {usage}") from error
        inner = cls.parse(argument)
        return cls(inner.input, (*inner.stages, stage))

    @property
    def keeps_state(self) -> bool:
        return any(stage.keeps_state for stage in self.stages)

    @property
    def needs_sample_period(self) -> bool:
        return any(stage.needs_sample_period for stage in self.stages)

    @property
    def travel(self) -> float:
        """The span that its backlashes need after a start, past any stage ahead of them."""
        return sum(stage.travel for stage in self.stages)

    @property
    def before_backlash(self) -> "Chain":
        """What goes into its first."""
        return Chain(self.input, tuple(takewhile(lambda stage: not stage.travel, self.stages)))

    def settling_samples(self) -> int:
        """How many samples its filters take to forget a step. 0 if it has none."""
        if not self.needs_sample_period:
            return 0
        filters = Chain(self.input, tuple(each for each in self.stages if each.needs_sample_period))
        settled, length = filters.apply(np.ones(1), np.ones(1, bool), 0, 1), 16
        while True:
            first = np.arange(length) == 0
            left = np.abs(filters.apply(1.0 - first, first, 0, 1) - settled)
            unsettled = np.flatnonzero(left > _UNSETTLED_SHARE * left.max())
            if len(unsettled) and unsettled[-1] < length // 2:
                return int(unsettled[-1]) + 1
            length *= 2

    @property
    def has_inverse(self) -> bool:
        return all(stage.inverse() for stage in self.stages)

    def invert(self, values: Floats) -> Floats:
        """The input's own values, for these results."""
        for stage in reversed(self.stages):
            if (inverse := stage.inverse()) is None:
                raise ValueError(f"{self} has no inverse")
            values = inverse(values)
        return values

    def bounds(self, low: float, high: float) -> list[Range]:
        """The input's range, then the range after each stage."""
        ranges = [(low, high)]
        try:
            for stage in self.stages:
                ranges.append(stage.bounds(*ranges[-1]))
        except InputError as error:
            raise InputError(f"{self} can't be used: {error}") from error
        return ranges

    def apply(self, values: Floats, starts: Mask, low: float, high: float) -> Floats:
        """Consecutive samples of an input whose range is `low` to `high`, through every stage."""
        for stage, bounds in zip(self.stages, self.bounds(low, high), strict=False):
            limited = np.clip(values, *state_limits(*bounds)) if stage.keeps_state else values
            values = stage.apply(limited, starts)
        return values


def _quotient(text: str) -> str | float:
    """A harmonic's period, such as `360/84`, has no exact decimal."""
    above, slash, below = text.partition("/")
    return float(above) / float(below) if slash else text


def steps_of(chains: Iterable[Chain]) -> list[Chain]:
    """Each result that the device computes, in its order. Chains that start alike share those."""
    prefixes = dict.fromkeys(
        Chain(chain.input, chain.stages[: count + 1])
        for chain in chains
        for count in range(len(chain.stages))
    )
    return sorted(prefixes, key=lambda chain: chain.keeps_state)


def state_limits(low: float, high: float) -> Range:
    """What a stage with state clamps its samples to, so that a wild one is soon forgotten."""
    return low - (high - low), high + (high - low)


def split_at_commas(text: str) -> list[str]:
    """The parts of a list such as `log(ohms),lowpass(volts,100)`."""
    parts, depth = [""], 0
    for character in text:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if character == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def starts_among(starts: Mask, taken: Mask) -> Mask:
    """`starts` for the taken rows alone. A start at a row that is left out waits for the next."""
    among: Mask = np.diff(np.cumsum(starts)[taken], prepend=0) > 0
    return among
