"""A model with a backlash is calibrated along the way that its points took."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from msgspec import structs

from rbfhil.calibrate import Terms, wording
from rbfhil.calibrate.adjustment import turns_back
from rbfhil.calibrate.coverage import Coverage
from rbfhil.calibrate.decision import decide
from rbfhil.calibrate.domain import Domain, indications, steady
from rbfhil.calibrate.drift import Drift
from rbfhil.calibrate.record import Dropped, Point
from rbfhil.calibrate.refit import refit_all
from rbfhil.calibrate.setpoints import next_on_loop
from rbfhil.calibrate.sightings import Sightings
from rbfhil.calibrate.travel import Travel
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.model.model import Input
from rbfhil.model.stages import Chain
from rbfhil.production.order import Route
from rbfhil.production.settings import SettingSpace
from support.load_cells import BACKLASHES, UP_AND_DOWN, LoadCell, factory_model

MODEL, TOLERANCE = factory_model(), 0.6
WIDER = LoadCell(height=2.2, length=15, zero=530, gain=30.4)
NARROWER = LoadCell(height=0.9, length=10, zero=480)
RISING = 100, *range(0, 101, 10)


def run(points, model=MODEL, **terms):
    return decide(model, points, Terms(TOLERANCE, **terms))


def worst(cell, model):
    return np.abs(cell.errors(model)).max()


@pytest.fixture(scope="module")
def record(recorded):
    return recorded(MODEL, WIDER.points(), TOLERANCE)


@pytest.mark.parametrize("cell", [WIDER, NARROWER])
def test_a_pass_holds_on_both_branches_of_the_units_own_loop(cell):
    decision = run(cell.points(start=1))
    assert decision.reasons == ()
    assert worst(cell, decision.new_model) < decision.findings.as_left < TOLERANCE
    assert decision.findings.directions == (0, -1, *[1] * 5, *[-1] * 5)
    assert decision.findings.results[0].hysteresis == pytest.approx(2 * abs(cell.height - 1.5), 0.3)


def test_a_sensor_whose_signal_falls_goes_up_with_its_true_value():
    kind = LoadCell(zero=3500, gain=-30)
    cell = replace(kind, height=2.0, zero=3520)
    decision = run(cell.points(), factory_model(kind))
    assert decision.findings.directions == (0, -1, *[1] * 5, *[-1] * 5)
    assert (decision.reasons, worst(cell, decision.new_model) < TOLERANCE) == ((), True)


def test_a_good_unit_is_found_good_though_it_is_never_in_the_middle_of_its_loop():
    points = LoadCell().points()
    inputs, true = np.array([[*p.inputs, *p.reference] for p in points]).T[..., None]
    assert np.abs(steady(MODEL, inputs) - true).max() > 2 * TOLERANCE
    decision = run(points, adjust="none")
    assert (decision.reasons, decision.findings.as_found < TOLERANCE / 2) == ((), True)


def test_a_preload_counts_for_nothing(record):
    points = WIDER.points()
    points[0] = structs.replace(points[0], reference=(97.0,))
    findings = run(points).findings
    assert (findings.outside, findings.as_left) == ((0,), pytest.approx(record.findings.as_left))


def test_a_run_that_only_rises_asks_for_the_way_down():
    decision = run(WIDER.points(RISING))
    wanted = decision.findings.wanted
    assert decision.check.finding == "inconclusive"
    assert "going down" in decision.reasons[0]
    assert (wanted.outputs, wanted.after[0].outputs) == ((50,), (100,))


def test_a_branch_that_begins_as_the_preload_is_asked_for_again():
    wanted = run(WIDER.points([*range(0, 100, 20), *range(100, -1, -20)])).findings.wanted
    assert (wanted.outputs, wanted.after[0].outputs) == ((20,), (0,))


def test_a_check_that_only_rises_vouches_for_no_range():
    decision = run(LoadCell().points(RISING), adjust="none")
    assert (decision.reasons, decision.findings.range) == ((), ())


def test_a_check_on_the_way_up_does_not_stand_for_one_on_the_way_down(recorded):
    up, down = (
        Coverage(recorded(MODEL, LoadCell().points(loads), TOLERANCE, adjust="none"))
        for loads in ([0, 50], [100, 50])
    )
    assert (up.shortfall(up), up.shortfall(down)) == ("", "points in other places")


def test_a_tare_needs_a_preload():
    cell = LoadCell(zero=560)
    with pytest.raises(InputError, match="Begin with a preload"):
        run(cell.points([0]))
    decision = run(cell.points([100, 0], start=1))
    assert decision.findings.adjustment == "zero"
    assert worst(cell, decision.new_model) < TOLERANCE


def test_outside_a_limited_range_the_loop_keeps_its_shape():
    cell = LoadCell(zero=540)
    loads = 100, 0, 20, 35, 50, 65, 80, 100, 80, 65, 50, 35, 20
    decision = run(cell.points(loads), range=["20:80"])
    assert (decision.reasons, worst(cell, decision.new_model) < TOLERANCE) == ((), True)


def test_the_suggested_points_are_a_preload_and_then_up_and_down():
    loads, domain = [], Domain(MODEL)
    while best := next_on_loop(domain, Terms(TOLERANCE), WIDER.points(loads) if loads else []):
        loads.append(round(best.outputs[0]))
    assert tuple(loads) == UP_AND_DOWN[:-1]


def test_points_that_were_taken_back_still_moved_the_sensor(record):
    start = datetime(2026, 3, 2, tzinfo=timezone.utc)
    taken = [
        structs.replace(point, time=start + timedelta(minutes=number))
        for number, point in enumerate(WIDER.points([100, 0, 90, 20, 40, 30]))
    ]
    dropped = tuple(Dropped(taken[row], start + timedelta(hours=1)) for row in (4, 2))
    kept = tuple(taken[row] for row in (0, 1, 3, 5))
    left = structs.replace(
        record, points=kept, dropped=dropped, findings=None, verdict="unfinished"
    )
    whole = predict(MODEL, [point.inputs for point in taken]).outputs
    assert (indications(MODEL, left.inputs, Travel.of_run(left)) == whole[[0, 1, 3, 5]]).all()


def test_after_a_gap_the_state_is_unknown_again():
    points = WIDER.points()
    points[7] = structs.replace(points[7], follows_gap=True)
    assert np.flatnonzero(~Travel.of(MODEL, points).is_known(MODEL)).tolist() == [0, 7, 8]


def test_the_turns_that_are_remembered_leave_the_same_state():
    counts = np.random.default_rng(0).uniform(500, 3300, (200, 1))
    travel = Travel.of(MODEL, [Point(tuple(row), (0.0,)) for row in counts])
    short = travel[known := travel.is_known(MODEL)].shortened(0)
    assert (short.features(MODEL) == travel.features(MODEL)[known]).all()
    assert np.diff(short.rows).mean() < 10


def test_a_reading_that_turns_back_on_a_branch_alone_is_noticed():
    turning = replace(MODEL, linear=np.add(MODEL.linear, [-80, 80, 0, 0]))
    line = np.linspace(1000, 2800, 50)[:, None]
    assert (np.diff(steady(turning, line)[:, 0]) > 0).all()
    assert turns_back(Domain(MODEL), turning) == "counts"


def test_a_filter_beside_the_backlashes_is_at_rest():
    model = factory_model(inputs=(*BACKLASHES, "lowpass(counts,3)"))
    decision = run(WIDER.points(), model)
    held = np.repeat(UP_AND_DOWN, 40)
    outputs = predict(decision.new_model, WIDER.counts(held)[:, None]).outputs[79::40, 0]
    assert (decision.reasons, np.abs(outputs - UP_AND_DOWN[1:]).max() < TOLERANCE) == ((), True)


def test_a_backlash_on_a_condition_is_refused_by_name():
    network = MODEL.without_stages()
    network = replace(network, linear=network.linear * [1, 1, 1, 0.01])
    chains = map(Chain.parse, [*BACKLASHES[:3], "backlash(celsius,2)"])
    model = network.with_stages([*MODEL.inputs, Input("celsius", 0, 1, 500, 3000)], list(chains))
    with pytest.raises(InputError, match=r"backlash\(celsius,2\) can't be calibrated"):
        run([Point((900.0, 900.0), (10.0,))], model)


def test_the_verdict_names_both_directions(record):
    assert wording.verdict(record).endswith(
        "kg 0 to 100, going up and down from end to end, "
        "but only once kg has moved 10 since it last turned back"
    )
    assert "5 going up, 6 going down, 1 preload" in dict(wording.results(record))["Points"]


@pytest.mark.parametrize(
    ("loads", "least"),
    [
        ((100, 0, 5, 30, 55, 80, 100, 80, 55, 30, 0), 20),
        ((100, 0, 0.5, 25, 50, 75, 100, 99.5, 75, 50, 25, 0), 25),
        ((100, 0, 4, 30, 55, 80, 100, 97, 70, 45, 20, 0), 4),
    ],
    ids=["the worse way counts", "a repeat is no step", "small steps"],
)
def test_a_pass_holds_only_as_far_past_a_turn_as_its_points_were(loads, least):
    assert run(WIDER.points(loads)).findings.past_turns == {"kg": least}


def test_a_sensor_that_has_not_changed_has_not_drifted(record, recorded):
    later = recorded(MODEL, WIDER.points([0, 100, 55, 0, 45, 100], -1), TOLERANCE, "2027-03-02")
    assert abs(Drift(later, record).size) < TOLERANCE / 2


@pytest.mark.parametrize(("off", "finding"), [(0, None), (1.5, "inconclusive"), (6, "failed")])
def test_a_reading_elsewhere_in_the_loop_is_no_fault_of_the_application(record, off, finding):
    shown = indications(MODEL, record.inputs, Travel.of_run(record))
    shown[4] += off
    points = [
        structs.replace(point, shown=tuple(row), noise=(0.0,), unsettled=(0.0,))
        for point, row in zip(record.points, shown, strict=True)
    ]
    faults = Sightings(structs.replace(record, points=tuple(points)), [0.0]).faults()
    assert next((check.finding for check in faults), None) == finding


@pytest.mark.parametrize("widths", [(70, 200, 450), ()])
def test_it_is_kept_only_on_a_model_that_can_follow_both_branches(record, widths):
    model = factory_model(inputs=("counts", *(f"backlash(counts,{each})" for each in widths)))
    (kept,) = refit_all(model, [record], record.id, lambda _: True, ())
    assert (
        (kept.check.finding == "passed") == (worst(WIDER, kept.model) < TOLERANCE) == bool(widths)
    )


def test_a_plan_goes_up_and_down_after_a_preload():
    route = Route(SettingSpace(MODEL, Terms(TOLERANCE)))
    points = route.through(np.array([[50.0], [0], [100], [20]]))
    assert points.ravel().tolist() == [100, 0, 20, 50, 100, 50, 20, 0]
    assert (route.through(points) == points).all()
