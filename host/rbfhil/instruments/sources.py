"""Sources, such as a pressure controller or a chamber, set by the user's own texts or programs."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from typing import Annotated

import msgspec

from rbfhil.instruments.framing import FRAMING
from rbfhil.instruments.reference import BAUD

Seconds = Annotated[float, msgspec.Meta(ge=0, le=604_800)]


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
    start: tuple[str, ...] = ()
    """Sent once, before the first point."""
    set: str = ""
    """With `{value}` in it, or such as `{value:.1f}`."""
    read: str = ""
    """Gives what it measures now."""
    safe: tuple[str, ...] = ()
    """Sent on every exit."""
    min: float | None = None
    max: float | None = None
    """No value beyond these is ever sent."""
    within: float | None = None
    """How near `read` must stay to the value for the soak to count."""
    soak: Seconds = 0.0
    timeout: Seconds = 7200.0
    """The longest that it may take to arrive."""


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
