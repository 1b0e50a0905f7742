"""Ripple along a periodic input, against laws that the trainer does not know."""

import numpy as np
import pytest

from rbfhil.api import fit, train
from rbfhil.arrays import rms
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import worst_cycles
from rbfhil.export.room import unit_room
from rbfhil.model import formula
from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.training import HeldOut
from rbfhil.report.training import summary
from rbfhil.train.spectrum import Rotation, Sampling, find_lines

NOISE, TURN = 0.02, {"x": 360}
FRESH = np.random.default_rng(1).uniform(0, 360, 2000)
ANYWHERE = np.random.default_rng(2).uniform(0, 360, 300)
SWEEP = np.arange(1200) * 0.3
TURNING = np.arange(2000) * 1.44036 % 360


def wave(order, degrees):
    return np.sin(np.radians(order * degrees + 40))


def cogging(degrees):
    return 0.3 * wave(84, degrees) + 0.1 * wave(168, degrees) + 0.04 * wave(21, degrees)


def noisy(values):
    return values + np.random.default_rng(0).normal(0, NOISE, np.shape(values))


def orders(model):
    return [each.order for each in harmonics_of(model)]


def error(model, inputs, truth):
    return rms(model.predict(inputs).outputs.ravel() - truth)


@pytest.fixture(scope="module")
def motor():
    amps = noisy(cogging(ANYWHERE))
    amps[[50, 200]] += 1000, 0.25  # The second lies within the ripple.
    return fit(ANYWHERE, amps, period=TURN, centers=0)


def test_the_harmonics_are_found_among_glitches_and_the_error_is_as_stated(motor):
    assert (orders(motor), motor.training["glitches"]) == ([84, 168, 21], 2)
    assert error(motor, FRESH, cogging(FRESH)) < NOISE / 3
    assert motor.training["rmse"][0] == pytest.approx(NOISE, rel=0.15)
    said = " ".join(summary(motor, HeldOut.of(motor)))
    assert "at 84, 168 and 21 cycles a turn" in said
    assert "beyond 24 turns" in said
    assert not any(words in said for words in ("no better", "projected", "sin(x,4"))
    assert motor.predict([24 * 360, 25 * 360]).computed.tolist() == [True, False]


def _drift():
    return np.random.default_rng(3).normal(0, 0.02, len(SWEEP)).cumsum()


def _out_and_back():
    """With friction, and with gaps in the way out."""
    out = SWEEP[np.arange(len(SWEEP)) % 100 < 70]
    degrees = np.r_[out, SWEEP[::-1]]
    return (
        degrees,
        np.where(np.arange(len(degrees)) < len(out), 0.1, -0.1) + wave(72, degrees),
        [72],
    )


EVEN = np.arange(360.0)
LOGS = {
    "noise": (ANYWHERE, 0 * ANYWHERE, []),
    "drift": (SWEEP, _drift(), []),
    "a bump": (ANYWHERE, np.exp(40 * (wave(1, ANYWHERE) - 1)), []),
    "a hum": (TURNING, np.sin(0.1634 * 2 * np.pi * np.arange(len(TURNING))), []),
    "a burst": (TURNING, wave(30, TURNING) * (np.arange(len(TURNING)) < 250), []),
    "friction": _out_and_back(),
    "even rows, and an overtone": (EVEN, cogging(EVEN), [84, 168, 21]),
    "too few even rows to a cycle": (EVEN, wave(230, EVEN), []),
    "finer than the rows' spacing": (ANYWHERE, wave(800, ANYWHERE), [800]),
}


@pytest.mark.parametrize(("degrees", "values", "expected"), LOGS.values(), ids=LOGS)
def test_only_ripple_that_the_rows_pin_down_is_a_line(degrees, values, expected):
    axis, rows = Rotation(degrees / 360), len(degrees)
    sampling = Sampling([axis], np.c_[np.ones(rows), axis.waves(1)], np.arange(rows), rows)
    assert [
        line.order for line in find_lines(sampling, noisy(values), np.ones(rows))[0]
    ] == expected


def encoder(true, eccentricity=0.8):
    """What it reads at these angles."""
    return noisy(true + eccentricity * wave(1, true) + 0.08 * wave(32, true)) % 360


def encoder_errors(model, eccentricity=0.8):
    found = model.predict(encoder(FRESH, eccentricity)).outputs
    return formula.difference(model, found, FRESH[:, None])


BOTH_TURN = {"x": 360, "y": 360}
MOTIONS = {
    "slow": (np.linspace(0, 360 * 4.3, 700), 0.8),
    "fast": (np.linspace(0, 360 * 211.7, 700), 0.8),
    "out and back": (np.abs(np.linspace(-1000, 1000, 1100)), 2.0),
    "a stepper's steps": (np.arange(1000) * 1.8, 0.3),
}


@pytest.mark.parametrize(("true", "eccentricity"), MOTIONS.values(), ids=MOTIONS)
def test_an_encoders_harmonics_are_found_in_time_order_and_hold_between_rows(true, eccentricity):
    model = fit(encoder(true, eccentricity), true % 360, period=BOTH_TURN, centers=0)
    assert 32 in orders(model)
    assert max(orders(model)) < 40
    assert rms(encoder_errors(model, eccentricity)) < 1.2 * min(NOISE, model.training["rmse"][0])


