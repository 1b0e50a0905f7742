"""The dialogue with the simulated sensor, in a real terminal."""

import itertools
import re
import signal
import sys
import time
from collections import deque
from dataclasses import replace
from functools import partial

import numpy as np
import pexpect
import pytest
from msgspec import structs

from rbfhil.api import Device, DeviceError, load_model, open_device
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.deploy import same_bits
from rbfhil.instruments import Bench
from rbfhil.instruments.settling import Average, Settled
from support.hands import QUICKLY, Hands
from support.instruments import MockBalance, MockMeter, MockPrinter

pytestmark = pytest.mark.usefixtures("no_charts")
QUICK = ["--simulate", "--tolerance", "0,5", "--settle", "0.02"]


class Technician:
    def __init__(self, *options):
        command = ["-m", "rbfhil", "calibrate", *QUICK, *map(str, options)]
        self.terminal = pexpect.spawn(sys.executable, command, encoding="utf-8", timeout=90)
        self.terminal.delaybeforesend = None

    def sees(self, pattern):
        self.terminal.expect(pattern)
        return self.terminal.match

    def answers(self, question, text):
        self.sees(question)
        self.terminal.sendline(text)

    def measures(self):
        self.answers(r"Point \d+>", "")
        return float(self.sees(r"gauge shows (\S+)\.\r")[1])

    def takes_points(self, count):
        for _ in range(count):
            gauge = self.measures()
            self.answers("Reference pressure", f"{gauge:.3f}".replace(".", ","))
            self.sees(r"error \S+, \w+ tolerance")

    def status(self):
        self.sees(pexpect.EOF)
        assert "Traceback" not in self.terminal.before
        self.terminal.close()
        return self.terminal.exitstatus


def test_a_calibration_with_slips_in_qemu(tmp_path):
    person = Technician("--qemu", "mps2_an386", "--records", tmp_path)
    person.answers("Reference instrument", "Gauge 7")
    person.answers("Point 1>", "done")
    person.sees("There is no point yet")
    person.takes_points(4)

    gauge = person.measures()
    person.answers("Reference pressure", "twelve")
    person.answers("not a number", f"{gauge * 10}")
    person.answers(r"misplaced decimal mark\? Keep it", "")
    person.answers("Reference pressure", f"{gauge + 2} kPa")
    person.takes_points(5)
    person.answers("Point 11>", "done")
    person.sees("off by .* at point 5")
    person.answers("Go back to the points", "")
    person.answers("Point 11>", "undo 5")
    person.takes_points(1)

    person.answers("Point 11>", "done")
    assert float(person.sees(r"As found +largest error (\S+)")[1]) > 7
    assert float(person.sees(r"As left +largest error (\S+)")[1]) < 0.5
    person.answers("Store this calibration", "y")
    person.sees(r"PASS: adjusted.* over pressure 0 to 200 kPa, ambient -?0\S* to (59\.|60)")
    assert person.status() == 0
    page = next(tmp_path.glob("*/*.html")).read_text("utf-8")
    assert re.search(f"Gauge 7.*10 points, through.*taken back.*{gauge + 2:g} kPa", page, re.DOTALL)


def test_no_interruption_loses_a_point(site):
    def resumed(points):
        assert same_bits(site.live(), load_model(FACTORY_MODEL))
        person = Technician(*site.options)
        person.answers(f"unfinished run with {points} points.*Resume it", "")
        return person

    person = Technician(*site.options, "--instrument", "Gauge 7")
    person.takes_points(3)
    person.measures()
    person.terminal.kill(signal.SIGKILL)
    person.status()

    person = resumed(3)
    person.takes_points(2)
    person.sees("Best next")
    site.emulator.reset()
    person.takes_points(2)
    person.terminal.sendintr()
    assert person.status() == 130

    person = resumed(7)
    person.takes_points(3)
    person.answers("Point 11>", "done")
    person.sees("Store this calibration")
    person.terminal.sendeof()
    assert person.status() == 1

    person = resumed(10)
    person.answers("Point 11>", "done")
    person.answers("Store this calibration", "y")
    assert person.status() == 0
    (record,) = site.records()
    assert (len(record.points), record.terms.instrument, record.committed) == (10, "Gauge 7", True)


