"""A table's life on real firmware: pushed, pulled, replaced, and refused where it can't run."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import InputError, Learning, fit, load_model, open_device, push, save_model, verify
from rbfhil.boards import emulate
from rbfhil.conformance.models import random_table, tables
from rbfhil.deploy import same_bits
from rbfhil.exact.compiler import compile_model
from rbfhil.link.info import TooBigError
from rbfhil.model.model import Input
from support.applications import FIXED_SOC, HEAT, build_application, build_lone_unit

FIXED_HEAT = compile_model(HEAT, "fixed").model
COUNTS = np.linspace(500, 3500, 50).round()
CELSIUS = 40 * np.log(COUNTS / 1000)


def with_entries(count):
    table = random_table({"counts": 33})
    item = Input("counts", 0.0, 1.0, 0.0, 100.0)
    return replace(table, inputs=(item,), features=(), knots=(count,), weights=np.ones((1, count)))


def test_each_table_is_pulled_with_its_bits_and_its_backup_restores_it(cli, tmp_path):
    pulled, before = tmp_path / "pulled.json", None
    with emulate("native") as emulator:
        for table in tables().values():
            with open_device(port=emulator.port) as device:
                backup = push(table, device, backups=tmp_path, force=True).backup
            assert before is None or same_bits(load_model(backup), before)
            assert cli("pull", "--port", emulator.port, "-o", pulled).exit_code == 0
            assert same_bits(load_model(pulled), before := table)
            assert f"{table.size_in_words} in fixed" in cli("info", "--port", emulator.port).stdout
        assert cli("inspect", pulled).exit_code == 0


def test_a_table_that_is_too_big_is_told_just_how_many_entries_fit():
    with open_device(qemu="microbit") as device:
        with pytest.raises(TooBigError, match="a table of 5000 entries") as refusal:
            device.load(with_entries(5000))
        most = int(re.search(r"--entries (\d+)", str(refusal.value))[1])
        device.load(with_entries(most))
        with pytest.raises(TooBigError):
            device.load(with_entries(most + 1))
        device.load(with_entries(device.info.most_entries()))


@pytest.mark.parametrize("factory", [HEAT, FIXED_HEAT])
def test_a_unit_without_the_part_refuses_by_name(factory):
    with open_device(qemu="native", firmware=build_lone_unit(factory)) as device:
        assert device.info.most_entries() == 0
        with pytest.raises(InputError, match=r"without table,.*--kernel gaussian.*`--with table`"):
            verify(tables()["even"], device)


def test_a_unit_of_gaussians_with_table_takes_one_that_is_trained_like_it(cli, tmp_path):
    firmware, pulled = build_lone_unit(FIXED_HEAT, with_parts="table"), tmp_path / "pulled.json"
    with emulate("native", firmware=firmware) as emulator:
        cli("pull", "--port", emulator.port, "-o", pulled)
        assert (
            json.loads(cli("info", "--port", emulator.port, "--json").stdout)["table_entries"] > 256
        )
        table = fit(COUNTS, CELSIUS, like=load_model(pulled), kernel="table", entries=256)
        assert table.size > 128
        with open_device(port=emulator.port) as device:
            for model in table, FIXED_HEAT:
                assert push(model, device, backups=tmp_path)
                assert verify(model, device, learning=Learning()).passed


def test_a_tables_unit_takes_a_table_like_it_and_says_why_it_takes_no_gaussians(tmp_path):
    first = compile_model(fit(COUNTS, CELSIUS, kernel="table")).model
    later = fit(COUNTS, CELSIUS + 1, like=first)
    with open_device(qemu="native", firmware=build_lone_unit(first)) as device:
        assert same_bits(device.live_model(), first)
        assert later.is_table
        assert push(later, device, backups=tmp_path)
        with pytest.raises(TooBigError, match="no room for Gaussians: train with --kernel table"):
            push(fit(COUNTS, CELSIUS, like=first, kernel="gaussian"), device, backups=tmp_path)


def test_the_device_suite_passes_on_a_tables_unit(tmp_path):
    suite = [sys.executable, "-m", "pytest", "--pyargs", "rbfhil.conformance", "-k", "test_models"]
    firmware = f"native={build_lone_unit(tables()['even'])}"
    ran = subprocess.run([*suite, "--rbf-qemu", firmware], cwd=tmp_path, capture_output=True)
    assert ran.returncode == 0, ran.stdout.decode()


def test_an_application_is_seen_to_follow_its_table(cli, tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.uniform([3, 0], [4.2, 3], (80, 2))
    names = {"input_names": ["volts", "amps"], "output_names": ["charge"]}
    table = fit(rows, 60 * (rows[:, 0] - 3) ** 2 + rows[:, 1], kernel="table", **names)
    table = compile_model(replace(table, outputs=FIXED_SOC.outputs, fixed=FIXED_SOC.fixed)).model
    save_model(replace(table, bias=table.bias + 3), tmp_path / "later.json")
    for fault, code in (None, 0), ("baked_in", 1):
        firmware = build_application(fault, fixed=True, soc=table)
        with emulate("native", firmware=firmware) as emulator:
            unit = "--port", emulator.port, "--name", "soc"
            pushed = cli("push", tmp_path / "later.json", *unit)
            assert pushed.exit_code == code, pushed.output
            assert cli("verify", "--live", *unit).exit_code == 0
