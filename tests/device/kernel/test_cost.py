"""Guards against regressions. The instruction counts repeat exactly for one compiler."""

import pytest

from rbfhil import cost
from rbfhil.conformance.models import tables
from rbfhil.connect import open_device
from rbfhil.cost.calls import estimate, kernel_call
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from support.benchmark_models import CORES, benchmark_model
from support.kernel_cases import make_model

# CMSIS-DSP's instructions at 4x32, and the gain over them that the kernel must keep.
GOALS = [
    ("M0", "fixed", 125_813, 50),
    ("M3", "fixed", 59_814, 40),
    ("M4F", "float32", 3_452, 3),
    ("M7", "float32", 2_234, 2),
    ("M55", "float32", 1_172, 2.5),
    ("M3", "float32", 59_814, 2),
    ("M55", "fixed", 1_172, 1.7),
]


@pytest.mark.parametrize(("core", "arithmetic", "cmsis", "gain"), GOALS)
def test_the_cost_of_a_prediction_and_of_its_update(core, arithmetic, cmsis, gain):
    network = compile_model(benchmark_model(), arithmetic)
    with open_device(qemu=CORES[core]) as device:
        alone, learning = cost.measure(network, device), cost.measure(network, device, "lms")
    assert alone.mean <= cmsis / gain
    assert learning.mean <= 1.3 * alone.mean
    assert network.image.nbytes + 4 * network.work_words + learning.stack_bytes <= 1200


def test_a_device_gives_the_cost_and_counts_what_the_estimate_traces():
    model = benchmark_model(1, 8)
    with open_device(qemu=CORES["M3"]) as device:
        small, grown = (device.cost(each, "fixed") for each in (model, benchmark_model(1, 9)))
    assert small.estimates.core == "m3"
    assert small.predict.mean < small.cycles < grown.cycles
    # QEMU and the estimate's emulator run two builds, through wrappers that differ a little.
    assert small.estimates.predict.instructions == pytest.approx(small.predict.mean, abs=3)
    with open_device(qemu=CORES["M7"]) as device, pytest.raises(InputError, match="m0plus"):
        _ = device.cost(model).cycles


@pytest.mark.parametrize(
    ("core", "arithmetic", "most"),
    [("m0", "fixed", 1.3), ("m3", "fixed", 1.32), ("m4f", "float32", 1.3)],
)
def test_the_update_of_a_small_model_adds_little(core, arithmetic, most):
    network = compile_model(benchmark_model(1, 8), arithmetic)
    alone, learning = (
        estimate(kernel_call(network, core, rule), network, *cost.samples_for(network))
        for rule in (None, "lms")
    )
    assert learning.instructions <= most * alone.instructions


@pytest.mark.parametrize(("core", "arithmetic"), [("M0", "fixed"), ("M4F", "float32")])
def test_predicting_and_learning_take_at_most_3_kb_of_flash(core, arithmetic):
    model = compile_model(benchmark_model(), arithmetic).model
    assert 1000 < cost.kernel_flash_bytes(CORES[core], model) <= 3072


@pytest.mark.parametrize(("arithmetic", "share"), [("float32", 0.5), ("fixed", 0.85)])
def test_far_centers_are_skipped_without_an_fpu(arithmetic, share):
    widths = make_model().sigmas
    with open_device(qemu=CORES["M3"]) as device:
        narrow, wide = (
            cost.measure(compile_model(make_model(sigmas=sigmas), arithmetic), device).mean
            for sigmas in (widths * 0 + 0.06, widths + 0.5)
        )
    assert narrow < share * wide


def test_a_table_costs_less_as_its_own_c_than_in_the_kernel():
    table = tables()["even"]
    with open_device(qemu=CORES["M0"]) as device:
        found = device.cost(table)
    assert found.estimates.exported.worst < found.predict.mean < found.cycles
    assert found.estimates.exported_flash_bytes < 1000 < cost.kernel_flash_bytes(CORES["M0"], table)
