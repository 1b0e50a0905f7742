import json
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.api import fit, train
from rbfhil.model.training import HeldOut, TrainingRecord, recorded_markers, without_scores
from support.kernel_cases import make_model

X = np.linspace(0, 1, 24)
Y = np.sin(3 * X)
ALWAYS = {"rows", "skipped", "missing", "left_out", "places", "holdout", "rmse", "max_error"}
ALWAYS |= {"baselines", "no_better_than_the_mean", "epochs"}
OF_A_CURVE = {"too_few_places", "glitches", "glitch_lines", "monotonic", "uncertainty"}
SCORES = {"rmse": [1], "max_error": [2]}


@pytest.mark.parametrize(
    ("targets", "options", "keys"),
    [
        (Y, {"placement": "grid"}, {"too_few_places"}),
        (
            Y,
            {"placement": "grid", "groups": np.arange(24) % 3},
            {"too_few_places", "groups", "rmse_interval", "no_family"},
        ),
        (
            np.where(X > 0.5, "on", "off"),
            {"placement": "grid"},
            {"accuracy", "commonest", "classes"},
        ),
        (Y, {"centers": 3}, OF_A_CURVE),
        (Y, {"core": "m4f"}, OF_A_CURVE | {"core", "budget", "cycles", "offers"}),
    ],
)
def test_a_record_has_the_keys_that_apply_and_reads_back(targets, options, keys):
    model = fit(X, targets, **options)
    assert model.training.keys() == ALWAYS | keys
    assert TrainingRecord.of(model).as_dict() == model.training


def test_a_test_files_counts_are_written_even_if_zero():
    log = {"x": X, "y": Y}
    score = train(log, "y", test=log, placement="grid").training["test"]
    assert (score["rows"], score["skipped"], score["out_of_range"]) == (24, 0, 0)


def test_numpys_numbers_and_names_are_recorded_as_plain_ones():
    marked = train({"x": X, "y": Y}, "y", missing=np.array([-9.0]), placement="grid")
    names = {"input_names": np.array(["a"]), "output_names": np.array(["b"])}
    named = fit(X, X**2, centers=2, monotonic="a", **names)
    assert json.dumps(marked.training["missing"]) == "[-9.0]"
    assert json.dumps(named.training["monotonic"]) == '{"b": {"a": "rises"}}'


@pytest.mark.parametrize(
    "edited", [{}, {"rmse": "good"}, SCORES | {"rmse": [1, 2]}, SCORES | {"core": "z80"}]
)
def test_a_record_that_does_not_fit_its_model_is_passed_over(edited):
    assert HeldOut.of(make_model(1, 2, training=edited)) is None


def test_a_persons_notes_leave_the_scores_and_the_markers_readable():
    model = make_model(1, 2, training=SCORES | {"missing": -9999, "by": "me"})
    assert (HeldOut.of(model).rmse, recorded_markers(model)) == ([1], [-9999])
    assert without_scores(model).training == {"missing": -9999}
    assert without_scores(replace(model, training=SCORES)).training == {}
