"""What a station works with: units in slots, the sources, the gauge and a clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rbfhil.errors import RbfhilError
from rbfhil.instruments.clock import Clock
from rbfhil.instruments.instrument import Instrument
from rbfhil.instruments.sources import Controller
from rbfhil.link.device import Device


@dataclass(frozen=True)
class Fixture:
    """All of it is open, and whoever opened it closes it.

    One thread uses the controllers, the gauge and `clock.sleep`. Others read the units, once after
    each sleep while they settle. A unit that is late may still be answering during a sleep.
    """

    units: Mapping[str, Device | RbfhilError]
    """By port, in the order of the slots. An error says why that port could not be opened."""
    controllers: Sequence[Controller]
    """Not yet started."""
    gauge: Instrument
    """Gives the true value of each output. Its readings have the clock's times."""
    clock: Clock = field(default_factory=Clock)
