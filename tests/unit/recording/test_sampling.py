"""Samples, gaps and pairing against a truth that is known, in simulated time."""

import numpy as np
import pytest

from rbfhil.instruments import Reading
from rbfhil.link.snapshots import Snapshots
from rbfhil.recording.pairing import Pairing
from rbfhil.recording.sampling import Sample, Sampler


def snapshots(numbers, seconds, values=None):
    values = np.array(numbers if values is None else values, float)
    return Snapshots(np.array(numbers), np.round(seconds, 3), values[:, None], np.empty((0, 0)))


def at_100_hz(start, stop):
    numbers = np.arange(start, stop)
    return snapshots(numbers, 500 + numbers / 100)


@pytest.mark.parametrize(("rate", "stride"), [(None, 1), (1000, 1), (70, 1), (30, 3), (1, 100)])
def test_a_rate_keeps_evenly_spaced_samples(rate, stride):
    sampler = Sampler(rate)
    samples = [each for at in range(7, 407, 4) for each in sampler.add(at_100_hz(at, at + 4), 0)]
    assert [each.sequence for each in samples] == list(range(7, 407, stride))
    assert [each.seconds for each in samples] == pytest.approx(np.arange(0, 400, stride) / 100)
    assert not any(each.dropped for each in samples)


@pytest.mark.parametrize(("rate", "dropped"), [(None, [25, 3]), (10, [3])])
def test_only_samples_that_would_be_kept_count_as_dropped(rate, dropped):
    sampler = Sampler(rate)
    polls = at_100_hz(0, 50), at_100_hz(75, 82), at_100_hz(85, 100)
    samples = [each for poll in polls for each in sampler.add(poll, 0)]
    assert [each.dropped for each in samples if each.dropped] == dropped


def test_time_goes_on_across_a_reset():
    sampler = Sampler(None)
    sampler.add(at_100_hz(0, 50), now=10.49)
    sampler.restart()
    first, second = sampler.add(snapshots([0, 1], [0.02, 0.03]), now=13.01)
    assert (first.seconds, second.seconds) == pytest.approx((3, 3.01))
    assert (first.restarted, first.dropped, second.restarted) == (True, 250, False)


@pytest.mark.parametrize("clock", [0.995, 1.005])
@pytest.mark.parametrize(("rate", "readings_a_second"), [(None, 3), (None, 50), (2, 50), (3, 2.7)])
def test_a_moving_reference_is_paired_with_its_own_moment(rate, readings_a_second, clock):
    """The truth is the time itself. The unit's clock is off, and each poll is late by chance."""
    random, sampler, pairing, rows = np.random.default_rng(0), Sampler(rate), Pairing(), []
    taken, read = np.arange(0, 60, 0.01), np.arange(0.004, 60, 1 / readings_a_second)
    before = 0.0
    for now in np.cumsum(random.choice([0.02, 0.03, 0.3], 1500, p=[0.5, 0.48, 0.02])):
        new = np.flatnonzero((before <= taken) & (taken < now))
        came = now + 0.002 + random.exponential(0.02)
        samples = sampler.add(snapshots(new, 77 + clock * taken[new], taken[new]), came)
        heard = read[(before <= read + 0.1) & (read + 0.1 < now)]
        pairing.add(samples, [Reading(time, (time,)) for time in heard])
        rows += pairing.rows(sampler.period)
        before = now
    rows += pairing.rows(sampler.period, final=True)
    errors = np.array([values[0] - sample.sensors[0] for sample, values in rows if values])
    assert np.abs(errors).max() < 0.03
    assert np.abs(errors).mean() < 0.012
    most = min(len(rows), np.sum(read + 0.1 < before))
    assert 0.85 * most <= len(errors) <= most


def test_nothing_is_drawn_from_an_unstable_or_failed_reading():
    pairing = Pairing()
    readings = [
        Reading(0.01, (1.0,)),
        Reading(1.1, (50.0,), stable=False),
        Reading(2.2, (3.0,)),
        Reading(3.0, problem="overload"),
        Reading(3.9, (5.0,)),
        Reading(4.1, (7.0,)),
    ]
    pairing.add([Sample(second, second, second, np.empty(0)) for second in range(6)], readings)
    assert [values for _, values in pairing.rows(1)] == [(1.0,), (), (), (), pytest.approx((6.0,))]
    assert [values for _, values in pairing.rows(1, final=True)] == [()]
    assert (pairing.unusable, pairing.problem) == (2, "overload")


def logged(values, digit=0.01):
    """Pairs of a sample's time and its cell, for readings at whole seconds."""
    pairing = Pairing()
    samples = [Sample(0, time, time, np.empty(0)) for time in np.arange(0.3, len(values) - 1)]
    readings = [Reading(time, (value,), ("",), (digit,)) for time, value in enumerate(values)]
    pairing.add(samples, readings)
    return np.array([(sample.seconds, *cell) for sample, cell in pairing.rows(1) if cell]).T


@pytest.mark.parametrize("speed", [0.1, -0.1, 7, 100, -50])
def test_a_turning_angle_is_never_interpolated_across_its_wrap(speed):
    times, angles = logged((359.95 + speed * np.arange(-20, 40)) % 360)
    errors = (angles - (359.95 + speed * (times - 20)) + 180) % 360 - 180
    assert np.abs(errors).max() < 1e-6
    assert len(times) > 30


def test_an_angle_that_rests_on_its_wrap_is_logged_as_it_was_read():
    _, angles = logged(np.random.default_rng(0).choice([359.95, 0.05], 200))
    assert set(angles) == {359.95, 0.05}


@pytest.mark.parametrize(("slope", "noise"), [(0, 0), (0, 0.05), (1, 0), (1, 0.05)])
def test_a_jump_leaves_an_empty_cell_and_noise_does_not(slope, noise):
    def truth(time):
        return slope * time + 20 * (time > 50.1)

    times, values = logged(truth(np.arange(100)) + np.random.default_rng(0).normal(0, noise, 100))
    assert np.abs(values - truth(times)).max() < 0.2
    assert len(times) > 90
