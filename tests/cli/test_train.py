import json

import numpy as np
import pytest

from rbfhil.exact.prediction import predict
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model


@pytest.fixture
def log(tmp_path):
    counts = np.arange(100, 4000, 65)
    celsius = 40 * np.log(counts / 300) + np.random.default_rng(0).normal(0, 0.1, len(counts))
    states = np.where(celsius > 60, "hot", "cold")
    rows = [
        f"{count},{-999 if count == 750 else value:.2f},{count / 1241:.3f},{state}"
        for count, value, state in zip(counts, celsius, states, strict=True)
    ]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(['counts,celsius,"volts, raw",state', *rows]))
    return path


@pytest.fixture
def train(cli, log, monkeypatch):
    monkeypatch.chdir(log.parent)
    return lambda *options: cli("train", log, "--missing", -999, "-o", "model.json", *options)


CELSIUS = ("--target", "celsius", "--inputs", "counts")


def test_the_result_is_scored_and_the_same_every_time(train, tmp_path):
    facts = json.loads(train(*CELSIUS, "--centers", 4, "--json").stdout)
    first = (tmp_path / "model.json").read_bytes()
    text = train(*CELSIUS, "--centers", 4).stdout
    assert (tmp_path / "model.json").read_bytes() == first
    assert (facts["rows"], facts["skipped"], facts["centers"]) == (59, 1, 4)
    assert facts["missing"] == [-999]
    assert facts["epochs"][-1] < facts["epochs"][0] / 10
    assert "sweep of counts" in text
    assert f"celsius: RMSE {facts['rmse'][0]:.3g}" in text


def test_targets_come_as_a_list_and_a_name_may_hold_a_comma(train):
    train("--target", "celsius, counts", "--inputs", "Volts, raw", "--solver", "ridge")
    model = load_model("model.json")
    assert [item.name for item in model.inputs + model.outputs] == [
        "volts, raw",
        "celsius",
        "counts",
    ]


def test_a_text_target_is_classified(train):
    result = train("--target", "state", "--inputs", "counts", "--centers", 2)
    assert "% right" in result.stdout
    assert load_model("model.json").training["accuracy"] > 0.95


def test_a_series_keeps_its_lags_and_horizon(train):
    result = train(
        "--target", "celsius", "--inputs", "celsius", "--lags", 2, "--horizon", 3, "--centers", 0
    )
    model = load_model("model.json")
    assert (model.lags, model.horizon) == (2, 3)
    assert "last value" in result.stdout


def test_fixed_point_is_saved_with_its_formats_and_its_cost_is_told(train):
    result = train(*CELSIUS, "--arithmetic", "fixed", "--width", "max")
    assert "% of the output's range" in result.stdout
    assert load_model("model.json").fixed.input_bits == (0,)


def test_a_report_is_written_on_request(train, tmp_path):
    train(*CELSIUS, "--solver", "lms", "--report", "fit.html")
    assert "celsius" in (tmp_path / "fit.html").read_text()


def test_a_missed_goal_fails_but_keeps_the_model(train):
    result = train(*CELSIUS, "--goal", 1e-6, "--centers", 3)
    assert result.exit_code == 1
    assert "above the goal" in result.stderr
    assert len(load_model("model.json").centers) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--rate", 9), "diverges"),
        (("--centers", -2), "zero or more"),
        (("--target", "kelvin"), "counts"),
        (("-o", "log.csv"), "one of this command's inputs"),
        (("--report", "model.json"), "model.json"),
    ],
)
def test_bad_input_writes_nothing(train, tmp_path, options, message):
    result = train(*CELSIUS, *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "model.json").exists()


def write_run(path, offset, header="counts,celsius"):
    counts = np.arange(0, 4001, 200)
    np.savetxt(
        path, np.c_[counts, np.sqrt(counts + 500) + offset], "%.4f", ",", header=header, comments=""
    )
    return path


