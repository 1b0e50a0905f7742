import shlex
import sys
import time

import numpy as np
import pytest
import serial

from rbfhil.errors import DeviceError, InputError
from rbfhil.instruments import ReadingError, Reference, drivers, instrument, open_instrument
from rbfhil.instruments.settling import settle
from support.instruments import (
    MockBalance,
    MockFluke45,
    MockInstrument,
    MockMeter,
    MockPrinter,
)


@pytest.fixture
def impatient(monkeypatch):
    for module, name in [
        (drivers, "ANSWER_SECONDS"),
        (drivers, "INQUIRY_SECONDS"),
        (instrument, "ANSWER_SECONDS"),
    ]:
        monkeypatch.setattr(module, name, 0.6)


def first(source, count=1):
    readings = []
    with source.listening() as heard:
        while len(readings) < count:
            time.sleep(0.002)
            readings += heard()
    return readings[0] if count == 1 else readings[:count]


def point(source):
    same, half = (lambda rows: rows), (lambda _: np.array([0.5]))
    return settle(lambda: np.ones(1), same, half, source, seconds=0.01, lag=0.01)


def test_a_point_with_no_lag():
    same, half = (lambda rows: rows), (lambda _: np.array([0.5]))
    settled = settle(lambda: np.ones(1), same, half, seconds=0.01, lag=0)
    assert (settled.unit.mean, settled.unit.left) == ([1], [0])


def test_a_printer_is_heard_from_now_on_and_its_fields_are_chosen():
    with (
        MockInstrument(None) as mock,
        open_instrument(Reference(mock.port, fields=(3, 1)), ["kPa", "°C"]) as gauge,
    ):
        mock.send("99.0 99 99")
        time.sleep(0.02)
        with gauge.listening() as heard:
            for line in ["3.5 7 1", "20.5 C, 7, 101.3 kPa", "20.5 7"]:
                mock.send(line)
            readings = []
            while len(readings) < 2:
                readings += heard()
    assert readings[0].values == (101.3, 20.5)
    assert "has no number 3" in readings[1].problem


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{:.2f} psi", "reads 11.4 psi, and should read in kPa"),
        ("Err 12", "reports an error: it sent 'Err 12'"),
        ("S D {:.2f} kPa", "says that it is not stable"),
        ("{:.2f} 7", "--reference-field says which"),
    ],
)
def test_a_printer_that_gives_no_point(template, message):
    with (
        MockPrinter(lambda: 11.4, template) as mock,
        open_instrument(Reference(mock.port), ["kPa"]) as gauge,
        pytest.raises(ReadingError, match=message),
    ):
        point(gauge)


def test_a_unit_may_not_change_or_vanish_even_where_the_model_names_none():
    with (
        MockBalance(lambda: 1.0) as mock,
        open_instrument(Reference(mock.port, query="SI"), [""]) as balance,
    ):
        mock.replies += ["1.0 g", "1.0", "1.0 oz"]
        readings = first(balance, 3)
    assert [reading.stable for reading in readings[:2]] == [True, False]
    assert "should read in g" in readings[2].problem
    assert set(mock.received) == {"*IDN?", "SI"}


@pytest.mark.parametrize(
    ("how", "message"), [({}, "printed no line"), ({"query": "READ?"}, "did not answer READ?")]
)
def test_silence_is_explained(impatient, how, message):
    with MockInstrument(None) as mock, open_instrument(Reference(mock.port, **how)) as source:
        assert message in first(source).problem


def test_a_meter_is_identified_read_and_given_back():
    with MockMeter(lambda: 11.4) as mock:
        with open_instrument(Reference(mock.port, query="MEAS:PRES?"), ["kPa"]) as meter:
            assert meter.identity == mock.identity
            assert point(meter).reference.mean == pytest.approx([11.4])
        deadline = time.monotonic() + 5
        while mock.remote and time.monotonic() < deadline:
            time.sleep(0.01)
        assert not mock.remote


