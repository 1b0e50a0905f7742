"""The test bench for the emulated firmware's drifting sensor, firmware/src/simulated_sensor.c."""

import struct
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from rbfhil.errors import DeviceError, InputError
from rbfhil.instruments.instrument import Heard, Instrument
from rbfhil.instruments.readings import Reading
from rbfhil.link.device import Device

_GAUGE_RESOLUTION = 0.001
_ROOM_CELSIUS = 25
_SWEEP_SAMPLES = 101
_SWEEP_KILOPASCALS = 200


class Bench(Instrument):
    """Applies a pressure and a temperature to a sensor that has aged by `years`.

    As an instrument it is the bench's pressure gauge, which has no error.
    """

    identity = "Simulated gauge"
    where = "the simulated bench"

    def __init__(self, device: Device, years: float) -> None:
        if not device.info.emulated:
            raise InputError(
                "--simulate needs an emulated board, and nothing shows that this is one"
            )
        self._device = device
        self._years = years
        self._kilopascals = 0.0

    def apply(self, kilopascals: float, celsius: float) -> float:
        """Returns what the gauge shows: the bench sets pressures in steps of 0.1 kPa."""
        self._kilopascals = round(float(kilopascals), 1)
        self._device.custom(struct.pack("<3f", self._kilopascals, celsius, self._years))
        return self._kilopascals

    @contextmanager
    def sweeping(self) -> Iterator[None]:
        """Meanwhile the pressure and the temperature go up and down, a step for each snapshot."""
        self.start_sweep()
        try:
            yield
        finally:
            with suppress(DeviceError):
                self.apply(0, _ROOM_CELSIUS)

    def start_sweep(self) -> None:
        """A board that was reset has forgotten it."""
        if self._device.signals is None or not self._device.custom(struct.pack("<f", self._years)):
            raise InputError("--simulate needs the present reference firmware, and its first model")

    @staticmethod
    def swept_pressure(sequence: int) -> float:
        """What the gauge showed during a sweep, at the snapshot with this number."""
        step = sequence % _SWEEP_SAMPLES
        return _SWEEP_KILOPASCALS * min(step, _SWEEP_SAMPLES - step) / (_SWEEP_SAMPLES // 2)

    def listening(self) -> AbstractContextManager[Heard]:
        return nullcontext(
            lambda: [
                Reading(time.monotonic(), (self._kilopascals,), ("kPa",), (_GAUGE_RESOLUTION,))
            ]
        )
