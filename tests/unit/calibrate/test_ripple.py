"""Calibrating an encoder whose model has a harmonic, beside a unit whose own differs."""

from dataclasses import replace

import numpy as np
import pytest

from rbfhil.calibrate import Terms
from rbfhil.calibrate.decision import decide
from rbfhil.model import formula
from rbfhil.model.model import Feature
from rbfhil.model.stages import circle
from support.sensors import as_points, encoder

TOLERANCE = 0.1
DENSE = np.linspace(0, 360, 3001)[:, None]


def with_ripple(sine, cosine):
    plain = encoder()
    waves = (Feature("raw", 0, 1, -1, 1, (wave,)) for wave in circle(360 / 60))
    return replace(
        plain,
        features=(*plain.features, *waves),
        projection=np.eye(2, 4),
        linear=np.array([[0, 0, sine, cosine]], float),
    )


def decided(model, unit, raw):
    return decide(model, as_points(raw, formula.evaluate(unit, raw)), Terms(TOLERANCE))


def test_points_that_all_miss_the_ripple_pass_no_unit():
    """Every one lies where both the model's ripple and the unit's cross zero."""
    decision = decided(with_ripple(0.3, 0), with_ripple(-0.3, 0), np.arange(0, 360, 24.0)[:, None])
    assert decision.reasons
    assert decision.check.finding == "inconclusive"


@pytest.mark.parametrize("own", [(0.3, 0), (-0.1, 0.25)])
def test_points_that_see_the_ripple_leave_the_unit_within_its_tolerance(own):
    model, unit = with_ripple(0.3, 0), with_ripple(*own)
    decision = decided(model, unit, np.arange(0, 360, 360 / 23)[:, None])
    left, true = (formula.evaluate(each, DENSE) for each in (decision.new_model or model, unit))
    assert decision.reasons == ()
    assert np.abs(formula.difference(model, left, true)).max() < TOLERANCE / 3


@pytest.mark.parametrize("zero", [-300, 300])
def test_the_point_to_take_next_is_named_by_its_own_angle_wherever_the_zero_is(zero):
    model, unit = (replace(with_ripple(size, 0), bias=np.array([zero])) for size in (0.3, -0.3))
    wanted = decided(model, unit, np.arange(0, 360, 24.0)[:, None]).findings.wanted
    assert wanted.outputs[0] == pytest.approx((wanted.inputs[0] + zero) % 360, abs=1)
