"""Lines in the makers' formats, with made-up values. None was captured from an instrument."""

from contextlib import suppress

import numpy as np
import pytest

from rbfhil.data.names import same_unit, split_unit
from rbfhil.instruments import ReadingError, units
from rbfhil.instruments.readings import parse


@pytest.mark.parametrize(
    ("line", "values", "units", "last_digit"),
    [
        ("23.5", [23.5], [""], 0.1),
        ("T=-23,5 C", [-23.5], ["°C"], 0.1),
        ("+2.350000E+01", [23.5], [""], 1e-5),
        ("ST,GS,-  12.345kg", [-12.345], ["kg"], 0.001),
        ("CH1: .5", [0.5], [""], 0.1),
        ("12.5,13", [12.5, 13], ["", ""], 0.1),
        ("\N{MINUS SIGN}4.0°C", [-4], ["°C"], 0.1),
        ("71.2 \N{REPLACEMENT CHARACTER}F", [71.2], ["°F"], 0.1),
        ("71.2 deg F", [71.2], ["°F"], 0.1),
        ("S S      11.40 g", [11.4], ["g"], 0.01),
        ("+  111.255 g  ", [111.255], ["g"], 0.001),
        ("+1.23456789E-03VDC", [0.00123456789], ["V"], 1e-11),
        ("+1.0E+02OHM4W", [100], ["Ω"], 10),
        ("4.1 inH2O", [4.1], ["inH2O"], 0.1),
        ("V=1.5 A=2.5 err=0", [1.5, 2.5, 0], ["", "", ""], 0.1),
        ("V 12.0 A 1.5", [12, 1.5], ["", ""], 0.1),
        ("12.0 V 1.5 A", [12, 1.5], ["V", "A"], 0.1),
        ("23.5 OK", [23.5], [""], 0.1),
    ],
)
def test_a_line(line, values, units, last_digit):
    reading = parse(line, 0)
    assert (list(reading.values), list(reading.units)) == (values, units)
    assert reading.resolution[0] == last_digit
    assert reading.stable


@pytest.mark.parametrize(
    "line",
    ["S D 11.40 g", "SD 11.40 g", "US,+00011.40  g", "11.40 g ?", "?  11.40 g", "+    11.40    "],
)
def test_a_line_that_says_unstable(line):
    assert (parse(line, 0).values, parse(line, 0).stable) == ((11.4,), False)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Err 12", "ERR12", "   E 123", "EC,E01", "S S Error 10b", "ES"], "reports an error"),
        (['-113,"Undefined header"', "T=0.0 sensor fault"], "reports an error"),
        (["OL,+999999.9  g", "0.0,OL", "OVERLOAD", "S +", "S -", "   High  "], "out of its range"),
        (["+9.90000000E+37", "-9.9E37", "9.91e37", "1e999"], "out of its range"),
        (["------", "nan", "", "ACK1.23E-3;FF"], "no number"),
        (["23,45,67"], "may be a decimal mark"),
    ],
)
def test_a_line_that_is_no_reading(lines, message):
    for line in lines:
        with pytest.raises(ReadingError, match=message):
            parse(line, 0)


def test_line_noise_is_a_reading_or_an_error_and_never_a_crash():
    random, readings = np.random.default_rng(0), 0
    for _ in range(3000):
        line = "".join(random.choice(list("0019.,,+-  eEgC?=\N{DEGREE SIGN}\u0663\t"), 9))
        with suppress(ReadingError):
            readings += np.isfinite(parse(line, 0).values).all()
    assert readings > 200


