"""A heat meter is shipped, calibrated, and given new firmware and then a better curve.

The power is cut after each step, and in the middle of each write to flash. Only this file knows
the true temperatures.
"""

import shutil
import struct
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import DeviceError, Terms, calibrate, emulate, export, fit, open_device
from rbfhil.boards import build

BLOCK, INSTALL, MEASURE, CUT_POWER = range(4)
OK, DAMAGED, WOULD_LOSE_CALIBRATION = 0, 1, 7
AS_SHIPPED, CALIBRATED = 3.0, 0.5  # The data sheet's tolerances, in °C.
COUNTS = np.linspace(700, 3300, 41)
# The gain and the offset of this unit's own two sensors.
SENSORS = {"inlet": (1.01, 1.2), "outlet": (0.99, -1.0)}


def nominal(counts):
    return 40 + 30 * np.log(counts / (4096 - counts))


def truth(name, counts):
    gain, offset = SENSORS[name]
    return gain * nominal(counts) + offset


def curve(centers):
    names = {"input_names": ["counts"], "output_names": ["celsius"]}
    return fit(COUNTS, nominal(COUNTS), centers=centers, **names)


class Meter:
    """One unit on the bench, with whichever firmware it has."""

    def __init__(self, emulator):
        self._emulator = emulator

    def connect(self):
        return open_device(port=self._emulator.port)

    def errors(self):
        """Each thermometer's worst. With no model it is NaN, which is within no tolerance."""
        with self.connect() as device:
            replies = [device.custom(struct.pack("<If", MEASURE, counts)) for counts in COUNTS]
        readings = np.frombuffer(b"".join(replies), "<f4").reshape(-1, 2).T
        pairs = zip(SENSORS, readings, strict=True)
        return np.array([np.abs(read - truth(name, COUNTS)).max() for name, read in pairs])

    def survives(self, step, before, after):
        """Cut the power early, midway and late in the step's write, and then let it finish."""
        for words in 1, 30, 60:
            with self.connect() as device:
                device.custom(struct.pack("<2I", CUT_POWER, words))
                with pytest.raises(DeviceError):
                    step(device)
            assert all(self.errors() <= before)
        with self.connect() as device:
            step(device)
        assert all(self.errors() <= after)
        self._emulator.reset()
        assert all(self.errors() <= after)


def calibrate_at_four_points(name, records, device):
    counts = np.linspace(COUNTS[0], COUNTS[-1], 9)
    terms = Terms(tolerance=CALIBRATED)
    assert calibrate(device, counts, truth(name, counts), terms, records=records, name=name).passed


def send(update, device):
    """The server's end of the product's channel."""
    for number, start in enumerate(range(0, len(update), 64)):
        block = update[start : start + 64].ljust(64, b"\xff")
        device.custom(struct.pack("<2I", BLOCK, number) + block)
    return struct.unpack("<I", device.custom(struct.pack("<I", INSTALL)))[0]


def test_a_product_keeps_its_calibration_for_life(tmp_path):
    project, records = tmp_path / "project", tmp_path / "records"
    shutil.copytree(Path(__file__).parent, project)
    first, better = curve(centers=3), curve(centers=8)
    for name in SENSORS:
        export(first, project / "lib" / name, name=name, unit=True)

    @contextmanager
    def running(*flags):
        firmware = build("native", project=project, flags=flags)
        with emulate("native", firmware=firmware, state=tmp_path / "flash") as emulator:
            yield Meter(emulator)

    with running() as meter:
        # As shipped, each sensor is too far off to pass for a calibrated one.
        assert all(meter.errors() > 2 * CALIBRATED)
        assert all(meter.errors() <= AS_SHIPPED)
        inlet, outlet = (partial(calibrate_at_four_points, name, records) for name in SENSORS)
        meter.survives(inlet, before=AS_SHIPPED, after=[CALIBRATED, AS_SHIPPED])
        meter.survives(outlet, before=[CALIBRATED, AS_SHIPPED], after=CALIBRATED)
        calibrated = meter.errors()

    with running("-DSECOND_FIRMWARE") as meter:
        # Its two models have changed places, and each still finds its own calibration.
        assert all(meter.errors() == calibrated)

        # An update for any unit would cost this one its calibration, so it gets its own.
        write = partial(export, better, tmp_path / "inlet.rbfu", format="update", name="inlet")
        with meter.connect() as device:
            assert send(write()[0].read_bytes(), device) == WOULD_LOSE_CALIBRATION
            update = write(for_unit=device.info.unique_id, records=records)[0].read_bytes()
            assert send(update[:-64], device) == DAMAGED
        meter.survives(partial(send, update), before=calibrated, after=CALIBRATED)
        print(calibrated, meter.errors())
        assert meter.errors()[0] < calibrated[0] / 2
        assert meter.errors()[1] == calibrated[1]
