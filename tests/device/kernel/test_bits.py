"""Each core's own loops against the reference, on the hardest models and samples."""

import pytest

from rbfhil import boards
from rbfhil.connect import open_device
from rbfhil.exact.compiler import compile_model
from rbfhil.protocol.messages import Region
from support.benchmark_models import CORES, benchmark_model
from support.kernel_cases import MODELS, edge_samples
from support.kernel_checks import BUILDS, differences_on, error_growth_in_a_dwell


@pytest.fixture(scope="module")
def native():
    with open_device(qemu="native") as device:
        yield device


def test_every_model_and_rule_in_portable_c(native):
    assert differences_on(native, samples=200) == []


@pytest.mark.parametrize("board", CORES.values())
def test_every_core(board):
    with open_device(qemu=board) as device:
        assert differences_on(device, every_rule=False) == []


# The benchmark runs the whole matrix. These cover each build, and each kind of loop twice.
@pytest.mark.parametrize(
    ("core", "build"),
    [
        ("M0", "-O3 -flto"),
        ("M0", "clang -O0"),
        ("M4F", "-O0"),
        ("M7", "clang -O3 -ffp-contract=fast"),
        ("M33", "-std=gnu11 -ffp-contract=fast"),
        ("M55", "-O0"),
        ("M55", "clang -O3 -ffp-contract=fast"),
        ("M3", "-Os"),
    ],
)
def test_other_people_s_flags(core, build):
    firmware = boards.build(CORES[core], **BUILDS[build])
    with open_device(qemu=CORES[core], firmware=firmware) as device:
        assert differences_on(device, samples=24, every_rule=False) == []


@pytest.mark.parametrize("name", ["2x7x3", "2x7x3 fixed", "temporal", "huge"])
def test_the_scratch_is_the_trace_on_every_path(native, name):
    network = compile_model(MODELS[name])
    native.stage(network)
    for sample in edge_samples(network, 60)[0]:
        native.run(sample[None])
        work = native.read(Region.WORK, network.work_words)
        assert work.tolist() == network.trace(sample).tolist()


@pytest.mark.parametrize("jitter", [0, 0.001])
def test_a_long_dwell_does_not_spoil_what_rls_knows(native, jitter):
    growth = error_growth_in_a_dwell(native, benchmark_model(2, 12), 100_000, jitter, warm=True)
    assert growth <= 0.1
