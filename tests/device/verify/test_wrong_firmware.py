"""`verify` fails on firmware that is wrong, and names the place."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import Learning, open_device, verify
from rbfhil.conformance.models import random_model, random_table, ranges, signal_paths, tables
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Results
from rbfhil.model import formula
from rbfhil.model.region import RegionMap
from rbfhil.verify.mismatch import differing_rows
from rbfhil.verify.samples import drifted_targets, ordinary_inputs
from rbfhil.verify.soak import Generator
from support import faulty_firmware as faults

MODEL = random_model(4, 16, linear=True)


def verify_on(fault, model=MODEL, *samples, **options):
    with open_device(qemu=fault.board, firmware=fault.build()) as device:
        return verify(model, device, *samples, **options)


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("FUSED", {"activation", "sum"}),
        ("FROZEN_BIAS", {"update"}),
        ("ONE_ULP_IN_A_LOADED_WEIGHT", {"sum", "update"}),
        ("DISTRIBUTED_SCALING", {"scaling"}),
        ("WRONG_POLYNOMIAL", {"activation"}),
        ("BIAS_ADDED_TWICE", {"sum"}),
        ("NO_RANGE_FLAG", {"scaling"}),
    ],
)
def test_a_fault_is_named_by_its_stage(name, stages):
    verdict = verify_on(getattr(faults, name), learning=Learning("lms"))
    assert not verdict.passed
    assert verdict.learned is None
    assert verdict.first_mismatch.stage in stages
    assert verdict.first_mismatch.device != verdict.first_mismatch.reference
    assert "replay" not in verdict.first_mismatch.what


@pytest.mark.parametrize(
    ("name", "stage"),
    [("WRONG_LOGARITHM", "log(ohms)"), ("STUCK_DIFFERENCE", "diff(lowpass(log(ohms),4))")],
)
def test_a_fault_ahead_of_the_network_is_named_too(name, stage):
    verdict = verify_on(getattr(faults, name), signal_paths()["chained"], learning=Learning("lms"))
    assert verdict.first_mismatch.stage == stage


def test_firmware_that_ignores_the_region_is_caught_by_one_small_hole():
    model = ranges()["map"]
    (whole,) = model.region
    hole = RegionMap.of(whole.across, whole.down, np.arange(1024).reshape(32, 32) != 700)
    with open_device(qemu="native", firmware=faults.NO_HOLES.build()) as device:
        for arithmetic in ("float32", "fixed"):
            verdict = verify(replace(model, region=(hole,)), device, arithmetic=arithmetic)
            assert verdict.mismatches >= 4
            assert verdict.first_mismatch.stage == "range"


def test_one_ulp_that_never_comes_again_still_fails():
    inputs = ordinary_inputs(MODEL, 720)
    targets = drifted_targets(MODEL, inputs)
    verdict = verify_on(faults.ONE_ULP_IN_AN_UPDATE, MODEL, inputs, targets, learning=Learning())
    assert verdict.first_mismatch.stage == "update"
    assert 680 <= verdict.first_mismatch.sample <= 700


def test_one_wrong_output_of_two_is_a_difference():
    status, right = np.zeros(1, np.uint8), np.array([[1, 2]], np.uint32)
    assert differing_rows(Results(right ^ np.uint32([0, 1]), status), Results(right, status)) == 1


def test_a_pass_does_not_rest_on_the_devices_checksums(monkeypatch):
    with open_device(qemu="native") as device:
        read = device.read
        monkeypatch.setattr(device, "read", lambda *where: read(*where) ^ np.uint32(1))
        assert verify(MODEL, device, learning=Learning()).first_mismatch.stage == "update"


def test_a_stuck_delay_line_is_caught():
    model = random_model(1, 6, lags=3)
    verdict = verify_on(faults.STUCK_DELAY_LINE, model, ordinary_inputs(model, 20))
    assert (verdict.first_mismatch.sample, verdict.first_mismatch.stage) == (2, "scaling")
    assert verdict.mismatches == 19


@pytest.mark.parametrize("learning", [None, Learning("lms")], ids=["frozen", "learning"])
def test_a_soak_narrows_a_rare_fault_to_its_first_sample(learning):
    drawn = Generator(compile_model(MODEL), learning=False, seed=0).draw(0, 100_000)
    first = 1 + np.flatnonzero(((drawn << 1) % 40009 == 7).any(axis=1))[0]
    verdict = verify_on(faults.WRONG_FOR_RARE_INPUTS, soak=100_000, learning=learning)
    assert first > 100
    assert (verdict.first_mismatch.sample, verdict.first_mismatch.stage) == (first, "scaling")


def test_the_command_fails_and_writes_no_model(cli, model_file, tmp_path):
    data, learned = tmp_path / "data.csv", tmp_path / "learned.json"
    data.write_text("celsius,drift\n10,2\n20,3\n")
    device = ["--qemu", "native", "--firmware", faults.FROZEN_BIAS.build()]
    arguments = ["verify", model_file, data, *device, "--learn", "lms", "-o", learned]
    text, facts = cli(*arguments), cli(*arguments, "--json")
    assert (text.exit_code, facts.exit_code) == (1, 1)
    assert "sample 1, stage update" in text.stdout
    assert "line 2" in text.stdout
    assert json.loads(facts.stdout)["passed"] is False
    assert not learned.exists()


def test_push_stores_nothing_on_wrong_firmware(cli, model_file):
    firmware = faults.BIAS_ADDED_TWICE.build()
    result = cli("push", model_file, "--qemu", "native", "--firmware", firmware)
    assert result.exit_code == 1
    assert "nothing was stored" in result.stderr


@pytest.mark.parametrize(
    ("name", "table", "words"),
    [
        ("WRONG_OCTAVES", "octaves", "stage position, input ohms: .* of the way through cell"),
        ("NO_WRAP", "around", r"stage interpolation, output 1 in cell \(32\)"),
        ("FLAGGED_AT_THE_END", "even", "stage range, status: the device has OUT_OF_RANGE"),
        ("TRUNCATED_ENTRY", "map", r"stage update, the entry of y\d at knot \(\d, \d\)"),
    ],
)
def test_a_wrong_table_is_explained_in_its_own_terms(name, table, words):
    verdict = verify_on(getattr(faults, name), tables()[table], learning=Learning("lms"))
    assert not verdict.passed
    assert re.search(words, str(verdict.first_mismatch))


def test_a_fault_that_shows_only_on_a_knot_is_caught():
    table = random_table({"volts": 9})
    with open_device(qemu="native", firmware=faults.WRONG_ON_A_KNOT.build()) as device:
        assert verify(table, device, formula.spread_inputs(table, 1000)).passed
        assert verify(table, device).mismatches >= table.size - 2
