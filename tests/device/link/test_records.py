"""Today's firmware on banks written from docs/reference/storage.md, or by the first release."""

import json
import struct
import zlib
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest

from rbfhil.boards import emulate, find_board
from rbfhil.connect import open_device
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.link.batches import to_bytes
from rbfhil.link.unit import Stamp
from rbfhil.protocol.messages import Origin, Region, Stored, Trouble
from support.link import MODEL, image_of, store
from support.vectors import IMAGE, words

# Units in the field hold records like these. Never write the file again: only add to it.
GOLDEN = json.loads((Path(__file__).parent / "golden_records.json").read_text(encoding="utf-8"))
BANK_BYTES = find_board("native").bank_bytes
OLD, NEW = IMAGE, IMAGE[:-4] + words(3.0)


def record(image, generation, version=1):
    checked = struct.pack("<4I", version, generation, len(image) // 4, 0) + image
    return b"RBFS" + words(zlib.crc32(checked)) + checked


def stamped_bank(image, generation):
    """A record of version 2 with an unknown name and contract, and its mark."""
    tail = words(0, 0, 0, 2, 1_700_000_000) + b"run-7".ljust(24, b"\0")
    checked = words(2, generation, len(image) // 4, len(tail)) + image + tail
    whole = b"RBFS" + words(zlib.crc32(checked)) + checked
    return whole.ljust(BANK_BYTES - 8, b"\xff") + words(generation, generation ^ 0xFFFFFFFF)


def decayed(bank):
    return bank[:40] + bytes([bank[40] ^ 1]) + bank[41:]


@pytest.fixture
def state(tmp_path):
    with emulate("native", state=tmp_path / "unit"):
        return tmp_path / "unit"


@pytest.fixture
def boot(state):
    with ExitStack() as stack:

        def boot_with(first, second=b""):
            banks = first.ljust(BANK_BYTES, b"\xff") + second.ljust(BANK_BYTES, b"\xff")
            before = state.read_bytes()
            state.write_bytes((before[:64] + banks).ljust(len(before), b"\xff"))
            emulator = stack.enter_context(emulate("native", state=state))
            return stack.enter_context(open_device(port=emulator.port))

        yield boot_with


@pytest.mark.parametrize("name", GOLDEN)
def test_a_record_from_the_first_release_still_loads_and_gives_its_bits(boot, name):
    golden = GOLDEN[name]
    bank = bytes.fromhex("".join(golden["bank"]))
    device = boot(bank)
    assert device.condition().stored == Stored.LIVE
    model = device.live_model()
    assert [[item.name, item.unit] for item in (*model.channels, *model.outputs)] == golden["names"]
    assert bank[24:].startswith(image_of(model))
    device.load(model)
    for prediction in predict(model, golden["inputs"]), device.predict(golden["inputs"]):
        assert np.array_equal(prediction.outputs, golden["outputs"])


@pytest.mark.parametrize(
    ("banks", "live"),
    [
        ((record(OLD, 1), record(NEW, 2)), NEW),
        ((record(NEW, 3), record(OLD, 2)), NEW),
        ((record(NEW, 0), record(OLD, 0xFFFFFFFF)), NEW),
        ((record(OLD, 1), record(NEW, 2)[:-1]), OLD),
    ],
    ids=["second", "first", "wrapped", "damaged"],
)
def test_the_newest_sound_record_is_live(boot, banks, live):
    assert to_bytes(boot(*banks).read(Region.LIVE, len(live) // 4)) == live


def test_a_record_of_version_2_gives_its_stamp(boot):
    device = boot(record(OLD, 1), stamped_bank(NEW, 2))
    assert to_bytes(device.read(Region.LIVE, len(NEW) // 4)) == NEW
    time = datetime.fromtimestamp(1_700_000_000, timezone.utc)
    assert device.status().stamp == Stamp("calibration", "run-7", time)


@pytest.mark.parametrize(
    ("other", "origin", "trouble"),
    [
        (decayed(record(NEW, 3)), Origin.OLDER_RECORD, Trouble.DAMAGED),
        (decayed(stamped_bank(NEW, 3)), Origin.OLDER_RECORD, Trouble.DAMAGED),
        (decayed(stamped_bank(NEW, 3))[:-8], Origin.FLASH, Trouble.NONE),
        (decayed(stamped_bank(NEW, 1)), Origin.FLASH, Trouble.NONE),
    ],
    ids=["version-1", "version-2", "unfinished", "replaced"],
)
def test_only_the_loss_of_a_later_whole_record_is_trouble(boot, other, origin, trouble):
    status = boot(record(OLD, 2), other).status()
    assert (status.origin, status.trouble) == (origin, trouble)


@pytest.mark.parametrize(
    "newest",
    [record(NEW, 2, version=3), record(b"junk", 2), record(bytes(BANK_BYTES - 24), 2)],
    ids=["later-version", "no-model", "too-long"],
)
def test_a_replaced_model_never_stands_in_for_one_that_cannot_run(boot, state, newest):
    device = boot(record(OLD, 1), newest)
    assert (device.live_model(), device.condition().stored) == (None, Stored.UNUSABLE)
    with pytest.raises(InputError, match="would lose"):
        store(device, MODEL)
    device.commit(force=True)
    assert device.condition().stored == Stored.LIVE
    assert newest in state.read_bytes()
