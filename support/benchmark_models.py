"""The benchmark's model, and the cores that it runs on."""

from dataclasses import replace

import msgspec
import numpy as np

from rbfhil.conformance.models import logarithmic, random_model, staged_model, with_end_slopes
from rbfhil.model.model import Arithmetic, Input, Model, Output
from rbfhil.model.stages import Chain

CORES = {
    "M0": "microbit",
    "M3": "mps2_an385",
    "M4F": "mps2_an386",
    "M7": "mps2_an500",
    "M33": "mps2_an505",
    "M55": "mps3_an547",
}
ARITHMETICS: tuple[Arithmetic, ...] = ("float32", "fixed")
SHAPES = ((1, 8), (4, 32), (8, 32), (16, 64))


def benchmark_model(inputs: int = 4, centers: int = 32) -> Model:
    """Inputs and centers uniform in 0..1, with one width, as CMSIS-DSP needs."""
    rng = np.random.default_rng(0)
    return Model(
        inputs=tuple(Input(f"x{index}", 0.0, 1.0, 0.0, 1.0) for index in range(inputs)),
        outputs=(Output("y"),),
        centers=rng.uniform(0, 1, (centers, inputs)),
        sigmas=np.full(centers, 0.4),
        weights=rng.uniform(-1, 1, (1, centers)),
        bias=np.zeros(1),
    )


def encoder_model(harmonics: int, centers: int, counts: int = 4096) -> Model:
    """From counts to degrees. As in a trained one, the centers see only the first harmonic."""
    chains = [
        Chain.parse(f"{wave}(counts,{counts / order!r})")
        for order in range(1, harmonics + 1)
        for wave in ("sin", "cos")
    ]
    waves = tuple(Input(str(chain), 0.0, 1.0, -1.0, 1.0) for chain in chains)
    network = replace(random_model(len(chains), centers, linear=True), inputs=waves)
    if centers and harmonics > 1:
        seen = random_model(2, centers)
        network = replace(
            network, projection=np.eye(2, len(chains)), centers=seen.centers, sigmas=seen.sigmas
        )
    angle = Input("counts", 0.0, 1.0, 0.0, counts, whole=True, period=counts)
    degrees = msgspec.structs.replace(network.outputs[0], period=360.0, follows="counts")
    return replace(network.with_stages([angle], chains), outputs=(degrees,))


def small_staged_models() -> dict[str, Model]:
    """The signal paths that small sensors usually have."""
    return {
        "Thermistor: a logarithm, 3 centers": staged_model("log(ohms)", 3),
        "Encoder: 1 harmonic": encoder_model(1, 0),
        "Encoder: 4 harmonics": encoder_model(4, 0),
        "Encoder: 4 harmonics, 4 centers": encoder_model(4, 4),
        "Encoder: 8 harmonics, 3,600 counts": encoder_model(8, 0, 3600),
        "A logarithmic output, 3 centers": with_end_slopes(
            logarithmic(random_model(1, 3, linear=True))
        ),
        "A low-pass, 3 centers": replace(staged_model("volts,lowpass(volts,20)", 3), warm_up=60),
    }
