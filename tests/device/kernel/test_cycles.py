"""Estimated cycles of the compiled kernel. They repeat exactly for one compiler."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from rbfhil import cost
from rbfhil.conformance.models import random_model, ranges, with_end_slopes, with_map
from rbfhil.cost.calls import estimate, exported_call, kernel_call
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.exact.network import Learning
from rbfhil.export.table_cycles import exported_cycles
from rbfhil.model import formula
from rbfhil.model.model import Input, Output
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.model.stages import Chain
from support.kernel_cases import MODELS, edge_samples, make_model
from support.table_shapes import drawn_table, export_cost, telling_samples, typical_tables

STALE = "the kernel's cost has changed: run ./run bench budget prices"


def wide(inputs, centers, outputs=1, **changes):
    """No center is ever far, so none is skipped."""
    model = make_model(inputs, centers, outputs, **changes)
    return replace(model, sigmas=np.full(centers, 0.4 * np.sqrt(inputs)))


def staged(*texts, **changes):
    raw, chains = [Input(name, 0.0, 1.0, 1.0, 20.0) for name in "ab"], list(map(Chain.parse, texts))
    ranges = (chain.bounds(1.0, 20.0)[-1] for chain in chains)
    seen = tuple(
        Input(text, (low + high) / 2, 1 / (high - low), low, high)
        for text, (low, high) in zip(texts, ranges, strict=True)
    )
    return replace(wide(len(texts), 6, linear=True), inputs=seen, **changes).with_stages(
        raw, chains
    )


# None of these shapes is among those that the prices were fitted to.
PRICED = [
    wide(5, 11, linear=True),
    wide(3, 22, 4),
    wide(13, 0, linear=True),
    staged("log(a)", "lowpass(log(a),9)", "diff(b)", "delay(b,7)", "b"),
    staged("sin(a,5)", "cos(a,5)", "b", outputs=(Output("y", period=6.0),)),
    replace(wide(6, 9), projection=np.eye(2, 6) + 0.1, centers=wide(2, 9).centers),
]
RANGED = [
    ranges()[name]
    for name in ("oblique map and end slopes", "several maps", "chained range", "logarithmic")
]


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("core", CORES)
def test_the_trainers_figure_is_just_above_the_bound_and_that_above_every_run(core, arithmetic):
    temporal = [MODELS["temporal"]] if arithmetic == "float32" else []
    for model in PRICED + RANGED + temporal:
        network = compile_model(model, arithmetic)
        call = kernel_call(network, core)
        bound = call.worst_cycles()
        assert bound <= worst_cycles(model, core, arithmetic) <= 1.12 * bound, STALE
        samples = np.vstack([edge_samples(network, 12)[0], cost.samples_for(network)[0][:3]])
        dearest = max(call.run(sample).cycles for sample in samples)
        assert dearest <= bound
        if model.version == 1 and (arithmetic == "fixed" or core == "m4f"):
            assert bound <= 1.4 * dearest


@pytest.mark.parametrize("core", CORES)
def test_so_is_a_tables_and_that_of_its_export(core):
    for seed in range(5000, 5012):  # The prices were fitted to other seeds.
        network = compile_model(table := drawn_table(seed))
        for call, price, excess in (
            (kernel_call(network, core), worst_cycles(table, core), 1.25),
            (exported_call(network, core), exported_cycles(table, core), 1.8),
        ):
            bound = call.worst_cycles()
            assert bound <= price <= excess * bound, STALE
            assert max(call.run(sample).cycles for sample in telling_samples(network)) <= bound


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize(("inputs", "name"), [(1, "even"), (2, "two inputs")])
def test_a_table_costs_the_kernel_no_more_than_a_straight_line(core, inputs, name):
    line = compile_model(random_model(inputs, 0, linear=True), "fixed")
    table = compile_model(typical_tables()[name])
    assert kernel_call(table, core).worst_cycles() <= kernel_call(line, core).worst_cycles()


@pytest.mark.parametrize("name", typical_tables())
def test_a_tables_export_is_exact_and_takes_few_instructions(name):
    table = typical_tables()[name]
    most = 110 if len(table.inputs) > 1 else 60 if name == "encoder" else 45
    assert export_cost(table, "m0plus").instructions <= most
    assert export_cost(table, "m4f").instructions <= most


def test_65_entries_of_16_bits_take_at_most_600_bytes_with_the_self_test():
    assert export_cost(typical_tables()["even"], "m0plus").with_self_test <= 600


@pytest.mark.parametrize(("core", "arithmetic"), [("m0plus", "fixed"), ("m4f", "float32")])
def test_learning_has_a_bound_behind_stages_and_around_a_circle(core, arithmetic):
    for model in PRICED[3:]:
        network = compile_model(model, arithmetic)
        inputs, targets = (words[:4] for words in cost.samples_for(network))
        cycles = estimate(kernel_call(network, core, "nlms"), network, inputs, targets)
        assert cycles.mean <= cycles.worst <= 2 * cycles.mean


@pytest.mark.parametrize("core", ["m0plus", "m3"])
def test_the_bound_covers_subnormals_in_software(core):
    model = make_model(2, 0, linear=True)
    tiny = [Input(item.name, 0.0, 1e-3, -1.0, 1.0) for item in model.inputs]
    network = compile_model(replace(model, inputs=tuple(tiny), linear=np.full((1, 2), 1.5e-45)))
    call = kernel_call(network, core)
    usual, subnormal = (call.run(np.full(2, x, np.float32)).cycles for x in (0.3, 4e-42))
    assert usual < subnormal <= call.worst_cycles()


@pytest.mark.parametrize("arithmetic", ["float32", "fixed"])
@pytest.mark.parametrize("core", ["m0plus", "m3", "m4f"])
def test_every_length_of_the_last_block_predicts_and_learns_exactly(core, arithmetic):
    for centers in range(1, 10):
        model = make_model(1 + centers % 3, centers, 1 + centers % 2, linear=centers > 6)
        network = compile_model(model, arithmetic)
        call, (inputs, targets) = kernel_call(network, core, "lms"), edge_samples(network, 16)
        bound = call.worst_cycles()
        expected = network.learn(network.learner(Learning("lms")), inputs, targets).outputs
        for sample, target, outputs in zip(inputs, targets, expected, strict=True):
            assert call.run(sample, target).cycles <= bound
            assert call.machine.read(call.outputs, outputs.nbytes) == outputs.tobytes()


@pytest.mark.parametrize(
    ("core", "arithmetic", "shape", "most_instructions"),
    [
        ("m4f", "float32", (1, 3), 130),
        ("m4f", "float32", (2, 3), 160),
        ("m4f", "float32", (13, 0), 230),
        ("m4f", "float32", (2, 6, 2), 300),
        ("m4f", "float32", (3, 20), 800),
        ("m0plus", "fixed", (1, 3), 280),
        ("m0plus", "fixed", (2, 9), 800),
        ("m3", "fixed", (2, 5, 2), 330),
    ],
)
def test_an_export_is_exact_and_cheaper(core, arithmetic, shape, most_instructions):
    network = compile_model(wide(*shape, linear=True), arithmetic)
    call, inputs = exported_call(network, core), edge_samples(network, 60)[0]
    expected = copy(network).predict(inputs)
    for sample, outputs, status in zip(inputs, expected.outputs, expected.status, strict=True):
        assert call.run(sample).result == status
        assert call.machine.read(call.outputs, outputs.nbytes) == outputs.tobytes()
    cycles = estimate(call, network, cost.samples_for(network)[0][:5])
    assert cycles.instructions <= most_instructions
    assert cycles.worst < kernel_call(network, core).worst_cycles()


@pytest.mark.parametrize(
    ("core", "arithmetic"), [("m0", "fixed"), ("m3", "fixed"), ("m4f", "float32")]
)
def test_an_export_is_exact_in_holes_and_past_the_ends(core, arithmetic):
    for name in ("end slopes", "oblique map and end slopes", "several maps"):
        network = compile_model(ranges()[name], arithmetic)
        call, inputs = exported_call(network, core), edge_samples(network, 120)[0]
        expected = network.predict(inputs)
        for sample, outputs, status in zip(inputs, expected.outputs, expected.status, strict=True):
            assert call.run(sample).result == status
            assert call.machine.read(call.outputs, outputs.nbytes) == outputs.tobytes()


@pytest.mark.parametrize("make_call", [kernel_call, exported_call])
@pytest.mark.parametrize("width", [1, 0.06])
def test_the_m0_looks_up_a_map_of_two_inputs_in_30_instructions(make_call, width):
    plain = wide(2, 5, linear=True)
    (each,) = with_map(plain, oblique=True).region
    middle, half = (
        (each.across.high + each.across.low) / 2,
        (each.across.high - each.across.low) / 2,
    )
    band = MapAxis(each.across.weights, middle - width * half, middle + width * half)
    network = compile_model(
        replace(plain, region=(RegionMap(band, each.down, each.cells),)), "fixed"
    )
    having, lacking = make_call(network, "m0"), make_call(compile_model(plain, "fixed"), "m0")
    inputs = network.encode_inputs(formula.spread_inputs(plain, 400))
    runs = [(having.run(x), lacking.run(x)) for x in inputs]
    assert [run.result for run, _ in runs] == network.predict(inputs).status.tolist()
    assert max(run.instructions - other.instructions for run, other in runs) <= 30


def test_an_export_links_only_what_its_model_has():
    def linked(model):
        return exported_call(compile_model(model, "fixed"), "m0").machine.program.symbols.keys()

    slopes, maps = "rbf_add_end_slopes_fixed", "rbf_covers_fixed"
    assert not linked(wide(2, 5)) & {slopes, maps}
    assert linked(with_end_slopes(wide(2, 5))) & {slopes, maps} == {slopes}
    others = {"rbf_wave_stage_fixed", "rbf_exponential_fixed", "rbf_backlash_stage_fixed"}
    assert not linked(staged("log(a)")) & others


# CMSIS-DSP's estimated cycles at 4x32, and the gain over them that the kernel must keep.
@pytest.mark.parametrize(
    ("core", "arithmetic", "cmsis", "gain"),
    [("m0plus", "fixed", 162_400, 62), ("m3", "fixed", 68_650, 33), ("m4f", "float32", 6_840, 4.5)],
)
def test_the_gain_and_that_padding_costs_less_than_centers(core, arithmetic, cmsis, gain):
    def mean(*shape):
        network = compile_model(wide(*shape), arithmetic)
        return estimate(kernel_call(network, core), network, cost.samples_for(network)[0][:5]).mean

    assert mean(4, 32) <= cmsis / gain
    assert mean(1, 1) < mean(1, 4) < mean(1, 8)
