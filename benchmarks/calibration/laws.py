"""Sensors for the simulated calibrations, and shapes of drift that the fit doesn't assume."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from rbfhil.train import fit

KELVIN = 273.15
COUNTS = 16384


@dataclass(frozen=True)
class Law:
    """`raw` gives the signal for a true value, an ambient temperature, and two aged constants."""

    name: str
    low: float
    high: float
    tolerance: float
    raw: Callable
    ambients: tuple[float, float] | None = None
    centers: int | None = None
    is_angle: bool = False

    @property
    def span(self):
        return self.high - self.low

    def inputs(self, value, ambient, aging=(0.0, 0.0)):
        signal = self.raw(value, ambient, *aging)
        signal = signal % COUNTS if self.is_angle else signal
        return np.column_stack([signal, *[ambient] * bool(self.ambients)])

    def grid(self, values=None, ambients=None, steps=None):
        """True values and ambient temperatures, all over these ranges or the law's own."""
        steps = steps or ((31, 9) if self.ambients else (201, 1))
        axes = np.meshgrid(
            np.linspace(*values or (self.low, self.high), steps[0]),
            np.linspace(*ambients or self.ambients or (0, 0), steps[1]),
        )
        return axes[0].ravel(), axes[1].ravel()


def _thermistor(celsius, _, resistance, beta):
    ratio = (1 + resistance) * np.exp(3950 * (1 + beta) * (1 / (celsius + KELVIN) - 1 / 298.15))
    return 3.3 * ratio / (ratio + 1)


def _load_cell(grams, _, zero, gain):
    return 2000 + 30_000 * zero + 30 * (1 + gain) * grams * (1 - 4e-5 * grams)


def _straight_load_cell(grams, _, zero, gain):
    return 2 * (zero + (1 + gain) * grams / 5000)


def _platinum(celsius, _, r0, alpha):
    return 100 * (1 + r0) * (1 + 3.9083e-3 * (1 + alpha) * celsius - 5.775e-7 * celsius**2)


def _orifice(flow, _, zero, bore):
    return 25 * (zero / 5 + (1 + bore) * (flow / 100) ** 2)


def _infrared(centimeters, _, light, spacing):
    return 27 * (1 + light) / (centimeters + 4 + 20 * spacing)


def _bridge(kilopascals, celsius, zero, gain):
    warmth = celsius - 25
    sensitivity = (1 + gain) * (1 + (0.008 * zero - 0.002) * warmth)
    return 40 * zero + (0.03 + gain) * warmth + sensitivity * 68 * np.tanh(kilopascals / 300)


def _warm_load_cell(grams, celsius, zero, gain):
    warmth = celsius - 20
    offset = 2000 + 0.2 * warmth**2 + zero * (30_000 + 400 * warmth)
    return offset + 30 * (1 + gain) * (1 - 0.001 * warmth) * grams * (1 - 4e-5 * grams)


def _gas_cell(ppm, celsius, lamp, path):
    absorbed = 4e-4 * (1 + path) * ppm * 298.15 / (celsius + KELVIN)
    return (1 + lamp * (1 + (celsius - 25) / 100)) * np.exp(-absorbed)


def _hall_sensor(amperes, celsius, zero, gain):
    warmth = (celsius - 25) / 100
    field = 50 * np.tanh(amperes / 50)
    return 1.65 + 0.02 * warmth + zero * (1 + warmth) + 0.04 * field * (1 + gain * (1 - warmth))


def _ideal_encoder(degrees, _, eccentricity, ellipticity):
    turn = np.radians(degrees)
    error = eccentricity * (1 + np.sin(turn + 0.7)) + ellipticity * np.sin(2 * turn)
    return COUNTS * (degrees / 360 + error)


def _magnetic_encoder(degrees, _, eccentricity, ellipticity):
    felt = degrees + 0.8 * np.sin(np.radians(degrees - 20)) + 0.3 * np.cos(np.radians(2 * degrees))
    return _ideal_encoder(felt + 140, _, eccentricity, ellipticity)


LAWS = (
    Law("thermistor", -10, 90, 0.5, _thermistor),
    Law("load cell", 0, 1000, 1.0, _load_cell),
    Law("load cell, no centers", 0, 5000, 2.5, _straight_load_cell, centers=0),
    Law("platinum probe", -50, 300, 0.3, _platinum),
    Law("orifice", 25, 100, 0.5, _orifice),
    Law("infrared distance", 10, 50, 0.4, _infrared),
    Law("ideal encoder", 0, 360, 0.2, _ideal_encoder, centers=0, is_angle=True),
    Law("magnetic encoder", 0, 360, 0.2, _magnetic_encoder, is_angle=True),
    Law("pressure bridge", 0, 200, 1.0, _bridge, (-20, 80)),
    Law("warm load cell", 0, 1000, 2.0, _warm_load_cell, (0, 50)),
    Law("gas cell", 0, 2000, 15.0, _gas_cell, (0, 50)),
    Law("Hall sensor", -20, 20, 0.15, _hall_sensor, (-40, 85)),
)

# Each is of a place from 0 to 1 and a random one, and at most 1 in size.
SHAPES = {
    "cubic": lambda at, _: 4 * (2 * at - 1) ** 3 - 3 * (2 * at - 1),
    "wave": lambda at, where: np.sin(2 * np.pi * (1.3 * at + where)),
    "kink": lambda at, where: np.abs(at - where) / max(where, 1 - where),
    "bump": lambda at, where: np.exp(-0.5 * ((at - where) / 0.12) ** 2),
    "soft end": lambda at, _: np.exp(6 * (at.clip(max=1) - 1)),
}
TURN_SHAPES = {
    "third harmonic": lambda at, where: np.sin(2 * np.pi * (3 * at + 5 * where)),
    "fourth harmonic": lambda at, where: np.sin(2 * np.pi * (4 * at + 5 * where)),
    "bump": lambda at, where: np.exp(3 * (np.cos(2 * np.pi * (at - where)) - 1)),
}
# The fit's prior was never tuned with these in view.
UNSEEN_SHAPES = {
    "step": lambda at, where: np.tanh((at - where) / 0.08),
    "root": lambda at, _: 1 - np.sqrt(at.clip(0, 1)),
    "quartic": lambda at, _: (2 * at.clip(0, 1) - 1) ** 4,
    "chirp": lambda at, where: np.sin(2 * np.pi * (at**2 + where)),
}


@cache
def factory_model(law):
    value, ambient = law.grid()
    period = {"signal": COUNTS, "value": 360} if law.is_angle else None
    return fit(
        law.inputs(value, ambient),
        value % 360 if law.is_angle else value,
        input_names=["signal", "ambient"][: 1 + bool(law.ambients)],
        output_names=["value"],
        centers=law.centers,
        period=period,
    )
