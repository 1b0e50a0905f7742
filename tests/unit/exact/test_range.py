"""The reference's region, end slopes and warm-up, against the formula that they approximate."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.conformance.models import random_map, ranges, with_end_slopes
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, decompile, describe
from rbfhil.exact.network import Learning, Status
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.file import load_model, save_model
from rbfhil.model.model import Input
from rbfhil.model.region import FINEST_CELL, ROUNDING, MapAxis, RegionMap
from support.kernel_cases import make_model

RANGES = ranges()
both_arithmetics = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
AWKWARD = [
    Input("far", 1000.5, 2, 1000, 1001),
    Input("unshifted", 0, 1e-3, 1000, 1001),
    Input("negative", -50, -0.03, -80, -20),
    Input("across zero", 0, 0.1, -3, 17),
    Input("counts", 2048, 1 / 2048, 0, 4095),
    Input("switch", 0, 1, 0, 3, whole=True),
    Input("large counts", 0, 2e-9, -1e9, 1e9, whole=True),
    Input("tiny", 0, 1e12, 1e-12, 3e-12),
    Input("unimportant", 5, 1e-5, 0, 10),
    Input("constant", 0, 1, 0.3, 0.3),
]


def awkward_map(rng, inputs):
    """From coarse to the finest that a file may have, and anywhere in the box."""
    low, high = np.array([(item.min, item.max) for item in inputs]).T
    shape, axes = rng.integers(1, 33, 2), []
    anchor = rng.uniform(low, high)
    for cells in shape:
        chosen = (rng.random(len(low)) < 0.7) | (np.arange(len(low)) == rng.integers(len(low)))
        weights = chosen * rng.normal(size=len(low)) / np.where(high > low, high - low, 1)
        share = rng.choice([FINEST_CELL * 1.001, 0.01, 1 / cells, 3])
        width = cells * share * (np.abs(weights) @ (high - low) or 1)
        start = weights @ anchor - rng.random() * width
        axes.append(MapAxis(tuple(weights.tolist()), start, start + width))
    covered = rng.random(shape) < 0.5
    covered[0, 0] = True
    return RegionMap.of(axes[1], axes[0], covered), anchor


@both_arithmetics
def test_a_map_agrees_with_the_formula_except_near_the_edge_of_a_cell(arithmetic):
    rng, seen = np.random.default_rng(0), []
    for _ in range(150):
        inputs = [AWKWARD[index] for index in rng.permutation(len(AWKWARD))[: rng.integers(1, 7)]]
        each, anchor = awkward_map(rng, inputs)
        model = replace(make_model(len(inputs), 0), inputs=tuple(inputs), region=(each,))
        network, (low, high) = compile_model(model, arithmetic), model.input_range
        nearness = 10 ** rng.uniform(-3, 0.3, (400, 1))
        rows = np.clip(
            anchor + nearness * rng.uniform(-1, 1, (400, len(low))) * (high - low), low, high
        )
        words = network.encode_inputs(rows)
        rows, clear = network.decode_inputs(words), np.ones(400, bool)
        for axis, cells in zip((each.down, each.across), each.covered.shape, strict=True):
            along = axis.shares(rows) * cells
            clear &= np.abs(along - np.clip(np.rint(along), 0, cells)) > ROUNDING
        found = network.predict(words).status == Status.OK
        assert np.array_equal(found[clear], each.covers(rows)[clear]), inputs
        seen += found[clear].tolist()
    assert len(seen) > 30_000
    assert 0.2 < np.mean(seen) < 0.8


@both_arithmetics
@pytest.mark.parametrize("start", [-1e300, -(2.0**32), -70, 64, 2.0**32, 1e15])
def test_a_map_far_from_the_box_covers_none_of_it(arithmetic, start):
    axis = MapAxis((1.0,), start, start + max(32, abs(start) / 1e9))
    model = make_model(1, 0, region=(RegionMap(axis, axis, ("#" * 32,) * 32),))
    assert not predict(model, np.linspace(-25, 25, 999), arithmetic).in_range.any()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"version": 3', '"version": 2', 'must say "version": 3'),
        ('"cells"', '"cell"', "unknown field `cell`"),
        ('"#."', '"#x"', r"cells are # or \."),
        ('"#."', '"#"', "1 to 32 rows"),
        ("[1.0, 0.0]", "[1.0]", "needs 2 weights"),
        ("[1.0, 0.0]", "[1e308, 1e308]", "finer than"),
        ('"high": 25.0', '"high": -25.0', "low below its high"),
        ("7.0", "1e39", "end_slopes"),
        ("7.0", "7.0, 1.0", "end_slopes"),
        ('"version": 3', '"version": 3, "warm_up": 5', "a model that has filters"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_slip_in_a_file_is_named(tmp_path, old, new, complaint):
    each = RegionMap(MapAxis((1.0, 0.0), -25.0, 25.0), MapAxis((0.0, 1.0), 0.0, 40.0), ("##", "#."))
    slopes = np.array([[[7.0, 0]], [[0, 0]]])
    save_model(make_model(2, 0, region=(each,), end_slopes=slopes), path := tmp_path / "model.json")
    compile_model(load_model(path))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=complaint):
        compile_model(load_model(path))


def test_cells_too_fine_for_float32_are_refused():
    item, axis = Input("x", 0, 1e-3, 4000, 4001.1), MapAxis((1.0,), 4000, 4000.0011)
    model = replace(make_model(1, 0), inputs=(item,), region=(RegionMap(axis, axis, ("#",)),))
    with pytest.raises(InputError, match="too fine for a device"):
        compile_model(model)


@both_arithmetics
def test_slabs_of_the_most_inputs_compile(arithmetic):
    model = make_model(64, 0)
    model = replace(model, region=(random_map(model, range(64), (1, 1), oblique=True),))
    assert predict(model, np.mean(model.input_range, axis=0), arithmetic).in_range.all()


@both_arithmetics
@pytest.mark.parametrize("steepness", [1e-4, 1, 1e3])
def test_end_slopes_follow_the_formula_and_change_no_bit_in_range(arithmetic, steepness):
    plain = make_model(3, 6, 2, linear=True, arithmetic=arithmetic)
    model = replace(plain, end_slopes=with_end_slopes(plain).end_slopes * steepness)
    inside, (low, high) = formula.spread_inputs(model, 200), model.input_range
    assert compile_model(model).model.fixed == compile_model(plain).model.fixed
    assert np.array_equal(predict(model, inside).outputs, predict(plain, inside).outputs)
    step = np.random.default_rng(0).uniform(0, 10 / max(steepness, 1), inside.shape)
    beyond = np.where(inside > (low + high) / 2, high + step, low - step)
    added = predict(model, beyond).outputs - predict(plain, beyond).outputs
    expected = formula.evaluate(model, beyond) - formula.evaluate(plain, beyond)
    assert np.abs(added - expected).max() < 0.005 * np.abs(expected).max()
    assert not predict(model, beyond).in_range.any()


@both_arithmetics
@pytest.mark.parametrize("name", RANGES)
def test_the_model_is_read_back_from_its_image(name, arithmetic):
    network = compile_model(RANGES[name], arithmetic)
    model, back = network.model, decompile(network.image, describe(network.model))
    assert len(network.image) == network.layout.image_words
    assert (back.region, back.warm_up, back.version) == (model.region, model.warm_up, 3)
    if model.end_slopes is not None:
        assert np.allclose(back.end_slopes, model.end_slopes, rtol=1e-6)


@both_arithmetics
def test_any_damage_to_the_range_is_an_error_or_another_model(arithmetic):
    network = compile_model(RANGES["oblique map and end slopes"], arithmetic)
    description, end, refused = describe(network.model), -len(network.parameters), 0
    for place in range(end - network.layout.range_words, end - 30):
        for word in (0, 77, 0xFFFFFFFF):
            image = network.image
            image[place] = word
            try:
                assert np.array_equal(compile_model(decompile(image, description)).image, image)
            except InputError:
                refused += 1
    assert refused > 40


@both_arithmetics
def test_learning_sees_the_end_slopes_and_leaves_them_alone(arithmetic):
    network = compile_model(RANGES["end slopes"], arithmetic)
    beyond = network.encode_inputs(np.array(network.model.input_range) * 1.2)
    before, expected = network.image, network.predict(beyond)
    learned = network.learn(network.learner(Learning()), beyond, expected.outputs)
    assert np.array_equal(learned.outputs, expected.outputs)
    assert np.array_equal(network.image, before)


@both_arithmetics
def test_the_first_samples_after_each_start_are_flagged_and_refused_ones_do_not_count(arithmetic):
    model = replace(RANGES["warm-up"], warm_up=3, arithmetic=arithmetic)
    rows = np.tile([3.0, 100.0], (12, 1))
    rows[[1, 7], 0] = np.nan
    result = predict(model, rows, starts=np.arange(12) == 7)
    assert np.flatnonzero(result.warming_up).tolist() == [0, 2, 3, 8, 9, 10]
    assert np.flatnonzero(result.in_range).tolist() == [4, 5, 6, 11]


def test_a_steady_state_needs_no_warm_up():
    result = predict(RANGES["warm-up"], [[3, 100], [9, 100]], starts=True)
    assert result.in_range.tolist() == [True, False]
    assert not result.warming_up.any()


def test_a_new_model_with_the_same_stages_carries_on_the_count():
    first = compile_model(RANGES["warm-up"])
    rows = first.encode_inputs(np.tile([3.0, 100.0], (10, 1)))
    first.predict(rows)
    longer = compile_model(replace(first.model, warm_up=12))
    longer.history = first.history
    assert copy(longer).predict(rows).status.tolist() == [1, 1] + [0] * 8
    longer.history = np.r_[first.history[:-1], np.uint32(2**32 - 2)]
    assert not longer.predict(rows).status.any()
