from dataclasses import replace

import numpy as np
import pytest

from rbfhil.conformance.models import random_model
from rbfhil.errors import InputError
from rbfhil.model.model import Output
from rbfhil.verify.accuracy import ErrorLimits, Score

MODEL = replace(random_model(1, 2, outputs=2), outputs=(Output("a"), Output("b")))
TARGETS = np.array([[1.0, 8], [2, -16], [3, 32], [4, 64]])


def shortfall(errors, tolerance=None, max_rmse=None, targets=TARGETS):
    return ErrorLimits(MODEL, tolerance, max_rmse).shortfall(TARGETS + errors, targets)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("output", [0, 1])
@pytest.mark.parametrize("row", [0, 3])
def test_one_error_anywhere_fails_and_the_limit_itself_passes(row, output, sign):
    errors = np.zeros((4, 2))
    errors[row, output] = sign * 0.5
    assert shortfall(errors, 0.5, 0.25) is None
    found = shortfall(errors, 0.499)
    assert (found.sample, found.reason[0]) == (row + 1, "ab"[output])
    assert f"RMSE of {'ab'[output]}" in shortfall(errors, max_rmse=0.249).reason
    assert shortfall(errors, {"ba"[output]: 0.1}, {"ba"[output]: 0.1}) is None


def test_percent_of_reading_is_of_the_true_value_in_each_row():
    assert shortfall(TARGETS / 4, "25%rdg") is None
    assert shortfall(TARGETS / 4, "24%rdg") is not None
    assert shortfall([[0, 1], [0, 0], [0, 0], [0, 6]], "10%rdg").sample == 1
    with pytest.raises(InputError, match="no %rdg"):
        ErrorLimits(MODEL, None, "1%rdg")


@pytest.mark.parametrize("output", [0, 1])
def test_half_of_the_rows_are_enough_and_fewer_are_not(output):
    targets = TARGETS.copy()
    targets[:2, output] = np.nan
    assert shortfall(0, 1, targets=targets) is None
    targets[2, output] = np.inf
    assert "scored on 1 of 4 rows" in shortfall(0, 1, targets=targets).reason
    assert shortfall(0, {"ba"[output]: 1}, targets=targets) is None


def test_a_row_with_no_result_is_not_scored():
    assert "scored on 1 of 4 rows" in shortfall([[np.nan], [np.nan], [np.nan], [0]], 1).reason


def test_a_model_is_worse_if_any_output_is():
    def loss(errors):
        before = Score.of(MODEL, TARGETS + 1, TARGETS)
        return Score.of(MODEL, TARGETS + errors, TARGETS).loss_since(before, MODEL)

    assert loss([1, -1]) is None
    assert loss([1.00001, 1]) is None  # It would have grown from 1 to 1.
    assert "RMSE of a grew" in loss([1.01, 0])
    assert "RMSE of b grew" in loss([0, 1.01])
    assert "no result for 1 of the rows" in loss([[0], [0], [0], [np.nan]])


def test_a_classifier_is_worse_if_it_labels_fewer_rows_rightly():
    model, labels = replace(MODEL, classifies="kind"), np.eye(2)
    timid = Score.of(model, np.array([[0.51, 0.49], [0.49, 0.51]]), labels)
    bold = Score.of(model, np.array([[1, 0], [0.51, 0.49]]), labels)
    assert max(bold.rmse) < min(timid.rmse)
    assert "50.0% rightly, down from 100.0%" in bold.loss_since(timid, model)
    assert timid.loss_since(timid, model) is None


def test_an_angles_error_is_taken_the_short_way_round():
    compass = replace(MODEL, outputs=(Output("a", period=360), Output("b")))
    outputs, targets = np.array([[359.9, 0]]), np.array([[0.1, 0]])
    assert Score.of(compass, outputs, targets).largest[0] == pytest.approx(0.2)
    assert ErrorLimits(compass, 0.21, None).shortfall(outputs, targets) is None


def test_a_classifier_is_scored_on_rows_with_a_whole_label():
    labels = np.array([[1, 0], [np.nan, 1]])
    assert Score.of(replace(MODEL, classifies="kind"), np.eye(2), labels).accuracy == 1
