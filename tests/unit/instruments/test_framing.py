from contextlib import suppress

import pytest

from rbfhil.instruments import ReadingError
from rbfhil.instruments.framing import Framing
from support.instruments import on_the_wire

EIGHT = Framing.named("8N1")


@pytest.mark.parametrize("parity", "EON")
@pytest.mark.parametrize("template", ["{}", "{}C", "{}g", "{} F", "{:.2f} g", "{:E}", "ST,{:+}kg"])
def test_seven_bit_lines_are_read_rightly_or_refused(template, parity):
    """With odd parity, 10C has the bytes of 1°C in Latin-1, and 15g those of 1µg."""
    seven = Framing.named("7N2" if parity == "N" else f"7{parity}1")
    for line in map(template.format, range(300)):
        assert seven.decode(on_the_wire(line, parity)) == line
        for sent in line, f"{line}\r", f"\n{line}":
            with suppress(ReadingError):
                assert EIGHT.decode(on_the_wire(sent, parity)) == sent


@pytest.mark.parametrize(("given", "true"), [("8N1", "7E1"), ("8N1", "7O1"), ("7O1", "7E1")])
def test_the_refusal_names_the_framing_that_fits(given, true):
    with pytest.raises(ReadingError, match=f"give --reference-framing {true}"):
        Framing.named(given).decode(on_the_wire("150.00 g", true[1]))


@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("21°C", "utf-8"),
        ("Température: 23.5 °C", "utf-8"),
        ("100.2 Ω", "utf-8"),
        ("23.5°C", "latin-1"),
        ("71.2 °F", "cp437"),
        ("12.5°", "latin-1"),
        ("4.7 µV", "latin-1"),
        ("9.81 m/s²", "latin-1"),
    ],
)
def test_the_signs_of_an_eight_bit_instrument_are_kept(line, encoding):
    assert EIGHT.decode(line.encode(encoding)) == line
    with pytest.raises(ReadingError, match="not text in 7E1"):
        Framing.named("7E1").decode(line.encode(encoding))


@pytest.mark.parametrize("line", [b"1\xb0.00", b"1\xb50.00 g", b"\xb150.00 g", b"15\xff0 g"])
def test_a_byte_among_the_digits_is_no_sign(line):
    with pytest.raises(ReadingError, match="--reference-framing"):
        EIGHT.decode(line)


def test_a_flipped_bit_fails_the_parity():
    sent = on_the_wire("150.00 g", "E")
    with pytest.raises(ReadingError, match="not text in 7E1"):
        Framing.named("7E1").decode(sent.replace(b"5", b"7"))


def test_a_bridge_may_have_taken_the_parity_off():
    assert Framing.named("7E1").decode(b"150.00 g") == "150.00 g"
