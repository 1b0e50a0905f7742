"""Which of the laboratory's references a run may name."""

import pytest

from rbfhil.calibrate.laboratory import Laboratory, ReferenceStandard
from rbfhil.errors import InputError

WEIGHTS = ReferenceStandard("Weight set", 0.01, serial="W-4471")
BALANCE = ReferenceStandard("Balance", 0.1, serial="B0123")
SPARE = ReferenceStandard("Balance", 0.1, serial="B0124")
UNNUMBERED = ReferenceStandard("Gauge", 0.1)
METER = ReferenceStandard("Meter", 0.1, serial="US36", identity="34401A")
VOLTS = ReferenceStandard("Voltmeter", 0.1, output="volts", serial=17)
AMPS = ReferenceStandard("Ammeter", 0.1, output="amps", serial=18)
SAYS_BALANCE = "XB204, serial number B0123"
Z999 = "ACME,Z999,0,1.0"


def used(references, instrument="", identity="", outputs=("weight",)):
    return list(
        Laboratory(references=tuple(references)).using(instrument, identity, outputs).references
    )


@pytest.mark.parametrize(
    ("references", "instrument", "identity", "chosen"),
    [
        ([], "Anything", Z999, []),
        ([WEIGHTS], "", "", [WEIGHTS]),
        ([WEIGHTS, BALANCE], "weight set", "", [WEIGHTS]),
        ([WEIGHTS, BALANCE], "w-4471;Balance", "", [WEIGHTS, BALANCE]),
        ([WEIGHTS, BALANCE], "", SAYS_BALANCE, [BALANCE]),
        ([WEIGHTS, BALANCE], "Weight set", SAYS_BALANCE, [WEIGHTS, BALANCE]),
        ([BALANCE, SPARE], "Balance", SAYS_BALANCE, [BALANCE]),
        ([BALANCE, SPARE], "", f"{SAYS_BALANCE}; XB204, serial number B0124", [BALANCE, SPARE]),
        ([UNNUMBERED, WEIGHTS], "Gauge", Z999, [UNNUMBERED]),
        ([UNNUMBERED, WEIGHTS], "", "ACME,Gauge,0,1.0", [UNNUMBERED]),
        ([METER, WEIGHTS], "", "HEWLETT-PACKARD,34401A,0,11-5-2", [METER]),
        ([WEIGHTS, VOLTS], "", "", [WEIGHTS]),
    ],
)
def test_a_run_names_only_what_it_used(references, instrument, identity, chosen):
    assert used(references, instrument, identity) == chosen


@pytest.mark.parametrize(
    ("references", "instrument", "identity", "message"),
    [
        ([WEIGHTS], "", Z999, "says that it is 'ACME,Z999"),
        ([WEIGHTS], "Weight set", Z999, "says that it is"),
        ([WEIGHTS], "", "Simulated gauge", "says that it is"),
        ([UNNUMBERED], "", Z999, "says that it is"),
        ([UNNUMBERED], "Gauge", f"{Z999}; {SAYS_BALANCE}", "says that it is"),
        ([BALANCE], "", "XB204, serial number B01234", "says that it is"),
        ([BALANCE], "", f"{Z999}; {SAYS_BALANCE}", "says that it is 'ACME"),
        ([WEIGHTS], "Bath 3", "", r"names 'Bath 3'.* only 'Weight set \(W-4471\)'"),
        ([WEIGHTS], "Weight set; Bath 3", "", "names 'Bath 3'"),
        ([WEIGHTS, VOLTS], "Voltmeter", "", "names 'Voltmeter'"),
        ([WEIGHTS, BALANCE], "", "", "Say which with --instrument"),
        ([BALANCE, SPARE], "Balance", "", "could be any of"),
        ([VOLTS], "", "", "no reference for weight"),
    ],
)
def test_a_reference_is_never_guessed(references, instrument, identity, message):
    with pytest.raises(InputError, match=message):
        used(references, instrument, identity)


def test_each_output_has_its_own():
    both = "volts", "amps"
    assert (
        used([VOLTS, AMPS], outputs=both)
        == used([VOLTS, AMPS], "17", outputs=both)
        == [VOLTS, AMPS]
    )
    assert [each.output for each in used([VOLTS, METER], "Voltmeter", outputs=both)] == list(both)
    with pytest.raises(InputError, match="Ammeter"):
        used([VOLTS, AMPS], "", "ACME,V1,17,1.0", both)
    twice = [VOLTS, ReferenceStandard("Voltmeter", 0.2, output="amps", serial=17)]
    assert used(twice, "", "ACME,V1,17,1.0", both) == twice