def test_a_unit_that_goes_away_ends_the_run_with_its_points_saved(site, monkeypatch):
    def unplugged(*_, **__):
        raise DeviceError("no answer")

    site.run("calibrate", *QUICK, input="Gauge\n\n0\nquit\n")
    monkeypatch.setattr("rbfhil.calibrate.taking.settle", unplugged)
    result = site.run("calibrate", *QUICK, input="y\n\n")
    assert result.exit_code == 3
    assert "run the same command again" in result.stderr
    assert len(site.records()[0].points) == 1


def test_a_run_that_is_not_resumed_is_not_offered_again(site):
    site.run("calibrate", *QUICK, input="Gauge\n\n0\nquit\n")
    assert "Resume it?" in site.run("calibrate", *QUICK, input="n\nGauge\nquit\n").stderr
    assert "Resume it?" not in site.run("calibrate", *QUICK, input="Gauge\nquit\n").stderr
    assert [len(record.points) for record in site.records()] == [1, 0, 0]


def test_a_new_sensor_settles_to_what_its_factory_model_says(site):
    person = Technician(*site.options, "--simulate", "0", "--instrument", "Gauge")
    person.takes_points(10)
    person.answers("Point 11>", "done")
    assert person.status() == 0
    (record,) = site.records()
    assert (record.verdict, record.findings.as_found < 0.2) == ("unadjusted", True)


def test_an_inconclusive_run_offers_the_point_that_settles_it_then_or_later(site):
    person = Technician(*site.options, "--instrument", "Gauge")
    person.takes_points(4)
    person.answers("Point 5>", "done")
    person.answers(r"Go back to the points, and take one at pressure 100 kPa.*\[Y/n\]", "n")
    person.sees("INCONCLUSIVE")
    assert person.status() == 1

    person = Technician(*site.options, "--yes")
    person.answers("inconclusive run with 4 points.*Resume it", "")
    for _ in range(8):
        person.answers(r"Point \d+>", "done")
        if person.terminal.expect([r"and take one at (.*)\? ", "PASS: adjusted"]):
            break
        wanted = person.terminal.match[1]
        person.terminal.sendline("")
        person.sees(f"Best next: {re.escape(wanted)}")
        person.takes_points(1)
    assert person.status() == 0
    first, second = site.records()
    assert (first.verdict, second.points[:4]) == ("inconclusive", first.points)


def test_a_guided_run_with_a_meter_that_must_be_asked(site, monkeypatch):
    site.store(load_model(FACTORY_MODEL))
    with MockMeter(lambda: hands.kilopascals) as meter:
        steady = meter.measure

        def complaining():
            meter.errors.append('-222,"Data out of range"')
            return 0

        hands = Hands(
            monkeypatch,
            lambda: meter.replies.append("+9.90000000E+37"),
            lambda: vars(meter).update(measure=complaining),
            lambda: vars(meter).update(measure=steady),
            190,
            "done",
        )
        options = "--reference-port", meter.port, "--reference-query", "READ?"
        result = site.run("calibrate", *QUICKLY, *options)
    assert result.exit_code == 0, result.output
    assert re.search("not taken: .*out of its range.*not taken: .*-222", result.stderr, re.DOTALL)
    (record,) = site.records()
    assert (record.identity, record.findings.adjustment) == (meter.identity, "zero-span")
    (recheck,) = record.rechecks
    assert recheck.by_application
    assert recheck.reading == pytest.approx([190], abs=0.2)
    page = next(site.folder.glob("records/*/*.html")).read_text("utf-8")
    assert meter.identity in page
    assert "1 point, through the application" in page


