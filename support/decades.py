"""Simulated sensors that span three decades or more, by laws that rbfhil does not know.

A unit is a function from the true value and any temperature to its raw signal. Its `drifts` are
those of the gain, the exponent and the zero, each in its own standard deviations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from rbfhil.calibrate.record import Point
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Feature, Input, Model, Output
from rbfhil.model.stages import Logarithm
from rbfhil.train import fit


def metal_oxide(drifts):
    """A power law that bends a little. Its zero is a background of other gases."""
    gain, exponent, zero = drifts * [0.03, 0.008, 0.12]

    def ohms(ppm):
        felt = np.log((ppm + max(zero, -0.5)) / 30)
        return 2e4 * np.exp(gain - (0.62 + exponent) * felt + 0.006 * felt**2)

    return ohms


def photodiode(drifts):
    """Its zero is a dark current, which doubles with every 15 K."""
    gain, exponent, zero = drifts * [0.04, 0.006, 0.4]

    def nanoamperes(lux, celsius):
        dark = 0.5 * np.exp(zero) * 2 ** ((celsius - 25) / 15)
        lit = 300 * np.exp(gain) * (lux / 300) ** (0.97 + exponent)
        return lit * (1 + (0.002 + 0.01 * gain) * (celsius - 25)) + dark

    return nanoamperes


def vacuum_gauge(drifts):
    """Its amplifier gives volts for each decade, so its signal does not go by ratios."""
    gain, exponent, zero = drifts * [0.05, 0.012, 1.5e-4]

    def volts(mbar):
        felt = (mbar + 3e-4 + max(zero, -8e-4)) / (1 + 0.3 * mbar)
        return 4.2 + 0.56 * (gain + (1 + exponent) * np.log(felt / 0.03))

    return volts


def photoresistor(drifts):
    """In a divider, which saturates in bright light. It has no zero."""
    gain, exponent, _ = drifts * [0.1, 0.015, 0]
    return lambda lux: 4095 / (1 + 1.6 * np.exp(gain) * (lux / 100) ** -(0.75 + exponent))


def pirani_gauge(drifts):
    """Its signal flattens at both ends. The pressure at which it saturates drifts too."""
    gain, knee, zero = drifts * [0.03, 0.015, 0.001]
    return lambda mbar: np.sqrt(
        0.25 + zero + 90 * np.exp(gain) * mbar / (1 + mbar / 3 / np.exp(knee))
    )


def thermistor(drifts):
    """In a divider. Its resistance spans decades, and its output is plain."""
    gain, beta, _ = drifts * [0.02, 0.005, 0]
    return lambda kelvin: 4095 / (1 + np.exp(gain + 3950 * (1 + beta) * (1 / 298.15 - 1 / kelvin)))


@dataclass(frozen=True)
class WideSensor:
    name: str
    law: Callable
    names: tuple[str, ...]
    """The signal, the true value, and any condition."""
    ends: tuple[tuple[float, float], ...]
    percent: float
    constant: float
    """With `percent` of the reading, its tolerance."""
    noise: float = 0.05
    """Of a reference, as a share of the tolerance's percentage."""
    logarithmic: bool = True

    @property
    def tolerance(self):
        return f"{self.percent:g}%rdg+{self.constant:g}"

    def unit(self, *drifts):
        return self.law(np.array(drifts or (0, 0, 0), float))

    def grid(self, *levels, ends=None):
        """By ratios along the true value, which runs fastest."""
        spacings = zip((np.geomspace, np.linspace), ends or self.ends, levels, strict=False)
        axes = np.meshgrid(*(spaced(*each, count) for spaced, each, count in spacings))
        return np.column_stack([axis.ravel() for axis in axes])

    def measure(self, unit, settings, rng):
        """The raw inputs, and the reference's values."""
        settings = np.reshape(settings, (-1, len(self.ends)))
        noise = rng.normal(0, self.noise * self.percent / 100, len(settings))
        return np.column_stack([unit(*settings.T), settings[:, 1:]]), settings[:, 0] * (1 + noise)

    def points(self, unit, settings, rng):
        inputs, true = (each.tolist() for each in self.measure(unit, settings, rng))
        return [Point(tuple(raw), (value,)) for raw, value in zip(inputs, true, strict=True)]

    def largest_error(self, model, unit, stated=()):
        """In tolerances, all over a verdict's range."""
        ends = [(each.low, each.high) for each in stated if each.name != self.names[0]]
        settings = self.grid(121, 9, ends=ends)
        read = predict(model, np.column_stack([unit(*settings.T), settings[:, 1:]])).outputs[:, 0]
        allowed = self.percent / 100 * settings[:, 0] + self.constant
        return float((np.abs(read - settings[:, 0]) / allowed).max())

    def trained(self, units, levels, rng, **options):
        parts = [self.measure(unit, self.grid(*levels), rng) for unit in units]
        inputs, true = map(np.concatenate, zip(*parts, strict=True))
        if len(units) > 1:
            options["groups"] = np.repeat(np.arange(len(units)), len(parts[0][1]))
        names = {"input_names": [self.names[0], *self.names[2:]], "output_names": [self.names[1]]}
        return fit(inputs, true, **names, logarithmic=self.logarithmic, **options)

    def family_model(self, members, rng, **options):
        units = [self.unit(*rng.normal(size=3)) for _ in range(members)]
        return self.trained(units, (13, 5), rng, **options)


METAL_OXIDE = WideSensor("Metal oxide", metal_oxide, ("ohms", "ppm"), ((1, 1000),), 2, 0.05)
PHOTODIODE = WideSensor(
    "Photodiode", photodiode, ("nanoamperes", "lux", "celsius"), ((10, 1e4), (0, 50)), 3, 0.2
)
VACUUM_GAUGE = WideSensor("Vacuum gauge", vacuum_gauge, ("volts", "mbar"), ((1e-3, 1),), 4, 0)
PHOTORESISTOR = WideSensor("Photoresistor", photoresistor, ("counts", "lux"), ((1, 1e4),), 2, 0)
PIRANI_GAUGE = WideSensor("Pirani gauge", pirani_gauge, ("volts", "mbar"), ((1e-3, 10),), 1.5, 0)
THERMISTOR = WideSensor(
    "Thermistor", thermistor, ("counts", "kelvin"), ((233, 398),), 0.1, 0, logarithmic=False
)


def power_law(name, scale, exponent):
    """A model by hand of `name` = scale * ppm ** exponent, from 1 to 1000 ppm."""
    low, high = sorted((scale, scale * 1000.0**exponent))
    start, end = np.log([low, high]).tolist()
    return Model(
        (Input(name, 0, 1, low, high, whole=False),),
        (Output("ppm", "ppm", 1, 1000, logarithmic=True),),
        centers=np.zeros((0, 1)),
        sigmas=np.zeros(0),
        weights=np.zeros((1, 0)),
        bias=np.log([1000]) / 2,
        linear=np.log([[1000]]) / 2 * np.sign(exponent),
        features=(Feature(name, (start + end) / 2, 2 / (end - start), start, end, (Logarithm(),)),),
    )


@cache
def factory_model(sensor, arithmetic="float32"):
    """Of a unit that has not drifted."""
    levels = (60,) if len(sensor.ends) == 1 else (25, 7)
    model = sensor.trained([sensor.unit()], levels, np.random.default_rng(0), arithmetic=arithmetic)
    return compile_model(model).model
