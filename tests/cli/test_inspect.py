import json
import math
import subprocess
import sys

import numpy as np
import pytest

MODEL = {
    "format": "rbfhil-model",
    "version": 1,
    "inputs": [{"name": "x", "offset": 0, "scale": 0.5, "min": 0, "max": 10}],
    "outputs": [{"name": "y", "min": 0, "max": 4}],
    "centers": [[0.5], [1.5], [25]],
    "sigmas": [0.5, 0.5, 0.5],
    "weights": [[2, 1, 1]],
    "bias": [0],
}


def exact(x):
    return 2 * math.exp(-((x - 1) ** 2) / 2) + math.exp(-((x - 3) ** 2) / 2)


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(MODEL))
    return tmp_path / "model.json"


@pytest.fixture
def data(tmp_path):
    rows = [f"{x},{exact(x) + 0.2 * (x == 2)}" for x in np.arange(25) / 4]
    (tmp_path / "data.csv").write_text("\n".join(["x,y", *rows, "3,"]))
    return tmp_path / "data.csv"


def test_errors_and_baselines(cli, model, data):
    facts = json.loads(cli("inspect", model, data, "--json").stdout)
    expected = {
        "rows": 25,
        "rmse": 0.04,
        "mean_error": -0.008,
        "max_error": 0.2,
        "percent_of_full_scale": 5,
    }
    (errors,) = facts["errors"]
    assert (errors.pop("name"), errors.pop("max_error_line")) == ("y", 10)
    assert {key: value for key, value in errors.items() if value} == pytest.approx(expected, 1e-4)
    assert facts["rows"] == 25
    assert list(facts["baselines"]) == ["mean", "linear", "polynomial"]


def test_a_misplaced_center_is_dead_and_the_json_has_the_gap(cli, model):
    text = cli("inspect", model).stdout
    assert "Found dead: neuron 3," in text
    (gap,) = json.loads(cli("inspect", model, "--json").stdout)["coverage"]["gaps"]
    assert gap == pytest.approx([5.15, 10])


def test_a_neuron_that_the_data_never_reaches_is_dead(cli, model, tmp_path):
    (tmp_path / "high.csv").write_text("x\n5\n6\n")
    assert json.loads(cli("inspect", model, tmp_path / "high.csv", "--json").stdout)["dead"] == [
        1,
        3,
    ]


@pytest.mark.parametrize("value", ["1.5", "1,5"])
def test_each_neuron_at_a_given_input(cli, model, value):
    at = json.loads(cli("inspect", model, "--at", value, "--json").stdout)["at"]
    assert at["distances"] == pytest.approx([0.25, 0.75, 24.25])
    assert at["activations"] == pytest.approx([math.exp(-0.125), math.exp(-1.125), 0])
    assert at["outputs"] == pytest.approx([exact(1.5)])


@pytest.mark.parametrize(
    ("value", "message"), [("1 2", "needs 1 value, for x"), ("a", "not a number")]
)
def test_a_wrong_input_is_explained(cli, model, value, message):
    result = cli("inspect", model, "--at", value)
    assert result.exit_code == 2
    assert message in result.stderr


def test_the_report_never_replaces_the_data(cli, model, data):
    assert cli("inspect", model, data, "--report", data).exit_code == 2
    assert data.read_text().startswith("x,y")


def test_the_terminal_does_not_wait_for_matplotlib(model, data):
    code = (
        "import sys; from rbfhil.cli.main import main; main(standalone_mode=False);"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, "inspect", model, data]).returncode == 0


def test_an_angles_errors_are_measured_the_short_way_round(cli, tmp_path):
    log, model = tmp_path / "log.csv", tmp_path / "model.json"
    rows = [f"{(angle + 100) % 360},{angle}" for angle in range(0, 361, 20)]
    log.write_text("\n".join(["raw,true", *rows]))
    cli(
        "train", log, "--target", "true", "--period", "raw=360", "--period", "true=360", "-o", model
    )
    facts = json.loads(cli("inspect", model, log, "--json", "--report", tmp_path / "a.html").stdout)
    assert facts["errors"][0]["max_error"] < 0.001


def test_a_filter_starts_again_after_a_gap(cli, tmp_path):
    log, model = tmp_path / "log.csv", tmp_path / "model.json"
    rows = [f"{step + 1000 * (step // 15)},{step // 15},{2 * (step // 15)}" for step in range(60)]
    log.write_text("\n".join(["time (s),x,y", *rows]))
    options = "--inputs", "lowpass(x,5)", "--centers", 0, "--report", tmp_path / "a.html"
    cli("train", log, "--target", "y", "-o", model, *options)
    assert json.loads(cli("inspect", model, log, "--json").stdout)["errors"][0]["max_error"] < 0.001
