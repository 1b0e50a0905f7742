"""Simulated products whose units differ, by laws that rbfhil does not know.

Each law draws one unit, as a function from the true value and the temperature to its raw signal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rbfhil.calibrate.record import Point
from rbfhil.train import fit
from rbfhil.train.family.learning import UnitRows

KELVIN = 273.15


def bridge(rng, draw=None):
    """Seven Gaussian constants: offset and gain, their slopes and bends, and nonlinearity."""
    zero, gain, zero_slope, gain_slope, zero_bend, gain_bend, bow = (draw or rng.normal)(size=7)

    def signal(pressure, celsius):
        load, warmth = pressure / 1000, (celsius - 25) / 50
        drift = -(0.1 + 0.005 * gain_slope) * warmth + (0.011 + 0.001 * gain_bend) * warmth**2
        span = 100 * (1 + 0.05 * gain) * (1 + drift)
        offset = 2 * zero + 0.3 * zero_slope * warmth + (0.08 + 0.06 * zero_bend) * warmth**2
        return offset + span * load * (1 + (0.012 + 0.005 * bow) * (1 - load))

    return signal


def skewed_bridge(rng):
    """Each constant has a long tail on one side."""
    return bridge(rng, lambda size: rng.exponential(size=size) - 1)


def rippled_bridge(rng):
    """With long tails both ways, a kink at a temperature of its own, and a converter's ripple."""
    plain = bridge(rng, lambda size: rng.standard_t(4, size) / np.sqrt(2))
    kink, at, ripple, phase = rng.normal(0, 0.04), rng.uniform(10, 50), 0.02, rng.uniform(0, 7)

    def signal(pressure, celsius):
        clean = plain(pressure, celsius) + kink * np.abs(celsius - at) / 50
        return clean + ripple * np.sin(clean / 6 + phase)

    return signal


def infrared(rng):
    """A modified Beer-Lambert law, with the gas's density and the detector's drift."""
    zero, span, slope, path = rng.normal([1, 0.4, 0, 1], [0.05, 0.02, 0.004, 0.05])

    def signal(ppm, celsius):
        density = ppm.clip(0) / 5000 * (25 + KELVIN) / (celsius + KELVIN)
        absorbed = span * (1 - np.exp(-1.3 * (path * (density + 0.02)) ** 0.85))
        return zero * (1 + (0.01 + slope) * (celsius - 25) / 25) * (1 - absorbed)

    return signal


def thermistor(rng):
    """Resistance within 5% and beta within 2%, evenly, under a resistor and a 16-bit converter."""
    ohms, beta = rng.uniform([0.95, 0.98], [1.05, 1.02])

    def signal(celsius):
        colder = 1 / (celsius + KELVIN) - 1 / (25 + KELVIN)
        ratio = ohms * np.exp(3950 * beta * colder - 1.2e5 * colder**2)
        return 65535 * ratio / (ratio + 0.6)

    return signal


def divider(rng):
    """A thermistor under a resistor of its own size, so that the counts flatten at both ends."""
    ohms, beta = rng.normal([1, 3950], [0.02, 28])

    def signal(celsius):
        return 65535 / (1 + np.exp(-beta * (1 / (celsius + KELVIN) - 1 / (25 + KELVIN))) / ohms)

    return signal


def humidity(rng):
    """Two cavities of a mould give two kinds, and a knee lies where each unit has it."""
    kind, (base, gain, drift) = rng.random() < 0.35, rng.normal([180, 34, 0], [4, 1.2, 0.25])
    knee, at = rng.normal(1.5, 0.3) + kind, rng.normal(0.72, 0.04)

    def signal(percent, celsius):
        wet, warmth = percent / 100, (celsius - 25) / 25
        above = np.logaddexp(0, 14 * (wet - at)) / 3.5
        return base + 6 * kind + gain * wet * (1 + 0.03 * warmth) + knee * above + drift * warmth

    return signal


def hall(rng):
    """A magnet's field beside its travel: the gap, the strength and the place are each off."""
    gap, strength, place, zero = rng.normal([6, 1, 0, 0], [0.15, 0.05, 0.1, 0.02])
    return lambda mm: zero + strength * np.arctan((mm - place) / gap) * 6 / gap


