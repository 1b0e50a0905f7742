"""Sources at work, on mocks: what they are sent, what they report, and how they are left."""

import os
import signal
import threading
import time
from contextlib import contextmanager

import psutil
import pytest

from rbfhil.errors import DeviceError, InputError
from rbfhil.instruments import Reference, controllers, drivers, source_line
from rbfhil.instruments.opening import UnsafeError, open_sources
from rbfhil.instruments.sources import Source, SourceError
from rbfhil.interrupts import ended_like_ctrl_c
from support.instruments import MockInstrument, MockMeter
from support.processes import ends_soon
from support.sources import MockChamber, MockPressureController

UNITS = {"p": "kPa", "t": "°C"}
PATIENCE = 0.4


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(source_line, "PAUSE_SECONDS", 0.05)


@pytest.fixture
def impatient(monkeypatch):
    for module in drivers, source_line:
        monkeypatch.setattr(module, "ANSWER_SECONDS", PATIENCE)
        monkeypatch.setattr(module, "INQUIRY_SECONDS", PATIENCE)
    monkeypatch.setattr(source_line, "REOPEN_SECONDS", PATIENCE)


@pytest.fixture
def press():
    with MockPressureController() as mock:
        yield mock


@pytest.fixture
def chamber():
    with MockChamber() as mock:
        yield mock


@contextmanager
def working(*sources, **options):
    """The controllers. No true value is asked of them."""
    with open_sources(sources, None, [], UNITS, **options) as opened:
        yield opened.controllers


@contextmanager
def applied(press, chamber, **options):
    with working(chamber.source("t"), press.source("p"), **options) as (heat, pressure):
        heat.set(80)
        pressure.set(200)
        assert (chamber.value, press.value) == (80, 200)
        yield heat, pressure


def first(instrument):
    with instrument.listening() as heard:
        while not (readings := heard()):
            time.sleep(0.002)
    return next((each for each in readings if each.problem), readings[0])


def test_the_true_values_are_what_the_sources_measure(press, chamber):
    press.measure = lambda: press.value + 0.02
    with open_sources([chamber.source("t"), press.source("p")], None, ["p", "t"], UNITS) as opened:
        for controller in opened.controllers:
            controller.set(100)
        reading = first(opened.instrument)
        assert (reading.values, reading.resolution) == ((100.02, 100), (0.0001, 0.01))
        assert opened.instrument.identity == f"{press.identity}; {chamber.identity}"
    assert press.is_safe
    assert chamber.is_safe
    assert press.received.count("OUTP 1") == 1


@pytest.mark.parametrize("shared", [False, True])
def test_an_error_that_a_reading_took_after_the_point_is_not_lost(press, shared):
    gauge = Reference(press.port, query="SENS:PRES?") if shared else None
    with open_sources([press.source("p")], gauge, ["p"], UNITS) as opened:
        with opened.instrument.listening():
            press.errors.append('501,"Over pressure"')
            while press.errors:
                time.sleep(0.002)
        assert "Over pressure" in first(opened.instrument).problem


def test_a_gauge_gives_the_true_value_in_place_of_the_source(press):
    with MockMeter(lambda: press.value - 0.5) as meter:
        gauge = Reference(meter.port, query="READ?")
        with open_sources([press.source("p")], gauge, ["p"], UNITS) as opened:
            opened.controllers[0].set(100)
            assert first(opened.instrument).values == (99.5,)
            assert opened.instrument.identity == meter.identity


def test_two_sources_and_the_gauge_share_a_line(press):
    obey = press.answer
    others = {"SENS:TEMP?": "21.5 C", "BARO?": "98.7 kPa"}
    press.answer = lambda command: others.get(command) or obey(command)
    room = Source(sets="t", port=os.path.realpath(press.port), read="SENS:TEMP?")
    gauge = Reference(press.port, query="BARO?")
    with (
        open_sources([press.source("p"), room], gauge, ["p"], UNITS) as opened,
        opened.instrument.listening() as heard,
    ):
        pressure, watcher = opened.controllers
        readings, value = [], 0
        while len(readings) < 5:
            pressure.set(value := (value + 1) % 700)
            assert (pressure.read(), watcher.read()) == (value, 21.5)
            readings += heard()
        with pytest.raises(InputError, match="only watched"):
            watcher.set(20)
    assert {reading.values for reading in readings} == {(98.7,)}
    assert press.is_safe