def test_an_encoders_tolerance_is_judged_at_angles_that_it_can_read():
    true = np.linspace(0, 360 * 4.3, 400)
    model = fit(encoder(true), true % 360, period=BOTH_TURN, tolerance=0.2, harmonics=0)
    assert model.training["tolerance"][0]["met"]
    largest = np.abs(encoder_errors(model)).max()
    assert model.training["max_error"][0] == pytest.approx(largest, rel=0.25)


def test_an_arc_with_no_rows_is_out_of_range_or_within_the_stated_error():
    def law(degrees):
        return wave(72, degrees) + 0.3 * wave(22, degrees) + 0.3 * wave(24, degrees)

    model = fit(ANYWHERE / 3, noisy(law(ANYWHERE / 3)), period=TURN, centers=0)
    inside = FRESH[formula.in_range(model, FRESH[:, None])]
    assert 72 in orders(model)
    assert error(model, inside, noisy(law(inside))) < 1.3 * model.training["rmse"][0]


def test_motors_whose_ripple_differs_state_the_error_of_a_new_one():
    units = np.arange(300) // 100
    amps = noisy(wave(84, ANYWHERE) * np.array([0.7, 1, 1.3])[units])
    model = fit(ANYWHERE, amps, groups=units, period=TURN, centers=0)
    assert model.training["rmse"][0] > 0.95 * rms(np.array([0.45, 0, 0.45])) / np.sqrt(2)


def test_two_angles_and_two_outputs_in_fixed_point_many_turns_from_zero():
    def law(x):
        return np.c_[wave(300, np.degrees(x[:, 0])), 2 * wave(50, x[:, 1])]

    logged, fresh = (np.c_[np.radians(x + 360 * 60), x[::-1]] for x in (ANYWHERE[:150], FRESH))
    options = {"input_names": ["a", "b"], "period": {"a": 2 * np.pi, "b": 360}, "centers": 0}
    model = fit(logged, noisy(law(logged)), arithmetic="fixed", **options)
    found = {(x.input, x.order): (x.amplitudes > 0).tolist() for x in harmonics_of(model)}
    assert found == {("a", 300): [True, False], ("b", 50): [False, True]}
    assert error(model, fresh, law(fresh).ravel()) < NOISE / 2
    in_float32 = fit(logged, noisy(law(logged)), **options)
    assert orders(in_float32) == [50]
    assert "300 cycles a turn, as float32 loses" in " ".join(in_float32.training["left_out"])


def test_ripple_that_grows_with_the_load_is_followed():
    def law(x):
        return x[:, 1] * (2 + wave(30, x[:, 0]))

    logged, fresh = (
        np.c_[x, np.random.default_rng(4).random(len(x))] for x in (ANYWHERE[:200], FRESH)
    )
    model = fit(logged, noisy(law(logged)), input_names=["x", "load"], period=TURN, centers=4)
    assert error(model, fresh, law(fresh)) < NOISE


def test_a_model_like_another_finds_its_own_harmonics_within_the_units_room(motor):
    def law(degrees):
        return wave(90, degrees) + 0.4 * wave(36, degrees) + 0.2 * wave(45, degrees)

    model = fit(ANYWHERE, noisy(law(ANYWHERE) + 0.1 * wave(180, ANYWHERE)), like=motor, centers=4)
    network, room = compile_model(model), unit_room(compile_model(motor), None)
    assert orders(model) == [90, 36, 45]
    assert "180 cycles a turn, as the model for --like has 3" in model.training["left_out"][0]
    assert network.work_words <= room["work_words"]


def test_a_budget_or_a_tolerance_takes_the_strongest_harmonics_and_states_what_is_lost(motor):
    amps, budget = noisy(cogging(ANYWHERE)), worst_cycles(motor, "m4f") - 300
    cheaper = fit(ANYWHERE, amps, period=TURN, core="m4f", budget=budget, arithmetic="float32")
    assert orders(cheaper) == [84, 168]
    true = error(cheaper, FRESH, noisy(cogging(FRESH)))
    assert cheaper.training["rmse"][0] == pytest.approx(true, rel=0.15)
    loose = fit(ANYWHERE, amps, period=TURN, tolerance=0.26)
    assert (orders(loose), loose.training["tolerance"][0]["met"]) == ([84], True)
    assert np.abs(loose.predict(FRESH).outputs.ravel() - noisy(cogging(FRESH))).max() < 0.26


@pytest.mark.parametrize(("tolerance", "obstacle"), [(0.1, "size"), (0.03, "noise")])
def test_harmonics_that_a_budget_drops_are_not_blamed_on_the_log(motor, tolerance, obstacle):
    limits = {"core": "m4f", "budget": worst_cycles(motor, "m4f") - 600, "arithmetic": "float32"}
    model = fit(ANYWHERE, noisy(cogging(ANYWHERE)), period=TURN, tolerance=tolerance, **limits)
    assert len(orders(model)) < 3
    assert model.training["tolerance"][0]["obstacle"] == obstacle


def test_typed_waves_are_kept_as_they_are_and_no_linear_term_means_no_harmonics():
    log = {"x": ANYWHERE, "amps": noisy(cogging(ANYWHERE))}
    typed = train(log, "amps", inputs="sin(x,360/84),cos(x,360/84)", period=TURN, centers=0)
    assert typed.orders == [84, 84]
    assert train(log, "amps", period=TURN, linear=False, centers=1).linear is None
    with pytest.raises(InputError, match="linear term"):
        train(log, "amps", period=TURN, linear=False, harmonics=2)
