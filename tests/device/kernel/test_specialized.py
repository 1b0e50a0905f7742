"""An export behind a signal path, as the compiler makes it for its one model."""

import struct
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from rbfhil import cost
from rbfhil.conformance.models import ranges, signal_paths, staged_model, with_end_slopes, with_map
from rbfhil.cost.calls import estimate, exported_call, kernel_call
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Status
from rbfhil.model.stages.kinds import FUNCTION_BITS, Sine
from rbfhil.verify.samples import edge_inputs, ordinary_inputs
from support.benchmark_models import encoder_model, small_staged_models
from support.kernel_cases import FIXED_EDGES, FLOAT_EDGES, NANS

BUILDS = [("m0", "fixed"), ("m3", "fixed"), ("m4f", "float32")]
CONSTANTS_ONLY = ["-DMODEL_CONSTANTS_ONLY"]
STRICT = ["-Wall", "-Wextra", "-Werror"]
BAD_MODEL = 4
SMALL = small_staged_models()


def in_radians(model):
    """A period that fills its word, and a start that is not zero."""
    turn = msgspec.structs.replace(model.outputs[0], period=2 * np.pi, period_start=-np.pi)
    return replace(model, outputs=(turn,))


MODELS = {
    **signal_paths(),
    **{name: model for name, model in ranges().items() if model.has_signal_path},
    "harmonics": SMALL["Encoder: 4 harmonics, 4 centers"],
    "harmonics in radians": in_radians(encoder_model(3, 0, 3600)),
    "a projection ahead of the kernel's loop": with_end_slopes(
        with_map(staged_model("volts,counts,log(ohms)", 14, directions=2))
    ),
    "stages that share their code": staged_model(
        "log(ohms),log(volts),log(log(ohms)),lowpass(volts,2),lowpass(volts,9),lowpass(ohms,50)", 2
    ),
}


def hard_samples(network, count=150):
    """Ordinary ones, the range's edges, then extreme words and any words at all among others."""
    model, rng = network.model, np.random.default_rng(0)
    ordinary = network.encode_inputs(ordinary_inputs(model, count))
    edges = FIXED_EDGES if model.fixed else np.concatenate([FLOAT_EDGES, NANS])
    any_size = rng.integers(2**32, size=64, dtype=np.uint32) >> np.arange(64, dtype=np.uint32) // 2
    wild = np.concatenate([edges, any_size, rng.integers(2**32, size=40, dtype=np.uint32)])
    spoiled = np.resize(ordinary, (len(wild), ordinary.shape[1]))
    spoiled[np.arange(len(wild)), rng.integers(ordinary.shape[1], size=len(wild))] = wild
    return np.vstack([ordinary, network.encode_inputs(edge_inputs(model)), spoiled])


def words_at(call, address, count):
    return np.frombuffer(call.machine.read(address, 4 * count), "<u4").tolist()


@pytest.mark.parametrize(("core", "arithmetic"), BUILDS)
@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_references_bits_within_a_lower_bound(name, core, arithmetic):
    network = compile_model(MODELS[name], arithmetic)
    call, history = exported_call(network, core, STRICT), network.history_words
    bound = call.worst_cycles()
    assert bound < 0.85 * kernel_call(network, core).worst_cycles()
    for row, sample in enumerate(hard_samples(network)):
        if history and row % 37 == 36:
            call.machine.write(call.arguments[1], bytes(4))
            network.history[0] = 0
        expected, run = network.predict(sample[None]), call.run(sample)
        assert run.result == expected.status[0]
        assert words_at(call, call.outputs, network.layout.outputs) == expected.outputs[0].tolist()
        assert words_at(call, call.arguments[1], history) == network.history.tolist()
        assert run.cycles <= bound


@pytest.mark.parametrize(("core", "arithmetic"), BUILDS)
@pytest.mark.parametrize("name", ["warm-up", "backlash", "chained range"])
def test_any_words_in_the_history_do_what_they_do_in_the_general_call(name, core, arithmetic):
    network, rng = compile_model(MODELS[name], arithmetic), np.random.default_rng(0)
    own, general = exported_call(network, core), kernel_call(network, core)
    histories = own.arguments[1], words_at(general, general.arguments[0], 6)[-1]
    samples = network.encode_inputs(ordinary_inputs(network.model, 200))
    network.predict(samples[:1])
    edges = FIXED_EDGES if arithmetic == "fixed" else np.append(FLOAT_EDGES, np.uint32(2**32 - 1))
    for sample in samples:
        words = rng.integers(2**32, size=network.history_words, dtype=np.uint32)
        words = np.where(rng.random(len(words)) < 0.3, rng.choice(edges, len(words)), words)
        words[0], found = network.history[0], []
        for call, history in zip((own, general), histories, strict=True):
            call.machine.write(history, words.tobytes())
            status = call.run(sample).result
            outputs = words_at(call, call.outputs, network.layout.outputs)
            found.append((status, outputs, words_at(call, history, len(words))))
        assert found[0] == found[1]


