"""What a kind of stage must say about itself: all that the rest of the host knows of it.

Nothing that differs between kinds has a default, so that none can be left to one by mistake.

To add a kind:

1. In `kinds.py`, subclass `Function`, or `Filter` if it has state, and put it last in `_Numbered`.
   Importing fails until all is declared. A file that holds it must not pass for one that an
   earlier release can read: see `_version` in `model/file.py`.
2. Write its two C functions in `firmware/lib/rbf/src/rbf_stage_ROUTINE.c`, as `rbf_parts.h` and
   `rbf_signal_path.h` describe.
3. In docs/reference, specify it in arithmetic.md, and list it in signal-path.md and formats.md.
4. Generate its number, and its price in cycles, which `train` needs. The tests find it unaided.
   `--inputs` then takes it. For `train` to choose it unasked, see `train/auto/choice.py`.

       python -m rbfhil.exact.c_header > firmware/lib/rbf/include/rbf_constants.h
       ./run bench budget prices
       ./run test
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, get_type_hints

import msgspec

from rbfhil.arrays import Floats, Mask, Words
from rbfhil.errors import InputError

FUNCTION_BITS = 24
"""The bits after the point of a function's result, in both arithmetics."""

Range = tuple[float, float]
Inverse = Callable[[Floats], Floats]
OnnxOperator = tuple[str, list[float]]
"""Its name, and the constants that follow the value as its arguments."""


@dataclass(frozen=True)
class Setting:
    """What a stage is compiled to."""

    first: int = 0
    second: int = 0
    """Two words for its row of the image."""
    bits: int | None = None
    """The format of its results in fixed point. None in float32."""
    limits: tuple[int, int] = (0, 0)
    """The two words that a filter's samples are clamped to, which `compile` need not give."""


class _Kind(msgspec.Struct, frozen=True, tag_field="stage", forbid_unknown_fields=True):
    """Its tag is its name, and its fields are its numbers, as typed and in a model file."""

    routine: ClassVar[str]
    """As in the C function `rbf_ROUTINE_stage`. Kinds may share one."""
    trend: ClassVar[Literal["rising", "flat", "other"]]
    """How its result goes as its input rises, once it has settled."""
    examples: ClassVar[tuple[str, ...]]
    """As typed, of an input `{}` above zero. The tests run these, and its price is fitted to them.
    If its history has no one length, give a short one and a long one."""

    @abstractmethod
    def apply(self, values: Floats, starts: Mask) -> Floats:
        """In float64: consecutive samples, starting afresh wherever `starts` is set."""

    @abstractmethod
    def bounds(self, low: float, high: float) -> Range:
        """The range of its results, for samples from `low` to `high`."""

    @abstractmethod
    def compile(self, bits: int | None, largest: float) -> Setting:
        """For samples in the format `bits`. A filter's are up to `largest` in size."""

    @abstractmethod
    def run(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Words:
        """`apply` in the device's arithmetics, bit for bit. `history` changes in place."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def around(self, argument: str) -> str:
        """As it is typed, such as `lowpass(volts,100)`."""
        numbers = "".join(f",{value:.12g}" for value in msgspec.structs.astuple(self))
        return f"{self.name}({argument}{numbers})"


class Function(_Kind, frozen=True):
    """A stage whose result depends on the present sample alone."""

    keeps_state: ClassVar[bool] = False
    needs_sample_period: ClassVar[bool] = False
    least_history_words: ClassVar[int] = 0
    history_words: ClassVar[int] = 0
    looks_back: ClassVar[int] = 0
    travel: ClassVar[float] = 0

    sees_ratios: ClassVar[bool]
    """Whether its input is best spread by ratios, and needs fine steps at its low end."""
    refuses: ClassVar[str]
    """What a sample is that it does not accept, such as "zero". `apply` gives NaN for it.
    Empty if it accepts every sample."""

    @abstractmethod
    def accepts(self, setting: Setting, x: Words) -> Mask: ...

    @abstractmethod
    def unit(self, unit: str) -> str:
        """The unit of its results, for samples in `unit`."""

    @abstractmethod
    def repeats_every(self) -> float | None:
        """Its period, if it has one."""

    @abstractmethod
    def inverse(self) -> Inverse | None:
        """What undoes it, if it is rising."""

    @abstractmethod
    def onnx(self) -> list[OnnxOperator]:
        """The operators that a value passes through, in order."""


class Filter(_Kind, frozen=True):
    """A stage with state. It keeps its input's unit, and refuses no sample."""

    keeps_state: ClassVar[bool] = True
    sees_ratios: ClassVar[bool] = False

    needs_sample_period: ClassVar[bool]
    """Whether it counts samples, and so gives other results at another rate."""
    least_history_words: ClassVar[int]
    """The firmware refuses an image that gives its routine fewer."""

    @property
    @abstractmethod
    def history_words(self) -> int: ...

    @property
    @abstractmethod
    def looks_back(self) -> int:
        """How old the oldest sample is that it takes as it was. Until then it has none to take."""

    @property
    @abstractmethod
    def travel(self) -> float:
        """How far its input must span after a start, for its result to be known."""

    @abstractmethod
    def knows(self, setting: Setting, x: Words, starts: Mask, history: Words) -> Mask:
        """What its C function gives for each sample that `run` is about to take."""

    def unit(self, unit: str) -> str:
        return unit

    def repeats_every(self) -> None:
        return None

    def inverse(self) -> None:
        return None


def declared_name(kind: type[Function | Filter]) -> str:
    """The name of a kind that has declared all that it must. TypeError for any other."""
    constants = get_type_hints(kind).keys() - kind.__struct_fields__
    missing = [name for name in constants if not hasattr(kind, name)]
    missing += [n for n in dir(kind) if getattr(getattr(kind, n), "__isabstractmethod__", False)]
    if missing:
        raise TypeError(f"the stage {kind.__name__} must declare {', '.join(sorted(missing))}")
    return str(kind.__struct_config__.tag)


def check_period(period: float) -> None:
    if not 1e-30 <= period <= 1e30:
        raise InputError(f"a period must be a number above zero, not {period:g}")
