"""What an application is compiled against. Models with equal contracts can replace each other."""

import re
import zlib
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import msgspec

from rbfhil.errors import InputError
from rbfhil.model.model import Arithmetic, Model

# Looser accepts a rate at which filters settle visibly sooner or later. Tighter refuses a unit
# whose clock is an untrimmed oscillator, or whose loop is paced by a delay.
_PERIOD_TOLERANCE = 0.1


class _Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str: ...


_Item = TypeVar("_Item", bound=_Named)


class ContractSignal(msgspec.Struct, frozen=True, array_like=True):
    """A value that the application hands to the model, or takes from it."""

    name: str
    unit: str
    fraction_bits: int | None
    """In fixed point, the word is the value times `2**fraction_bits`."""


class Contract(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Weights, centers and ranges are no part of it, so they are free to change.

    Firmware holds the encoding, which must therefore never change for an existing model: a new
    field goes last, with a default that describes the models made before it.
    """

    inputs: tuple[ContractSignal, ...]
    """The raw values that arrive at each step, in order."""
    outputs: tuple[ContractSignal, ...]
    arithmetic: Arithmetic = "float32"
    lags: int = 1
    """How many steps of the inputs the application keeps."""
    horizon: int = 0
    """How many steps after the newest input the outputs lie."""
    keeps_state: bool = False
    """Whether stages remember samples, so that the application must keep their history."""
    sample_period: float | None = None
    """The seconds between those steps, if the log had a clock."""
    wrapping: tuple[tuple[str, float, float], ...] = ()
    """The name of each periodic output, where its period starts, and the period."""
    any_rate: bool = False
    """Whether none of the stages that remember counts samples, as a backlash does not."""

    @classmethod
    def of(cls, model: Model) -> "Contract":
        """Fixed-point formats are chosen on compiling: give `compile_model(model).model`."""
        formats = model.fixed if model.arithmetic == "fixed" else None
        if model.arithmetic == "fixed" and formats is None:
            raise ValueError("a fixed-point model has no contract until it is compiled")
        inputs = (
            ContractSignal(name, item.unit, formats.input_bits[index] if formats else None)
            for index, (name, item) in enumerate(by_bare_name(model.channels).items())
        )
        outputs = (
            ContractSignal(name, item.unit, formats.output_bits[index] if formats else None)
            for index, (name, item) in enumerate(by_bare_name(model.outputs).items())
        )
        wrapping = (
            (name, float(item.period_start), float(item.period))
            for name, item in by_bare_name(model.outputs).items()
            if item.period
        )
        steps = (model.lags, model.horizon, model.keeps_state)
        period = model.sample_period and float(model.sample_period)
        any_rate = model.keeps_state and not model.needs_sample_period
        last = period, tuple(wrapping), any_rate
        return cls(tuple(inputs), tuple(outputs), model.arithmetic, *steps, *last)

    @classmethod
    def decode(cls, data: bytes) -> "Contract":
        try:
            return msgspec.json.decode(data, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"the contract is damaged, or from a newer rbfhil: {error}") from error

    def encode(self) -> bytes:
        """The canonical form: JSON in UTF-8, with no spaces and no field that has its default."""
        # msgspec's omit_defaults would keep a value that equals its default but is another object.
        fields = ((field, getattr(self, field.name)) for field in msgspec.structs.fields(self))
        return msgspec.json.encode(
            {field.name: value for field, value in fields if value != field.default}
        )

    @property
    def checksum(self) -> int:
        """The CRC-32 of the canonical form."""
        return zlib.crc32(self.encode())

    def differences_from(self, expected: "Contract") -> list[str]:
        """Clauses such as "its inputs are (amps, volts), not (volts, amps)". Empty if equal."""
        found = [
            *_signal_differences("input", self.inputs, expected.inputs),
            *_signal_differences("output", self.outputs, expected.outputs),
        ]
        if self.arithmetic != expected.arithmetic:
            found.append(f"its arithmetic is {self.arithmetic}, not {expected.arithmetic}")
        if self.lags != expected.lags:
            found.append(f"it takes {self.lags} step(s) of its inputs, not {expected.lags}")
        if self.horizon != expected.horizon:
            found.append(f"it predicts {self.horizon} step(s) ahead, not {expected.horizon}")
        if self._pace != expected._pace:
            found.append(f"it takes {self._pace}, not {expected._pace}")
        if self.wrapping != expected.wrapping:
            found.append(f"it wraps {self._wrapped}, not {expected._wrapped}")
        return found

    @property
    def _pace(self) -> str:
        if not self.keeps_state:
            return "each sample by itself"
        if self.any_rate:
            return "its samples in order, at any rate"
        period = (
            "at a steady rate" if self.sample_period is None else f"every {self.sample_period} s"
        )
        return f"a sample {period} through filters"

    @property
    def _wrapped(self) -> str:
        ranges = (f"{name} from {start} to {start + size}" for name, start, size in self.wrapping)
        return " and ".join(ranges) or "no output"


def is_same_period(found: float, wanted: float, uncertainty: float = 0) -> bool:
    """Whether a sample period, measured to within `uncertainty`, serves for the one `wanted`."""
    return abs(found - wanted) <= _PERIOD_TOLERANCE * wanted + uncertainty


def by_bare_name(items: Sequence[_Item]) -> dict[str, _Item]:
    """In order. A model may keep a log's heading, `bridge (mV)`, where firmware says `bridge`."""
    bare = {without_unit(item.name, item.unit): item for item in items}
    return bare if len(bare) == len(items) else {item.name: item for item in items}


def without_unit(name: str, unit: str) -> str:
    endings = r"(?<=\S)(?:\s*\({0}\)|\s*\[{0}\]|(?:, ?| / | in ){0})$".format(re.escape(unit))
    return re.sub(endings, "", name) if unit else name


def _signal_differences(
    role: str, signals: tuple[ContractSignal, ...], expected: tuple[ContractSignal, ...]
) -> Iterator[str]:
    names, by_name = [signal.name for signal in signals], {each.name: each for each in expected}
    if names != list(by_name):
        yield f"its {role}s are ({', '.join(names)}), not ({', '.join(by_name)})"
    for signal in signals:
        other = by_name.get(signal.name, signal)
        if signal.unit != other.unit:
            units = (unit or "no stated unit" for unit in (signal.unit, other.unit))
            yield "its {} {} is in {}, not in {}".format(role, signal.name, *units)
        bits = (signal.fraction_bits, other.fraction_bits)
        if None not in bits and bits[0] != bits[1]:
            yield f"its {role} {signal.name} has the format Q{bits[0]}, not Q{bits[1]}"
