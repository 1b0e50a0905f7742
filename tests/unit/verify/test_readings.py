"""An application's readings pass only if they agree, and a wrong one's would not have."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.link.unit import Signal
from rbfhil.model.model import FixedFormats, Input, Model, Output
from rbfhil.model.stages import Chain
from rbfhil.verify.readings import ReadingCheck, SeenSamples, wrong_pace

MODEL = Model(
    inputs=(Input("volts", 2, 0.5, 0, 4, "V"), Input("amps", 2, 0.5, 0, 4, "A")),
    outputs=(Output("charge", "%"), Output("heat", "W")),
    centers=np.array([[-0.5, 0.2], [0.4, -0.6]]),
    sigmas=np.array([0.7, 0.5]),
    weights=np.array([[20.0, -8], [1, 3]]),
    bias=np.array([50.0, 4]),
    linear=np.array([[30.0, -5], [0.5, 2]]),
)
MOVING = np.random.default_rng(0).uniform(0.1, 1.9, (12, 2)).astype(np.float32).astype(float)


def reads(inputs, model=MODEL):
    return predict(model, inputs).outputs


def observed(inputs, readings, gaps=False, at_rest=False, late=False):
    numbers, nowhere = np.arange(len(inputs)), np.zeros(len(inputs), bool)
    marks = (numbers == 0) | gaps, nowhere | at_rest, nowhere | late
    return SeenSamples(numbers, 0.01 * numbers, inputs, readings, *marks)


def judge(inputs, readings, model=MODEL, previous=None, sensor_step=0.0, reading_step=0.0):
    sensors = [Signal(item.name, item.unit, sensor_step) for item in model.channels]
    shown = [Signal(item.name, item.unit, reading_step) for item in model.outputs]
    return ReadingCheck(model, sensors, shown, previous).judge(observed(inputs, readings))


def passes(*arguments, **options):
    found = judge(*arguments, **options)
    return found.compared.any() and not (found.failure or found.doubt)


def test_the_right_readings_pass():
    assert passes(MOVING, reads(MOVING))


@pytest.mark.parametrize(
    ("readings", "says"),
    [
        (reads(MOVING[:, ::-1]), "volts and amps are swapped"),
        (reads(MOVING)[:, ::-1], "charge and heat are swapped"),
        (reads(MOVING) * [1, 2], "the output heat is scaled to twice its value"),
        (reads(MOVING * [1, 0.5]), "the input amps is scaled to half its value"),
        (reads(MOVING) * [256, 1], "always 256 times the model's"),
        (reads(MOVING[[0] * 12]), "does not follow the sensors"),
        (np.full((12, 2), np.nan), "has no reading for charge"),
    ],
)
def test_a_wrong_application_fails_and_its_fault_is_named(readings, says):
    assert says in judge(MOVING, readings).failure


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("place", [(0, 0), (11, 1)])
def test_one_reading_that_is_a_millionth_off_fails(place, sign):
    readings = reads(MOVING)
    readings[place] *= 1 + sign * 1e-6
    found = judge(MOVING, readings)
    assert np.flatnonzero(found.wrong).tolist() == [place[0]]
    assert MODEL.outputs[place[1]].name in found.failure


@pytest.mark.parametrize("to_counts", [np.rint, np.floor, np.ceil])
def test_a_reading_in_whole_counts_may_be_one_off_and_no_more(to_counts):
    readings = to_counts(reads(MOVING) * 10) / 10
    assert passes(MOVING, readings, reading_step=0.1)
    assert judge(MOVING, reads(MOVING) + 0.11, reading_step=0.1).failure


def test_an_application_may_convert_its_counts_in_float32():
    counts = np.random.default_rng(1).integers(100, 3900, (500, 2))
    readings = reads(counts.astype(np.float32) * np.float32(0.001))
    assert (readings != reads(counts * 0.001)).any()
    assert passes(counts * 0.001, readings, sensor_step=0.001)
    assert judge(counts * 0.001, reads(counts * 0.001 + 0.001), sensor_step=0.001).failure


def test_an_exact_zero_is_right_and_says_nothing_of_scale():
    line = replace(MODEL, weights=MODEL.weights * 0, bias=np.zeros(2))
    inputs = np.full((3, 2), 2.0)
    found = judge(inputs, reads(inputs, line), line)
    assert (reads(inputs, line).any(), found.failure, bool(found.doubt)) == (False, None, True)


def test_each_input_has_its_own_rounding():
    fixed = compile_model(MODEL, "fixed").model
    formats = FixedFormats((4, 20), fixed.fixed.output_bits, 10_000.0)
    uneven, inputs = replace(fixed, fixed=formats), MOVING.copy()
    inputs[:, 1], inputs[0, 0] = np.rint(inputs[:, 1] * 1024) / 1024, 1
    cut = np.floor(inputs * [16, 1024]) / [16, 1024]
    assert passes(inputs, reads(cut, uneven), uneven)


def test_an_application_may_cut_off_where_the_host_rounds_to_fixed_point():
    fixed = compile_model(MODEL, "fixed").model
    formats = FixedFormats((8, 8), fixed.fixed.output_bits, 10_000.0)
    coarse, cut = replace(fixed, fixed=formats), np.floor(MOVING * 256) / 256
    assert passes(MOVING, reads(cut, coarse), coarse)
    assert judge(MOVING, reads(cut + 4 / 256, coarse), coarse).failure
    assert judge(cut, reads(cut + 1 / 256, coarse), coarse).failure


@pytest.mark.parametrize(
    ("inputs", "says"),
    [
        (MOVING[[0] * 12], "does not follow the sensors"),
        (MOVING[:, [0, 0]], "volts and amps are swapped"),
        (MOVING * [1, 0], "the input amps is scaled"),
    ],
)
def test_agreement_that_proves_too_little_is_no_pass(inputs, says):
    found = judge(inputs, reads(inputs))
    assert (found.failure, says in found.doubt) == (None, True)


def test_noise_that_the_reading_does_not_resolve_is_no_movement():
    inputs = np.array([1.0, 1.5]) + MOVING * 1e-4
    assert passes(inputs, reads(inputs))
    assert "does not follow" in judge(inputs, reads(inputs).round(1), reading_step=0.1).doubt


def test_an_earlier_model_must_be_told_apart_only_where_it_differs():
    narrow = replace(
        MODEL, centers=np.array([[-0.5, 0.2], [0.8, 0.8]]), sigmas=np.array([0.7, 0.1])
    )
    earlier = replace(narrow, weights=narrow.weights * [1, 2])
    assert "earlier model" in judge(MOVING, reads(MOVING, narrow), narrow, earlier).doubt
    assert passes(MOVING, reads(MOVING, narrow), narrow, narrow)
    near = np.vstack([MOVING, [3.6, 3.6]])
    assert passes(near, reads(near, narrow), narrow, earlier)
    assert "earlier model" in judge(near, reads(near, earlier), narrow, earlier).failure


def test_a_reading_may_be_held_outside_the_range_but_proves_nothing_there():
    inputs = np.vstack([MOVING, [9, 1]])
    readings = reads(inputs[[*range(12), 11]])
    assert passes(inputs, readings)
    assert judge(inputs, readings).compared.sum() == 12
    assert "outside the model's range" in judge(inputs[12:], readings[12:]).doubt
    outside = MOVING + 5
    nearly = np.vstack([reads(outside)[:-1], [0, 0]])
    assert "outside the model's range" in judge(outside, nearly).doubt


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("amps", ["amps", "lowpass(diff(amps),5)", "delay(amps,40)"])
def test_filters_are_compared_once_they_have_forgotten_what_the_host_never_saw(amps, arithmetic):
    chains = [Chain.parse("lowpass(volts,20)"), Chain.parse(amps)]
    inputs = (MODEL.inputs[0], Input("amps", 0, 0.5, -4, 4, "A"))
    model = replace(MODEL, inputs=inputs).with_stages(MODEL.inputs, chains)
    model = compile_model(model, arithmetic).model
    steps = np.arange(900)[:, None]
    life = (2 + 1.9 * np.sin(steps / [50, 31])).astype(np.float32).astype(float)
    seen, shown = life[500:], reads(life, model)[500:]
    assert passes(seen, shown, model)
    assert "filters still depend" in judge(seen[:30], shown[:30], model).doubt
    assert judge(seen, shown + 0.3, model).failure
    assert judge(seen, reads(life[:, ::-1], model)[500:], model).failure

    kept = np.r_[:200, 230:400]
    check = ReadingCheck(model, [Signal("", "")] * 2, [Signal("", "")] * 2)
    assert check.judge(observed(seen[kept], shown[kept])).failure
    assert not check.judge(observed(seen[kept], shown[kept], gaps=kept == 230)).failure


def test_every_output_must_have_forgotten_the_past():
    one_input = {"centers": MODEL.centers[:, :1], "linear": np.array([[30.0], [0]])}
    model = replace(MODEL, inputs=MODEL.inputs[:1], weights=np.zeros((2, 2)), **one_input)
    model = model.with_stages(model.inputs, [Chain.parse("lowpass(volts,20)")])
    life = np.linspace(0.5, 3.5, 400, dtype=np.float32).astype(float)[:, None]
    found = judge(life[100:], reads(life, model)[100:], model)
    assert (found.failure, found.compared[:100].any(), found.compared[-1]) == (None, False, True)


FILTERED = MODEL.with_stages(MODEL.inputs, [Chain.parse("lowpass(volts,3)"), Chain("amps")], 0.01)


def test_a_filter_that_is_stepped_twice_or_restarted_is_named():
    life = (2 + 1.9 * np.sin(np.arange(100)[:, None] / [9, 7])).astype(np.float32).astype(float)
    twice = reads(np.repeat(life, 2, axis=0), FILTERED)[1::2]
    restarted = predict(FILTERED, life, starts=True).outputs
    assert "stepped twice" in judge(life, twice, FILTERED).failure
    assert "start again" in judge(life, restarted, FILTERED).failure


def judge_filtered(life, readings, **continuity):
    check = ReadingCheck(FILTERED, [Signal("", "")] * 2, [Signal("", "")] * 2)
    return check.judge(observed(life, readings, **continuity))


def test_filters_that_began_at_rest_are_compared_at_once_and_to_the_bit():
    first, readings = np.arange(12) == 0, reads(MOVING, FILTERED)
    found = judge_filtered(MOVING, readings, at_rest=first)
    assert (found.compared.all(), found.failure, found.doubt) == (True, None, None)
    assert judge_filtered(MOVING, readings * (1 + 1e-6), at_rest=first).failure


def test_only_a_pause_excuses_a_restart_and_it_excuses_nothing_else():
    first, sixth = np.arange(12) == 0, np.arange(12) == 5
    restarted = predict(FILTERED, MOVING, starts=sixth).outputs
    assert judge_filtered(MOVING, restarted, at_rest=first).failure
    for right in restarted, reads(MOVING, FILTERED):
        assert not judge_filtered(MOVING, right, at_rest=first, late=sixth).failure
        assert judge_filtered(MOVING, right + sixth[:, None], at_rest=first, late=sixth).failure


def test_a_reading_that_moved_with_the_model_is_not_frozen():
    still, earlier = MOVING[[0] * 12], replace(MODEL, bias=MODEL.bias + 1)
    assert passes(still, reads(still), previous=earlier)
    assert "does not follow" in judge(still, reads(still), previous=MODEL).doubt


def test_a_change_that_the_display_can_hardly_show_leaves_no_doubt():
    earlier, shown = replace(MODEL, bias=MODEL.bias + 0.11), reads(MOVING) + 0.05
    assert passes(MOVING, shown, previous=earlier, reading_step=0.1)


def test_a_filter_whose_input_sits_still_is_not_vouched_for():
    life = np.c_[np.full(100, 1.5), np.linspace(0.5, 3.5, 100, dtype=np.float32)]
    assert "the filters start again" in judge(life, reads(life, FILTERED), FILTERED).doubt


@pytest.mark.parametrize(
    ("period", "late", "is_wrong"),
    [(0.01, 0, False), (0.0103, 0, False), (0.01, 0.5, False), (0, 0, False)]
    + [(period, 0, True) for period in (0.005, 0.012, 0.05)],
)
def test_filters_must_be_stepped_at_their_own_period(period, late, is_wrong):
    numbers = np.r_[:10, 40:50]
    seconds = np.floor(1000 * (7 + period * numbers + late * (numbers > 45))) / 1000
    rows = np.zeros((len(numbers), 2))
    seen = replace(observed(rows, rows), numbers=numbers, seconds=seconds)
    assert bool(wrong_pace(FILTERED, seen)) == is_wrong
    assert not wrong_pace(MODEL, seen)