def test_no_sine_exceeds_one_so_its_range_needs_no_check():
    sine, every_place = Sine(2**25), np.arange(2**23, dtype=np.uint32)
    setting = sine.compile(0, 0)
    for x in np.split(every_place, 64):
        assert sine.run(setting, x, x[:0], x[:0]).max() <= 2**FUNCTION_BITS


@pytest.mark.parametrize("flags", [[], CONSTANTS_ONLY])
def test_it_refuses_to_go_without_a_history_or_with_a_model_that_was_refused(flags):
    network = compile_model(MODELS["warm-up"], "fixed")
    call = exported_call(network, "m0", [*flags, "-Wl,-u,rbf_open"])
    model, _, *arrays = call.arguments
    assert call.run(cost.samples_for(network)[0][0]).result == Status.OUT_OF_RANGE
    assert call.machine.call("model_next", model, 0, *arrays).result == BAD_MODEL
    record = call.machine.program.symbols["model_record"]
    assert call.machine.call("rbf_open", model, record, len(network.image)).result == BAD_MODEL
    assert struct.pack("<I", record) in call.machine.read(model, 64)
    assert call.machine.call("model_next", *call.arguments).result == BAD_MODEL


@pytest.mark.parametrize(
    ("name", "core", "arithmetic", "most_instructions", "most_bytes"),
    [
        ("Thermistor: a logarithm, 3 centers", "m0plus", "fixed", 360, 4200),
        ("Thermistor: a logarithm, 3 centers", "m4f", "float32", 150, 3300),
        ("Encoder: 1 harmonic", "m0plus", "fixed", 260, 3800),
        ("Encoder: 1 harmonic", "m4f", "float32", 145, 3500),
        ("Encoder: 8 harmonics, 3,600 counts", "m0plus", "fixed", 1900, 5100),
        ("A logarithmic output, 3 centers", "m0plus", "fixed", 435, 5900),
        ("A low-pass, 3 centers", "m0plus", "fixed", 480, 5200),
    ],
)
def test_its_cost_and_that_constants_only_drops_the_general_path(
    name, core, arithmetic, most_instructions, most_bytes
):
    network = compile_model(SMALL[name], arithmetic)
    inputs = cost.samples_for(network)[0][:10]
    assert estimate(exported_call(network, core), network, inputs).instructions <= most_instructions
    alone = exported_call(network, core, [*STRICT, *CONSTANTS_ONLY])
    assert estimate(alone, network, inputs).instructions <= most_instructions + 30
    assert alone.machine.program.flash_bytes <= most_bytes
    assert not alone.machine.program.symbols.keys() & {"rbf_step_path", "rbf_network_fixed"}


@pytest.mark.parametrize(
    ("model", "core", "arithmetic"),
    [(encoder_model(9, 0), "m0", "fixed"), (MODELS["log"], "m3", "float32")],
    ids=["too many features", "no FPU"],
)
def test_another_model_keeps_the_general_path_with_constants_only(model, core, arithmetic):
    network = compile_model(model, arithmetic)
    call = exported_call(network, core, [*STRICT, *CONSTANTS_ONLY])
    estimate(call, network, cost.samples_for(network)[0][:2])  # It checks the bits.
    assert "rbf_step_path" in call.machine.program.symbols


@pytest.mark.parametrize("model", [MODELS["log"], ranges()["end slopes"]], ids=["log", "plain"])
def test_a_build_for_debugging_is_no_worse_than_the_general_call(model):
    network = compile_model(model, "fixed")
    sample = cost.samples_for(network)[0][0]
    general = kernel_call(network, "m0").run(sample).instructions
    assert exported_call(network, "m0", ["-Og"]).run(sample).instructions < general + 50
    assert exported_call(network, "m0", ["-Os"]).run(sample).instructions < 0.9 * general
