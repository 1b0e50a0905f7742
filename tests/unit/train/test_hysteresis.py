"""Hysteresis is found, told from a lag, and right on courses that the log did not take."""

import numpy as np
import pytest

from rbfhil.api import InputError, train
from rbfhil.model.contract import Contract
from support.hysteresis import LAWS, LoadCell, bouc_wen, lag, play, setpoints, sweeps, wandering

DAHL = LoadCell((bouc_wen(1.5, 10),))
TYPED = "counts,backlash(counts,200),backlash(counts,600)"


def logged(cell, loads, seed=0):
    return cell.log(loads, np.random.default_rng(seed))


def course(seed, speed=5, **options):
    return wandering(np.random.default_rng(seed), speed, **options)


def stages(model):
    return {stage.name for feature in model.features for stage in feature.stages}


def error_on(model, log):
    """Nearly every row must be in range, once its state is known."""
    found = model.predict(log["counts"])
    assert found.in_range[~found.warming_up].mean() > 0.97
    return np.sqrt(np.mean((found.outputs[:, 0] - log["kg"])[found.in_range] ** 2))


def largest_error(model, log):
    found = model.predict(log["counts"])
    return np.abs(found.outputs[:, 0] - log["kg"])[found.in_range].max()


def test_a_smooth_loop_at_one_speed_is_named_and_on_request_removed_at_any():
    log = logged(DAHL, course(0, steady=True, legs=10))
    plain, model = train(log, "kg", centers=2), train(log, "kg", filters="auto", centers=3)
    assert plain.training["seems_hysteretic"]
    assert "seems_to_lag" not in plain.training
    assert (stages(model), model.warm_up, model.sample_period) == ({"backlash"}, 0, None)
    assert model.training["only_one_speed"]
    for new in logged(DAHL, course(1, 1)), logged(DAHL, course(2, 25)):
        assert error_on(model, new) < error_on(plain, new) / 6


@pytest.mark.parametrize(
    "loads", [course(0, 3, steady=True, legs=6), setpoints(6, 3)], ids=["one speed", "setpoints"]
)
def test_a_lag_is_not_taken_for_hysteresis(loads):
    log = logged(LoadCell((lag(3),)), loads)
    assert "seems_hysteretic" not in train(log, "kg", centers=2).training
    assert "backlash" not in stages(train(log, "kg", filters="auto", centers=2))


def test_a_lag_in_sweeps_of_one_speed_is_right_at_a_tenth_of_it():
    cell = LoadCell((lag(4),), noise=2)
    model = train(logged(cell, sweeps(50, 4)), "kg", filters="auto", centers=8)
    assert model.training["only_one_speed"]
    assert error_on(model, logged(cell, course(1, 0.2, legs=6))) < 0.5


def test_a_typed_backlash_on_a_lag_is_named():
    def record(cell):
        return train(logged(cell, sweeps(40, 4)), "kg", inputs=TYPED, centers=2).training

    assert record(LoadCell((lag(4),)))["backlash_for_a_lag"]
    assert not {"backlash_for_a_lag", "seems_to_lag", "seems_hysteretic"} & set(record(DAHL))


def test_a_loop_that_grows_with_the_temperature_is_no_lag():
    loads = sweeps(25, 16)
    celsius = 25 + 25 * np.sin(np.arange(len(loads)) / 30)
    felt = loads + (DAHL.effects[0](loads) - loads) * (0.3 + celsius / 35)
    log = {**logged(LoadCell(()), felt), "celsius": celsius, "kg": loads}
    assert stages(train(log, "kg", filters="auto", centers=2)) == {"backlash"}
    assert "seems_to_lag" not in train(log, "kg", inputs=f"{TYPED},celsius", centers=2).training


