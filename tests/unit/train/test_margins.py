import numpy as np
import pytest

from rbfhil.exact.prediction import predict
from rbfhil.train import fit

SCATTERED = np.random.default_rng(5).uniform(0.1, 0.9, 150)


def thermistor(share):
    return 1 / (1 / 298 + np.log(share / (1 - share)) / 3950)


def trained(shares, noise, scale=1):
    scatter = np.random.default_rng(0).normal(0, noise, len(shares))
    return fit(shares * scale, thermistor(shares) + scatter)


def test_a_precise_sensor_is_not_clamped_just_past_its_outermost_rows():
    model = trained(SCATTERED, noise=0.003)
    shares = np.linspace(0.1, 0.9, 500)
    assert np.abs(predict(model, shares).outputs[:, 0] - thermistor(shares)).max() < 0.03
    assert model.training["rmse"][0] < 0.03
    assert np.ptp(model.input_range) <= 1.0401 * np.ptp(SCATTERED)


def test_the_next_readings_of_a_noisy_sensor_are_in_range_too():
    assert predict(trained(SCATTERED, noise=1.0), [0.1, 0.9]).in_range.all()


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_just_past_an_end_it_follows_the_curve_and_is_flagged(arithmetic):
    shares = np.linspace(0.15, 0.95, 80)
    model, past = fit(shares, thermistor(shares), arithmetic=arithmetic), np.array([0.142, 0.958])
    found = predict(model, past)
    assert not found.in_range.any()
    slopes = (thermistor(shares[[0, -1]] + 1e-6) - thermistor(shares[[0, -1]])) / 1e-6
    tangents = thermistor(shares[[0, -1]]) + slopes * (past - shares[[0, -1]])
    assert found.outputs[:, 0] == pytest.approx(tangents, abs=0.1)


def test_a_gentle_curve_needs_no_end_slopes():
    shares = np.linspace(0, 1, 40)
    assert fit(shares, shares + 0.05 * shares**2).version == 1


@pytest.mark.parametrize(
    ("shares", "noise"),
    [
        pytest.param(np.linspace(0.1, 0.9, 60), 0.003, id="an even sweep"),
        pytest.param(np.tile(SCATTERED[:30], 2), 0.003, id="repeated setpoints"),
    ],
)
def test_otherwise_the_range_is_that_of_the_rows(shares, noise):
    assert np.ravel(trained(shares, noise).input_range).tolist() == [shares.min(), shares.max()]


def test_the_range_of_counts_stays_whole_and_above_zero():
    counts = np.rint((SCATTERED - SCATTERED.min()) * 4000) + 3
    (item,) = fit(counts, thermistor(0.1 + counts / 4096)).inputs
    assert item.min == 0
    assert counts.max() < item.max == round(item.max)
