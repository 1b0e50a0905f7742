"""A drift of the input moves a model's kinks and peaks, by more than their slopes can show."""

import numpy as np
import pytest

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.fit import FittedCurve
from rbfhil.calibrate.tempering import posterior_samples
from rbfhil.fitting import tables
from rbfhil.model.model import Input
from rbfhil.train import fit
from support.sensors import as_points
from support.table_sensors import Motor, largest_miss, nearest_table

VOLTS, WARMTH = Input("volts", 0, 1, 0, 8), Input("celsius", 0, 1, 0, 64)
DENSE = np.linspace(0, 8, 2001)[:, None]
BY_THE_ENDS = [0.2, 0.45, 7.55, 7.8]  # A curve that is no polynomial calls for these anyway.


def knee(volts, celsius=0):
    return (4 * volts - 3 * np.maximum(volts - 3.25, 0)) * (1 + celsius / 2000)


def peak(volts):
    return volts + 2 * np.exp(-(((volts - 5.1) / 0.15) ** 2))


def moved(law, by):
    return lambda volts, *others: law(volts + by, *others)


def decided(model, law, inputs, tolerance):
    inputs = np.reshape(inputs, (len(inputs), -1))
    points = as_points(inputs, law(*inputs.T)[:, None])
    return decide(model, points, Terms(tolerance), lambda each: each.size <= 1200)


@pytest.mark.parametrize("by", [-0.25, 0.25])
def test_a_moved_knee_is_adjusted_where_it_now_is(by):
    unit, stops = moved(knee, by), np.union1d(np.linspace(0, 8, 13), BY_THE_ENDS)
    decision = decided(nearest_table(knee, (VOLTS, 1 / 16)), unit, stops, 0.15)
    assert decision.reasons == ()
    assert largest_miss(decision.new_model, unit, DENSE) < 0.075


def test_so_is_one_that_changes_with_the_temperature():
    model, unit = nearest_table(knee, (VOLTS, 1 / 16), (WARMTH, 32)), moved(knee, 0.25)
    decision = decided(
        model, unit, tables.grid([np.linspace(0, 8, 11), np.linspace(0, 64, 3)]), 0.2
    )
    assert decision.reasons == ()
    assert (
        largest_miss(decision.new_model, unit, tables.grid([DENSE[:, 0], np.array([0, 40.0])]))
        < 0.1
    )


@pytest.mark.parametrize("options", [{"kernel": "table", "entries": 257}, {"centers": 48}])
def test_a_point_that_may_be_on_either_flank_of_a_peak_calls_for_another(options):
    noise = np.random.default_rng(0).normal(0, 0.005, DENSE[::5].shape)
    model, unit = fit(DENSE[::5], peak(DENSE[::5]) + noise, **options), moved(peak, 0.05)
    stops = np.union1d(np.linspace(0, 8, 9), BY_THE_ENDS)
    decision = decided(model, unit, stops, 0.2)
    assert decision.check.finding == "inconclusive"
    (wanted,) = decision.findings.wanted.inputs
    assert wanted == pytest.approx(5.1, abs=0.3)
    fitted = decided(model, unit, np.append(stops, wanted), 0.2).survey.measurement.true_values
    assert np.abs(fitted(DENSE) - unit(DENSE)).max() < 0.1


def test_a_smooth_curve_is_not_fitted_again(monkeypatch):
    def bowed(volts):
        return 10 * volts + 0.5 * volts * (8 - volts)

    monkeypatch.delattr(FittedCurve, "_likely_shifts")
    model = nearest_table(bowed, (VOLTS, 1 / 4))
    assert decided(model, moved(bowed, 0.1), np.linspace(0, 8, 9), 0.2).reasons == ()


def test_a_ripple_between_near_points_is_not_taken_for_noise():
    unit, angles = Motor(1.1, 0.15), np.random.default_rng(0).uniform(0, 360, 61)
    decision = decided(Motor().model(), unit.torque, angles, Motor.TOLERANCE)
    assert decision.findings.results[0].repeatability < Motor.TOLERANCE / 5


def test_samples_take_in_both_narrow_peaks_of_a_posterior():
    def densities(samples):
        return -(np.array([samples[:, 0], (np.abs(samples[:, 0]) - 1) / 0.002]) ** 2) / 2

    rng = np.random.default_rng(0)
    samples = posterior_samples(rng.normal(size=(256, 1)), densities, rng)
    assert np.mean(samples > 0) == pytest.approx(0.5, abs=0.2)
    assert np.abs(samples).std() == pytest.approx(0.002, rel=0.3)
