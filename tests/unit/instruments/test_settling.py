"""Settling against simulated truth, in simulated time. The tolerance is 0.5 throughout."""

import numpy as np
import pytest

from rbfhil.instruments import Reading, ReadingError
from rbfhil.instruments.settling import PointWatch, Settling

TOLERANCE = np.array([0.5])


def approach(*steps):
    """What is still missing at a time, from each step's size and time constant."""
    return lambda time: sum(size * np.exp(-time / constant) for size, constant in steps)


def probe(missing, noise=0.0, step=0.0, memory=0.0, seed=0):
    """Reads about 20 in the end. `memory` is the correlation of one reading's noise to the next."""
    random = np.random.default_rng(seed)
    final, error = 20 + random.uniform(), 0.0

    def read(time):
        nonlocal error
        error = memory * error + np.sqrt(1 - memory**2) * noise * random.normal()
        value = final - missing(time) + error
        return round(value / step) * step if step else value

    return read


def wait(unit, reference=None, *, every=1, digit=1e-4, stable=lambda _: True, **options):
    """The unit is read four times a second, and the reference at `every` one of those."""
    outputs = options.pop("outputs", lambda rows: rows)
    watch = PointWatch(outputs, lambda _: TOLERANCE, reference is not None, **options)
    tick = next_look = 0
    while True:
        tick += 1
        time = tick / 4
        watch.add_sensors(time, np.atleast_1d(unit(time)))
        if reference and tick % every == 0:
            watch.add_reference(Reading(time, (reference(time),), ("",), (digit,), stable(time)))
        if time >= next_look:
            next_look = 1.05 * time + 1
            if point := watch.result(time):
                return point


QUIET = probe(approach(), noise=0.001)
APPROACHES = {
    "a lag of 180 s": approach((2.6, 180)),
    "a long way with that lag": approach((-80, 180)),
    "the end of that lag": approach((0.4, 180)),
    "a lag of 20 s": approach((20, 20)),
    "a quick tip on a slow stem": approach((30, 3), (0.5, 180)),
    "an overshoot": approach((3, 20), (-1, 180)),
}
FLAWS = {
    "clean": {},
    "noise": {"noise": 0.02},
    "much noise": {"noise": 0.1},
    "wander": {"noise": 0.02, "memory": 0.8},
    "coarse steps": {"step": 0.1},
}


@pytest.mark.parametrize("flaw", FLAWS)
@pytest.mark.parametrize("name", APPROACHES)
def test_no_approach_passes_for_settled_with_a_quarter_of_the_tolerance_left(name, flaw):
    point = wait(probe(APPROACHES[name], **FLAWS[flaw]))
    assert abs(APPROACHES[name](point.seconds - 2.5)) <= point.unit.bound[0] <= 0.125


@pytest.mark.parametrize(("every", "digit"), [(1, 0.001), (1, 0.1), (32, 0.001)])
def test_a_slow_reference_is_waited_for_too(every, digit):
    missing = APPROACHES["a lag of 180 s"]
    point = wait(QUIET, probe(missing, step=digit), every=every, digit=digit)
    assert missing(point.seconds - 2.5) <= point.reference.bound[0] <= 0.125


@pytest.mark.parametrize(
    ("unit", "options", "seconds"),
    [
        (probe(approach(), noise=0.001), {}, 10),
        (probe(approach(), noise=0.02), {}, 60),
        (probe(approach((50, 0.2)), noise=0.02), {"lag": 1}, 10),
        (probe(lambda time: 0.03 * np.sin(time / 10)), {}, 220),
    ],
    ids=["quiet", "noisy", "a load cell", "a bath that cycles a little"],
)
def test_what_has_arrived_is_not_kept_waiting(unit, options, seconds):
    assert wait(unit, **options).seconds <= seconds


def test_what_is_left_is_estimated_while_it_is_still_far():
    settling, missing = Settling(), APPROACHES["a lag of 180 s"]
    read = probe(missing, noise=0.002)
    for time in np.arange(0, 90, 0.125):
        settling.add(time, [read(time)])
    estimate = settling.estimate(TOLERANCE)
    assert estimate.left == pytest.approx([missing(87.5)], rel=0.15)
    assert not estimate.settled


def test_the_uncertainty_of_the_mean_is_true_for_noise_that_wanders():
    errors = []
    for seed in range(100):
        settling, read = Settling(), probe(approach(), noise=0.02, memory=0.6, seed=seed)
        for time in np.arange(0, 5.1, 0.125):
            settling.add(time, [read(time)])
        estimate = settling.estimate(TOLERANCE)
        errors += [(estimate.mean[0] - probe(approach(), seed=seed)(0)) / estimate.uncertainty[0]]
    assert 0.8 < np.std(errors) < 1.35


@pytest.mark.parametrize("period", [0.7, 7, 60])
def test_a_reference_that_swings_is_not_averaged(period):
    with pytest.raises(ReadingError, match=r"in 3\d\d seconds: the reference swings by 3\.[12]"):
        wait(QUIET, lambda time: 11.7 + 1.6 * np.cos(2 * np.pi * time / period))


def test_the_units_own_noise_is_averaged():
    point = wait(lambda time: 20 + (-1) ** round(4 * time), lag=1)
    assert point.inputs == pytest.approx([20], abs=0.06)


def test_a_balance_must_call_itself_stable_for_the_whole_window():
    assert wait(QUIET, QUIET, stable=lambda time: time > 30).seconds >= 35


@pytest.mark.parametrize(
    ("unit", "message"),
    [(lambda time: time / 10, "did not settle.* to go"), (lambda _: np.nan, "no reading")],
)
def test_a_drift_or_a_dead_sensor_gives_no_point(unit, message):
    with pytest.raises(ReadingError, match=message):
        wait(unit, lag=20)


def test_two_sensors_that_cancel_in_the_output_have_not_settled():
    missing = approach((2, 20))
    point = wait(
        lambda time: [100 - missing(time) / 10, missing(time)],
        outputs=lambda rows: rows @ [[10.0], [1.0]],
    )
    assert missing(point.seconds) < 0.05
    assert point.unit.mean == pytest.approx([1000])


def test_a_sensor_that_the_output_ignores_holds_nothing_up():
    point = wait(lambda time: [QUIET(time), time], outputs=lambda rows: rows[:, :1])
    assert point.seconds <= 10