def test_each_log_is_held_out_whole_and_a_test_file_is_only_scored(cli, tmp_path):
    runs = [write_run(tmp_path / f"run{number}.csv", number - 1) for number in range(3)]
    options = ["--target", "celsius", "-o", tmp_path / "model.json"]
    untested = json.loads(cli("train", *runs, *options, "--json").stdout)
    options += ["--test", write_run(tmp_path / "new.csv", 7), "--report", tmp_path / "fit.html"]
    text = cli("train", *runs, *options).stdout
    record = load_model(tmp_path / "model.json").training
    assert [run["rmse"][0] for run in record["groups"]] == pytest.approx([1.5, 0, 1.5], abs=0.3)
    assert record["rmse"] == untested["rmse"]
    assert record["test"]["rmse"][0] == pytest.approx(7, abs=0.1)
    for shown in text, (tmp_path / "fit.html").read_text():
        assert all(name in shown for name in ("run0.csv", "run2.csv", "new.csv"))


def test_a_log_cannot_test_itself(train, log):
    assert "given twice" in train(*CELSIUS, "--test", log).stderr


def test_too_few_places_are_called_so(cli, tmp_path):
    (tmp_path / "log.csv").write_text("volts,bar\n1,0\n2,4\n3,9\n")
    result = cli("train", tmp_path / "log.csv", "--target", "bar", "-o", tmp_path / "model.json")
    assert "Too few places (3)" in result.stdout


def test_like_keeps_the_contract_where_retraining_would_move_it(cli, tmp_path):
    old, new, free = (tmp_path / f"{name}.json" for name in ("old", "new", "free"))
    first = write_run(tmp_path / "first.csv", 0, "counts,celsius (degC)")
    second = write_run(tmp_path / "second.csv", 400, "Counts,Celsius")
    cli("train", first, "--target", "celsius", "--arithmetic", "fixed", "-o", old)
    cli("train", second, "--target", "celsius", "--arithmetic", "fixed", "-o", free)
    assert cli("train", second, "--like", old, "-o", new).exit_code == 0
    assert load_model(free).fixed.output_bits != load_model(old).fixed.output_bits
    assert Contract.of(load_model(new)) == Contract.of(load_model(old))
    assert predict(load_model(new), [1100]).outputs[0, 0] == pytest.approx(440, abs=0.05)


@pytest.mark.parametrize(
    ("header", "offset", "options", "message"),
    [
        ("counts,celsius (degF)", 0, (), "is in degF"),
        ("counts,celsius", 0, ("--arithmetic", "float32"), "keeps the arithmetic"),
        ("counts,celsius", 1e5, (), "fixed point"),
    ],
)
def test_like_refuses_what_cannot_fit(cli, tmp_path, header, offset, options, message):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    first = write_run(tmp_path / "first.csv", 0, "counts,celsius (degC)")
    cli("train", first, "--target", "celsius", "--arithmetic", "fixed", "-o", old)
    second = write_run(tmp_path / "second.csv", offset, header)
    result = cli("train", second, "--like", old, "-o", new, *options)
    assert (result.exit_code, new.exists()) == (2, False)
    assert message in result.stderr


def test_a_tolerance_that_is_met_is_shown_by_region(train, tmp_path):
    result = train(*CELSIUS, "--tolerance", "celsius=2%fs", "--report", "page.html")
    assert result.exit_code == 0
    assert "Meets the tolerance of 2% of full scale" in result.stdout
    assert "Of the tolerance" in (tmp_path / "page.html").read_text()


def test_the_nearest_model_is_written_where_none_meets_the_tolerance(train, tmp_path):
    result = train(*CELSIUS, "--tolerance", 0.1, "--json")
    (score,) = json.loads(result.stdout)["tolerance"]
    assert (result.exit_code, score["met"], score["reason"]) == (1, False, "noise")
    assert load_model(tmp_path / "model.json").training["tolerance"] == [score]


@pytest.mark.parametrize(("shift", "status"), [(0, 0), (1, 1)])
def test_a_test_file_has_to_meet_the_tolerance_too(cli, tmp_path, shift, status):
    for name, first, offset in ("log", 0, 0), ("later", 1, shift):
        rows = [f"{x},{x * x / 200 + offset * (x > 80)}" for x in range(first, 99, 2)]
        (tmp_path / f"{name}.csv").write_text("\n".join(["counts,bar", *rows]))
    options = "--target", "bar", "--tolerance", 0.5, "--test", tmp_path / "later.csv"
    result = cli("train", tmp_path / "log.csv", *options, "-o", tmp_path / "model.json")
    assert result.exit_code == status
    assert ("the test file has conditions" in " ".join(result.stdout.split())) == bool(shift)