def test_a_meters_errors_and_overloads_are_not_readings():
    with MockMeter(lambda: 11.4) as mock, open_instrument(Reference(mock.port, query="READ?")) as m:
        mock.errors += ['-222,"Data out of range"', '-230,"Data stale"']
        mock.replies += ["+1.0E+00", "+9.90000000E+37"]
        errors, overload, good = first(m, 3)
    assert errors.problem == 'the instrument reports -222,"Data out of range"; -230,"Data stale"'
    assert "out of its range" in overload.problem
    assert good.values == (11.4,)


def test_a_mistyped_query_gets_the_meters_own_words(impatient):
    with MockMeter(lambda: 1) as mock, open_instrument(Reference(mock.port, query="RAED?")) as m:
        assert "Undefined header" in first(m).problem


@pytest.mark.parametrize(
    ("settings", "expected", "shown"),
    [
        ({"CONF?": '"TEMP FRTD,85"', "UNIT:TEMP?": "F"}, "°C", "°F"),
        ({"CONF?": None, "UNIT:PRES?": "PSI"}, "kPa", "psi"),
        ({"CONF?": '"VOLT +1.0E+01,+3.0E-06"', "CALC:SCAL:STAT?": "0"}, "mV", "V"),
        ({"CONF?": '"VOLT:AC +1.0E+01"', "CALC:SCAL:STAT?": "0"}, "V", "VAC"),
        ({"CONF?": '"CURR:DC"', "CALC:SCAL:STAT?": "0"}, "AAC", "A"),
        ({"CONF?": None, "UNIT:PRES?": ":UNIT:PRES MBAR"}, "bar", "hPa"),
        ({"CONF?": '"FRES +1.0E+02"'}, "degC", "Ω"),
        ({"CONF?": '"VOLT +1.0E+01"', "CALC:SCAL:STAT?": "1"}, "kPa", None),
        ({"CONF?": '"TEMP"', "UNIT:TEMP?": "CEL"}, "degC", None),
    ],
)
def test_a_meter_is_asked_for_its_unit(impatient, settings, expected, shown):
    with (
        MockMeter(lambda: 20, settings) as mock,
        open_instrument(Reference(mock.port, query="READ?"), [expected]) as meter,
    ):
        for reading in first(meter, 2):
            assert f"reads 20 {shown}," in reading.problem if shown else reading.values == (20,)


def test_a_meter_through_visa_without_listing_resources(monkeypatch):
    pyvisa = pytest.importorskip("pyvisa")
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    monkeypatch.delattr(pyvisa.ResourceManager, "list_resources")
    with MockMeter(lambda: 11.4) as mock:
        with open_instrument(Reference(visa=f"ASRL{mock.port}::INSTR"), ["kPa"]) as meter:
            assert (meter.identity, first(meter).values) == (mock.identity, (11.4,))
        with pytest.raises(DeviceError, match="cannot open ASRL"):
            open_instrument(Reference(visa=f"ASRL{mock.port}-absent::INSTR"))


def test_visa_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvisa", None)
    with pytest.raises(InputError, match=r"rbfhil\[visa\]"):
        open_instrument(Reference(visa="ASRL1::INSTR"))


def test_a_balance_and_each_of_its_replies():
    with (
        MockBalance(lambda: -11.4) as mock,
        open_instrument(Reference(mock.port, sics=True), ["g"]) as balance,
    ):
        assert balance.identity == mock.identity
        mock.replies += ["S +", "S -", "ES", "ET", "S S 0.40 oz", "S S Error 10b", "S S 3 tola"]
        mock.replies += ["S I", 'I4 A "B01"\r\nS D     11.40 g']
        *failures, moving, still = first(balance, 9)
    words = ["range", "range", "not know", "parity", "read in g", "an error", "weighs in tola"]
    assert all(word in each.problem for word, each in zip(words, failures, strict=True))
    assert (moving.values, moving.stable) == ((11.4,), False)
    assert (still.values, still.stable, still.resolution) == ((-11.4,), True, (1e-4,))
    assert set(mock.received) == {"SI", "I2", "I4"}


