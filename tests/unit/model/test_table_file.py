"""Tables in files and images, also as a person writes them."""

import json
from pathlib import Path

import numpy as np
import pytest

from rbfhil.api import InputError, load_model, save_model
from rbfhil.conformance.models import tables
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.model import formula
from rbfhil.model.knots import KnotLine

HANDWRITTEN = json.loads((Path(__file__).parents[3] / "support/handwritten_table.json").read_text())
(COUNTS,) = HANDWRITTEN["inputs"]
ANGLE = {"name": "angle", "min": 0, "max": 360, "period": 360}
OHMS = {"name": "ohms", "min": 256, "max": 4096}
FOLLOWING = {"name": "true", "period": 360, "follows": "angle"}
TURN = {"input": "angle", "offset": 0, "scale": 4, "min": 0, "max": 1}
OCTAVES = {"input": "ohms", "offset": 8, "scale": 1, "min": 8, "max": 12}


@pytest.fixture
def written(tmp_path):
    def load(**changes):
        (tmp_path / "table.json").write_text(json.dumps(HANDWRITTEN | changes))
        return load_model(tmp_path / "table.json")

    return load


def staged(item, feature, kind, **settings):
    stages = [{"stage": kind, **settings}]
    return {"inputs": [item], "features": [feature | {"stages": stages}]}


AROUND = staged(ANGLE, TURN, "turn", period=360) | {"knots": [4], "weights": [[0, 1, 2, 5]]}
BY_OCTAVES = staged(OHMS, OCTAVES, "octaves")


@pytest.mark.parametrize(
    ("changes", "inputs", "outputs", "in_range"),
    [
        ({}, [0, 512, 3072, 4000, -1], [100, 75, 0, -36.25, 100], [1, 1, 1, 1, 0]),
        (BY_OCTAVES, [256, 384, 2048, 0, 1e6], [100, 75, 0, 100, -40], [1, 1, 1, 0, 0]),
        (AROUND, [45, 315, 360, -45], [0.5, 2.5, 0, 2.5], [1, 1, 1, 1]),
    ],
)
def test_a_handwritten_table_interpolates(written, changes, inputs, outputs, in_range):
    found = written(**changes).predict(inputs)
    assert found.outputs[:, 0] == pytest.approx(outputs, abs=1e-3)
    assert found.in_range.tolist() == in_range


@pytest.mark.parametrize("name", tables())
def test_a_table_survives_its_file_and_its_image(name, tmp_path):
    network = compile_model(tables()[name])
    save_model(network.model, tmp_path / "table.json")
    assert "centers" not in json.loads((tmp_path / "table.json").read_text())
    loaded = load_model(tmp_path / "table.json")
    for field, value in vars(network.model).items():
        assert np.array_equal(value, getattr(loaded, field)), field
    for model in loaded, decompile(network.image, describe(network.model)):
        assert np.array_equal(compile_model(model).image, network.image)


@pytest.mark.parametrize("name", ["even", "octaves", "around"])
def test_at_a_knot_a_table_gives_its_entry(name):
    table = tables()[name]
    inner = KnotLine(table, 0).values[1 : table.size - 1, None]
    expected = table.weights[0, 1:-1] + table.bias
    assert formula.evaluate(table, inner)[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "3464252 51010101 5 0 fff0 0 e0005 0 0 0 0 640000 320000 190000 0 ffd80000 0"),
        (
            BY_OCTAVES,
            "3464252 51010101 5 1000 10000 8000000 1180005 4 0 0 0 640000 320000 190000 0 "
            "ffd80000 0",
        ),
        (
            AROUND | {"outputs": [FOLLOWING]},
            "3464252 59010101 4 80000001 7ffffffe 0 2160004 b60b6 b61 10000 1680000 0 0 0 0 10000 "
            "20000 50000 0",
        ),
    ],
)
def test_an_image_keeps_its_words(written, changes, words):
    """Devices hold images like these."""
    table = written(**changes, fixed={"input_bits": [4], "output_bits": [16], "steps": 1})
    assert " ".join(f"{word:x}" for word in compile_model(table).image) == words


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, 'its table it must say "version": 3'),
        ({"arithmetic": "float32"}, 'must say "arithmetic": "fixed"'),
        ({"kernel": "gaussian"}, "no centers"),
        ({"kernel": "gaussian", "centers": [], "sigmas": []}, "only a table has knots"),
        ({"centers": [[0]], "sigmas": [1]}, "takes no centers"),
        ({"sigmas": [1]}, "sigmas holds 1"),
        ({"linear": [[1]]}, "takes no linear term"),
        ({"projection": [[1]]}, "takes no projection"),
        ({"end_slopes": [[[1]], [[1]]]}, "takes no end slopes"),
        ({"outputs": [{"name": "y", "logarithmic": True}]}, "takes no logarithmic output"),
        ({"horizon": 1}, "takes no lags"),
        ({"classifies": "state"}, "takes no classes"),
        ({"warm_up": 3}, "warm_up"),
        ({"inputs": [COUNTS | {"name": name} for name in "abcd"]}, "1 to 3 inputs, not 4"),
        ({"knots": []}, "a number for each input"),
        ({"knots": [1]}, "from 2 up"),
        ({"knots": [5, 5]}, "a number for each input"),
        ({"knots": [9000]}, "up to 8,192 entries"),
        ({"knots": [6]}, "weights holds 1 by 5 .* a table of 6 entries need 1 by 6"),
        ({"weights": []}, "weights holds"),
        ({"inputs": [COUNTS | {"scale": 0.001}]}, "a power of two apart"),
        ({"inputs": [COUNTS | {"scale": -(2**-10)}]}, "a power of two apart"),
        ({"inputs": [COUNTS | {"max": 5000}]}, "run from 0 to 4096, and must span its range"),
        ({"inputs": [COUNTS | {"period": 4096}]}, "turn"),
        (staged(OHMS, OCTAVES, "log"), "takes no stage log"),
        (staged(OHMS | {"min": 0}, OCTAVES, "octaves"), "above zero"),
        (staged(OHMS, OCTAVES | {"max": 11}, "octaves"), r"runs from 8\.0 to 12\.0"),
        (BY_OCTAVES | {"inputs": [OHMS, OHMS | {"name": "b"}], "knots": [2, 2]}, "one for each"),
        (AROUND | staged(ANGLE, TURN, "turn", period=180), "the stage turn, with its period"),
        (AROUND | {"knots": [5]}, "make one turn"),
    ],
)
def test_a_broken_table_names_its_fault(written, changes, message):
    with pytest.raises(InputError, match=message):
        written(**changes)
