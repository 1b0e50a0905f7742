"""Sources, such as a pressure controller or a chamber, set by the user's own texts or programs."""

import math
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Annotated, Literal

import msgspec
import numpy as np

from rbfhil.errors import DeviceError, InputError
from rbfhil.instruments.drivers import ERROR_QUERY
from rbfhil.instruments.framing import FRAMING
from rbfhil.instruments.reference import BAUD, Reference

Seconds = Annotated[float, msgspec.Meta(ge=0, le=604_800)]

# Fixed point alone: many instruments would read 1e-05 as 1.
_VALUE = re.compile(r"\{value(?::(\+?(?:0\d\d?)?\.\d\d?f))?\}")
_MEANT_AS_VALUE = re.compile(r"\{\s*value[^{}]*\}?", re.IGNORECASE)
_SIGNIFICANT_DIGITS = 10
# The default for `within` is the lesser of these shares. Less would keep a chamber that cycles
# from ever arriving, and more would start the soak while it is still on its way.
_SHARE_OF_LIMITS = 0.005
_SHARE_OF_POINTS = 0.02


class SourceError(DeviceError):
    """A source refused a text, fell silent, or did not arrive."""


class Source(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """A `[[source]]` of a procedure. With neither `port` nor `visa`, each text is a program."""

    sets: str
    """The name under which each point gives its value."""
    port: str | None = None
    visa: str | None = None
    baud: int = BAUD
    framing: str = FRAMING
    line_end: Literal["\r\n", "\n", "\r"] | None = None
    start: tuple[str, ...] = ()
    """Sent once, before the first point."""
    set: str = ""
    """With `{value}` in it, or such as `{value:.1f}`. Without it, the source is only watched."""
    read: str = ""
    """Gives what it measures now."""
    field: int | None = None
    """This and the next two are as a `Reference` has them, for the answer to `read`."""
    unit: str = ""
    ignore: tuple[str, ...] = ()
    errors: str | None = None
    """The query for its next error, or "" if it has none. Without `ok`, SCPI's by default."""
    ok: str = ""
    """How its answer to a text begins, if it answers each one."""
    safe: tuple[str, ...] | None = None
    """Sent on every exit."""
    min: float | None = None
    max: float | None = None
    """No value beyond these is ever sent."""
    within: float | None = None
    """How near `read` must stay to the value for the soak to count."""
    soak: Seconds = 0.0
    timeout: Seconds = 7200.0
    """The longest that it may take to arrive."""

    def __post_init__(self) -> None:
        if not self.sets.strip():
            raise InputError("a source's `sets` names an output or a condition")
        try:
            self._check_place()
            self._check_texts()
            self._check_numbers()
        except InputError as error:
            raise InputError(f"{self.label}: {in_keys(str(error))}") from None

    @property
    def label(self) -> str:
        return f"the source of {self.sets}"

    @property
    def is_program(self) -> bool:
        return self.port is None and self.visa is None

    @property
    def error_query(self) -> str:
        if self.errors is not None:
            return self.errors
        return "" if self.ok or self.is_program else ERROR_QUERY

    @property
    def reference(self) -> Reference:
        """Its `read`, as a reference instrument."""
        return Reference(
            port=self.port,
            visa=self.visa,
            baud=self.baud,
            framing=self.framing,
            fields=() if self.field is None else (self.field,),
            units=(self.unit,) if self.unit else (),
            ignore=self.ignore,
        )

    def band(self, span: float = 0.0) -> float:
        """`within`, or its default where the points' values have this span."""
        limits = 0.0 if self.min is None or self.max is None else self.max - self.min
        defaults = filter(None, [_SHARE_OF_LIMITS * limits, _SHARE_OF_POINTS * span])
        return self.within or min(defaults, default=0.0)

    def check(self, value: float, span: float = 0.0) -> None:
        """Refuse a value that is beyond a limit, or that `set` would round to a wrong one."""
        low = -math.inf if self.min is None else self.min
        high = math.inf if self.max is None else self.max
        limits = f"its limits, {low:.10g} to {high:.10g}"
        if not (math.isfinite(value) and low <= value <= high):
            raise InputError(f"{self.label} can't go to {value:.10g}, which is beyond {limits}")
        for place in _VALUE.finditer(self.set):
            sent = _written(value, place[1])
            rounds = f"{self.label} would be sent {sent} for {value:.10g}"
            if not low <= float(sent) <= high:
                raise InputError(f"{rounds}, which is beyond {limits}")
            if not math.isclose(float(sent), value, abs_tol=self.band(span) / 2):
                raise InputError(f"{rounds}. Give {place[0]} more decimals, or round the point")

    def with_value(self, text: str, value: float) -> str:
        """`text` is `set`, or one argument of it. Any other braces in it stay as they are."""
        self.check(value)
        return _VALUE.sub(lambda place: _written(value, place[1]), text)

    def _check_place(self) -> None:
        if self.port is not None and self.visa is not None:
            raise InputError("give port or visa, and not both")
        if self.is_program and (self.errors or self.ok or self.line_end):
            raise InputError("errors, ok and line_end need a port or visa")
        _ = self.reference  # It checks its own keys.

    def _check_texts(self) -> None:
        if not (self.set or self.read):
            raise InputError("give set, read or both")
        if isinstance(self.start, str) or isinstance(self.safe, str):
            raise InputError("start and safe are lists of texts")
        plain = [*self.start, *(self.safe or ()), *filter(None, [self.read, self.errors, self.ok])]
        for text in [*plain, *filter(None, [self.set])]:
            if not (text.strip() and text.isprintable()):
                raise InputError(f"{text!r} is not one line of text")
            if not (self.is_program or text.isascii()):
                raise InputError(f"{text!r} is not ASCII")
        if any(map(_MEANT_AS_VALUE.search, plain)):
            raise InputError("only set can hold {value}")
        places = _MEANT_AS_VALUE.findall(self.set)
        if self.set and not (places and all(map(_VALUE.fullmatch, places))):
            raise InputError(
                f"set is {self.set!r}, and must hold {{value}}, or a fixed number of decimals such "
                "as {value:.2f} or {value:+07.2f}"
            )
        # In SCPI, and where s=20 sets s, a setting's name asks for that setting.
        name = re.split("[ =]", self.set)[0].lstrip(":").upper()
        is_named = self.error_query or (re.search("[:=]", self.set) and not self.is_program)
        if is_named and self.read and self.read.strip(":?").upper() == name:
            raise InputError(f"{self.read} gives its setpoint, and read must give what it measures")

    def _check_numbers(self) -> None:
        for key in "min", "max", "within", "soak", "timeout":
            if not math.isfinite(getattr(self, key) or 0):
                raise InputError(f"{key} is not a finite number")
        if self.set and (self.min is None or self.max is None):
            raise InputError("state min and max, the limits of what it and the units can bear")
        if self.set and self.safe is None:
            raise InputError("state safe, the texts that leave it safe, or safe = [] for none")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise InputError("min is above max")
        if self.within is not None and (self.within <= 0 or not self.read):
            raise InputError("within is above 0, and needs read")


def check_limits(sources: Sequence[Source], points: Sequence[Mapping[str, float]]) -> None:
    """Refuse points that a source can't be taken to. It opens nothing."""
    for source in sources:
        if sum(other.sets == source.sets for other in sources) > 1:
            raise InputError(f"there are two sources of {source.sets}")
        span = span_of(source, points)
        for number, point in enumerate(points, 1):
            if source.sets not in point:
                if source.set:
                    raise InputError(f"point {number} has no value for {source.sets}")
                continue
            try:
                source.check(point[source.sets], span)
            except InputError as error:
                raise InputError(f"point {number}: {error}") from None
            if source.read and not source.band(span):
                raise InputError(f"{source.label}: state within, how near is near enough")


def span_of(source: Source, points: Sequence[Mapping[str, float]]) -> float:
    values = [point[source.sets] for point in points if source.sets in point]
    return max(values, default=0.0) - min(values, default=0.0)


def in_keys(message: str) -> str:
    """A reference's advice names options, which a source has as keys."""
    return message.replace("--reference-", "the key ")


def _written(value: float, form: str | None) -> str:
    if form:
        return format(float(format(value, form)) + 0.0, form)  # Adding 0 drops the sign of -0.
    return np.format_float_positional(value + 0.0, _SIGNIFICANT_DIGITS, fractional=False, trim="-")


class Controller(AbstractContextManager["Controller"]):
    """A source that has been opened. Leaving its `with` block makes it safe, and closes it."""

    identity = ""

    def __init__(self, source: Source) -> None:
        self.source = source

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def set(self, value: float) -> None: ...

    @abstractmethod
    def read(self) -> float: ...

    @abstractmethod
    def make_safe(self) -> None: ...

    def close(self) -> None:
        """Release its port, if it has one."""

    def __exit__(self, *_: object) -> None:
        try:
            self.make_safe()
        finally:
            self.close()
