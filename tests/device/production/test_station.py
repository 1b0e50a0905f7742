"""Lots on a simulated bench, where a soak costs nothing."""

import itertools
import os
import signal
from contextlib import nullcontext
from datetime import timedelta

import numpy as np
import pytest

from rbfhil.api import DeviceError, InputError, load_record, open_device, predict, train
from rbfhil.calibrate import evidence
from rbfhil.calibrate.record import now
from rbfhil.data import read_table
from rbfhil.instruments import Reading
from rbfhil.model.file import from_document
from rbfhil.production.conductor import GaugeError
from support.sensors import bridge_signals
from support.station import POINTS

STEPS = list(range(len(POINTS)))
SAFE = [("ambient", "safe"), ("pressure", "safe")]


def fail(error):
    def deed():
        raise error

    return deed


def points_of(slot):
    return load_record(slot.record_path).points


def true_error(slot):
    kilopascals, celsius = np.mgrid[0:200:21j, 0:60:7j].reshape(2, -1)
    model = from_document(slot.record.model_as_left)
    outputs = predict(model, bridge_signals(kilopascals, celsius)).outputs[:, 0]
    return np.abs(outputs - kilopascals).max()


def test_each_bad_unit_drops_out_alone_and_then_takes_only_what_it_lacks(floor):
    good, unplugged, reset, swapped, stuck, noisy, drifting = units = floor.units(7)
    (spare,) = floor.units(1)
    random, creep = np.random.default_rng(0), itertools.count()
    floor.faults[stuck.port] = lambda sensors: np.array([20.0, sensors[1]])
    floor.faults[noisy.port] = lambda sensors: sensors + np.array([random.normal(0, 0.6), 0])
    floor.faults[drifting.port] = lambda sensors: sensors + np.array([0.1 * next(creep), 0])

    def disturb():
        reset.reset()
        os.kill(unplugged.pid, signal.SIGSTOP)
        port = floor.devices[swapped.port].channel.port
        port._locate = lambda: spare.port
        port._lose(OSError("unplugged"))

    floor.at_move(3, disturb)
    try:
        lot = floor.run(units)
    finally:
        os.kill(unplugged.pid, signal.SIGCONT)
    causes = [None, "no answer", "reset", "swapped", "stuck", "noisy", "not settled"]
    assert [slot.cause for slot in lot.slots] == causes, [slot.reasons for slot in lot.slots]
    passed = lot.slots[0]
    assert (passed.verdict, lot.passed) == ("adjusted", False)
    assert true_error(passed) < 1 < 2 < passed.as_found
    assert [recheck.index for recheck in passed.record.rechecks] == STEPS[-1:]
    assert floor.pressures() == [0, 100, 200, 100, 0, 100, 200]  # Only what changes is set.
    assert floor.moves[-2:] == SAFE
    assert [len(points_of(slot)) for slot in lot.slots[1:]] == [2, 2, 2, 0, 0, 0]

    kept = points_of(lot.slots[1])
    again = floor.run([unplugged, good])
    assert again.passed
    assert floor.pressures() == [200, 100, 0, 100, 200]
    assert points_of(again.slots[0])[:2] == kept
    assert [point.step for point in points_of(again.slots[0])] == STEPS
    assert (again.slots[1].earlier, again.slots[1].record_path) == (True, passed.record_path)

    # That lot is finished, so the same units make a new one.
    floor.at_move(1, fail(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        floor.run([unplugged, good])
    assert floor.moves == SAFE


def test_a_lot_that_is_stopped_again_and_again_loses_no_point(floor):
    first, second = floor.units(2)
    delivered = []
    options = {"serials": ["A", "B"], "lot": "L7", "deliver": delivered.append}
    floor.at_move(3, fail(DeviceError("out of gas")))
    with pytest.raises(DeviceError, match=r"out of gas\. Every point is saved"):
        floor.run([first, second], operator="Ann", **options)
    assert floor.moves[-2:] == SAFE
    assert [slot.cause for slot in delivered[0].slots] == ["stopped"] * 2
    kept = [points_of(slot) for slot in delivered[0].slots]

    floor.gauge.shows = lambda kilopascals: kilopascals / 6.895
    with pytest.raises(GaugeError, match="point 3 is at pressure 200, and the reference reads 29"):
        floor.run([first, second], **options)
    floor.gauge.shows = lambda kilopascals: kilopascals - floor.clock.now() % 1000
    with pytest.raises(GaugeError, match="did not settle"):
        floor.run([first], **options | {"serials": ["A"]})
    floor.gauge.shows = float

    def interrupt(text):
        if text.startswith("As left"):
            floor.on_news = lambda text: None
            os.kill(os.getpid(), signal.SIGINT)

    floor.on_news = interrupt
    with pytest.raises(KeyboardInterrupt, match="run the same command again"):
        floor.run([second, first], operator="Bo", **options)
    assert floor.pressures()[0] == 200

    lot = floor.run([second, first], **options)
    assert floor.pressures() == [200]
    assert lot.passed, [slot.reasons for slot in lot.slots]
    assert [slot.serial for slot in lot.slots] == ["B", "A"]
    assert [points_of(slot)[:2] for slot in lot.slots] == kept[::-1]
    for slot in lot.slots:
        assert [point.step for point in slot.record.points] == STEPS
        assert (len(slot.record.rechecks), slot.record.terms.operator) == (1, "Ann; Bo")
    assert len(list(floor.records.glob("*/*.json"))) == 2

    with pytest.raises(InputError, match="--serial A is that of unit"):
        floor.run(floor.units(1), serials=["A"])
    assert floor.moves == []


def test_only_what_still_holds_is_carried_over(floor, monkeypatch):
    unit, other = floor.units(2)
    floor.faults[other.port] = lambda sensors: sensors * np.nan
    assert [slot.cause for slot in floor.run([unit, other]).slots] == [None, "no reading"]
    with open_device(port=unit.port) as device:
        device.revert()

    def takes_next():
        floor.at_move(2, fail(KeyboardInterrupt()))
        with pytest.raises(KeyboardInterrupt):
            floor.run([unit])
        return floor.pressures()

    assert takes_next() == [0]  # Its pass is gone.
    assert takes_next() == [100]
    floor.keys["tolerance"] = 3.0
    assert takes_next() == [0]
    assert any("Leaving out the 2 points" in text for text in floor.news)
    later = now() + timedelta(days=31)
    for module in "points", "taking":
        monkeypatch.setattr(f"rbfhil.calibrate.{module}.now", lambda: later)
    assert takes_next() == [0]


def test_an_application_that_needs_a_point_again_moves_nothing_under_another_unit(
    floor, monkeypatch
):
    asker, _ = units = floor.units(2)
    seen, check = [], evidence.check_application

    def needing_the_first_point(record, device, apply, progress):
        if device.channel.port.name == asker.port:
            apply(0)
            seen.append((floor.pressure.felt, floor.chamber.felt))
        return check(record, device, apply, progress)

    monkeypatch.setattr(evidence, "check_application", needing_the_first_point)
    lot = floor.run(units)
    assert (lot.passed, seen) == (True, [(0, 0)])
    assert [slot.record.rechecks[0].index for slot in lot.slots] == [0, STEPS[-1]]
    assert lot.seconds < 4 * 600 + 8 * 15  # One soak for each move, whatever the units' number.


def test_loads_add_to_one_log_that_trains_on_the_right_columns(floor, tmp_path):
    log, (first, second, third) = tmp_path / "family.csv", floor.units(3)
    floor.keys |= {"model": None, "tolerance": None}
    floor.at_move(3, fail(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        floor.run([first, second], log, serials=["A", "B"])
    before = log.read_text("utf-8")
    log.write_text(before + "A,41.0,0.0,2", "utf-8")
    assert floor.run([second, first], log, serials=["A", "B"]).passed
    assert floor.pressures()[0] == 200

    with pytest.raises(InputError, match="--serial A is that of unit"):
        floor.run([third], log, serials=["A"])
    floor.faults[third.port] = lambda sensors: np.array([20.0, sensors[1]])
    assert floor.run([third], log).slots[0].cause == "stuck"
    floor.faults.clear()
    lot = floor.run([third, first], log)
    assert [(slot.verdict, slot.earlier) for slot in lot.slots] == [
        ("logged", False),
        ("logged", True),
    ]
    assert log.read_text("utf-8").startswith(before)

    table = read_table(log)
    assert set(table.find("serial").labels) == {"A", "B", lot.slots[0].unique_id}
    bridge, ambient, pressure = (table.find(n).values for n in ("bridge", "ambient", "pressure"))
    assert len(bridge) == 3 * len(POINTS)
    assert bridge == pytest.approx(bridge_signals(pressure, ambient)[:, 0], abs=0.02)
    model = train(log, target="pressure", group="serial")
    assert [item.name for item in model.inputs] == ["bridge (mV)", "ambient (°C)"]


def stop(floor, units, move, *log, **options):
    """Gives the pressures that were set before that move."""
    floor.at_move(move, fail(DeviceError("self-test failed")))
    with pytest.raises(DeviceError):
        floor.run(units, *log, **options)
    return floor.pressures()


def test_points_go_on_only_in_their_own_lot_and_with_their_own_reference(floor):
    first, second = floor.units(2)
    floor.gauge.identity = "Acme,Old,1,1"
    assert stop(floor, [first, second], 2, lot="L") == [0]
    assert stop(floor, [second], 2, lot="L") == [100]
    assert stop(floor, [second, first], 2, lot="L") == [100]  # It was missing for a run.
    assert stop(floor, [first], 2, lot="M") == [0]
    assert stop(floor, [first], 2, lot="M", instrument="Gauge 1") == [100]
    assert stop(floor, [first], 2, lot="M", instrument="Gauge 2") == [0]
    floor.gauge.identity = "Acme,New,2,1"
    assert stop(floor, [first], 2, lot="M") == [0]
    assert any("another reference, Acme,Old,1,1" in text for text in floor.news)
    kept = [len(load_record(path).points) for path in floor.records.glob("*/*.json")]
    assert sorted(kept) == [1, 1, 2, 2, 2]


@pytest.mark.parametrize(("identity", "lot"), [("New", "L"), ("Old", "M")])
def test_an_adjustment_to_a_faulty_reference_is_not_finished_by_another(floor, identity, lot):
    def fail_as_left(text):
        if text.startswith("As left"):
            raise KeyboardInterrupt

    units = floor.units(1)
    # It is right at the last point, so that one more reading there would show nothing.
    floor.gauge.identity, floor.gauge.shows = "Old", lambda true: true + 0.017 * (200 - true)
    floor.on_news = fail_as_left
    with pytest.raises(KeyboardInterrupt):
        floor.run(units, lot="L")
    floor.gauge.identity, floor.gauge.shows, floor.on_news = identity, float, lambda text: None
    (slot,) = floor.run(units, lot=lot).slots
    assert (slot.passed, slot.earlier, slot.record.identity) == (True, False, identity)
    assert true_error(slot) < 1


def test_a_point_at_the_wrong_condition_is_not_kept(floor, monkeypatch):
    (unit,) = units = floor.units(1)
    floor.faults[unit.port] = lambda sensors: np.array([sensors[0], 23.0])
    (slot,) = floor.run(units).slots
    assert (slot.cause, points_of(slot)) == ("off point", ())
    assert "ambient reads 23 at point 1, where 0 was set" in slot.reasons[0]
    with monkeypatch.context() as patch:
        patch.setattr("rbfhil.calibrate.prescribed.PrescribedPoints.miss", lambda *_: "")
        stop(floor, units, 2)
    floor.faults.clear()
    assert stop(floor, units, 2) == [0]


def test_an_error_at_a_reading_has_one_status_whoever_reads_it(floor):
    floor.gauge.listening = lambda: nullcontext(lambda: [Reading(0.0, problem="Supply low")])
    with pytest.raises(DeviceError, match=r"Supply low.*another --lot to measure anew"):
        floor.run(floor.units(1))


def test_a_log_keeps_no_row_that_is_in_doubt(floor, tmp_path):
    def logged():
        return read_table(log).find("ambient").values.round().tolist()

    log, (unit,) = tmp_path / "family.csv", floor.units(1)
    levels = [0, 10, 30, 60]
    points = [{"pressure": 100 * (n % 2), "ambient": each} for n, each in enumerate(levels)]
    floor.keys |= {"model": None, "tolerance": None, "points": points}
    floor.faults[unit.port] = lambda sensors: np.array([sensors[0], 23.0])
    (slot,) = floor.run([unit], log).slots
    assert slot.cause == "stuck"
    assert "reads 23 where 0 was set, and 23 where 30 was" in slot.reasons[0]
    floor.faults.clear()
    assert stop(floor, [unit], 3, log) == [0, 100]

    floor.gauge.identity = "Acme,New,2,1"
    assert floor.run([unit], log).passed
    assert (floor.pressures(), logged()) == ([0, 100, 0, 100], levels)
    floor.gauge.identity = "Acme,Third,3,1"
    assert floor.run([unit], log).slots[0].earlier

    floor.at_move(2, fail(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt, match="again without --force"):
        floor.run([unit], log, force=True)
    assert floor.run([unit], log).passed
    assert (floor.pressures(), logged()) == ([100, 0, 100], levels)
    assert log.read_text("utf-8").count("# in doubt") == 2 + 2 + 4
