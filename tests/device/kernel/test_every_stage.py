"""Every kind of stage, from a log to the device. A new kind needs no change here."""

import numpy as np
import onnxruntime
import pytest

from rbfhil.api import InputError, export, load_model, open_device, save_model, train, verify
from rbfhil.cost import cost_of
from rbfhil.cost.calls import kernel_call
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.model.stages import KINDS, Chain
from support.processes import run

ROWS, PERIOD = 400, 0.25
SELF_TEST = '#include "model.h"\nint main(void) { return !model_self_test(); }\n'


def log_behind(chain):
    """An input that wanders from 1 to 20, and a target that bends with the chain's result."""
    rows = np.arange(ROWS)
    x = 10.5 + 9.5 * np.sin(rows / 9 + 2 * np.sin(rows / 31))
    seen = chain.apply(x, rows == 0, x.min(), x.max())
    along = (seen - seen.min()) / np.ptp(seen)
    return {"seconds": PERIOD * rows, "x": x, "y": along + along**2}


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_is_trained_priced_exported_and_verified(tmp_path, kind, arithmetic):
    chain = Chain.parse(KINDS[kind].examples[0].format("x"))
    log, rises = log_behind(chain), KINDS[kind].trend == "rising"
    inputs, targets = log["x"][:, None], log["y"][:, None]

    options = {"arithmetic": arithmetic, "monotonic": ["x"] if rises else False}
    save_model(train(log, "y", inputs=[str(chain)], **options), tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    outputs = model.predict(inputs).outputs
    assert [feature.chain for feature in model.features] == [chain]
    assert model.sample_period == (PERIOD if chain.needs_sample_period else None)
    assert np.abs(outputs - targets).max() < 0.02
    if rises:
        assert "x" in model.training["monotonic"]["y"]
        assert (np.diff(model.predict(np.linspace(2, 19, 50), starts=True).outputs.T) > 0).all()

    network = compile_model(model)
    benched = {core: kernel_call(network, core).worst_cycles() for core in CORES}
    assert cost_of(network, None, "m0plus").cycles == benched["m0plus"]
    for core, cycles in benched.items():
        assert cycles <= worst_cycles(model, core) <= 1.12 * cycles, "run ./run bench budget prices"

    export(model, tmp_path / "c")
    (tmp_path / "c" / "main.c").write_text(SELF_TEST)
    run("cc", "-std=c99", *(tmp_path / "c").glob("*.c"), "-o", tmp_path / "self_test")
    run(tmp_path / "self_test")

    if chain.keeps_state:
        with pytest.raises(InputError, match="keeps state"):
            export(model, tmp_path / "model.onnx", format="onnx")
    else:
        export(model, tmp_path / "model.onnx", format="onnx")
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        (from_onnx,) = session.run(None, {"inputs": inputs.astype(np.float32)})
        assert from_onnx == pytest.approx(outputs, abs=2e-3)

    with open_device(qemu="native") as device:
        verdict = verify(model, device, inputs, targets, tolerance=0.02, soak=200)
    assert verdict.passed, verdict