def test_set_sends_nothing_beyond_a_limit(press):
    with working(press.source("p", max=200)) as (pressure,):
        before = len(press.received)
        with pytest.raises(InputError, match="beyond its limits"):
            pressure.set(200.1)
        assert len(press.received) == before


@pytest.mark.parametrize("read", ["SENS:PRES?", ""])
@pytest.mark.parametrize(("unit", "said"), [("PSI", "psi, and should"), ("USER1", "not known")])
def test_no_value_reaches_a_controller_in_another_unit(press, read, unit, said):
    with working(press.source("p", read=read)) as (pressure,):
        press.unit = unit
        with pytest.raises(SourceError, match=said):
            pressure.set(200)
    assert "SOUR:PRES 200" not in press.received


def test_an_old_error_is_dropped_and_a_new_one_names_its_text(press):
    press.errors.append('-113,"Undefined header"')
    press.refuses["*CLS"] = '-113,"Undefined header"'
    with working(press.source("p", max=900)) as (pressure,):
        with pytest.raises(SourceError, match=r"source of p, at 'SOUR:PRES 800'.*-222,\"Data out"):
            pressure.set(800)
        press.replies.append("1#0.2x")
        with pytest.raises(SourceError, match=r"at 'SENS:PRES\?'.*1#0.2x"):
            pressure.read()
        press.before = lambda text: text == "UNIT:PRES?" and press.errors.append('501,"Leak"')
        with pytest.raises(SourceError, match="Leak"):
            pressure.set(1)


@pytest.mark.parametrize("errors", [None, ""])
@pytest.mark.parametrize("identity", [MockChamber.identity, "?"])
def test_a_late_answer_is_not_taken_for_the_next(impatient, chamber, errors, identity):
    chamber.identity, gave_up = identity, threading.Event()
    with working(chamber.source("t", errors=errors)) as (heat,):
        chamber.replies.append("99")
        chamber.before = lambda _: gave_up.wait() and chamber.replies and time.sleep(0.05)
        with pytest.raises(SourceError, match="not answer"):
            heat.read()
        gave_up.set()
        assert heat.read() == 25


def test_one_with_no_error_queue_must_say_so(impatient, chamber):
    chamber.refuses["SYST:ERR?"] = ""
    with pytest.raises(SourceError, match=r'SYST:ERR\? with nothing.*errors = ""'):  # noqa: SIM117
        with working(chamber.source("t", safe=())):
            pass
    assert "OUTP 1" not in chamber.received


class Scripted(MockInstrument):
    def __init__(self, answer):
        super().__init__(None)
        self.answer = answer


def test_a_chamber_that_acknowledges_each_text():
    answers = {
        "TEMP?": "23.1,85.0,105.0,-45.0",
        "TEMP,S85.0": "OK:TEMP,S85.0",
        "TEMP,S110.0": "NA:DATA OUT OF RANGE",
        "MODE,STANDBY": "OK:MODE,STANDBY",
    }
    keys = {"set": "TEMP,S{value:.1f}", "read": "TEMP?", "field": 1, "safe": ("MODE,STANDBY",)}
    with (
        Scripted(lambda text: answers.get(text, "NA:CMD ERR")) as espec,
        working(Source(sets="t", port=espec.port, ok="OK:", min=0, max=120, **keys)) as (heat,),
    ):
        heat.set(85)
        assert heat.read() == 23.1
        with pytest.raises(SourceError, match="NA:DATA OUT OF RANGE"):
            heat.set(110)
    assert set(espec.received) == {"*IDN?", *answers}


def test_a_bath_that_echoes_and_takes_a_carriage_return(impatient):
    keys = {"set": "s={value}", "read": "t", "safe": ("s=25",), "errors": "", "line_end": "\r"}
    with Scripted(lambda text: text + "\r\nt: 55.69 C" * (text == "t")) as bath:
        read = bath._read
        bath._read = lambda: read().replace(b"\n", b"?").replace(b"\r", b"\n")
        with working(Source(sets="t", port=bath.port, min=0, max=99, **keys)) as (heat,):
            heat.set(60)
            assert heat.read() == 55.69
    assert [text for text in bath.received if text != "t"] == ["*IDN?", "s=60", "s=25"]


