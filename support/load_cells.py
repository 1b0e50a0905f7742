"""Load cells whose hysteresis is no sum of backlashes, and factory models for them."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from rbfhil.calibrate.record import Point
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain

FULL_SCALE = 100.0
BACKLASHES = "counts", "backlash(counts,50)", "backlash(counts,150)", "backlash(counts,400)"
UP_AND_DOWN = 100, 0, 10, 30, 55, 80, 100, 90, 70, 45, 20, 0
"""A preload first."""
_STEP = 0.25  # In kg, of the law's integration.


@dataclass(frozen=True)
class LoadCell:
    """By the law of Bouc and Wen. With `back` at 1 that is Dahl's."""

    height: float = 1.5
    """Half the loop's, in kg."""
    length: float = 12.0
    """The change of load over which it opens."""
    sharpness: float = 1.0
    back: float = 1.0
    """How much faster than at the middle it leaves a branch, after a turn."""
    zero: float = 500.0
    gain: float = 30.0
    bow: float = 0.03

    def drifted(self, rng, loop=1.5):
        """Its loop is up to `loop` times as high or low, and as long or short."""
        height, length = loop ** rng.uniform(-1, 1, 2)
        return replace(
            self,
            height=height * self.height,
            length=length * self.length,
            zero=self.zero + rng.normal(0, 40),
            gain=self.gain * rng.normal(1, 0.015),
            bow=self.bow + rng.normal(0, 0.008),
        )

    def counts(self, loads, start=0.0):
        """At each of these loads in turn. `start` is its state at the first, from -1 to 1."""
        state, last, states = start, loads[0], []
        for load in loads:
            steps = int(abs(load - last) / _STEP) + 1
            move = (load - last) / steps / self.length
            for _ in range(steps):
                pull = abs(state) ** self.sharpness
                state += move * (1 - pull if state * move > 0 else 1 + self.back * pull)
            states.append(state)
            last = load
        felt = np.asarray(loads) - self.height * np.array(states)
        return self.zero + self.gain * felt * (1 - self.bow * felt / FULL_SCALE)

    def points(self, loads=UP_AND_DOWN, start=0.0, noise=0.0, rng=None):
        true = np.add(loads, rng.normal(0, noise, len(loads)) if noise else 0.0).tolist()
        pairs = zip(self.counts(loads, start).tolist(), true, strict=True)
        return [Point((raw,), (value,)) for raw, value in pairs]

    def errors(self, model, turns=(0, 100, 0)):
        """The model's as the load goes from each of `turns` to the next, after a preload."""
        loads = np.r_[turns[0], turns[1], swept(turns)]
        return (predict(model, self.counts(loads)[:, None]).outputs[:, 0] - loads)[2:]


def swept(turns):
    return np.concatenate([np.linspace(a, b, int(abs(b - a)) + 2) for a, b in pairwise(turns)])


@cache
def factory_model(cell=LoadCell(), inputs=BACKLASHES):
    """By least squares, on a log that goes over the whole range and turns all over it."""
    turns = np.r_[0, 100, 0, 100, np.random.default_rng(0).uniform(0, 100, 30), 0, 100, 0]
    loads = swept(turns)
    counts, chains = cell.counts(loads)[:, None], [Chain.parse(each) for each in inputs]
    low, high = float(counts.min()), float(counts.max())
    raw = Input("counts", (low + high) / 2, 2 / (high - low), low, high, whole=False)
    features, loads = formula.run_stages(chains, [raw], counts)[100:], loads[100:]
    ends = zip(inputs, features.min(axis=0).tolist(), features.max(axis=0).tolist(), strict=True)
    network = Model(
        tuple(Input(name, raw.offset, raw.scale, a, b, whole=False) for name, a, b in ends),
        (Output("kg", "", 0.0, FULL_SCALE),),
        centers=np.linspace(-1, 1, 3)[:, None].repeat(len(inputs), axis=1),
        sigmas=np.full(3, 1.5 * np.sqrt(len(inputs))),
        weights=np.zeros((1, 3)),
        bias=np.zeros(1),
    )
    terms = (
        formula.activations(network, features),
        np.ones(len(loads)),
        formula.scale(network, features),
    )
    row = np.linalg.lstsq(np.column_stack(terms), loads, rcond=1e-4)[0][None]
    network = replace(network, weights=row[:, :3], bias=row[:, 3], linear=row[:, 4:])
    return network.with_stages([raw], chains)
