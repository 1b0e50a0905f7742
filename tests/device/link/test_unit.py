"""A product built on RBF_UNIT: its contract, its models' origins and stamps, and its snapshots."""

import json
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from msgspec import structs

from rbfhil.boards import emulate, find_board
from rbfhil.conformance.models import random_model
from rbfhil.connect import open_device
from rbfhil.deploy import push, same_bits
from rbfhil.errors import DeviceError, InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning
from rbfhil.exact.prediction import predict
from rbfhil.link.info import TooBigError
from rbfhil.link.unit import Stamp, label
from rbfhil.model.contract import Contract
from rbfhil.protocol import messages
from rbfhil.protocol.messages import Origin, Trouble
from rbfhil.verify import verify
from support.applications import (
    FIXED_SOC,
    HEAT,
    SOC,
    build_application,
    build_lone_unit,
    build_small_unit,
    shifted,
)

STAMP = Stamp("calibration", "Ω-17", datetime(2031, 5, 6, 7, 8, 9, tzinfo=timezone.utc))
SWAPPED = replace(SOC, inputs=SOC.inputs[::-1])
IN_MILLIAMPS = replace(SOC, inputs=(SOC.inputs[0], structs.replace(SOC.inputs[1], unit="mA")))
BANK_BYTES = find_board("native").bank_bytes
STATE_HEADER_BYTES = 64


@pytest.fixture
def state(tmp_path):
    return tmp_path / "unit"


@pytest.fixture
def start(state):
    """Powers the same unit up again and again, with any build of the application."""

    @contextmanager
    def started(**build):
        with (
            emulate("native", firmware=build_application(**build), state=state) as emulator,
            open_device(port=emulator.port) as device,
        ):
            yield device

    return started


def store(device, model, stamp=None):
    device.load(model)
    device.commit(stamp)


def charge(device):
    return device.set_sensors({"volts": 3.5, "amps": 1.0}).readings[0, 0]


def charge_by(model):
    return predict(model, [[3.5, 1.0]]).outputs[0, 0]


def flip_a_bit(state, bank):
    content = bytearray(state.read_bytes())
    content[STATE_HEADER_BYTES + bank * BANK_BYTES + 100] ^= 4
    state.write_bytes(content)


def test_two_models_are_stored_stamped_and_reverted_apart(start):
    with start() as device:
        assert device.names == ("soc", "heat")
        assert (device.status().origin, device.status().stamp) == (Origin.FACTORY, None)
        store(device, shifted(SOC, 1), STAMP)
        device.select("heat")
        store(device, shifted(HEAT, 2), Stamp("push"))
        with pytest.raises(InputError, match="it has soc, heat"):
            device.select("aux")
    with start() as device:
        assert (device.status().origin, device.status().stamp) == (Origin.FLASH, STAMP)
        assert charge(device) == charge_by(shifted(SOC, 1))
        device.revert()
        assert charge(device) == charge_by(SOC)
    with start() as device:
        assert (device.status().origin, device.status().warning) == (Origin.FACTORY, None)
        device.select("heat")
        assert same_bits(device.live_model(), shifted(HEAT, 2))
        assert device.status().stamp.kind == "push"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SWAPPED, r"inputs are \(amps, volts\), not \(volts, amps\)"),
        (IN_MILLIAMPS, "amps is in mA, not in A"),
        (FIXED_SOC, "arithmetic is fixed"),
        (HEAT, r"inputs are \(counts\)"),
    ],
    ids=["order", "unit", "arithmetic", "other-model"],
)
def test_the_host_says_what_breaks_the_contract_and_the_device_refuses_it(start, model, words):
    with start(with_parts="fixed") as device:
        with pytest.raises(InputError, match=words):
            store(device, model)
        for data in b"", label(Contract.of(compile_model(model).model).checksum, None):
            with pytest.raises(InputError, match="refused to commit: its application"):
                device.call(messages.Commit(data))
        assert charge(device) == charge_by(SOC)


def test_a_contract_that_spells_out_a_default_is_the_same_contract(monkeypatch):
    """The second release wrote it so under Python 3.10."""
    encode = Contract.encode
    with monkeypatch.context() as patch:
        patch.setattr(Contract, "encode", lambda self: encode(self)[:-1] + b',"wrapping":[]}')
        firmware = build_lone_unit(HEAT)
    with open_device(qemu="native", firmware=firmware) as device:
        store(device, shifted(HEAT, 1))
        assert same_bits(device.live_model(), shifted(HEAT, 1))


def test_no_checksum_gets_a_model_of_another_shape_past_the_device(start):
    with start() as device:
        device.load(HEAT)
        with pytest.raises(InputError, match="refused to commit"):
            device.call(messages.Commit(label(device.contract.checksum, None)))


def test_new_firmware_with_another_contract_is_told_why_and_keeps_the_record(start):
    with start() as device:
        store(device, shifted(SOC, 1), STAMP)
    with start(soc=IN_MILLIAMPS) as device:
        status = device.status()
        assert (status.origin, status.trouble) == (Origin.NOWHERE, Trouble.BREAKS_CONTRACT)
        assert device.live_model() is None
    with start(soc=IN_MILLIAMPS, flags=("-DFALL_BACK_TO_FACTORY",)) as device:
        assert device.status().warning.endswith("contract, so the factory model is live")
        assert charge(device) == charge_by(SOC)
    with start() as device:
        assert (device.status().stamp, charge(device)) == (STAMP, charge_by(shifted(SOC, 1)))


