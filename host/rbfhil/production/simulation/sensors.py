"""Simulated sensors, no two alike. Each gives a model's raw inputs for the *settings* that it
feels: the true value of each output, and then each condition."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import Domain, steady_readings
from rbfhil.fitting import tables
from rbfhil.model import formula
from rbfhil.model.contract import by_bare_name
from rbfhil.model.model import Model

BRIDGE_INPUTS, BRIDGE_SETTINGS = ("bridge", "ambient"), ("pressure", "ambient")
"""As the reference firmware names them."""

_FULL_KILOPASCALS, _ROOM_CELSIUS, _WARM_KELVIN = 200.0, 25.0, 50.0
_BRIDGE = np.array(
    [  # The mean and the standard deviation, with warmth in units of 50 K.
        (0.0, 0.4),  # The offset, in mV,
        (0.6, 0.15),  # its change with warmth,
        (0.1, 0.04),  # and the bend of that.
        (40.0, 0.6),  # The span, in mV,
        (-0.09, 0.004),  # its relative change with warmth,
        (0.008, 0.001),  # and the bend of that.
        (0.04, 0.004),  # The nonlinearity.
    ]
)
_BRIDGE_NOISE = np.array([0.002, 0.01])
# A model that is further than this share of its range from the bridge is of some other sensor.
_OTHER_SENSOR = 0.05
# Standard deviations, as shares of a range, for a sensor of which only the curve is known.
_OFFSET, _GAIN, _DRIFT, _NOISE = 0.005, 0.005, 0.002, 2e-5


@dataclass(frozen=True)
class SimulatedSensor:
    exact: Callable[[Floats], Floats]
    """Its raw inputs at one row of settings, without noise."""
    noise: Floats
    """The standard deviation of one reading of each."""
    suits_application: bool = False
    """Whether the reference firmware's own reading is made for it."""


SensorMaker = Callable[[np.random.Generator], SimulatedSensor]


def bridge(random: np.random.Generator) -> SimulatedSensor:
    """A piezoresistive pressure bridge for 200 kPa, with a thermometer beside it."""
    law = random.normal(*_BRIDGE.T).tolist()
    return SimulatedSensor(lambda row: _bridge_inputs(law, *row.tolist()), _BRIDGE_NOISE, True)


def _bridge_inputs(law: list[float], kilopascals: float, celsius: float) -> Floats:
    offset, offset_slope, offset_bend, span, span_slope, span_bend, nonlinearity = law
    load, warmth = kilopascals / _FULL_KILOPASCALS, (celsius - _ROOM_CELSIUS) / _WARM_KELVIN
    offset += warmth * (offset_slope + offset_bend * warmth)
    span *= 1 + warmth * (span_slope + span_bend * warmth)
    strain = load * (1 + nonlinearity) / (1 + nonlinearity * abs(load))
    return np.array([offset + span * strain, celsius])


def is_of_the_bridge(model: Model, settings: Floats) -> bool:
    """Whether the model reads a typical bridge about rightly at these rows of settings."""
    names = tuple(by_bare_name(model.inputs)), tuple(by_bare_name(model.outputs))
    if names != (BRIDGE_INPUTS, BRIDGE_SETTINGS[:1]) or settings.shape[1] != len(BRIDGE_SETTINGS):
        return False
    inputs = np.array([_bridge_inputs(_BRIDGE[:, 0].tolist(), *row) for row in settings.tolist()])
    errors = steady_readings(model, inputs)[:, 0] - settings[:, 0]
    return bool(np.abs(errors).max() <= _OTHER_SENSOR * Domain(model).spans_in_units[0])


