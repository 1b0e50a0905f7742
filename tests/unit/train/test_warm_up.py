"""After a restart, a reading that is in range is about as good as `train` stated."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from rbfhil.api import predict, save_model, train
from rbfhil.arrays import rms
from rbfhil.model import formula

LAG, NOISE = 20, 0.01


def lagging(steps, hold=25, before=None, seed=0):
    """A log at ten samples a second. `before` is where the input had been until it began."""
    volts = np.repeat(steps, hold).astype(float)
    gain, before = -np.expm1(-1 / LAG), volts[0] if before is None else before
    felt = before + lfilter([gain], [1, gain - 1], volts - before)
    heat = felt + 0.3 * felt**2 + np.random.default_rng(seed).normal(0, NOISE, len(volts))
    return {"time (s)": np.arange(len(volts)) / 10, "volts": volts, "heat": heat}


def steps(seed, count=30):
    return np.r_[0, np.random.default_rng(seed).uniform(-1, 1, count)]


def trained(log, inputs=f"lowpass(volts,{LAG})", **options):
    return train(log, "heat", inputs=[inputs], centers=3, **options)


@cache
def usual():
    return trained(lagging(steps(0)))


def test_after_random_restarts_the_error_in_range_is_as_stated_and_few_more_are_flagged():
    model, new = usual(), lagging(steps(1, 200) * 0.9, seed=1)
    rows = np.random.default_rng(0).integers(len(new["volts"]) - 200, size=(200, 1)) + range(200)
    found = predict(model, new["volts"][rows].reshape(-1, 1), starts=(rows == rows[:, :1]).ravel())
    errors = found.outputs.reshape(rows.shape) - new["heat"][rows]
    stated = model.training["rmse"][0]
    by_age = rms(errors)
    assert by_age[model.warm_up :].max() < 1.3 * stated < by_age[0] / 20
    assert rms(errors.reshape(-1, 1)[found.in_range]) < 1.1 * stated
    needed = np.flatnonzero(by_age > 1.3 * stated).max()
    assert model.warm_up < 1.6 * needed
    assert found.warming_up.sum() == 200 * model.warm_up


def test_one_quick_change_at_the_end_of_a_slow_log_sets_the_warm_up():
    model = trained(lagging(np.r_[np.linspace(-1, 1, 1500), [-1] * 5], hold=1))
    moving = np.r_[1, np.full(300, -1.0)][:, None]
    apart = formula.evaluate(model, moving)[1:] - formula.evaluate(model, moving[1:])
    assert np.abs(apart[model.warm_up :]).max() < 2.1 * model.training["rmse"][0]


@pytest.mark.parametrize(
    ("chain", "samples"), [("delay(volts,12)", 12), ("delay(diff(volts),3)", 4)]
)
def test_a_delay_and_a_difference_get_their_samples_however_slow_the_log(chain, samples):
    log = lagging(np.sin(np.arange(300) / 100) / 100, hold=1)
    assert trained(log, chain).warm_up == samples


def test_a_log_that_begins_in_a_change_neither_bends_the_fit_nor_raises_the_stated_error():
    model = trained(lagging(np.r_[1, steps(0)], before=-1))
    levels = np.linspace(-0.5, 0.5, 20)[:, None]
    assert predict(model, levels, starts=True).outputs == pytest.approx(
        levels + 0.3 * levels**2, abs=NOISE
    )
    assert model.training["rmse"][0] < 1.3 * NOISE
    assert "in the midst of a change (lines" in model.training["left_out"][0]
    assert usual().training["left_out"] == []


def test_the_commands_say_what_is_flagged_and_what_an_older_model_cannot_flag(cli, tmp_path):
    log, later = tmp_path / "log.csv", tmp_path / "later.csv"
    for path, columns in (log, lagging(steps(0))), (later, lagging(steps(1))):
        table = np.column_stack(list(columns.values()))
        np.savetxt(path, table, delimiter=",", header=",".join(columns), comments="")
    samples = usual().warm_up
    needs = f"its filters need {samples} samples ({samples / 10:g} s) to warm up"
    for name, like in (
        ("new", usual()),
        ("old", replace(usual(), warm_up=0, region=(), end_slopes=None)),
    ):
        save_model(like, tmp_path / f"{name}.json")
    new, old = (
        cli(
            "train",
            log,
            "--like",
            tmp_path / f"{name}.json",
            "--centers",
            3,
            "--test",
            later,
            "-o",
            tmp_path / f"{name}2.json",
        ).output
        for name in ("new", "old")
    )
    assert f"{needs}, and until then its readings are flagged" in " ".join(new.split())
    assert f"{samples} of those warming up" in " ".join(new.split())
    assert f"{needs}. Don't trust its readings until then" in " ".join(old.split())
    flagged, unflagged = (
        cli("predict", tmp_path / f"{name}2.json", log, "-o", tmp_path / f"{name}.csv").output
        for name in ("new", "old")
    )
    assert f"{samples} of those warming up" in flagged
    assert "warming up" not in unflagged