def test_a_guided_run_with_a_balance_takes_no_unsteady_or_wrong_reading(site, monkeypatch):
    model = load_model(FACTORY_MODEL)
    site.store(replace(model, outputs=(structs.replace(model.outputs[0], name="load", unit="g"),)))
    swing = itertools.cycle([-1.5, 1.6])
    with MockBalance(lambda: hands.kilopascals) as balance:
        steady = balance.measure
        hands = Hands(
            monkeypatch,
            *(
                partial(setattr, balance, "replies", deque([bad] * 2))
                for bad in ("S +", "ES", "S S 0.00 oz")
            ),
            lambda: vars(balance).update(stable=False, replies=deque()),
            lambda: vars(balance).update(stable=True, measure=lambda: next(swing)),
            lambda: vars(balance).update(measure=steady),
            190,
            "done",
        )
        options = "--reference-port", balance.port, "--reference-sics", "--settle", "0.02"
        result = site.run("calibrate", *QUICKLY, *options)
    assert result.exit_code == 0, result.output
    refusals = re.findall("The point was not taken: (.*)", result.stderr)
    causes = "out of its range", "does not know", "oz", "not stable", "swings"
    assert [cause in text for cause, text in zip(causes, refusals, strict=True)] == [True] * 5
    (record,) = site.records()
    assert (record.references.ravel().tolist(), record.identity) == ([0, 190], balance.identity)


def test_a_reference_that_is_still_on_its_way_is_waited_for(site, monkeypatch):
    site.store(load_model(FACTORY_MODEL))
    began = []

    def lagging():
        return 20 * np.exp((began[0] - time.monotonic()) / 0.3) if began else 20

    Hands(monkeypatch, lambda: began.append(time.monotonic()), "quit")
    with MockPrinter(lagging) as gauge:
        options = "--reference-port", gauge.port, "--instrument", "Gauge", "--lag", "0.3"
        result = site.run("calibrate", *QUICKLY, *options)
    assert "to go" in result.stderr
    (point,) = site.records()[0].points
    assert point.reference[0] < 2 * point.unsettled[0] < 0.2


def test_a_unit_that_reads_wrongly_when_measured_again_is_put_back(site, monkeypatch):
    found = site.store(load_model(FACTORY_MODEL))
    deeds = 0, "0", 190, "190", "done", "skip", lambda: vars(hands).update(years=3.7), "190"
    hands = Hands(monkeypatch, *deeds)
    facts = site.facts("calibrate", *QUICKLY, "--instrument", "Gauge", "--recheck", status=1)
    assert re.match("Measured again, .* at point 2", facts["reasons"][0])
    assert same_bits(site.live(), found)
    assert site.stamp() is None


@pytest.mark.parametrize(
    ("disturbance", "verdict"),
    [
        (lambda count: 0.2 * (-1) ** count, "failed"),
        (lambda count: 0.3 * (count == 0), "adjusted"),
    ],
    ids=["noise", "the end of an approach"],
)
def test_single_readings_count_once_the_sensors_have_settled(
    site, monkeypatch, disturbance, verdict
):
    site.store(load_model(FACTORY_MODEL))
    counts = itertools.count()

    def disturbed(device, sense=Device.sense):
        return sense(device) + np.array([disturbance(next(counts)), 0])

    def eight_readings(sense, outputs, *_, **__):
        rows = np.array([sense() for _ in range(8)])
        scatter, none = outputs(rows).std(axis=0), np.zeros(1)
        mean = rows[2:].mean(axis=0)
        unit = Average(outputs(mean[None])[0], scatter, none, none, none, none, 6, True)
        return Settled(mean, unit, None, 0)

    monkeypatch.setattr("rbfhil.cli.calibrate.check_sensors", lambda *_: None)
    monkeypatch.setattr("rbfhil.calibrate.taking.settle", eight_readings)
    monkeypatch.setattr(Device, "sense", disturbed)
    Hands(monkeypatch, lambda: None, "0", "done", "n")
    with open_device(port=site.emulator.port) as device:
        Bench(device, 3).apply(0, 25)
    site.run("calibrate", *QUICKLY, "--instrument", "Gauge")
    (record,) = site.records()
    assert record.verdict == verdict, record.reasons