def test_a_chamber_with_no_queue_is_asked_its_unit_and_heard_when_it_complains(
    chamber, monkeypatch
):
    monkeypatch.setattr(source_line, "PAUSE_SECONDS", PATIENCE)
    obey = chamber.answer
    chamber.answer = lambda text: "Inbound SCPI ERROR: 1" if "99" in text else obey(text)
    with working(chamber.source("t", errors="", start=(), safe=())) as (heat,):
        with pytest.raises(SourceError, match="Inbound SCPI ERROR"):
            heat.set(99)
        chamber.unit = "F"
        with pytest.raises(SourceError, match="25 °F"):
            heat.set(50)
    assert not any(text.startswith(("SYST", "*CLS")) for text in chamber.received)


def test_a_source_through_visa(press, monkeypatch):
    pytest.importorskip("pyvisa")
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    with working(press.source("p", port=None, visa=f"ASRL{press.port}::INSTR")) as (pressure,):
        pressure.set(12.5)
        assert pressure.read() == 12.5
    assert press.is_safe


def test_every_safe_text_is_sent_last_source_first_and_the_first_error_stands(press, chamber):
    log, warnings = [], []
    with pytest.raises(ZeroDivisionError), applied(press, chamber, warn=warnings.append):  # noqa: PT012
        press.before = chamber.before = log.append
        press.refuses["SOUR:PRES"] = '-240,"Hardware error"'
        raise ZeroDivisionError
    texts = [text for text in log if text.startswith(("SOUR", "OUTP"))]
    assert texts == ["SOUR:PRES 0", "OUTP 0"] * 2 + ["SOUR:TEMP 25", "OUTP 0"]
    assert len(warnings) == 1
    assert all(part in warnings[0] for part in ["NOT SAFE", "of p", "SOUR:PRES 0", "Hardware"])


@pytest.mark.parametrize("fault", ["silent", "gone"])
def test_a_source_that_is_not_safe_fails_a_run_that_went_well(
    impatient, press, chamber, fault, capsys
):
    with pytest.raises(UnsafeError, match=r"^the source of p may not"), applied(press, chamber):
        press.vanish() if fault == "gone" else setattr(press, "silent", True)
    assert "NOT SAFE" in capsys.readouterr().err
    assert chamber.is_safe
    assert fault == "gone" or "OUTP 0" in press.received


def test_silence_shows_though_nothing_confirms_a_text(impatient, chamber):
    with pytest.raises(UnsafeError), working(chamber.source("t", errors="")):
        chamber.silent = True


def test_a_lost_port_is_opened_again_to_make_it_safe(press, chamber):
    with applied(press, chamber) as (_, pressure):
        press.vanish()
        with pytest.raises(SourceError, match="the port was lost"):
            pressure.set(100)
        threading.Timer(0.2, press.come_back).start()
    assert press.is_safe


def test_an_error_that_was_waiting_is_no_failure_to_be_safe(press, chamber):
    with applied(press, chamber):
        press.errors.append('501,"Over pressure"')
    assert press.is_safe


@pytest.mark.parametrize("absent", ["source", "gauge"])
def test_what_was_opened_is_left_safe_if_the_next_cannot_be(press, chamber, tmp_path, absent):
    press.on, press.setpoint = True, 200  # As a host that was killed left it.
    ports = {"source": chamber.port, "gauge": press.port, absent: str(tmp_path / "absent")}
    sources = [press.source("p"), chamber.source("t", port=ports["source"])]
    with (
        pytest.raises(DeviceError, match="no such port"),
        open_sources(sources, Reference(ports["gauge"], query="READ?"), ["p"], UNITS),
    ):
        pass
    assert press.is_safe


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_signals_end_a_query_and_do_not_cut_the_safe_state_short(press, chamber, name):
    def interrupt(_):
        signal.pthread_kill(threading.main_thread().ident, ending)
        time.sleep(0.01)

    ending = getattr(signal, name)
    before = signal.signal(ending, signal.SIG_DFL)
    try:
        with pytest.raises(KeyboardInterrupt), applied(press, chamber) as (_, pressure):  # noqa: PT012
            press.before = lambda text: text.startswith(("SENS", "SOUR", "OUTP")) and interrupt(0)
            chamber.before = press.before
            pressure.read()
        assert signal.getsignal(ending) == signal.SIG_DFL
    finally:
        signal.signal(ending, before)
    assert press.is_safe
    assert chamber.is_safe


