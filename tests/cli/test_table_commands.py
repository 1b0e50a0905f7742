"""What the commands that need no device say of a table."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import load_model, save_model
from rbfhil.conformance.models import tables
from rbfhil.data import write_csv
from rbfhil.exact.cycles import worst_cycles
from rbfhil.model import formula
from rbfhil.model.model import FixedFormats

HANDWRITTEN = Path(__file__).parents[2] / "support" / "handwritten_table.json"


@pytest.fixture
def train(cli, tmp_path):
    counts = np.linspace(200, 3900, 60).round()
    noise = np.random.default_rng(0).normal(0, 0.02, 60)
    write_csv(tmp_path / "log.csv", ["counts", "y"], np.c_[counts, np.sin(counts / 600) + noise])
    common = "train", tmp_path / "log.csv", "--target", "y", "-o", tmp_path / "model.json"
    return lambda *options: cli(*common, *options).stdout


def test_the_summary_gives_the_size_the_bytes_and_both_costs(train, cli, tmp_path):
    text, model = train("--kernel", "table"), load_model(tmp_path / "model.json")
    assert f"Fitted a table of {model.size} entries" in text
    assert not re.search("center|was chosen|budget", text)
    assert f"{worst_cycles(model, 'm0plus')} cycles on a Cortex-M0+" in text
    facts = json.loads(train("--kernel", "table", "--json"))["table"]
    assert (own := facts["exported_cycles_by_core"]["m0plus"]) < worst_cycles(model, "m0plus") / 2
    assert f"and {own} (estimates" in text
    cli("export", tmp_path / "model.json", "--format", "c", "-o", tmp_path / "c")
    array = re.search(r"uint(\d+)_t \w*entries_0\[(\d+)", (tmp_path / "c/model.c").read_text())
    bits, entries = map(int, array.groups())
    assert (facts["entry_bits"], facts["constant_bytes"]) == ([bits], bits * entries // 8)


def test_a_budget_that_only_the_export_keeps_is_said_to_be_so(train, cli, tmp_path):
    text = train("--core", "m0plus", "--budget", 120, "--report", tmp_path / "report.html")
    in_kernel = worst_cycles(load_model(tmp_path / "model.json"), "m0plus")
    caveat = f"holds only for the plain export.* takes {in_kernel}\\."
    assert re.search(caveat, text)
    assert "--kernel gaussian" in text
    assert len(re.findall(r"(?m)chosen$", text)) == 1
    assert 1 < text.count("fixed       table of") <= 3
    assert "against cycles and against bytes" in (tmp_path / "report.html").read_text()
    export = "export", tmp_path / "model.json", "--format", "c", "-o", tmp_path / "c"
    assert re.search(caveat, cli(*export, "--unit").stdout)
    assert not re.search(caveat, cli(*export).stdout)


def test_offers_from_before_tables_are_still_shown(cli, model_file, tmp_path):
    offer = {"cycles": 500, "arithmetic": "fixed", "centers": 3, "stages": "", "rmse": [1]}
    record = {"rows": 9, "holdout": "blocks", "rmse": [1], "max_error": [2], "core": "m0"}
    record |= {"cycles": 500, "offers": [offer]}
    save_model(replace(load_model(model_file), training=record), model_file)
    text = cli("inspect", model_file, "--report", tmp_path / "report.html").stdout
    assert re.search(r"500 +1 +fixed +3 +chosen", text)


@pytest.mark.parametrize("name", tables())
def test_inspect_shows_the_cell_that_makes_the_output(cli, tmp_path, name):
    table, path, log = tables()[name], tmp_path / "table.json", tmp_path / "log.csv"
    save_model(table, path)
    inputs = formula.spread_inputs(table, 40)
    rows = np.hstack([inputs, formula.evaluate(table, inputs)])
    write_csv(log, [item.name for item in (*table.inputs, *table.outputs)], rows)
    arguments = "inspect", path, log, "--at", " ".join(map(str, inputs[0]))
    result = cli(*arguments, "--report", tmp_path / "report.html")
    assert result.exit_code == 0, result.output
    assert "corners of its cell" in result.stdout
    assert not re.search("(?i)center|neuron|gaussian", result.stdout)
    probe = json.loads(cli(*arguments, "--json").stdout)["at"]
    mixed = sum(each["share"] * np.array(each["entries"]) for each in probe["corners"]) + table.bias
    apart = formula.difference(table, mixed + formula.followed(table, inputs[:1]), probe["outputs"])
    assert np.abs(apart).max() < 1e-3


def test_inspect_describes_a_table_that_only_the_kernel_can_run(cli, tmp_path):
    wide = {"weights": np.array([[2e9, 0, 0, 0, -2e9]]), "fixed": FixedFormats((0,), (0,), 1)}
    save_model(replace(load_model(HANDWRITTEN), **wide), tmp_path / "table.json")
    text = cli("inspect", tmp_path / "table.json").stdout
    assert "can't be exported as C of its own" in text
    assert "exported C takes" not in text


def test_inspect_takes_rows_far_past_the_knots(cli, tmp_path):
    save_model(tables()["octaves"], tmp_path / "table.json")
    write_csv(tmp_path / "log.csv", ["ohms", "y0"], [[-5, 1], [0, 2], [5000, 3], [1e12, 4]])
    report = "--report", tmp_path / "report.html"
    result = cli("inspect", tmp_path / "table.json", tmp_path / "log.csv", *report)
    assert "input range: 3 rows" in result.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--format", "onnx"], "a table has no ONNX export"),
        (["--format", "onnx", "--arithmetic", "fixed"], "a table has no ONNX export"),
        *(
            (["--format", kind, "--arithmetic", "float32"], "a table is in fixed point")
            for kind in ("c", "arduino", "update")
        ),
        (["--format", "c", "--unit", "--room", "4"], "5 entries"),
    ],
)
def test_an_export_that_does_not_apply_is_refused_by_name(cli, tmp_path, options, words):
    result = cli("export", HANDWRITTEN, "-o", tmp_path / "out", *options)
    assert (result.exit_code, words in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