def test_an_absent_balance_is_reported_at_the_start(impatient):
    with MockInstrument(None) as mock, pytest.raises(DeviceError, match="no balance answers"):
        open_instrument(Reference(mock.port, sics=True))


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("echo Connecting to 1 gauge; echo 11,4 kPa", (11.4,)),
        ("echo 11.4; echo no gauge >&2; exit 3", "ended with status 3: no gauge"),
        ("true", "holds no number"),
        (r"printf '\26150.00 kPa'", "not UTF-8 text"),
        ("exec sleep 5", "did not end"),
    ],
)
def test_a_program(impatient, script, outcome):
    with open_instrument(Reference(command=f"sh -c {shlex.quote(script)}"), ["kPa"]) as program:
        reading = first(program)
    assert outcome in reading.problem if reading.problem else reading.values == outcome


@pytest.mark.parametrize(
    "options",
    [
        {"port": "a", "visa": "b"},
        {"query": "READ?"},
        {"sics": True},
        {"command": "true", "query": "READ?"},
        {"port": "a", "sics": True, "query": "READ?"},
        {"port": "a", "query": "RÉAD?"},
        {"command": "no-such-program --now"},
        {"command": "echo 'open"},
        {"command": ""},
        {"port": "a", "framing": "9N1"},
        {"port": "a", "framing": ""},
        {"command": "true", "units": ("",)},
        {"command": "true", "ignore": ("-",)},
        {"command": "true", "ignore": "ID"},
        {},
    ],
)
def test_options_that_name_no_usable_instrument(options):
    with pytest.raises(InputError):
        open_instrument(Reference(**options))


def asked(lines, expected, **options):
    """What is made of these answers, one after the other."""
    with (
        MockBalance(lambda: 0) as mock,
        open_instrument(Reference(mock.port, query="SI", **options), expected) as source,
    ):
        mock.replies += lines
        return first(source, len(lines))


@pytest.mark.parametrize(
    ("shown", "expected", "stated", "problem"),
    [
        ("psia", "psig", None, "should read in psig"),
        ("barg", "bara", None, "should read in bara"),
        ("mPa", "MPa", None, "should read in MPa"),
        ("VDC", "VAC", None, "should read in VAC"),
        ("VAC", "VDC", None, "should read in VDC"),
        ("psia", "psi", None, "add --reference-unit psia"),
        ("psig", "psi", None, "add --reference-unit psig"),
        ("VAC", "V", None, "add --reference-unit VAC"),
        ("psia", "psi", "psig", "should read in psig"),
        ("psig", "psi", "psig", ""),
        ("VAC", "V", "VAC", ""),
        ("psi", "psig", None, ""),
        ("VDC", "V", None, ""),
    ],
)
def test_a_units_mode_must_be_known_to_be_the_outputs(shown, expected, stated, problem):
    reading = asked([f"14.7 {shown}"], [expected], units=(stated,) if stated else ())
    assert problem in reading.problem
    assert reading.values == (() if problem else (14.7,))


@pytest.mark.parametrize(
    ("stated", "outputs"),
    [(["psia"], ["psig"]), (["bar"], ["psi"]), (["VAC"], ["VDC"]), (["psig"], ["psi", "°C"])],
)
def test_a_stated_unit_cannot_overrule_the_outputs(stated, outputs):
    with pytest.raises(InputError, match="--reference-unit"):
        open_instrument(Reference(command="true", units=tuple(stated)), outputs)


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("45.2 23.4", "23.4"),
        ("T1=21.0 T2=23.4", "T2=23.4"),
        ("RH=45.2 T=23.4", "RH=BAD T=23.4"),
        ("Temp 23.4", "Hum 45.2"),
        ("CH1 23.4", "CH2 24.1"),
        ("N     +   12.50 g  ", "T     +    3.00 g  "),
        ("ST,GS,+  12.50kg", "ST,NT,+   9.50kg"),
        ("23.4", "23.4 NET"),
    ],
)
def test_a_line_of_another_shape_is_refused(usual, other):
    before, changed, after = asked([usual, other, usual], [""], fields=(1,))
    assert (before.problem, after.problem, changed.values) == ("", "", ())
    assert f"sent {other.strip()!r} after {usual.strip()!r}" in changed.problem


