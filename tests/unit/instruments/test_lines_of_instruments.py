"""A line is read rightly or refused. The formats are from memory, and the values made up."""

import pytest

from rbfhil.instruments import ReadingError, Reference, open_instrument
from rbfhil.instruments.drivers import Program

UNSTABLE = "unstable"
RANGE = "out of its range"
TWO = "may be one number or two"


def unknown(mark):
    return f"{mark!r} is not understood"


def field(number):
    return {"fields": (number,)}


# The line, the output's unit, the value or the words of the refusal, and any options.
LINES = [
    # Labels
    ("T=23.4 C RH=45 %", "°C", 23.4, field(1)),
    ("T=23.4 C RH=45 %", "%", 45, field(2)),
    ("ST,GS,+ 12.34kg", "kg", 12.34),
    ("Weight: 5.0 g", "g", 5),
    ("N +  12.34 g", "g", 12.34),
    ("Temp 23.4 Hum 45", "°C", 23.4, field(1)),
    ("Temp 23.4 C Hum 45 %", "°C", 23.4, field(1)),
    ("Temp: 23.4 Relative humidity: 45", "°C", 23.4, field(1)),
    ("Temp: 23.4 C - Hum: 45 %", "°C", 23.4, field(1)),
    ("Temp: 23.4 C - Hum: 45 %", "%", 45, field(2)),
    ("Humidity: 45.00%\tTemperature: 23.40°C 74.12°F", "°C", 23.4, field(2)),
    ("Temperature = 23.40 *C", "°C", 23.4),
    ("Temp. in C: 23.4", "°C", 23.4),
    ("23.4 C | 45 %", "°C", 23.4, field(1)),
    ("Gauge: 1.013 bar", "bar", 1.013),
    ("TMP 23.4 BAT 3.3", "°C", 23.4, field(1)),
    ("ADC: 512", "", 512),
    ("CO2 412 ppm", "ppm", 412),
    ("V=1500", "mV", 1500),
    (">temp:23.4", "°C", 23.4),
    ('{"t": 23.4, "sensor": "bme280"}', "°C", 23.4),
    ("12:30:01  25.00 g", "g", 25, field(4)),
    ("2026-03-01T12:30:01Z 25.00 g", "g", 25, field(6)),
    ("31-Dec-2026 12:30 25.00 g", "g", 25, field(5)),
    ("25.00 g 01/03/2026 12:30 PM", "g", 25, field(1)),
    # Signs
    ("  12.34- kg", "kg", -12.34),
    ("  12.34-kg", "kg", -12.34),
    ("  12.34 kg-", "kg", -12.34),
    ("-N  12.34 kg", "kg", -12.34),
    ("- kg  12.34", "kg", -12.34),
    ("-12.34- kg", "kg", unknown("-")),
    ("12.34 kg -", "kg", unknown("-")),
    ("neg 12.34 kg", "kg", unknown("neg")),
    ("23.4 ± 0.1 C", "°C", 23.4, field(1)),
    ("23.4 +/- 0.1 C", "°C", 23.4, field(1)),
    ("N - kg 12.34", "kg", unknown("-")),
    ("\N{EN DASH}12.34 kg", "kg", unknown("\N{EN DASH}")),
    # Units, wherever they stand
    ("lb   12.34", "kg", "reads 12.34 lb"),
    ("kg   12.34", "kg", 12.34),
    ("hPa 1013.2", "kPa", "reads 1013.2 hPa"),
    ('1.013,"bar"', "psi", "reads 1.013 bar"),
    ('1.013,"bar"', "bar", 1.013),
    ('29.92 "Hg', "hPa", "reads 29.92 inHg"),
    ("ABS 1.013 bar", "barg", "reads 1.013 bara"),
    ("ABS 1.013 bar", "bara", 1.013),
    ("ABS 1.013", "barg", unknown("ABS")),
    ("Gauge pressure: 1.013 bar", "bara", "should read in bara"),
    ("AC 1.234", "V", "should read in V"),
    ("NACV+1.23456E+0", "V", "reads 1.23456 VAC"),  # Keithley
    ("\x02  11.24LG ", "kg", "reads 11.24 lb"),  # Rice Lake
    ("\x02-  11.24KN ", "kg", -11.24),
    ("11.24KN", "kN", 11.24),
    ("Temp[F]: 73.2", "°C", "reads 73.2 °F"),
    ("temp_f=73.2", "°C", "should read in °C"),
    ('{"tempF": 73.2}', "°C", "should read in °C"),
    ('{"value": 14.7, "unit": "psi"}', "kPa", "should read in kPa"),
    ("$WIMTW,73.2,F*3D", "°C", "should read in °C"),
    ("$WIMDA,29.92,I,1.013,B", "bar", unknown("I"), field(1)),
    ("73.2 degrees F", "°C", "reads 73.2 °F"),
    ("12.34lbN", "kg", "reads 12.34 lb"),
    ("1,ST,  12.34,  0.00,lb", "kg", "should read in kg", field(2)),  # Dini Argeo
    ("1,ST,  12.34,  0.00,kg", "kg", 12.34, field(2)),
    ("12.5 inH2O@4C", "kPa", "--reference-unit inH2O@4C"),
    ("4.7u", "Ω", unknown("u")),
    ("0x1A", "", unknown("x1A")),
    ("7.00 pH", "pH", 7),
    ("9.81 m/s^2", "m/s^2", 9.81),
    ("1413 uS/cm", "mS/cm", "--reference-unit uS/cm"),
    ("Ta=26.8C,Ua=39.3P", "%", unknown("P"), field(2)),  # Vaisala
    ("Ta=26.8C,Ua=39.3P", "%", 39.3, field(2) | {"units": ("P",)}),
    ("12.3 kilos", "kg", 12.3, {"units": ("kilos",)}),
    ("12.3 lb", "kg", "reads 12.3 lb", {"units": ("kilos",)}),
    # Statuses
    ("OVER 999.99 kg", "kg", RANGE),
    ("\x02 999.99KGO", "kg", RANGE),
    ("12.34 kg MOTION", "kg", UNSTABLE),
    ("12.34KGM", "kg", UNSTABLE),
    ("\x02  12.34KGM", "kg", UNSTABLE),
    ("+012.345 G U", "g", UNSTABLE),  # Shinko
    ("+012.345 G S", "g", 12.345),
    ("NR   101.325 kPa", "kPa", UNSTABLE),  # Fluke PPC
    ("R   101.325 kPa a", "kPaa", 101.325),
    ("   12.34 lb GR MO", "lb", UNSTABLE),  # Cardinal
    ("   12.34 kg NET", "kg", 12.34),
    ('{"kg": 12.34, "stable": false}', "kg", UNSTABLE),
    ("1.234 V HOLD", "V", "holds an old reading"),
    ("1.234 V REL", "V", "--reference-ignore REL"),
    ("12.34 kg UL 12:30", "kg", unknown("UL"), field(1)),
    ('{"value": 23.4, "status": "bad"}', "°C", unknown("bad")),
    ('{"value": 23.4, "status": "ok"}', "°C", 23.4),
    ("MAX 1.234 V", "V", unknown("MAX")),
    ("UL,+0000.00 kg", "kg", unknown("UL")),
    ("12.34 g *", "g", unknown("*")),
    ("~12.34 g", "g", unknown("~")),
    (">1370", "°C", unknown(">")),
    ("5.06E0,VDC,BLANK,NONE", "V", unknown("BLANK")),  # Fluke 289
    ("+014.70 +025.00 +002.00 Air", "psi", 14.7, field(1)),  # Alicat
    ("+014.70 +025.00 +002.00 Air", "slm", 2, field(3) | {"ignore": ("Air",)}),
    # Digits that are not the value
    ("*000114.6959", "psi", "--reference-ignore '*0001'"),  # Paroscientific
    ("*000114.6959", "psi", 14.6959, {"ignore": ("*0001",)}),
    ("+1.23E+00VDC,+123.4SECS,+0001RDNG#", "V", "--reference-field leaves out"),
    ("#01CP=14.696", "psi", 14.696, field(2)),  # Honeywell
    ("+ 12.34/5 G S", "g", 12.345),  # Kern
    ("1,234.5 kg", "kg", TWO),
    ("1,234.5 kg", "kg", TWO, field(1)),
    ("1,234.5 kg", "kg", TWO, field(2)),
    ("1,000.1", "kg", TWO, field(1)),
    ("ST,GS,+1,234.5kg", "kg", TWO, field(1)),
    ("1.234,5 kg", "kg", TWO, field(1)),
    ("101 325 Pa", "Pa", TWO, field(1)),
    ("5 lb 8.0 oz", "lb", "a value in parts", field(1)),
    ("12 1/2 oz", "oz", "a value in parts", field(1)),
    ("1 101.325 kPa", "kPa", 101.325, field(2)),
    ("45,101.3,22.1", "%", 45, field(1)),
    ("-9999 C", "°C", "may stand for no value"),
    ("-999.9", "°C", "may stand for no value"),
    ("999.9 hPa", "hPa", 999.9),
]


