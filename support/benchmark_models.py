"""The benchmark's model, and the cores that it runs on."""

import numpy as np

from rbfhil.model.model import Arithmetic, Input, Model, Output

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