@pytest.mark.parametrize("rubs", [True, False], ids=["friction", "a lag"])
def test_friction_on_an_angle_is_named_and_not_fitted_as_a_lag(rubs):
    turned = 10 * course(0, 1.5, legs=10)
    steps = np.diff(turned, prepend=0)
    amps = 0.3 * np.sin(np.radians(turned)) + (0.2 * np.sign(steps) if rubs else steps / 50)
    log = {"deg": turned % 360, "amps": np.random.default_rng(0).normal(amps, 0.02)}
    model = train(log, "amps", period={"deg": 360}, filters="auto", centers=2)
    assert model.training.get("angles_with_friction", []) == ["deg"] * rubs
    assert not (rubs and model.keeps_state)
    if rubs:
        with pytest.raises(InputError, match="a copy of its column that does not wrap"):
            train(log, "amps", period={"deg": 360}, inputs="deg,backlash(deg,1)", centers=0)


def test_a_block_that_holds_the_end_of_the_range_is_not_wildly_off():
    rng = np.random.default_rng([1, 4, 4, 2])
    log = LAWS["Dahl"](rng).log(wandering(rng, 2), rng)
    assert train(log, "kg", filters="auto", centers=1).training["rmse"][0] < 1


def test_a_sensor_with_both_gets_both():
    log = logged(LoadCell((*DAHL.effects, lag(2))), course(0, 3, legs=10))
    model = train(log, "kg", filters="auto", centers=1)
    assert "backlash" in stages(model)
    assert model.needs_sample_period


@pytest.mark.parametrize("loads", [setpoints(6, 1), setpoints(11, 4)])
def test_noise_alone_gets_nothing(loads):
    model = train(logged(LoadCell(()), loads), "kg", filters="auto")
    assert not model.keeps_state
    assert model.training["too_short_for_lags"]


