"""Logs of two to five inputs that cover their box well or badly, with a truth over all of it.

Points are shares of each range. The first is the quantity, and the others are conditions.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats

Rng = np.random.Generator

_SHAPES: list[Callable[[Floats], Floats]] = [
    lambda share: share,
    lambda share: share - 0.1 * share**2,
    lambda share: np.expm1(share) / np.expm1(1),
    lambda share: share + 0.03 * np.sin(6 * share),
    lambda share: np.arcsinh(3 * share - 1) / 2.3,
]
"""Each rises well past both ends, so that every reading in the box has a true value."""
_BISECTIONS = 40


@dataclass(frozen=True, eq=False)
class Law:
    inputs_at: Callable[[Floats], Floats]
    truth: Callable[[Floats], Floats]
    """From inputs."""


def drifting_sensor(width: int, rng: Rng) -> Law:
    """A signal whose zero and gain drift with each condition. The model has to invert it."""
    shape = _SHAPES[rng.integers(len(_SHAPES))]
    sizes = 10 ** rng.uniform(-2, -0.7, (2, width - 1)) / np.sqrt(width - 1)
    (zero, gain), bends = sizes * rng.choice([-1, 1], sizes.shape), rng.uniform(-1, 1, sizes.shape)

    def signal(value: Floats, conditions: Floats) -> Floats:
        centered = conditions - 0.5
        drifted = 1 + (centered + bends[1] * centered**2) @ gain
        return shape(value) * drifted + (centered + bends[0] * np.sin(2 * centered) ** 2 / 4) @ zero

    def truth(inputs: Floats) -> Floats:
        value = np.full(len(inputs), 0.5)
        for step in 0.5 ** np.arange(_BISECTIONS):
            value += step * np.sign(inputs[:, 0] - signal(value, inputs[:, 1:]))
        return value

    return Law(lambda at: np.c_[signal(at[:, 0], at[:, 1:]), at[:, 1:]], truth)


def _surface(width: int, rng: Rng) -> Law:
    """A slope with a few oblique waves and perhaps a product, in which all inputs act together."""
    slopes, waves = rng.normal(0, 0.5, width), rng.normal(0, 2.2 / np.sqrt(width), (width, 3))
    phases, heights = rng.uniform(0, 2 * np.pi, 3), rng.uniform(0.05, 0.25, 3)
    product = rng.choice([0, 1])

    def truth(at: Floats) -> Floats:
        return at @ slopes + np.sin(at @ waves + phases) @ heights + product * at[:, 0] * at[:, 1]

    return Law(lambda at: at, truth)


def one_factor(width: int, rng: Rng) -> tuple[Floats, Floats]:
    """Each design gives the log's points, and further ones where the log is meant to cover."""
    rest = rng.choice([0, 0.3, 0.5], width)
    steps, repeats = [(7, 5), (25, 1), (60, 1)][rng.integers(3)]

    def arms(along: Floats) -> Floats:
        return np.vstack([np.where(axis, along[:, None], rest) for axis in np.eye(width)])

    return arms(np.linspace(0, 1, steps).repeat(repeats)), arms(rng.random(200))


def l_shape(width: int, rng: Rng) -> tuple[Floats, Floats]:
    points, thickness = rng.random((6000, width)), rng.uniform(0.1, 0.45)
    points = points[points[:, :2].min(axis=1) < thickness]
    return points[: rng.choice([50, 100]) * width], points[-500:]


def together(width: int, rng: Rng) -> tuple[Floats, Floats]:
    """The last condition follows the quantity, or the mean of it and another condition."""
    points, spread = rng.random((1000, width)), 10 ** rng.uniform(-2.3, -1)
    lead = points[:, : 1 + (width > 2 and rng.random() < 0.5)].mean(axis=1)
    points[:, -1] = lead ** rng.uniform(0.7, 1.5) + spread * rng.normal(0, 1, len(points))
    return points[: rng.choice([40, 80]) * width], points[-500:]


def grid(width: int, rng: Rng) -> tuple[Floats, Floats]:
    levels = [
        rng.integers(5, 10) if width < 5 else 4,
        *rng.integers(3, max(8 - width, 4), width - 1),
    ]
    points = np.stack(np.meshgrid(*(np.linspace(0, 1, each) for each in levels)), -1)
    repeats = rng.choice([1, 3]) if width < 4 else 1
    return points.reshape(-1, width).repeat(repeats, axis=0), rng.random((500, width))


def random_rows(width: int, rng: Rng) -> tuple[Floats, Floats]:
    return rng.random((rng.choice([30, 80]) * width, width)), rng.random((500, width))


@dataclass(frozen=True, eq=False)
class DesignedLog:
    kind: str
    inputs: Floats
    targets: Floats
    good: np.ndarray
    """The rows that are no glitches."""
    new_inputs: Floats
    truth: Callable[[Floats], Floats]


_DESIGNS = {
    "one factor at a time": one_factor,
    "L shape": l_shape,
    "moving together": together,
    "grid": grid,
    "random rows": random_rows,
    "glitches": random_rows,
    "burst": random_rows,
}
KINDS = tuple(_DESIGNS)


def designed_log(seed: int, draw: int) -> DesignedLog:
    """The kinds take turns. Half of the logs have two inputs."""
    rng, kind = np.random.default_rng([seed, draw]), KINDS[draw % len(KINDS)]
    width = (2, 3, 2, 4, 2, 5)[draw // len(KINDS) % 6]
    law = (drifting_sensor if rng.random() < 0.65 else _surface)(width, rng)
    points, further = (law.inputs_at(each) for each in _DESIGNS[kind](width, rng))
    noise = 10 ** rng.uniform(-3.7, -2.3)
    targets = law.truth(points) + rng.normal(0, noise, len(points))
    inputs = points + rng.choice([0, noise / 2]) * rng.normal(0, 1, points.shape)
    good = np.ones(len(points), bool)
    if kind in ("glitches", "burst"):
        rows = rng.choice(len(points), rng.integers(1, 4), replace=False)
        if kind == "burst":
            rows = rng.integers(len(points) - 8) + np.arange(max(len(points) // 40, 3))[:8]
        column = [targets, *inputs.T][rng.integers(width + 1)]
        column[rows], good[rows] = rng.choice([-1.5, 2.5, 6]), False

    offsets, spans = rng.uniform(-50, 200, width), 10 ** rng.uniform(1, 3.5, width)
    return DesignedLog(
        kind,
        offsets + spans * inputs,
        100 * targets,
        good,
        offsets + spans * further,
        lambda raw: 100 * law.truth((raw - offsets) / spans),
    )