@dataclass(frozen=True)
class Product:
    name: str
    law: Callable
    names: tuple[str, ...]
    """The signal, the true value, and any condition."""
    ends: tuple[tuple[float, float], ...]
    levels: tuple[int, ...]
    """Of each setting, in a deep measurement."""
    tolerance: float
    noise: float
    """Of a point's signal."""
    reference_noise: float = 0.05
    """As a share of the tolerance."""

    def grid(self, levels=None, ends=None):
        """The true value runs fastest."""
        spans = zip(self.ends if ends is None else ends, levels or self.levels, strict=True)
        axes = np.meshgrid(*(np.linspace(*each, count) for each, count in spans))
        return np.column_stack([axis.ravel() for axis in axes])

    def unit(self, rng, law=None):
        return SimulatedUnit(self, (law or self.law)(rng), rng.normal(0, 0.5))

    def log(self, rng, count, laws=(), settings=None):
        """Of that many units, measured in depth. The first may have other `laws`."""
        settings = self.grid() if settings is None else settings
        units = [self.unit(rng, law) for law in (*laws, *[None] * (count - len(laws)))]
        parts = [each.measure(settings, rng) for each in units]
        inputs, references = map(np.concatenate, zip(*parts, strict=True))
        return UnitRows(
            (self.names[0], ""),
            [(name, "") for name in self.names[1:]],
            np.column_stack([references, inputs[:, 1:]]),
            inputs[:, 0],
            np.repeat(np.arange(count), len(settings)),
            [f"S{number}" for number in range(count)],
        )

    def model(self, rng, count, **options):
        """Trained on that many units, so it holds their family."""
        log = self.log(rng, count)
        return fit(
            np.column_stack([log.signals, log.settings[:, 1:]]),
            log.settings[:, 0],
            input_names=[self.names[0], *self.names[2:]],
            output_names=[self.names[1]],
            groups=log.units,
            **options,
        )

    def bent(self, rng, tolerances=3.0):
        """A law: a bow, an S, a bump or a bow along the temperature, which the family lacks."""
        plain, kind, at = self.law(rng), rng.integers(4), rng.uniform(0.2, 0.8)
        size = rng.choice([-1, 1]) * tolerances * self.tolerance

        def signal(*settings):
            shares = (np.transpose(settings) - np.min(self.ends, 1)) / np.ptp(self.ends, axis=1)
            level, warmth = shares[:, 0], shares[:, -1]
            shapes = (
                4 * level * (1 - level),
                np.sin(2 * np.pi * level),
                np.exp(-(((level - at) / 0.2) ** 2)),
                4 * warmth * (1 - warmth),
            )
            return plain(settings[0] + size * shapes[kind], *settings[1:])

        return signal

    def foreign(self, rng):
        """A law for another supplier's unit: its offset, gain, bow and their drifts are each off by
        one to three tolerances, either way."""
        plain = self.law(rng)
        sizes = rng.choice([-1, 1], 6) * rng.uniform(1, 3, 6) * self.tolerance

        def signal(*settings):
            shares = (np.transpose(settings) - np.min(self.ends, 1)) / np.ptp(self.ends, axis=1)
            level, warmth = shares[:, 0], (2 * shares[:, -1] - 1) * (len(settings) > 1)
            terms = level**0, level, 4 * level * (1 - level), warmth, level * warmth, warmth**2
            return plain(settings[0] + sizes @ np.array(terms), *settings[1:])

        return signal


@dataclass(frozen=True)
class SimulatedUnit:
    product: Product
    signal: Callable
    thermometer: float
    """Its offset."""

    def inputs(self, settings):
        return np.column_stack([self.signal(*settings.T), settings[:, 1:] + self.thermometer])

    def measure(self, settings, rng):
        """A bench comes only near its settings."""
        product, spans = self.product, np.ptp(self.product.ends, axis=1)
        applied = settings + rng.normal(0, [0.0003, 0.002][: len(spans)], settings.shape) * spans
        inputs = self.inputs(applied)
        inputs += rng.normal(0, [product.noise, 0.02][: len(spans)], inputs.shape)
        noise = rng.normal(0, product.reference_noise * product.tolerance, len(inputs))
        return inputs, applied[:, 0] + noise

    def points(self, settings, rng):
        rows = zip(*(each.tolist() for each in self.measure(settings, rng)), strict=True)
        return [Point(tuple(inputs), (reference,)) for inputs, reference in rows]


_BRIDGE = ("millivolts", "kPa", "celsius"), ((0, 1000), (-20, 80)), (11, 6), 2.5, 0.008, 0.03
_GAS = ("ratio", "ppm", "celsius"), ((0, 5000), (0, 50)), (11, 5), 50, 4e-5
_HUMIDITY = ("pF", "percent", "celsius"), ((10, 95), (5, 55)), (10, 4), 1.0, 0.015
PRODUCTS = {
    each.name: each
    for each in (
        Product("bridge", bridge, *_BRIDGE),
        Product("infrared gas", infrared, *_GAS),
        Product("thermistor", thermistor, ("counts", "celsius"), ((-20, 100),), (13,), 0.2, 2.0),
        Product("skewed bridge", skewed_bridge, *_BRIDGE),
        Product("rippled bridge", rippled_bridge, *_BRIDGE),
        Product("humidity", humidity, *_HUMIDITY),
        Product("coarse divider", divider, ("counts", "celsius"), ((-30, 110),), (11,), 0.15, 1.5),
        Product("hall travel", hall, ("volts", "mm"), ((-5, 5),), (21,), 0.02, 1e-4),
    )
}