def test_one_flipped_bit_is_reported(start, state, cli):
    with start() as device:
        store(device, shifted(SOC, 1), Stamp("push"))
        store(device, shifted(SOC, 2), STAMP)
    flip_a_bit(state, 1)
    with start() as device:
        status = device.status()
        assert (status.origin, status.trouble) == (Origin.OLDER_RECORD, Trouble.DAMAGED)
        assert (status.stamp.kind, charge(device)) == ("push", charge_by(shifted(SOC, 1)))
    flip_a_bit(state, 0)
    with emulate("native", firmware=build_application(), state=state) as emulator:
        shown = cli("info", "--port", emulator.port).stdout
        assert "damaged, so the factory model is live" in shown
        with open_device(port=emulator.port) as device:
            store(device, shifted(SOC, 3), STAMP)
    with start() as device:
        assert (device.status().warning, charge(device)) == (None, charge_by(shifted(SOC, 3)))


def test_info_gives_the_stamp_and_nothing_that_the_firmware_did_not(cli):
    with emulate("native", firmware=build_application()) as emulator:
        with open_device(port=emulator.port) as device:
            store(device, SOC, STAMP)
        shown = cli("info", "--port", emulator.port).stdout
        facts = json.loads(cli("info", "--port", emulator.port, "--json").stdout)
    assert "calibration Ω-17 of 2031-05-06 07:08 UTC" in shown
    assert [word for word in ("Stack", "crash", "overruns") if word in shown] == []
    assert [facts[key] for key in ("stack_peak", "crash_address", "overruns")] == [None] * 3
    assert [model["origin"] for model in facts["models"]] == ["flash", "factory"]


def test_a_locked_unit_shows_its_snapshots_and_takes_nothing(start):
    with start(locked=True) as device:
        seen = device.fresh_snapshots(5)
        assert np.array_equal(seen.readings, predict(device.live_model(), seen.sensors).outputs)
        assert device.sense().shape == (2,)
        for change in device.revert, lambda: device.load(SOC), lambda: charge(device):
            with pytest.raises(DeviceError, match="locked"):
                change()


def test_sensors_are_set_only_where_the_application_allows(start):
    with start(settable=False) as device:
        with pytest.raises(InputError, match="does not let a test"):
            charge(device)
        with pytest.raises(InputError, match="does not offer"):
            device.call(messages.Inject(1, bytes(8)))


def test_the_real_sensors_come_back_when_the_host_leaves(start):
    with start() as device:
        for leave in device.release_sensors, device.reconnect:
            assert device.set_sensors({"volts": 9.0}).sensors[0, 0] == 9
            assert device.fresh_snapshots(1).sensors[0, 0] == 9
            leave()
            assert device.fresh_snapshots(1).sensors[0, 0] < 4.2


def test_an_integer_reading_arrives_in_its_own_unit(start):
    with start(fixed=True) as device:
        assert device.signals.readings[0].step == 0.01
        assert charge(device) == pytest.approx(charge_by(FIXED_SOC), abs=0.005)


def test_every_snapshot_arrives_once_or_is_counted_as_dropped():
    with open_device(qemu="microbit") as device:
        assert device.live_model() is None
        device.poll_snapshots()  # Starts the watch, and may catch a sample that falls just then.
        polls = []
        while sum(poll.dropped > 0 for poll in polls) < 2:
            time.sleep(0.3 if len(polls) % 3 == 2 else 0.02)
            polls += [poll for poll in [device.poll_snapshots()] if len(poll)]
    sequence = np.concatenate([poll.sequence for poll in polls])
    missing = np.diff(sequence) - 1
    assert missing[missing != 0].tolist() == [poll.dropped for poll in polls[1:] if poll.dropped]
    assert (np.diff(np.concatenate([poll.seconds for poll in polls])) > 0).all()
    assert np.isnan(polls[0].readings).all()


def test_a_time_series_is_stepped_with_the_units_own_window(start):
    lagged = [structs.replace(item, lag=1) for item in SOC.inputs]
    series = replace(random_model(2, 4, lags=2, linear=True), outputs=SOC.outputs)
    series = replace(series, inputs=(*SOC.inputs, *lagged))
    with start(soc=series) as device:
        seen = device.fresh_snapshots(10)
    windows = np.hstack([seen.sensors[1:], seen.sensors[:-1]])
    assert np.array_equal(seen.readings[1:], predict(series, windows).outputs)


def test_the_smallest_unit_takes_at_most_1536_bytes_on_the_m0():
    """All but the board's drivers and the application's own variables."""
    with build_small_unit().open("rb") as file:
        symbols = list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())
    in_ram = {s.name: s["st_size"] for s in symbols if s["st_value"] >> 28 == 2 and s["st_size"]}
    ours = sum(size for name, size in in_ram.items() if name.startswith(("unit", "heat", "snap")))
    assert sum(in_ram.values()) - 128 < ours <= 1536


def test_the_smallest_unit_does_everything_in_its_small_frames(tmp_path):
    with open_device(qemu="microbit", firmware=build_small_unit()) as device:
        assert (device.info.body_words, device.info.window) == (12, 1)
        assert verify(HEAT, device, learning=Learning("nlms"), soak=50)
        push(shifted(HEAT, 1), device, backups=tmp_path)
        reading = device.set_sensors({"counts": 900}).readings
        assert reading == predict(shifted(HEAT, 1), [900]).outputs
        with pytest.raises(TooBigError, match="RBF_BODY_WORDS"):
            verify(random_model(1, 0, 16), device)
        assert device.condition().damaged_frames == 0