@pytest.mark.parametrize(
    ("line", "field", "value", "unit"),
    [
        ("ST,+00150.00  g", 1, 150, "g"),  # A&D
        ("     11.40 g     N", 1, 11.4, "g"),  # Ohaus
        ("      2.50 oz T", 1, 2.5, "oz"),
        ("N     +  123.5[6]g  ", 1, 123.56, "g"),  # Sartorius
        ("M -      12.34 g  ", 1, -12.34, "g"),  # Kern
        ("SUI  -   58.237 kg ", 1, -58.237, "kg"),  # Radwag
        ("+1.2345E+0 VAC", 1, 1.2345, "VAC"),  # Fluke
        ("5.0625E0,VAC,NORMAL,NONE", 1, 5.0625, "VAC"),
        ("+1.00000000E+09", 1, 1e9, ""),  # A counter's gigahertz
        ("+1.99E-01VDC,+6283.313SECS,+60584RDNG#", 1, 0.199, "V"),  # Keithley
        ("+01.01103E+00NVDC,09:00:20.00", 1, 1.01103, "V"),
        ("NDCV-1.23456E+0", 1, -1.23456, "V"),
        ("5.0 V AC 50 Hz", 1, 5, "VAC"),
        ("\x02  12.5 kg\x03", 1, 12.5, "kg"),
        ("AC 230.1 V", 1, 230.1, "VAC"),
        ("12.5 mV AC", 1, 12.5, "mVAC"),
        ("RH= 38.7 %RH T= 27.1 'C", 2, 27.1, "°C"),  # Vaisala
        ("T= 80.8 'F RH= 38.7 %RH", 1, 80.8, "°F"),
        ("0R2,Ta=26.8C,Ua=39.3P,Pa=972.7H", 2, 26.8, "°C"),
        ("  999.9 hPa", 1, 999.9, "hPa"),
        (":SENS:PRES -0.0306539", 1, -0.0306539, ""),  # Druck
        ("1013.2 mbar abs", 1, 1013.2, "hPaa"),
        ("1 14.6959 PSI A", 2, 14.6959, "psia"),
        ("001:F:MRMD:1.2345:MPA", 2, 1.2345, "MPa"),  # Additel
        ("2.5 bar(g)", 1, 2.5, "barg"),
        ("P [psid]: 0.52", 1, 0.52, "psid"),
        (">+3.5671", 1, 3.5671, ""),
        ("<23.4,45.2>", 2, 45.2, ""),
        ("T1 --> 23.4", 1, 23.4, ""),
        ("mode=AUTO T=23.4 RH=45.2", 1, 23.4, ""),
        ('{"sensor": "bme280", "t": 23.4}', 1, 23.4, ""),
    ],
)
def test_a_makers_line(line, field, value, unit):
    reading = parse(line, 0, (field,))
    assert (reading.values, reading.units, reading.stable) == ((value,), (unit,), True)


@pytest.mark.parametrize(
    "line",
    [
        "RH=***.* %RH T= 23.4 'C",
        "******* 23.4",
        "12.** 23.4",
        "----- 23.4",
        "--.-C 23.4C",
        "-.-- 23.4",
        "##.# 23.4",
        "//// 23.4",
        "xx.x 23.4",
        "nan,23.4",
        "-INF;23,4",
        "None 23.4",
        "N/A\t23.4",
        ",23.4",
        "-, 23.4",
        "RH= T=23.4",
        "RH: - T: 23.4",
        "EEEE 23.4",
        "1.#QNAN,23.4",
        "T1=OPEN T2=23.4",
        "T1: BROKEN, T2: 23.4",
        "RH=BAD %RH T=23.4",
        "Ua=0.0#,Ta=23.4C",
        '{"rh": null, "t": 23.4}',
    ],
)
def test_a_placeholder_keeps_its_place(line):
    assert parse(line, 0, (2,)).values == (23.4,)
    for fields in (1,), ():
        with pytest.raises(ReadingError, match="in place of number 1"):
            parse(line, 0, fields)


@pytest.mark.parametrize(
    "line",
    [
        "SI ^      0.000 g  ",
        "SUIv -    2.000 kg ",
        "^    220.0100 g  ",
        "v -    0.0020 g  ",
        "+1E+9",
        "-1E+9",
        "+1.0E+9 OHMS",
        "+9.99999E+9",
        "+9999999E+19",
        "ODCV+3.03000E+0",
        "0.L",
        "OVER RANGE 1370",
        "T=>1370 C",
        "< 0.1 ppm",
    ],
)
def test_an_overload_is_no_reading(line):
    with pytest.raises(ReadingError, match="out of its range"):
        parse(line, 0)


def test_a_character_that_a_program_lost_is_never_passed_over():
    with pytest.raises(ReadingError, match="--reference-framing"):
        parse("\N{REPLACEMENT CHARACTER}50.00 g", 0)


@pytest.mark.parametrize(
    "names",
    ["psia psig psid", "bara barg", "kPaa kPag", "VDC VAC", "ADC AAC", "mPa MPa", "mW MW"],
)
def test_units_that_are_not_one(names):
    for one in names.split():
        assert split_unit(f"p ({one})") == ("p", one)
        for other in names.split():
            assert units.differ(one, other) == (not same_unit(one, other)) == (one != other)


@pytest.mark.parametrize("names", ["MPa MPA", "mbar MBAR", "mV MV mVDC", "°C 'C degC", "psig PSIG"])
def test_spellings_of_one_unit(names):
    usual, *others = names.split()
    for other in others:
        assert units.symbol(other) == units.symbol(usual) != ""
        assert same_unit(usual, other)