def test_two_signals_at_once_interrupt_once():
    cleaned_up = []
    with pytest.raises(KeyboardInterrupt), ended_like_ctrl_c():  # noqa: PT012
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGINT)
            cleaned_up.append(True)
    assert cleaned_up


def test_ctrl_c_while_making_safe_is_put_off_and_hides_no_error(press, chamber):
    with pytest.raises(ZeroDivisionError), applied(press, chamber):  # noqa: PT012
        press.before = lambda text: text == "OUTP 0" and os.kill(os.getpid(), signal.SIGINT)
        raise ZeroDivisionError
    assert chamber.is_safe


def test_a_run_under_nohup_outlasts_its_terminal(press):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with working(press.source("p")):
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def programmed(folder, script, **keys):
    """A source that is a shell script, in a folder of its own."""
    (folder / "my rig").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "my rig").chmod(0o755)
    usual = {"set": "'./my rig' set {value}", "safe": ("'./my rig' vent", "'./my rig' off")}
    return working(Source(sets="p", min=-5, max=5, **usual | keys), folder=folder)


def test_programs_get_their_arguments_with_no_shell(tmp_path):
    script = 'if [ "$1" ]; then echo "$#:$*" >> log; else echo 1.5 kPa; fi'
    keys = {"start": ("'./my rig' $HOME; 'a b' *",), "read": "./my rig"}
    with programmed(tmp_path, script, **keys) as (pressure,):
        pressure.set(-2.5)
        assert pressure.read() == 1.5
    log = (tmp_path / "log").read_text().splitlines()
    assert log == ["3:$HOME; a b *", "2:set -2.5", "1:vent", "1:off"]


def test_a_program_that_fails_is_named_and_the_next_still_runs(tmp_path, capsys):
    script = 'echo $1 >> log; [ $1 = off ] || { echo "valve stuck" >&2; exit 4; }'
    with (
        pytest.raises(SourceError, match=r"of p, at .* set 1.*status 4: valve stuck"),
        programmed(tmp_path, script) as (pressure,),
    ):
        pressure.set(1)
    assert (tmp_path / "log").read_text().split() == ["set", "vent", "off"]
    assert "NOT SAFE" in capsys.readouterr().err


def test_a_safe_program_that_is_missing_is_found_before_anything_runs(tmp_path):
    keys = {"start": ("'./my rig'",), "safe": ("./absent",)}
    with (
        pytest.raises(InputError, match="no such program"),
        programmed(tmp_path, "touch ran", **keys),
    ):
        pass
    assert not (tmp_path / "ran").exists()


def test_a_safe_program_is_apart_from_the_terminal_and_ends_whole_if_it_hangs(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(controllers, "SAFE_PROGRAM_SECONDS", 1.0)
    children = []

    def watch():
        while not (tmp_path / "child").exists():
            time.sleep(0.005)
        child = psutil.Process(int((tmp_path / "child").read_text()))
        children.append((child, os.getsid(child.pid)))

    threading.Thread(target=watch, daemon=True).start()
    script = "sleep 60 & echo $! > new; mv new child; wait"
    with pytest.raises(UnsafeError), programmed(tmp_path, script, safe=("./my rig",)):
        pass
    ((child, session),) = children
    assert session != os.getsid(0)
    assert ends_soon(child)


def test_ctrl_c_waits_for_the_safe_programs(tmp_path):
    script = "echo $1 >> log; kill -INT $PPID; sleep 0.05; echo done >> log"
    with pytest.raises(KeyboardInterrupt), programmed(tmp_path, script):
        pass
    assert (tmp_path / "log").read_text().split() == ["vent", "done", "off", "done"]
