import numpy as np
import onnx
import onnxruntime
import pytest

from rbfhil.conformance.models import (
    logarithmic,
    ranges,
    signal_paths,
    staged_model,
    with_end_slopes,
    with_map,
)
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.export import export_onnx
from rbfhil.model import formula
from support.kernel_cases import make_model

MODELS = {
    "one input": make_model(1, 8),
    "several outputs": make_model(4, 32, 3, linear=True),
    "classifier": make_model(2, 6, 3, classifies="state"),
    "series": make_model(6, 9, lags=3, horizon=1),
    "temporal": make_model(4, 5, 2, lags=2, horizon=1, kernel="temporal"),
    "linear": make_model(3, 0, linear=True),
    "end slopes": with_end_slopes(make_model(3, 4, 2)),
    "bias alone": make_model(2, 0),
}


@pytest.mark.parametrize("kind", MODELS)
def test_onnxruntime_agrees_with_the_reference_in_range_and_beyond(tmp_path, kind):
    model, path = MODELS[kind], tmp_path / "model.onnx"
    export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    inputs = (formula.spread_inputs(model, 500) * 1.3).astype(np.float32)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"inputs": inputs})
    expected = predict(model, inputs).outputs
    assert outputs.shape == expected.shape
    assert (np.abs(outputs - expected) <= 1e-5 * np.ptp(expected, axis=0)).all()


@pytest.mark.parametrize("name", ["log", "projection", "periodic"])
def test_it_takes_raw_inputs_through_stages_without_state(tmp_path, name):
    model, path = signal_paths()[name], tmp_path / "model.onnx"
    export_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    inputs = formula.spread_inputs(model, 500).astype(np.float32)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"inputs": inputs})
    assert np.abs(formula.difference(model, outputs, predict(model, inputs).outputs)).max() < 1e-4
    assert outputs == pytest.approx(formula.wrap(model, outputs.astype(float)), abs=1e-6)


@pytest.mark.parametrize(
    "model", [ranges()["several maps"], with_map(staged_model("log(ohms),volts"), oblique=True)]
)
def test_a_model_with_a_region_says_what_is_in_range(tmp_path, model):
    export_onnx(model, path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    inputs = (formula.spread_inputs(model, 2000) * 1.05).astype(np.float32)
    inputs[:3, 0] = np.nan, np.inf, -1e30
    (flags,) = onnxruntime.InferenceSession(path).run(["in_range"], {"inputs": inputs})
    assert 200 < flags.sum() < 1800
    assert not flags[:3].any()
    assert np.array_equal(flags[3:], formula.in_range(model, inputs[3:].astype(float)))


@pytest.mark.parametrize("name", ["logarithmic", "logarithmic and periodic"])
def test_a_logarithmic_output_is_in_its_own_unit(tmp_path, name):
    export_onnx(model := ranges()[name], path := tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    inputs = formula.spread_inputs(model, 500).astype(np.float32)
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"inputs": inputs})
    assert outputs[:, -1] == pytest.approx(predict(model, inputs).outputs[:, -1], rel=2e-4)


def test_and_stays_finite_and_above_zero_however_far_out(tmp_path):
    export_onnx(logarithmic(make_model(1, 2, linear=True)), path := tmp_path / "model.onnx")
    inputs = np.float32([[-1e9], [1e9]])
    (outputs,) = onnxruntime.InferenceSession(path).run(None, {"inputs": inputs})
    assert 0 < outputs.min() < 1e-37 < 1e38 < outputs.max() < np.inf


def test_a_stage_with_state_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"diff\(volts\) keeps state"):
        export_onnx(signal_paths()["diff"], tmp_path / "model.onnx")


def test_only_an_earlier_export_is_replaced(tmp_path):
    for kind in ("linear", "series"):
        export_onnx(MODELS[kind], tmp_path / "model.onnx")
    (tmp_path / "log.csv").write_text("x,y\n")
    with pytest.raises(InputError, match="no earlier export"):
        export_onnx(MODELS["linear"], tmp_path / "log.csv")
    assert (tmp_path / "log.csv").read_text() == "x,y\n"
