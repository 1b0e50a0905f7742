"""Two sensors that engineers correct with a lookup table, each with its truth."""

import numpy as np

from rbfhil.arrays import Floats

ENCODER_COUNTS = 2**14


def thermistor_celsius(counts: Floats) -> Floats:
    """10 kilohms with a beta of 3,950, below 10 kilohms, on a 12-bit converter."""
    return 1 / (1 / 298.15 + np.log(counts / (4096 - counts)) / 3950) - 273.15


def thermistor_log() -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Every fourth count from -40 to 125 degrees."""
    counts = np.r_[142:3996:4, 3996].astype(float)
    return {"counts": counts}, {"celsius": thermistor_celsius(counts)}


def encoder_degrees(counts: Floats) -> Floats:
    """A magnet that is off center, and tilted."""
    turns = 2 * np.pi * counts / ENCODER_COUNTS
    error = 0.8 * np.sin(turns + 0.6) + 0.3 * np.sin(2 * turns - 1.1) + 0.05 * np.sin(4 * turns)
    return (np.degrees(turns) + 17 + error) % 360


def encoder_log(seed: int) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Against a reference with 0.002 degrees of noise."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(ENCODER_COUNTS, size=900).astype(float)
    degrees = (encoder_degrees(counts) + rng.normal(0, 0.002, len(counts))) % 360
    return {"counts": counts}, {"degrees": degrees}
