"""A model's own error between the points. The models are made by hand, so that it is known."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain
from rbfhil.model.model import Input, Model, Output
from support.decades import PHOTORESISTOR, PIRANI_GAUGE, THERMISTOR


def network(sensor, count, beyond=1.0):
    """The best with this many centers, as far as `beyond` times past the sensor's ends."""
    (low, high), logarithmic = sensor.ends[0], sensor.logarithmic
    true = np.geomspace(low / beyond, high * beyond, 400)
    signals = sensor.unit()(true)
    start, end = float(signals.min()), float(signals.max())
    scaled = 2 * (signals - start) / (end - start) - 1
    centers = scaled[np.linspace(0, 399, count).astype(int)]
    sigmas = 1.5 * np.abs(np.gradient(centers))
    gaussians = np.exp(-0.5 * ((scaled[:, None] - centers) / sigmas) ** 2)
    targets = np.log(true) if logarithmic else true
    design = np.column_stack([gaussians, scaled, np.ones(400)])
    *weights, slope, bias = np.linalg.lstsq(design, targets, rcond=1e-5)[0]
    return Model(
        (Input(sensor.names[0], (start + end) / 2, 2 / (end - start), start, end, whole=False),),
        (Output(sensor.names[1], "", low, high, logarithmic=logarithmic),),
        centers=centers[:, None],
        sigmas=sigmas,
        weights=np.array([weights]),
        bias=np.array([bias]),
        linear=np.array([[slope]]),
    )


def decided(sensor, model, unit, count):
    points = sensor.points(unit, sensor.grid(count), np.random.default_rng(0))
    return decide(model, points, Terms(sensor.tolerance, allow_large_correction=True))


@pytest.mark.parametrize(
    ("sensor", "centers"), [(PIRANI_GAUGE, 11), (PHOTORESISTOR, 11), (THERMISTOR, 6)]
)
def test_a_model_that_is_off_between_the_points_does_not_pass(sensor, centers):
    model = network(sensor, centers)
    assert sensor.largest_error(model, sensor.unit()) > 1.2
    decision = decided(sensor, model, sensor.unit(), 5)
    assert decision.check.finding == "inconclusive"
    assert "The model's own curve winds" in decision.reasons[0]


@pytest.mark.parametrize("sensor", [PIRANI_GAUGE, THERMISTOR])
def test_a_close_model_still_passes_at_five_points(sensor):
    assert not decided(sensor, network(sensor, 40), sensor.unit(), 5).reasons


def test_a_unit_that_differs_ahead_of_a_divider_is_not_aligned_behind_it():
    model, unit = network(PHOTORESISTOR, 40, 1.6), PHOTORESISTOR.unit(2, -2, 0)
    assert Domain(model).spare_signal is not None
    decision = decided(PHOTORESISTOR, model, unit, 5)
    assert not decision.reasons
    assert PHOTORESISTOR.largest_error(decision.new_model, unit, decision.findings.range) < 0.4


@pytest.mark.parametrize("tolerance", ["2%rdg", "2%rdg+50"])
def test_a_plain_outputs_range_begins_at_its_lowest_point_where_the_curve_is_flat(tolerance):
    sensor = replace(PHOTORESISTOR, logarithmic=False)
    points = sensor.points(sensor.unit(1, 0, 0), sensor.grid(13), np.random.default_rng(0))
    (stated,) = decide(network(sensor, 40), points, Terms(tolerance)).findings.range
    assert stated.low == pytest.approx(1, rel=0.01)
