import json
import shutil
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest

from rbfhil import api
from rbfhil.exact.compiler import compile_model
from rbfhil.model import formula
from support.records import FOLDER


@pytest.fixture
def export(cli, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rbfhil.report.chart.Chart.data_uri", lambda _: "")  # It is slow.
    return lambda *options, model=model_file: cli("export", model, "--format", "update", *options)


def word(path, index):
    return struct.unpack_from("<I", path.read_bytes(), 4 * index)[0]


def calibrated_unit(model, state, drift):
    inputs = np.linspace(*model.input_range, 8)
    with api.emulate("native", state=state) as unit, api.open_device(port=unit.port) as device:
        device.load(model)
        device.commit()
        true = formula.evaluate(model, inputs) + drift
        record = api.calibrate(device, inputs, true, api.Terms(0.01))
    assert record.passed
    return record


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
def test_it_tells_the_stamp_that_a_push_gives_too(export, model_file, tmp_path, arithmetic):
    options = "--arithmetic", arithmetic, "--name", "pump", "-o", "u"
    (update,) = json.loads(export(*options, "--json").stdout)["updates"]
    with api.open_device(qemu="native") as device:
        api.push(api.load_model(model_file), device, arithmetic=arithmetic, backups=tmp_path)
        pushed = device.status().stamp.id
    assert update["stamp"]["id"] == pushed
    assert pushed.encode() in (tmp_path / "u").read_bytes()
    said = export(*options).stdout  # An earlier update is replaced with no --force.
    assert all(text in said for text in (pushed, "'pump'", arithmetic))
    assert ("FORCED" in said, word(tmp_path / "u", 4)) == (False, 0)


def test_a_model_trained_like_a_fixed_point_one_keeps_its_contract(export, cli, tmp_path):
    x = np.linspace(0, 10, 12)
    first = compile_model(
        api.fit(x, x**2, input_names=["x"], output_names=["y"], centers=3), "fixed"
    )
    api.save_model(first.model, "first.json")
    np.savetxt("log.csv", np.c_[x, x**2 / 5] / 3, delimiter=",", header="x,y", comments="")
    assert cli("train", "log.csv", "--like", "first.json", "-o", "next.json").exit_code == 0
    assert export("-o", "u", model="next.json").exit_code == 0
    assert word(tmp_path / "u", 8) == api.Contract.of(first.model).checksum


def test_force_is_never_advised_or_used_without_saying_what_it_does(export, tmp_path):
    (tmp_path / "notes").write_text("mine")
    result = export("-o", "notes")
    assert (result.exit_code, (tmp_path / "notes").read_text()) == (2, "mine")
    assert "replace calibrations" in " ".join(result.stderr.split())
    assert "replaces any calibration" in export("-o", "notes", "--force").stdout
    assert word(tmp_path / "notes", 4) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--room", "20"], "--format c"),
        (["--name", "Pump"], "small letters"),
        (["--for-unit", "../up"], "no unit's id"),
        (["--for-unit", ""], "no unit's id"),
        (["--for-unit", "0123"], "no record"),
        (["--for-unit", "all"], "no unit's records"),
        (["--for-unit", "0123", "--format", "c"], "--format update"),
        (["-o", "."], "folder"),
    ],
)
def test_bad_requests_write_nothing(export, tmp_path, options, message):
    before = set(tmp_path.iterdir())
    result = export("-o", "u", *options)
    assert (result.exit_code, set(tmp_path.iterdir())) == (2, before)
    assert message in result.stderr


def test_the_model_file_is_never_replaced(export, model_file, tmp_path):
    shutil.copy(model_file, "own.json")
    assert export("-o", "own.json", "--force", model="own.json").exit_code == 2
    assert (tmp_path / "own.json").read_bytes() == model_file.read_bytes()


def test_each_unit_of_a_fleet_gets_its_own_whatever_befalls_another(export, model_file, tmp_path):
    model = api.load_model(model_file)
    lost, kept = calibrated_unit(model, "a", 0.1), calibrated_unit(model, "b", -0.1)
    lost_id, kept_id = lost.unit.unique_id, kept.unit.unique_id
    (tmp_path / "records" / lost_id / f"{lost.id}.json").write_text("{")
    api.save_model(replace(model, bias=model.bias + 0.02), "next.json")

    result = export("--for-unit", "all", "-o", "fleet", "--json", model="next.json")
    facts = json.loads(result.stdout)
    (update,), (path,) = facts["updates"], (tmp_path / "fleet").iterdir()
    assert (result.exit_code, list(facts["left_out"])) == (1, [lost_id])
    assert (path.name, update["replaces"]) == (f"{kept_id}-model.rbfu", [kept.id])
    assert update["stamp"]["kind"] == "calibration"
    listed = struct.pack("<I", zlib.crc32(kept.id.encode().ljust(24, b"\0")))
    assert bytes.fromhex(kept_id) + listed in path.read_bytes()

    # A later update replaces that one too, which does not replace it.
    later = export("--for-unit", kept_id.upper(), "-o", "u", "--json", model="next.json")
    assert json.loads(later.stdout)["updates"][0]["replaces"] == [kept.id, update["stamp"]["id"]]
    with pytest.raises(api.CheckFailedError, match=lost_id):
        api.export(model, "more", format="update", for_unit=[lost_id, kept_id])
    assert [each.name for each in (tmp_path / "more").iterdir()] == [path.name]


@pytest.mark.parametrize("whom", ["all", "one"])
def test_a_unit_that_is_refused_is_left_no_earlier_update(export, model_file, tmp_path, whom):
    model = api.load_model(model_file)
    unique_id = calibrated_unit(model, "a", 0.1).unit.unique_id
    path = tmp_path / "fleet" / f"{unique_id}-model.rbfu"
    options = (
        "--for-unit",
        *(("all", "-o", "fleet") if whom == "all" else (unique_id, "-o", path)),
    )
    assert export(*options).exit_code == 0
    earlier = path.read_bytes()
    api.save_model(replace(model, bias=model.bias + 1000), "wrong.json")
    result = export(*options, model="wrong.json")
    (aside,) = path.parent.iterdir()
    assert (result.exit_code, aside.suffix, aside.read_bytes()) == (1, ".withdrawn", earlier)
    assert aside.name in result.output

    path.write_text("Not an update")
    assert export(*options, "--force", model="wrong.json").exit_code == 1
    assert path.read_text() == "Not an update"


def test_it_replaces_a_calibration_by_the_first_release_which_has_no_stamp(export, tmp_path):
    old = api.load_record(FOLDER / "record_v1.json")
    folder = tmp_path / "records" / old.unit.unique_id
    folder.mkdir(parents=True)
    shutil.copy(FOLDER / "record_v1.json", folder / f"{old.id}.json")
    found = json.loads((FOLDER / "record_v1.json").read_bytes())["model_as_found"]
    (tmp_path / "found.json").write_text(json.dumps(found))
    result = export("--for-unit", folder.name, "-o", "u", "--json", model="found.json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["updates"][0]["replaces"] == [old.id, ""]
