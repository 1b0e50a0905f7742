"""A station keeps a backlash's points in order, and in one series."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from rbfhil.api import DeviceError, load_model, save_model
from rbfhil.calibrate.simulation import FACTORY_MODEL
from rbfhil.model.stages import Chain

PRESSURES = [200, 0, 70, 140, 200, 140, 70, 0]


def test_an_interrupted_series_starts_again(floor):
    """The backlash has no weight, as the simulated sensor has no hysteresis."""
    plain = load_model(FACTORY_MODEL)
    network = replace(
        plain,
        inputs=(*plain.inputs, structs.replace(plain.inputs[0], name="behind")),
        projection=np.eye(2, 3),
        linear=np.pad(plain.linear, ((0, 0), (0, 1))),
    )
    chains = [Chain.parse(each) for each in ("bridge", "ambient", "backlash(bridge,2)")]
    save_model(network.with_stages(plain.inputs, chains), path := floor.folder / "model.json")
    points = [{"pressure": pressure, "ambient": 30} for pressure in PRESSURES]
    floor.keys |= {"model": str(path), "points": points, "range": ["ambient=30:30"]}
    units = floor.units(1)

    def run_out():
        raise DeviceError("out of gas")

    floor.at_move(4, run_out)
    with pytest.raises(DeviceError):
        floor.run(units)
    (slot,) = floor.run(units).slots
    assert (slot.verdict, floor.pressures()) == ("adjusted", PRESSURES), slot.reasons
    assert slot.record.findings.directions == (0, -1, 1, 1, 1, -1, -1, -1)
