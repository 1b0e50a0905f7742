"""What a source may state, what it is sent for a value, and when it has soaked."""

import math

import msgspec
import pytest

from rbfhil.errors import InputError
from rbfhil.instruments import Reference
from rbfhil.instruments.arrival import Arrival
from rbfhil.instruments.opening import check_sources
from rbfhil.instruments.sources import Source, SourceError, check_limits


def source(**keys):
    usual = {"sets": "p", "port": "a", "set": "PRES {value}", "read": "MEAS?", "safe": ()}
    return Source(**usual | {"min": -100, "max": 100} | keys)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"min": None}, "state min and max"),
        ({"max": None}, "state min and max"),
        ({"safe": None}, "state safe"),
        ({"min": 101}, "min is above max"),
        ({"max": math.nan}, "max is not a finite"),
        ({"min": -math.inf}, "min is not a finite"),
        ({"within": math.nan}, "within is not a finite"),
        ({"within": 0}, "within is above 0"),
        ({"within": 1, "read": ""}, "needs read"),
        ({"set": "", "read": ""}, "give set, read or both"),
        ({"set": "PRES 5"}, "must hold {value}"),
        ({"set": "PRES {value.real}"}, "must hold {value}"),
        ({"set": "PRES {value} {value!r}"}, "must hold {value}"),
        ({"set": "PRES {value:n}"}, "must hold {value}"),
        ({"set": "PRES {value:,.1f}"}, "must hold {value}"),
        ({"set": "PRES {value:g}"}, "must hold {value}"),
        ({"set": "PRES {value}\nOUTP 1"}, "not one line"),
        ({"safe": ("",)}, "not one line"),
        ({"safe": "OUTP 0"}, "lists of texts"),
        ({"start": ("UNIT °C",)}, "not ASCII"),
        ({"safe": ("PRES {value}",)}, "only set can"),
        ({"read": ":pres?"}, "gives its setpoint"),
        ({"set": "s={value}", "read": "s", "errors": ""}, "gives its setpoint"),
        ({"visa": "b"}, "not both"),
        ({"port": None, "ok": "OK"}, "need a port"),
        ({"framing": "9X1"}, "the key framing is written as"),
    ],
)
def test_a_source_that_is_unsafe_or_unclear_is_refused(keys, said):
    with pytest.raises(InputError, match=f"^the source of p: .*{said}"):
        source(**keys)


def test_an_empty_safe_state_is_stated_and_stays_so():
    written = msgspec.to_builtins(source())
    assert msgspec.convert(written, Source).safe == ()


@pytest.mark.parametrize(
    ("text", "value", "sent"),
    [
        ("P {value}", 1e-5, "P 0.00001"),
        ("P {value}", 1e17, "P 100000000000000000"),
        ("P {value}", 0.1 + 0.2, "P 0.3"),
        ("P {value}", 100, "P 100"),
        ("P {value}", -0.0, "P 0"),
        ("P {value:.1f}", -0.01, "P 0.0"),
        ("P{value:+07.2f}", 5, "P+005.00"),
        ('{"p": {value}}', -2.5, '{"p": -2.5}'),
    ],
)
def test_a_value_is_written_in_plain_decimals(text, value, sent):
    assert source(set=text, max=1e18).with_value(text, value) == sent


@pytest.mark.parametrize(
    ("keys", "point", "said"),
    [
        ({}, {"p": 100.001}, "point 2: .* 100.001, which is beyond"),
        ({}, {"p": -101}, "beyond"),
        ({}, {"p": math.nan}, "beyond"),
        ({}, {"q": 1}, "point 2 has no value for p"),
        ({"set": "P {value:.0f}", "max": 99.8}, {"p": 99.7}, "sent 100 for 99.7, which is beyond"),
        ({"set": "P {value:.0f}"}, {"p": 1.4}, "sent 1 for 1.4. Give"),
        ({"set": "", "min": None}, {"p": 0}, "state within"),
    ],
)
def test_a_point_that_a_source_cannot_be_taken_to(keys, point, said):
    with pytest.raises(InputError, match=said):
        check_limits([source(**keys)], [{"p": 0}, point])


def test_the_limits_themselves_and_slight_rounding_are_allowed():
    rounding = source(set="P {value:.1f}")
    check_limits([rounding], [{"p": -100}, {"p": 100}, {"p": 33.333}])
    assert rounding.with_value(rounding.set, 33.333) == "P 33.3"


@pytest.mark.parametrize(
    ("sources", "gauge", "said"),
    [
        ([source(read="")], None, "a setpoint is no true value"),
        ([source(read="")], Reference(), "a setpoint is no true value"),
        ([source(), source()], None, "two sources of p"),
        ([source(), source(sets="t", baud=2400)], None, "needs its baud"),
        ([source(), source(sets="t", errors="")], None, "needs its errors"),
        ([source()], Reference("./a"), "needs a query"),
        ([source()], Reference("a", query="READ?", framing="7E1"), "needs its framing"),
    ],
)
def test_sources_that_cannot_work_together(sources, gauge, said):
    with pytest.raises(InputError, match=said):
        check_sources(sources, gauge, ["p"])


def test_an_excursion_restarts_the_soak():
    arrival = Arrival(source(within=0.1, soak=60), 50, began=1000)
    readings = {1000: 20, 1010: 50.1, 1069: 50, 1070: 50.2, 1080: 49.9, 1139: 50, 1140: 50}
    assert [time for time in readings if arrival.add(time, readings[time])] == [1140]
    assert not arrival.add(1141, math.nan)
    assert arrival.soak_left == 60


def test_with_no_read_the_soak_alone_counts():
    arrival = Arrival(source(read="", soak=60, timeout=10), 50, began=1000)
    assert (arrival.add(1059), arrival.soak_left, arrival.add(1060)) == (False, 1, True)


def test_the_timeout_ends_an_approach_and_not_a_soak():
    arrival = Arrival(source(soak=600, timeout=100), 50, began=0)
    assert not any([arrival.add(99, 40), arrival.add(100, 50), arrival.add(500, 50)])
    with pytest.raises(SourceError, match=r"within 1 of 50 in 100 seconds: it last read 48\.5"):
        arrival.add(501, 48.5)


def test_wide_limits_do_not_widen_what_counts_as_arrived():
    assert not Arrival(source(max=10_000), 10, began=0, span=10).add(1, 9.7)
    assert Arrival(source(max=10_000), 10, began=0, span=10).add(1, 9.9)