def from_family(model: Model, conditions: Mask) -> SensorMaker:
    """Units with the mean and the covariance of the family's ordinary members. `conditions` marks
    the channels that are settings themselves."""
    family = model.family
    assert family
    deviations = family.deviations[[not member.odd for member in family.members]]
    mean, deviations = (
        family.typical + deviations.mean(axis=0),
        deviations - deviations.mean(axis=0),
    )
    scatter = np.array(family.scatter)
    scatter *= family.raw(np.array(family.typical)) if family.signal_logarithmic else 1
    noise = np.where(conditions, _NOISE * _channel_spans(model), scatter.min())

    @lru_cache(1)  # Every unit of a fixture asks for the same.
    def weights(*settings: float) -> Floats:
        return np.asarray(
            tables.weights(family.knots, _in_domain(model, np.array(settings))[None])[0]
        )

    def make(random: np.random.Generator) -> SimulatedSensor:
        mix = random.normal(size=len(deviations)) / np.sqrt(len(deviations) - 1)
        table = mean + mix @ deviations

        def exact(settings: Floats) -> Floats:
            return _channels(conditions, family.raw(weights(*settings) @ table), settings[1:])

        return SimulatedSensor(exact, noise)

    return make


def from_curve(model: Model, conditions: Mask) -> SensorMaker:
    """Units that are off the model's own curve by an offset, a gain, and a drift along each
    condition. An angle has no gain, which would tear it at its seam."""
    domain, count = Domain(model), len(model.outputs)
    spans, low = _channel_spans(model), domain.low[: len(model.channels)]
    middle = np.append(domain.least + domain.spans / 2, (low + spans / 2)[conditions])
    halves = np.append(domain.spans, spans[conditions]) / 2
    by_ratios = ratios.logged_inputs(model)[: len(low)]
    is_straight = [not output.period for output in model.outputs]
    typical = lru_cache(1)(_Inverse(domain, conditions))

    def make(random: np.random.Generator) -> SimulatedSensor:
        offsets, gains = random.normal(0, [[_OFFSET], [_GAIN]], (2, count))
        drifts = random.normal(0, _DRIFT, (count, int(conditions.sum())))
        slopes = np.hstack([np.diag(gains * is_straight), drifts])

        def exact(settings: Floats) -> Floats:
            settings = _in_domain(model, settings)
            signals, per_output = typical(*settings)
            errors = domain.spans * (offsets + slopes @ ((settings - middle) / halves))
            return _channels(conditions, signals + per_output @ errors, settings[count:])

        return SimulatedSensor(exact, _NOISE * np.where(by_ratios, low, spans))

    return make


class _Inverse:
    """The signals for which a model gives some outputs, and their slopes along those outputs."""

    def __init__(self, domain: Domain, conditions: Mask) -> None:
        self._domain, self._conditions = domain, conditions
        self._starts = domain.covered[:, : len(conditions)][:, ~conditions]
        self._spans = _channel_spans(domain.model)[~conditions]
        self._by_ratios = ratios.logged_inputs(domain.model)[: len(conditions)][~conditions]

    def __call__(self, *settings: float) -> tuple[Floats, Floats]:
        from scipy.optimize import least_squares  # Slow to load, and `--help` never needs it.

        domain, model = self._domain, self._domain.model
        wanted, conditions = np.split(np.array(settings), [len(model.outputs)])

        def misses(signals: Floats) -> Floats:
            rows = np.array([_channels(self._conditions, row, conditions) for row in signals])
            outputs = domain.continued(np.tile(rows, model.lags))[0]
            return np.asarray(formula.difference(model, outputs, wanted) / domain.spans)

        start = self._starts[np.square(misses(self._starts)).sum(axis=1).argmin()]

        spans = np.where(self._by_ratios, start / 10, self._spans)

        def miss(steps: Floats) -> Floats:
            return np.asarray(misses((start + steps * spans)[None])[0])

        fit = least_squares(miss, np.zeros(len(start)))
        slopes = spans[:, None] * np.linalg.pinv(np.asarray(fit.jac, float)) / domain.spans
        return start + fit.x * spans, slopes


def _in_domain(model: Model, settings: Floats) -> Floats:
    """One row, with the logarithm of each logarithmic output."""
    true, conditions = np.split(settings, [len(model.outputs)])
    return np.append(ratios.logarithms(model, true), conditions)


def _channels(conditions: Mask, signals: Floats, values: Floats) -> Floats:
    channels = np.empty(len(conditions))
    channels[conditions], channels[~conditions] = values, signals
    return channels


def _channel_spans(model: Model) -> Floats:
    low, high = model.input_range
    return np.asarray(np.where(high > low, high - low, 1.0)[: len(model.channels)])
