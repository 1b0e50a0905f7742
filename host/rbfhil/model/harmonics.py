"""A model's harmonics: waves of a periodic input, at a whole number of cycles to a turn."""

from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model.model import Model


@dataclass(frozen=True, eq=False)
class ModelHarmonic:
    input: str
    order: int
    """Its cycles to a turn."""
    features: list[int]
    """Its sine, its cosine, or both."""
    amplitudes: Floats
    """For each output, of what the linear term makes of it."""
    is_hidden: bool
    """Whether the linear term alone sees it."""


def harmonics_of(model: Model) -> list[ModelHarmonic]:
    """From the second up, in the order of the features."""
    features: dict[tuple[str, int], list[int]] = {}
    for index, (feature, order) in enumerate(zip(model.features, model.orders, strict=True)):
        if order > 1:
            features.setdefault((feature.input, order), []).append(index)
    scales = np.array([feature.scale for feature in model.features])
    linear = np.zeros((len(model.outputs), len(scales))) if model.linear is None else model.linear
    seen = np.ones((1, len(scales))) if model.projection is None else model.projection
    return [
        ModelHarmonic(
            *key, own, np.linalg.norm((linear * scales)[:, own], axis=1), not seen[:, own].any()
        )
        for key, own in features.items()
    ]


def harmonic_waves(model: Model, inputs: Floats, output: int) -> Floats:
    """For rows of raw inputs, each harmonic's sine and cosine at its amplitude in this output."""
    waves = [inputs[:, :0]]
    for each in harmonics_of(model):
        column = model.column(each.input)
        angles = 2 * np.pi * each.order * inputs[:, [column]] / (model.inputs[column].period or 1)
        waves += [each.amplitudes[output] * wave(angles) for wave in (np.sin, np.cos)]
    return np.hstack(waves)


def highest_order(model: Model) -> int:
    """The cycles to a turn of its finest wave, and 0 if it has no periodic input."""
    return max(model.orders, default=0)
