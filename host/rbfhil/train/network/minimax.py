"""Lowering a network's largest error, where least squares lowers only their sum.

Each round weighs the points by how far the last one missed them (Lawson, 1961).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.train.network.refine import refine
from rbfhil.train.network.ridge import RidgeFit, StandardNetwork

_STEPS = (3,) * 8 + (0,) * 16  # Of moving the centers, in each round. Weights alone cost little.
_LEAST_WEIGHT = 0.01  # Of its first. A point that drops out altogether soon becomes the worst.


def misses(network: StandardNetwork, inputs: Floats, targets: Floats, leeway: Floats) -> Floats:
    """For each point, its worst output's error as a share of the leeway."""
    return np.asarray((np.abs(network.predict(inputs) - targets) / leeway).max(axis=1))


def leveled(fit: RidgeFit, leeway: Floats) -> Iterator[RidgeFit]:
    """Fits of the same size, whose errors are ever more evenly a share of `leeway`."""
    dataset, emphasis = fit.dataset, np.ones(len(fit.dataset))
    for steps in _STEPS:
        emphasis *= misses(fit.net, dataset.inputs, dataset.targets, leeway) + 1e-30
        emphasis = np.maximum(emphasis / emphasis.mean(), _LEAST_WEIGHT)
        weighed = replace(dataset, sample_weight=dataset.sample_weight * emphasis)
        fit = refine(RidgeFit.of(weighed, fit.geometry, fit.prior), steps)[0]
        yield fit
