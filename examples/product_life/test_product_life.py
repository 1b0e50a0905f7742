"""A heat meter is shipped, calibrated, and given new firmware and then a better curve.

The power is cut after each step, and in the middle of each write to flash. Only this file knows
the true temperatures.
"""

import shutil
import struct
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from rbfhil.api import DeviceError, Terms, calibrate, emulate, export, fit, open_device
from rbfhil.boards import build

BLOCK, INSTALL, MEASURE, CUT_POWER = range(4)
DAMAGED, WOULD_LOSE_CALIBRATION = 1, 7  # From rbf_install_status.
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
    """One unit. Only its flash outlasts a power cut."""

    def __init__(self, firmware, flash):
        self.firmware, self._flash = firmware, flash

    @contextmanager
    def powered(self):
        with (
            emulate("native", firmware=self.firmware, state=self._flash) as emulator,
            open_device(port=emulator.port) as device,
        ):
            yield device

    def errors(self):
        with self.powered() as device:
            return errors(device)

    def survives(self, step, before, after):
        """Cut the power later and later in the step's write, and try again, until it finishes."""
        for words in count(1, 50):
            with self.powered() as device, suppress(DeviceError):
                assert all(errors(device) <= before)
                device.custom(struct.pack("<2I", CUT_POWER, words))
                device.channel.pacing.lost()  # Or the host would wait 6 s to notice each cut.
                step(device)
                assert all(errors(device) <= after)
                break
            assert words < 400, "it fails with the power on"
        assert words > 100, "it was never cut in the middle"
        assert all(self.errors() <= after)


def errors(device):
    """Each thermometer's worst. With no model it is NaN, which is within no tolerance."""
    replies = [device.custom(struct.pack("<If", MEASURE, counts)) for counts in COUNTS]
    readings = np.frombuffer(b"".join(replies), "<f4").reshape(-1, 2).T
    pairs = zip(SENSORS, readings, strict=True)
    return np.array([np.abs(read - truth(name, COUNTS)).max() for name, read in pairs])


def calibrate_in_a_bath(name, records, device):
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
    shutil.copytree(Path(__file__).parent, project, ignore=shutil.ignore_patterns("*.py*"))

    # It is shipped. Each sensor is too far off to pass for a calibrated one.
    for name in SENSORS:
        export(curve(centers=3), project / "lib" / name, name=name, unit=True)
    meter = Meter(build("native", project=project), tmp_path / "flash")
    assert all(meter.errors() > 2 * CALIBRATED)

    # It is calibrated, one thermometer after the other.
    inlet, outlet = (partial(calibrate_in_a_bath, name, records) for name in SENSORS)
    meter.survives(inlet, before=AS_SHIPPED, after=[CALIBRATED, AS_SHIPPED])
    meter.survives(outlet, before=[CALIBRATED, AS_SHIPPED], after=CALIBRATED)
    calibrated = meter.errors()

    # In its next firmware the two models change places, and each finds its own calibration.
    meter.firmware = build("native", project=project, flags=["-DSECOND_FIRMWARE"])
    assert all(meter.errors() == calibrated)

    # There is a better curve. An update for any unit would cost this one its calibration.
    write = partial(export, curve(centers=8), tmp_path / "update", format="update", name="inlet")
    with meter.powered() as device:
        assert send(write()[0].read_bytes(), device) == WOULD_LOSE_CALIBRATION
        update = write(for_unit=device.info.unique_id, records=records)[0].read_bytes()
        assert send(update[:100] + bytes(64) + update[164:], device) == DAMAGED
    meter.survives(partial(send, update), before=calibrated, after=calibrated * [0.5, 1])
