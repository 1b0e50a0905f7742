import json

import numpy as np
import pandas
import pytest

from rbfhil.api import InputError, Model, load_model, predict, save_model
from rbfhil.conformance.models import random_model
from rbfhil.files import write_atomically


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return path


@pytest.mark.parametrize(
    "model",
    [
        random_model(3, 5, 2, linear=True),
        random_model(2, 0, linear=True),
        random_model(2, 4, lags=3, kernel="temporal"),
    ],
)
def test_every_number_survives_the_file(model, tmp_path):
    save_model(model, tmp_path / "model.json")
    for name, value in vars(load_model(tmp_path / "model.json")).items():
        assert np.array_equal(value, getattr(model, name)), name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_loads(model_file, encoding):
    model_file.write_text(model_file.read_text(), encoding=encoding, newline="\r\n")
    assert load_model(model_file).weights.tolist() == [[1.5, -0.25, 0.75]]


@pytest.mark.parametrize("weights", [[], [[]]])
def test_there_may_be_no_centers(model_file, weights):
    model = load_model(rewrite(model_file, centers=[], sigmas=[], weights=weights))
    assert model.weights.shape == (1, 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigmas": [0.3, 0, 0.4]}, r"sigmas\[1\] is 0"),
        ({"sigmas": [0.3, 0.3]}, "sigmas holds 2"),
        ({"weights": [[1, 2, float("nan")]]}, "weights .* not finite"),
        ({"bias": [1e39]}, "bias .* not finite"),
        ({"bias": ["0.1"]}, "bias"),
        ({"centers": [[0], [1, 2], [3]]}, "differ in length"),
        ({"lineer": [[1]]}, "lineer"),
        ({"version": 4}, "version 4"),
        ({"format": "other"}, "format"),
        ({"inputs": []}, "1 to 64 inputs"),
        ({"inputs": [{"name": "x", "offset": 0, "scale": 0, "min": 0, "max": 1}]}, "scale of zero"),
        ({"inputs": [{"name": "x", "offset": 0, "scale": 1, "min": 2, "max": 1}]}, "min above"),
    ],
)
def test_a_broken_model_names_its_fault(model_file, changes, message):
    with pytest.raises(InputError, match=message):
        load_model(rewrite(model_file, **changes))


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"format": "rbf', b"\xff\x00\x81", b"[" * 2000])
def test_what_is_no_model_is_refused(model_file, content):
    model_file.write_bytes(content)
    with pytest.raises(InputError, match="not a usable model file"):
        load_model(model_file)


def test_a_failed_write_leaves_the_old_file_whole(model_file, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = model_file.read_bytes()
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space"):
        write_atomically(model_file, "new")
    assert [path.read_bytes() for path in model_file.parent.iterdir()] == [before]


@pytest.mark.parametrize("repeated", ['"bias": [9], "bias"', '"min": 0, "min"'])
def test_a_key_that_is_given_twice_is_refused(model_file, repeated):
    model_file.write_text(model_file.read_text().replace(repeated.split()[-1], repeated))
    with pytest.raises(InputError, match="twice"):
        load_model(model_file)


def test_saving_replaces_only_a_model_file(model_file, tmp_path):
    model, log = load_model(model_file), tmp_path / "log.csv"
    log.write_text("a,b\n1,2\n")
    save_model(model, model_file)
    with pytest.raises(InputError, match="not a model file"):
        save_model(model, log)
    assert log.read_text() == "a,b\n1,2\n"
    save_model(model, log, force=True)
    assert load_model(log).inputs == model.inputs


def test_a_model_predicts_a_data_frame_by_column_name():
    model = random_model(2, 5, linear=True)
    frame = pandas.DataFrame({"x1": [0.1, 0.2], "note": ["a", "b"], "x0": [-0.3, 0.4]})
    expected = predict(model, [[-0.3, 0.1], [0.4, 0.2]]).outputs
    assert Model.of(model).predict(frame).outputs.tolist() == expected.tolist()
