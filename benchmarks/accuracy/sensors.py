"""Simulated calibration logs whose truth is known, as engineers make them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from rbfhil.arrays import Floats

KINDS = ("setpoints", "table", "sweep", "random")
_COLD, _HOT = -10.0, 60.0
_TRUTH_POINTS = 241
_TRUTH_TEMPERATURES = 15


@dataclass(frozen=True)
class Sensor:
    """`reading` is the raw signal for a true value. The model has to invert it."""

    name: str
    low: float
    high: float
    reading: Callable[[Floats], Floats]

    def at(self, values: Floats, celsius: Floats | None = None) -> Floats:
        """The inputs (rows, 1 or 2). With a temperature, the gain and the zero drift with it."""
        raw = self.reading(values)
        if celsius is None:
            return raw[:, None]
        span = np.ptp(self.reading(np.array([self.low, self.high])))
        warmth = (celsius - 25) / 35
        drifted = raw * (1 + 0.03 * warmth + 0.008 * warmth**2) + 0.01 * span * np.sin(warmth)
        return np.column_stack([drifted, celsius])


def _ntc_divider(celsius: Floats) -> Floats:
    return 4095 / (1 + np.exp(-3950 * (1 / (celsius + 273.15) - 1 / 298.15)))


def _cell_volts(charge: Floats) -> Floats:
    return 3.45 + 0.4 * charge + 0.3 * charge**3 - 0.4 * np.exp(-12 * charge)


SENSORS = (
    Sensor("load cell", 0, 1000, lambda g: 2000 + 30 * g * (1 - 4e-5 * g)),
    Sensor("thermistor divider", -20, 100, _ntc_divider),
    Sensor("Pt100", -50, 400, lambda c: 100 * (1 + 3.9083e-3 * c - 5.775e-7 * c**2)),
    Sensor("infrared ranger", 10, 80, lambda cm: 27 / (cm + 0.42)),
    Sensor("orifice flow", 2, 20, lambda flow: 0.8 * flow**2),
    Sensor("Hall probe", -50, 50, lambda mt: 1.65 + 1.5 * np.tanh(mt / 45)),
    Sensor("lithium cell", 0, 1, _cell_volts),
    Sensor("kinked gauge", 0, 10, lambda bar: bar + 0.4 * np.maximum(bar - 6.3, 0)),
    Sensor("potentiometer", 0, 270, lambda deg: 14 * deg + 25 * np.sin(deg / 30)),
    Sensor("photoresistor", 20, 1000, lambda lux: 4095 / (1 + 12 * lux**-0.7)),
    Sensor("hot wire", 0.5, 30, lambda speed: np.sqrt(1.4 + 0.9 * speed**0.45)),
    Sensor("tank level", 5, 95, lambda litres: np.arcsin(litres / 50 - 1)),
    Sensor("pyrometer", 300, 900, lambda kelvin: 1e-11 * (kelvin**4 - 293.0**4)),
)


@dataclass(frozen=True, eq=False)
class Log:
    sensor: Sensor
    kind: str
    inputs: Floats
    targets: Floats
    places: Floats
    """The (value, temperature) that each row was taken at, which the trainer never sees."""
    truth_inputs: Floats
    """Exact inputs (temperatures, values, inputs) over what the log covers."""
    truth: Floats
    noise: float
    """The standard deviation of one reading's error, in the target's unit, over that range."""
    new_inputs: Floats
    new_targets: Floats
    """Further readings with the same noise, spread evenly over that range."""

    def spline(self) -> Floats | None:
        """The truth as a monotone spline through the means gives it: along the signal, then
        across the temperatures. None for scattered rows of two inputs, which have no spline."""
        if self.inputs.shape[1] == 1:
            return self._along_signal(np.ones(len(self.targets), bool))
        levels = np.unique(self.places[:, 1])
        if self.kind == "random":
            return None
        curves = np.array([self._along_signal(self.places[:, 1] == level) for level in levels])
        across = PchipInterpolator(levels, curves)
        return np.array([across(line[0, 1])[row] for row, line in enumerate(self.truth_inputs)])

    def _along_signal(self, rows: np.ndarray) -> Floats:
        place = np.unique(self.places[rows, 0], return_inverse=True)[1]
        x, y = (
            np.bincount(place, column[rows]) / np.bincount(place)
            for column in (self.inputs[:, 0], self.targets)
        )
        x, first = np.unique(x, return_index=True)
        return PchipInterpolator(x, y[first])(self.truth_inputs[..., 0])


def logs(sensors: tuple[Sensor, ...], each: int, seed: int = 0) -> Iterator[Log]:
    """`each` logs of every sensor and kind. One in three has the temperature as a second input."""
    for number, sensor in enumerate(sensors):
        for index, kind in enumerate(KINDS):
            for draw in range(each):
                rng = np.random.default_rng([seed, number, index, draw])
                yield log_of(sensor, kind, draw % 3 == 2, rng)


def _plan(kind: str, two_inputs: bool, rng: np.random.Generator) -> Floats:
    """Where the rows are taken, as shares of the two ranges."""
    if kind == "long":
        return rng.random((rng.choice([300, 600, 1500]), 2))
    if kind == "random":
        return rng.random((rng.choice([24, 40, 100] if two_inputs else [12, 24, 40, 100]), 2))
    count = rng.integers(25, 90) if kind == "sweep" else rng.integers(4, 12)
    shares = np.linspace(0, 1, count)
    if kind != "sweep" and rng.random() < 0.3:
        shares[1:-1] += rng.uniform(-0.3, 0.3, count - 2) / (count - 1)
    warmths = np.linspace(0, 1, rng.integers(3, 6)) if two_inputs else [0.5]
    grid = np.array([(share, warmth) for warmth in warmths for share in shares])
    rows = grid.repeat(rng.choice([2, 3, 5, 10, 30]) if kind == "setpoints" else 1, axis=0)
    return rng.permutation(rows) if rng.random() < 0.3 else rows


def log_of(sensor: Sensor, kind: str, two_inputs: bool, rng: np.random.Generator) -> Log:
    span = sensor.high - sensor.low
    places = _plan(kind, two_inputs, rng) * [span, _HOT - _COLD] + [sensor.low, _COLD]
    level = 10 ** rng.uniform(-4.3, -2.7)
    in_signal, in_reference = [(1, 0), (0, 1), (1, 1)][rng.integers(3)]
    signal_span = np.ptp(sensor.reading(np.array([sensor.low, sensor.high])))
    input_noise = in_signal * np.array([level * signal_span, 0.05][: 1 + two_inputs])

    def exact(points: Floats) -> Floats:
        return sensor.at(points[:, 0], points[:, 1] if two_inputs else None)

    def measured(points: Floats) -> tuple[Floats, Floats]:
        inputs = exact(points)
        reference = points[:, 0] + rng.normal(0, in_reference * level * span, len(points))
        return inputs + rng.normal(0, 1, inputs.shape) * input_noise, reference

    low, high = places.min(axis=0), places.max(axis=0)
    values = np.linspace(low[0], high[0], _TRUTH_POINTS)
    warmths = np.linspace(low[1], high[1], _TRUTH_TEMPERATURES if two_inputs else 1)
    lines = np.array([exact(np.column_stack([values, 0 * values + each])) for each in warmths])
    slopes = np.gradient(values) / np.gradient(lines[..., 0], axis=1)
    variance = np.mean((slopes * input_noise[0]) ** 2) + (in_reference * level * span) ** 2
    truth = np.tile(values, (len(warmths), 1))
    new = measured(rng.uniform(low, high, (2000, 2)))
    return Log(sensor, kind, *measured(places), places, lines, truth, np.sqrt(variance), *new)