def outcomes(lines, unit, options=None):
    """For each line its value, UNSTABLE, or why it is refused."""
    with open_instrument(Reference(command="true", **options or {}), [unit]) as source:
        assert isinstance(source, Program)
        for line in lines:
            try:
                reading = source.interpreter.checked(source.interpreter.parse(line, 0))
            except ReadingError as error:
                yield str(error)
            else:
                yield reading.problem or (reading.values[0] if reading.stable else UNSTABLE)


@pytest.mark.parametrize("row", LINES, ids=lambda row: ascii(row[0]))
def test_a_line_is_read_rightly_or_refused(row):
    line, unit, expected, *options = row
    [outcome] = outcomes([line], unit, *options)
    assert expected in str(outcome) if isinstance(expected, str) else outcome == expected


def test_nines_are_believed_only_next_to_a_like_reading():
    _, jump, _, near = outcomes(["23.4 Pa", "-9999 Pa", "-10001 Pa", "-9999 Pa"], "Pa")
    assert "may stand for no value" in jump
    assert near == -9999


def test_a_sign_that_stands_apart_is_no_change_of_shape():
    assert list(outcomes(["0.01  kg", "0.01- kg"], "kg")) == [0.01, -0.01]


def test_a_line_without_the_ignored_text_is_of_another_kind():
    first, second = outcomes(["*000114.69", "14.69"], "psi", {"ignore": ("*0001",)})
    assert first == 14.69
    assert "one kind of line" in second
