"""A backlash's results, and when they are known."""

import numpy as np
import pytest

from rbfhil.conformance.models import staged_model
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.file import load_model, save_model
from support.hysteresis import play

MODEL = staged_model("backlash(volts,0.25)", centers=0)
(LOW,), (HIGH,) = MODEL.input_range
MIDDLE = (LOW + HIGH) / 2
both_arithmetics = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])


@both_arithmetics
def test_a_result_in_range_does_not_depend_on_what_came_before_the_start(arithmetic):
    volts = MIDDLE + 0.5 * np.sin(np.cumsum(np.random.default_rng(0).normal(0, 0.3, 400)))
    assert formula.features(MODEL, volts[:, None])[:, 0] == pytest.approx(play(0.25)(volts))
    whole = predict(MODEL, volts, arithmetic)
    for start in range(50, 350, 30):
        late = predict(MODEL, volts[start:], arithmetic)
        spans = np.maximum.accumulate(volts[start:]) - np.minimum.accumulate(volts[start:])
        assert np.array_equal(late.warming_up, spans < 0.5)
        assert np.array_equal(late.in_range, spans >= 0.5)
        assert np.array_equal(late.outputs[late.in_range], whole.outputs[start:][late.in_range])


@both_arithmetics
def test_a_wild_sample_makes_it_unknown_again(arithmetic):
    volts = MIDDLE + np.array([-0.3, 0.3, 0.3, 1000, 0.3, 0.3, 0, -0.3])
    found = predict(MODEL, volts, arithmetic)
    assert np.flatnonzero(found.in_range).tolist() == [1, 2, 7]


def test_a_steady_state_needs_no_travel():
    found = predict(MODEL, [MIDDLE, 2 * HIGH - LOW], starts=True)
    assert (found.in_range.tolist(), found.warming_up.any()) == ([True, False], False)


def test_its_file_is_of_a_version_that_earlier_releases_refuse(tmp_path):
    save_model(MODEL, tmp_path / "model.json")
    assert '"version": 3' in (tmp_path / "model.json").read_text()
    assert load_model(tmp_path / "model.json").features == MODEL.features
