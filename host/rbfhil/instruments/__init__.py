"""Reference instruments and sources, and waiting for them and the unit to settle."""

from rbfhil.instruments.instrument import Instrument
from rbfhil.instruments.readings import Reading, ReadingError
from rbfhil.instruments.reference import Reference, open_instrument
from rbfhil.instruments.simulated import Bench

__all__ = ["Bench", "Instrument", "Reading", "ReadingError", "Reference", "open_instrument"]