@pytest.mark.parametrize(
    ("field", "lines"),
    [
        (1, ["US,+00009.99  g", "ST,+00010.00  g", "US,-00000.10  g", "ST,-00000.01  g"]),
        (1, ["+     9.99    ", "+    10.00 g  ", "-     0.01 g  "]),
        (1, ["SI ?      9.9 g  ", "SI       10.0 g  ", "SI   -    0.1 g  "]),
        (1, ["9.9,g,?,N", "10.0,g,,N", "-0.1,g,,N"]),
        (1, ["$WIMTW,9.9,C*3D", "$WIMTW,10.0,C*A4", "$WIMTW,10.1,C*05"]),
        (2, ["RH= 9.9 %RH T= 24.0 'C", "RH=***.* %RH T=-24.0 'C"]),
        (5, ["Thu Dec 31 11:59:59 PM 23.4", "Fri Jan  1 12:00:00 AM 23.4"]),
    ],
)
def test_signs_padding_stability_and_dates_are_no_change_of_shape(field, lines):
    assert [each.problem for each in asked(lines, [""], fields=(field,))] == [""] * len(lines)


@pytest.mark.parametrize("echoes", [False, True])
def test_prompts_and_echoes_are_no_answers(impatient, echoes):
    with MockFluke45(lambda: 1.5) as mock:
        mock.echoes = echoes
        mock.replies += ["+1.0000E+0", "+1E+9", "+2.0000E+0"]
        with open_instrument(Reference(mock.port, query="VAL1?"), ["V"]) as meter:
            readings = first(meter, 4)
    assert meter.identity == mock.identity
    assert [each.values for each in readings] == [(1,), (), (2,), (1.5,)]
    assert "out of its range" in readings[1].problem


def test_an_acknowledgment_is_no_reading():
    with MockInstrument(None) as mock:
        mock.answer = lambda command: "0\r5.0625E0,VDC,NORMAL,NONE" if command == "QM" else "1"
        with open_instrument(Reference(mock.port, query="QM"), ["V"]) as meter:
            assert first(meter).values == (5.0625,)
        with open_instrument(Reference(mock.port, query="MQ"), ["V"]) as meter:
            assert "refused MQ" in first(meter).problem


@pytest.mark.parametrize(("begun", "rest"), [("1", "50.0\r\n150.0"), (">", "150.0")])
def test_the_end_of_a_line_that_had_begun_is_no_answer(begun, rest):
    with MockInstrument(None) as mock:
        mock.answer = lambda command: mock.write(f"{rest}\r\n{begun}")
        with open_instrument(Reference(mock.port, query="P"), ["g"]) as balance:
            assert [each.values for each in first(balance, 3)] == [(150,)] * 3


@pytest.mark.parametrize("framing", ["7E1", "7O1", "7E2", "7N2"])
def test_a_balance_with_seven_data_bits_is_asked_and_heard(framing):
    with MockBalance(lambda: 150) as mock:
        mock.parity = framing[1]
        with open_instrument(Reference(mock.port, sics=True, framing=framing), ["g"]) as balance:
            assert (balance.identity, first(balance).values) == (mock.identity, (150,))


@pytest.mark.parametrize("parity", "EON")
def test_seven_data_bits_on_a_port_of_eight_are_refused(impatient, parity):
    with MockPrinter(lambda: 150, "{:.2f} g") as mock:
        mock.parity = parity
        with open_instrument(Reference(mock.port), ["g"]) as balance:
            assert "--reference-framing" in first(balance).problem


@pytest.mark.parametrize("parity", "EO")
def test_seven_data_bits_through_visa(monkeypatch, parity):
    pytest.importorskip("pyvisa")
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    with MockMeter(lambda: 11.4) as mock:
        mock.parity = parity
        reference = Reference(visa=f"ASRL{mock.port}::INSTR", framing=f"7{parity}2")
        with open_instrument(reference, ["kPa"]) as meter:
            assert (meter.identity, first(meter).values) == (mock.identity, (11.4,))


@pytest.mark.parametrize(
    ("framing", "settings"), [("8O1", (8, "O", 1)), ("7E2", (8, "N", 2)), ("7n1", (7, "N", 1))]
)
def test_the_port_is_set_to_what_a_byte_cannot_carry(monkeypatch, framing, settings):
    port = serial.serial_for_url("loop://")
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: port)
    with open_instrument(Reference("loop://", framing=framing)):
        assert (port.bytesize, port.parity, port.stopbits) == settings