@pytest.mark.parametrize(
    ("options", "before"),
    [({"filters": "auto"}, [0, 100]), ({"inputs": TYPED, "arithmetic": "fixed"}, [])],
    ids=["found and exercised", "typed and virgin"],
)
def test_setpoints_up_and_down_all_count_whatever_the_pauses(options, before):
    whole = logged(DAHL, np.r_[before, setpoints(11, 3)])
    log = {name: column[len(before) :] for name, column in whole.items()}
    log["seconds"] = np.arange(63) + 100.0 * (np.arange(63) // 3)
    model, new = train(log, "kg", test=log, **options), logged(DAHL, course(1))
    assert (model.training["rows"], model.sample_period) == (63, None)
    assert 0 < model.training["test"]["warming_up"] <= 18
    assert error_on(model, new) < model.training["rmse"][0] < 0.5


def test_full_sweeps_vouch_for_no_more_than_inner_loops_bear_out():
    cell = LoadCell((bouc_wen(2.5, 15),))
    log, new = logged(cell, sweeps(20, 4)), logged(cell, course(1, legs=60))
    model = train(log, "kg", filters="auto", centers=3, tolerance="0.8")
    largest = largest_error(model, new)
    assert 0.8 < largest < model.training["max_error"][0] < 3 * largest
    assert model.training["tolerance"][0]["obstacle"] == "coverage"


def test_inner_loops_in_the_log_lower_the_stated_error():
    def stated(loads):
        counts = 500 + 30 * loads
        kg = (1.15 * counts - 0.1 * play(200)(counts) - 0.05 * play(600)(counts)) / 30
        log = {"counts": counts, "kg": np.random.default_rng(0).normal(kg, 0.02)}
        return train(log, "kg", inputs=TYPED, centers=0).training["max_error"][0]

    assert stated(course(0)) < 0.12 < stated(sweeps(40, 4)) / 3


@pytest.mark.parametrize("readings", [1, 3])
def test_a_dead_band_within_the_first_step_after_a_turn_is_in_the_stated_error(readings):
    cell = LoadCell((play(0.5),), bend=0, noise=0.3)
    log = logged(cell, sweeps(20, 4).repeat(readings))
    model = train(log, "kg", filters="auto", centers=0, tolerance="0.5")
    assert 0.9 < largest_error(model, logged(cell, sweeps(400, 4))) < model.training["max_error"][0]
    assert model.training["max_error"][0] < 1.3
    assert not model.training["tolerance"][0]["met"]


def test_of_the_backlashes_that_suit_wide_steps_plain_play_is_taken():
    def log(loads):
        counts = 500 + 30 * loads
        return {
            "counts": counts,
            "kg": np.random.default_rng(0).normal(play(15)(counts) / 30, 0.01),
        }

    model = train(log(sweeps(10, 4)), "kg", filters="auto", centers=0)
    assert largest_error(model, log(sweeps(400, 4))) < 0.1


def test_hysteresis_at_the_lowest_setpoints_is_not_taken_for_a_last_digit():
    decades = sweeps(50, 3).round() / 40
    volts = 0.96 * decades + 0.04 * play(0.4)(decades)
    log = {"volts": np.random.default_rng(0).normal(volts, 3e-4), "mbar": 10**decades}
    record = train(log, "mbar", filters="auto", centers=0, tolerance="1.5%rdg").training
    assert record["max_error_percent"][0] == pytest.approx(
        1.5 * record["tolerance"][0]["share"], rel=0.2
    )


@pytest.mark.parametrize(
    "options", [{"filters": "auto"}, {"inputs": "counts,backlash(total,7)"}], ids=["found", "typed"]
)
def test_a_gear_s_backlash_on_a_copy_of_its_angle_is_no_lag(options):
    def log(degrees):
        felt = play(0.15)(degrees)
        total = np.rint((felt + 0.4 * np.sin(np.radians(felt))) * 16384 / 360)
        return {"counts": total % 16384, "total": total, "deg": degrees % 360}

    turned, periods = 3.59 * sweeps(200, 3), {"counts": 16384, "deg": 360}
    model, new = train(log(turned), "deg", period=periods, centers=0, **options), log(turned[::4])
    found = model.predict(np.c_[new["counts"], new["total"]])
    assert "backlash_for_a_lag" not in model.training
    assert stages(model) == {"sin", "cos", "backlash"}
    assert np.abs((found.outputs[1:, 0] - new["deg"][1:] + 180) % 360 - 180).max() < 0.03


def test_rows_that_begin_within_a_loop_are_left_out():
    counts = 30 * np.r_[100, 0, 70, 40, np.linspace(40, 0, 30), course(0, legs=8)]
    kg = (1.2 * counts - 0.2 * play(600)(counts)) / 30 + np.random.default_rng(0).normal(
        0, 0.01, len(counts)
    )
    model = train({"counts": counts[4:], "kg": kg[4:]}, "kg", inputs="counts,backlash(counts,600)")
    assert "in the midst of a hysteresis loop" in model.training["left_out"][0]
    assert error_on(model, {"counts": counts, "kg": kg}) < 0.015


def test_an_inner_loop_that_the_backlashes_miss_is_no_glitch():
    log = logged(DAHL, course(0, 3, legs=10))
    log["kg"][100:104] += 1.5  # Half the loop's height.
    log["kg"][150] += 30
    assert train(log, "kg", inputs=TYPED, centers=2).training["glitch_lines"] == [151]


def test_play_behind_a_strong_bend_is_undone_ahead_of_the_curve():
    def log(seed):
        counts = 500 + 30 * course(seed, legs=8)
        return {"counts": counts, "kg": (play(90)(counts) / 400) ** 2}

    model = train(log(0), "kg", filters="auto", monotonic=["counts"])
    assert model.training["monotonic"] == {"kg": {"counts": "rises"}}
    assert error_on(model, log(1)) < 0.05


def test_like_keeps_the_backlashes_and_a_contract_without_a_rate():
    model = train(logged(DAHL, setpoints(11, 2)), "kg", inputs=TYPED)
    again = train(logged(DAHL, setpoints(9, 3), 1), like=model)
    assert [each.chain for each in again.features] == [each.chain for each in model.features]
    assert Contract.of(again) == Contract.of(model)
    timed = train(logged(DAHL, setpoints(11, 2)), "kg", inputs="counts,diff(counts)")
    (difference,) = Contract.of(timed).differences_from(Contract.of(model))
    assert difference.endswith("not its samples in order, at any rate")


def test_a_backlash_wider_than_the_log_is_refused():
    with pytest.raises(InputError, match="would never be known"):
        train(logged(DAHL, setpoints(6, 1)), "kg", inputs="counts,backlash(counts,2000)")
