from dataclasses import replace

import numpy as np
import pytest

from rbfhil.errors import InputError
from rbfhil.model.contract import Contract, is_same_period
from rbfhil.model.model import FixedFormats, Input, Model, Output

VOLTS, AMPS = Input("volts", 0, 1, 0, 5, "V"), Input("amps", 0, 1, 0, 2, "A")


def gauge(*inputs, output=("charge", "%"), **others):
    inputs = inputs or (VOLTS, AMPS)
    centers, one = np.zeros((1, len(inputs))), np.ones(1)
    return Model(inputs, (Output(*output),), centers, one, np.ones((1, 1)), one, **others)


def fixed(input_bits=(20, 21), output_bits=(18,), steps=100.0):
    return gauge(arithmetic="fixed", fixed=FixedFormats(input_bits, output_bits, steps))


def test_the_encoding_that_firmware_holds_never_changes():
    contract = Contract.of(gauge(output=("ΔT", "°C")))
    text = '{"inputs":[["volts","V",null],["amps","A",null]],"outputs":[["ΔT","°C",null]]}'
    assert contract.encode() == text.encode()
    assert Contract.of(replace(gauge(), arithmetic="FLOAT32".lower())).encode() == (
        Contract.of(gauge()).encode()
    )
    assert Contract.of(replace(fixed(), horizon=2)).encode() == (
        b'{"inputs":[["volts","V",20],["amps","A",21]],"outputs":[["charge","%",18]],'
        b'"arithmetic":"fixed","horizon":2}'
    )
    assert Contract.decode(contract.encode()) == contract
    with pytest.raises(InputError, match="damaged"):
        Contract.decode(contract.encode()[:-3])


def test_weights_ranges_and_inner_formats_are_free_to_change():
    retrained = replace(gauge(Input("volts", 1, 3, -1, 9, "V"), AMPS), bias=np.array([7.0]))
    assert Contract.of(retrained) == Contract.of(gauge())
    assert Contract.of(fixed(steps=7.0)) == Contract.of(fixed())
    assert Contract.of(replace(fixed(), arithmetic="float32")) == Contract.of(gauge())
    assert Contract.of(retrained).differences_from(Contract.of(gauge())) == []


def test_a_unit_in_a_logs_heading_is_no_part_of_the_name():
    headed = gauge(Input("volts (V)", 0, 1, 0, 5, "V"), AMPS, output=("charge [%]", "%"))
    assert Contract.of(headed) == Contract.of(gauge())
    twins = gauge(Input("x (V)", 0, 1, 0, 5, "V"), Input("x (A)", 0, 1, 0, 5, "A"))
    assert [signal.name for signal in Contract.of(twins).inputs] == ["x (V)", "x (A)"]


@pytest.mark.parametrize(
    ("new", "old", "words"),
    [
        (gauge(AMPS, VOLTS), gauge(), "its inputs are (amps, volts), not (volts, amps)"),
        (gauge(VOLTS), gauge(), "its inputs are (volts), not (volts, amps)"),
        (gauge(output=("soc", "%")), gauge(), "its outputs are (soc), not (charge)"),
        (
            gauge(Input("volts", 0, 1, 0, 5, "mV"), AMPS),
            gauge(),
            "its input volts is in mV, not in V",
        ),
        (gauge(output=("charge",)), gauge(), "its output charge is in no stated unit, not in %"),
        (fixed(), gauge(), "its arithmetic is fixed, not float32"),
        (fixed(output_bits=(19,)), fixed(), "its output charge has the format Q19, not Q18"),
        (fixed(input_bits=(20, 0)), fixed(), "its input amps has the format Q0, not Q21"),
        (gauge(horizon=1), gauge(), "it predicts 1 step(s) ahead, not 0"),
        (
            gauge(VOLTS, Input("volts", 0, 1, 0, 5, "V", lag=1)),
            gauge(VOLTS),
            "it takes 2 step(s) of its inputs, not 1",
        ),
    ],
)
def test_each_difference_is_put_in_words(new, old, words):
    new, old = Contract.of(new), Contract.of(old)
    assert new.differences_from(old) == [words]
    assert new.checksum != old.checksum


def test_sample_periods_are_the_same_within_a_tenth_and_their_uncertainty():
    found = [is_same_period(period, 2) for period in (1.79, 1.81, 2.19, 2.21)]
    assert found == [False, True, True, False]
    assert is_same_period(2.21, 2, uncertainty=0.02)
