"""Simulated products whose units differ, by laws that rbfhil does not know.

Each law draws one unit, as a function from the true value and the temperature to its raw signal.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rbfhil.calibrate.record import Point

KELVIN = 273.15


def bridge(rng, draw=None):
    """Seven Gaussian constants: offset and gain, their slopes and bends, and nonlinearity."""
    zero, gain, zero_slope, gain_slope, zero_bend, gain_bend, bow = (draw or rng.normal)(size=7)

    def signal(pressure, celsius):
        load, warmth = pressure / 1000, (celsius - 25) / 50
        span = 100 * (1 + 0.05 * gain)
        span = span * (
            1 - (0.1 + 0.005 * gain_slope) * warmth + (0.011 + 0.001 * gain_bend) * warmth**2
        )
        offset = 2 * zero + 0.3 * zero_slope * warmth + (0.08 + 0.06 * zero_bend) * warmth**2
        return offset + span * load * (1 + (0.012 + 0.005 * bow) * (1 - load))

    return signal


def skewed_bridge(rng):
    """Each constant has a long tail on one side."""
    return bridge(rng, lambda size: rng.exponential(size=size) - 1)


def rippled_bridge(rng):
    """With long tails on both sides, a kink at a temperature of its own, and a converter's ripple."""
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
    """Of a point's signal, and then of its reference as a share of the tolerance."""
    reference_noise: float = 0.05

    def grid(self, levels=None, ends=None):
        spans = zip(self.ends if ends is None else ends, levels or self.levels, strict=True)
        axes = np.meshgrid(*(np.linspace(*each, count) for each, count in spans))
        return np.column_stack([axis.ravel() for axis in axes])

    def unit(self, rng, law=None):
        return SimulatedUnit(self, (law or self.law)(rng), rng.normal(0, 0.5))

    def log(self, rng, count):
        """Each row's unit, inputs and reference."""
        parts = [self.unit(rng).measure(self.grid(), rng) for _ in range(count)]
        inputs, references = map(np.concatenate, zip(*parts, strict=True))
        return np.repeat(np.arange(count), len(self.grid())), inputs, references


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
        inputs, references = self.measure(settings, rng)
        return [
            Point(tuple(x), (y,)) for x, y in zip(inputs.tolist(), references.tolist(), strict=True)
        ]


_BRIDGE = ("millivolts", "kPa", "celsius"), ((0, 1000), (-20, 80)), (11, 6), 2.5, 0.008, 0.03
PRODUCTS = (
    Product("bridge", bridge, *_BRIDGE),
    Product(
        "infrared gas",
        infrared,
        ("ratio", "ppm", "celsius"),
        ((0, 5000), (0, 50)),
        (11, 5),
        50,
        4e-5,
    ),
    Product("thermistor", thermistor, ("counts", "celsius"), ((-20, 100),), (13,), 0.2, 2.0),
    Product("skewed bridge", skewed_bridge, *_BRIDGE),
    Product("rippled bridge", rippled_bridge, *_BRIDGE),
    Product(
        "humidity", humidity, ("pF", "percent", "celsius"), ((10, 95), (5, 55)), (10, 4), 1.0, 0.015
    ),
    Product("hall travel", hall, ("volts", "mm"), ((-5, 5),), (21,), 0.02, 1e-4),
)
