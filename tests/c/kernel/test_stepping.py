"""rbf_any_step and rbf_any_update beside the reference, down to the scratch and the history."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest

from rbfhil.boards import project_root
from rbfhil.conformance.models import random_model, signal_paths
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Learning, Status
from support.kernel_cases import MODELS, TABLES, drifted_samples, edge_samples, rules_of
from support.processes import run

LIBRARY = project_root() / "firmware" / "lib" / "rbf"
PATHS = signal_paths()
BAD_MODEL = 4
BOTH = pytest.mark.parametrize("arithmetic", ["float32", "fixed"])


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "kernel.so"
    run("cc", "-shared", "-fPIC", f"-I{LIBRARY / 'include'}", *LIBRARY.glob("src/*.c"), "-o", path)
    return ctypes.CDLL(str(path))


class CLearner(ctypes.Structure):
    _fields_ = (("rule", ctypes.c_int), ("rate", ctypes.c_uint32), ("state", ctypes.c_void_p))


class Kernel:
    def __init__(self, library, network, learner=None):
        self.c, self.model = library, np.zeros(32, np.uint64)
        self.image, self.parameters = network.image, network.parameters.copy()
        self.work = np.zeros(network.work_words, np.uint32)
        self.history = np.zeros(network.history_words, np.uint32)
        self.outputs = np.zeros(network.layout.outputs, np.uint32)
        assert self.call("any_open", self.image, ctypes.c_size_t(len(self.image))) == Status.OK
        self.call("make_learnable", self.parameters)
        if learner:
            self.state = learner.state.copy()
            self.learner = CLearner(learner.number, learner.rate, self.state.ctypes.data)

    def call(self, name, *arguments):
        pointers = (getattr(each, "ctypes", each) for each in (self.model, *arguments))
        return getattr(self.c, f"rbf_{name}")(*pointers)

    def step(self, sample, targets=None, start=False):
        if start and len(self.history):
            self.c.rbf_restart(self.history.ctypes)
        status = self.call("any_step", self.history, sample.copy(), self.outputs, self.work)
        if targets is not None:
            learner = ctypes.byref(self.learner)
            refused = self.call("any_update", learner, self.outputs, targets.copy(), self.work)
            assert refused or status != Status.BAD_SAMPLE
            status = Status.UPDATE_REFUSED if refused and status != Status.BAD_SAMPLE else status
        return [*self.outputs.tolist(), status]


def rows_of(results):
    return np.column_stack([results.outputs, results.status]).tolist()


def assert_learns_alike(library, model, learning, samples=edge_samples):
    network = compile_model(model)
    learner = network.learner(learning)
    kernel = Kernel(library, network, learner)
    inputs, targets = samples(network, 240)
    starts = np.random.default_rng(0).random(len(inputs)) < 0.05
    for rows in np.array_split(np.arange(len(inputs)), 50):
        found = [kernel.step(inputs[row], targets[row], starts[row]) for row in rows]
        assert found == rows_of(network.learn(learner, inputs[rows], targets[rows], starts[rows]))
        assert kernel.history.tolist() == network.history.tolist()
    assert kernel.parameters.tolist() == network.parameters.tolist()
    assert kernel.state.tolist() == learner.state.tolist()
    assert kernel.parameters.tolist() != compile_model(model).parameters.tolist()


@BOTH
@pytest.mark.parametrize("name", PATHS)
def test_every_signal_path_learns_the_references_bits(library, name, arithmetic):
    model = replace(PATHS[name], arithmetic=arithmetic)
    for rule in rules_of(model)[1::2]:
        assert_learns_alike(library, model, Learning(rule))


@BOTH
@pytest.mark.parametrize("name", PATHS)
def test_the_scratch_is_the_trace(library, name, arithmetic):
    network = compile_model(PATHS[name], arithmetic)
    kernel = Kernel(library, network)
    for sample in edge_samples(network, 40)[0]:
        expected = network.parts_of_trace(network.trace(sample))
        assert kernel.step(sample) == rows_of(network.predict(sample[None]))[0]
        for part, words in network.parts_of_trace(kernel.work).items():
            assert words.tolist() == expected[part].tolist(), part


@pytest.mark.parametrize(
    "settings",
    [
        {"leak": 0.01},
        {"dead_zone": 0.15},
        {"largest_correction": 0.1},
        {"leak": 1e-4, "dead_zone": [0, 0.1, 0.2], "largest_correction": [1, 0.05, 0.3]},
    ],
)
@BOTH
@pytest.mark.parametrize("model", [MODELS["2x7x3"], PATHS["periodic"]], ids=["plain", "periodic"])
def test_a_guard_keeps_the_references_bits(library, model, arithmetic, settings):
    model = replace(model, arithmetic=arithmetic)
    for rule in rules_of(model):
        assert_learns_alike(library, model, Learning(rule, **settings))


@pytest.mark.parametrize("name", TABLES)
def test_so_does_a_table_even_where_its_entries_saturate(library, name):
    guarded = Learning("nlms", 1.9, leak=0.01, dead_zone=0.02, largest_correction=3)
    for learning in Learning("lms", 1.9), Learning("nlms", 1.9), Learning("offset"), guarded:
        assert_learns_alike(library, TABLES[name], learning)
    network = compile_model(TABLES[name])
    outputs = network.predict(edge_samples(network, 240)[0]).outputs
    assert (outputs == 2**31 - 1).any() == ("extreme" in name)


@pytest.mark.parametrize("name", ["tiny", "subnormal"])
def test_and_does_with_weights_near_zero(library, name):
    assert_learns_alike(library, MODELS[name], Learning(leak=0.3), drifted_samples)


@BOTH
def test_a_time_series_starts_as_if_its_first_sample_had_always_been_there(library, arithmetic):
    network = compile_model(random_model(2, 5, lags=3), arithmetic)
    kernel, samples = Kernel(library, network), drifted_samples(network, 4)[0][:, :2]
    windows = np.array([samples[[row, max(row - 1, 0), max(row - 2, 0)]] for row in range(4)])
    expected = rows_of(network.predict(windows.reshape(4, 6)))
    assert [kernel.step(sample) for sample in samples] == expected
    if arithmetic == "float32":
        before = kernel.history.tolist()
        assert kernel.step(network.encode_inputs(np.array([1, np.nan]))) == [0, Status.BAD_SAMPLE]
        assert kernel.history.tolist() == before
    assert kernel.step(samples[0], start=True) == expected[0]


def test_a_history_outlives_new_weights_and_not_new_stages(library):
    model = PATHS["lowpass"]
    samples = drifted_samples(compile_model(model), 2)[0]
    old = Kernel(library, compile_model(model))
    old.step(samples[0])
    for other, kept in (replace(model, bias=model.bias + 1), True), (PATHS["diff"], False):
        new, fresh = (Kernel(library, compile_model(other)) for _ in range(2))
        new.history[:] = old.history[: len(new.history)]
        assert (new.step(samples[1]) != fresh.step(samples[1])) == kept


def test_calls_that_would_go_wrong_refuse_the_model(library):
    filtered, periodic = (Kernel(library, compile_model(PATHS[n])) for n in ("diff", "periodic"))
    sample = np.ones(2, np.float32)
    assert filtered.call("predict", sample, filtered.outputs, filtered.work) == BAD_MODEL
    assert periodic.call("predict", sample, periodic.outputs, periodic.work) == Status.OK
    outputs = periodic.outputs
    assert periodic.call("lms", ctypes.c_float(0.1), outputs, outputs, periodic.work) == BAD_MODEL
    for call in "open", "open_path_fixed":
        assert (
            filtered.call(call, filtered.image, ctypes.c_size_t(len(filtered.image))) == BAD_MODEL
        )
