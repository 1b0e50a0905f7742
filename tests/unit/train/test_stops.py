"""What a log that keeps to the same places can claim: between them, and at one that is off."""

import numpy as np
import pytest

from rbfhil.api import fit
from rbfhil.model.model import Input
from rbfhil.train.auto.recurring import recurring
from rbfhil.train.stops import even_stops

BOTH_TURN = {"x": 360, "y": 360}
INDEXED = np.arange(96) * 11.25 % 360
UNEVEN = np.random.default_rng(0).uniform(0, 360, 300)


def noise(rows):
    return np.random.default_rng(1).normal(0, 0.005, rows)


def record_of(true, error, tolerance=0.06):
    read = (true + 0.4 * np.sin(np.radians(true)) + error + noise(len(true))) % 360
    return fit(read, true, period=BOTH_TURN, tolerance=tolerance, centers=1).training


def hiding(angles, period=360, finest=0):
    item = Input("x", 0, 1, 0, period, period=period)
    found = even_stops([item], [], angles[:, None], np.zeros((len(angles), 0)), finest)
    return [each.count for each in found if each.hide_ripple]


LAYOUTS = {
    "an indexer": (INDEXED, [32]),
    "with two slips": (np.r_[INDEXED, 5, 99], [32]),
    "with half steps in a part": (np.r_[INDEXED, INDEXED[:8] + 5.625], [32]),
    "with a dozen rows between": (np.r_[INDEXED, UNEVEN[:12]], []),
    "every degree": (np.arange(360.0), [360]),
    "every half degree": (np.arange(720) / 2, []),
    "steps that don't divide a turn": (np.arange(0, 360, 7.0), [51]),
    "an arc through zero": (np.arange(-60, 60, 5.0), [72]),
    "a few uneven whole degrees": (UNEVEN[:20].round(), []),
    "a long rest": (np.r_[np.zeros(5000), UNEVEN], []),
}


@pytest.mark.parametrize(("angles", "expected"), LAYOUTS.values(), ids=LAYOUTS)
def test_even_stops_hide_ripple_unless_they_are_dense_or_rows_lie_between(angles, expected):
    assert hiding(angles) == expected


def test_fine_ripple_makes_more_stops_suspect_and_a_counter_has_nothing_between_its_counts():
    assert hiding(np.arange(512) * 360 / 512, finest=128) == [512]
    assert hiding(np.arange(256.0), period=256) == []


@pytest.mark.parametrize("tolerance", [None, 0.06])
def test_an_error_at_even_stops_is_stated_as_such_and_meets_no_tolerance(tolerance):
    record = record_of(INDEXED, 0, tolerance)
    assert "32 even stops" in record["left_out"][0]
    scores = [(each["met"], each["reason"]) for each in record.get("tolerance", [])]
    assert scores == [(False, "coverage")] * bool(tolerance)


def test_a_tolerance_that_no_hidden_ripple_could_break_is_met():
    assert record_of(INDEXED, 0, tolerance=5)["tolerance"][0]["met"]


def test_rows_between_the_stops_clear_the_log_or_show_its_ripple():
    true = np.r_[INDEXED, UNEVEN[:12]]
    assert record_of(true, 0)["tolerance"][0]["met"]
    record = record_of(true, 0.06 * np.cos(np.radians(32 * true)))
    midway = np.flatnonzero(np.abs(true / 11.25 % 1 - 0.5) < 0.35) + 1
    assert not np.isin(midway, record["glitch_lines"]).any()
    assert record["tolerance"][0]["reason"] == "coverage"
    assert record["max_error"][0] > 0.1


def test_a_few_rows_that_miss_the_peak_between_the_stops_still_bound_it():
    true = np.r_[INDEXED, INDEXED[3:27:4] + 11.25 * np.array([0.2, 0.25, 0.31, 0.69, 0.75, 0.8])]
    assert record_of(true, 0.035 * np.cos(np.radians(32 * true)))["max_error"][0] > 0.07


SWEEPS = np.arange(180) * 6.0 % 360


def test_a_defect_on_every_turn_counts_in_the_stated_error():
    record = record_of(SWEEPS, 0.2 * (SWEEPS == 120), tolerance=None)
    assert record["glitches"] == 0
    assert record["max_error"][0] == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize("places", [[120], [60, 120, 240]])
def test_defects_in_every_sweep_count_against_a_tolerance(places):
    values = SWEEPS / 100 + 0.2 * np.isin(SWEEPS, places) + noise(len(SWEEPS))
    record = fit(SWEEPS, values, tolerance=0.06, centers=1).training
    assert (record["glitches"], record["tolerance"][0].get("reason")) == (0, "coverage")
    assert record["max_error"][0] == pytest.approx(0.2, rel=0.15)


def test_a_burst_is_no_witness_for_itself_nor_are_glitches_that_meet_by_chance():
    burst = np.isin(np.arange(300), [50, 51, 52])
    assert not recurring(np.sort(UNEVEN)[:, None], 1.0 * burst[:, None], burst).any()
    many = np.arange(300) % 12 == 0
    angles = np.where(np.arange(300) == 24, UNEVEN[0], UNEVEN)
    assert not recurring(angles[:, None], 1.0 * many[:, None], many).any()
