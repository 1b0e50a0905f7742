"""Sensors whose truth is known, and factory models for them that need no training."""

from dataclasses import dataclass, replace

import numpy as np

from rbfhil.calibrate.record import Point
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain


def fitted(inputs, outputs, names, centers):
    """Even centers along the first input, and least squares."""
    raws, trues = names
    low, high = inputs.min(axis=0).tolist(), inputs.max(axis=0).tolist()
    ends = zip(trues, outputs.min(axis=0).tolist(), outputs.max(axis=0).tolist(), strict=True)
    model = Model(
        tuple(
            Input(name, (a + b) / 2, 2 / (b - a), a, b, whole=False)
            for name, a, b in zip(raws, low, high, strict=True)
        ),
        tuple(Output(name, unit, a, b) for (name, unit), a, b in ends),
        centers=np.pad(np.linspace(-1.1, 1.1, centers)[:, None], ((0, 0), (0, len(low) - 1))),
        sigmas=np.full(centers, 3 / max(centers, 1)),
        weights=np.zeros((len(trues), centers)),
        bias=np.zeros(len(trues)),
    )
    ones = np.ones((len(inputs), 1))
    design = np.hstack([formula.activations(model, inputs), ones, formula.scale(model, inputs)])
    rows = np.linalg.lstsq(design, outputs, rcond=1e-5)[0].T
    return replace(
        model, weights=rows[:, :centers], bias=rows[:, centers], linear=rows[:, centers + 1 :]
    )


class Sensor:
    def model(self, centers=None):
        """The factory's, for a new sensor."""
        true = np.linspace(*self.range, 200)
        centers = self.centers if centers is None else centers
        return fitted(type(self)().raw(true)[:, None], true[:, None], self.names, centers)

    def points(self, values, noise=0.0, seed=0):
        values = np.asarray(values, float)
        read = values + np.random.default_rng(seed).normal(0, noise, len(values))
        return [
            Point((x,), (y,)) for x, y in zip(self.raw(values).tolist(), read.tolist(), strict=True)
        ]

    def errors(self, model, low=None, high=None):
        true = np.linspace(*(self.range if low is None else (low, high)), 300)
        return predict(model, self.raw(true)[:, None]).outputs[:, 0] - true

    def worst(self, model, low=None, high=None):
        return np.abs(self.errors(model, low, high)).max()


@dataclass(frozen=True)
class LoadCell(Sensor):
    zero: float = 0.0
    gain: float = 0.0
    bow: float = 0.0
    """Each is the error in grams that it makes, at most."""
    range, centers, names = (0, 1000), 0, (["counts"], [("weight", "g")])

    def raw(self, grams):
        share = grams / 1000
        felt = grams + self.zero + self.gain * share + 4 * self.bow * share * (1 - share)
        return 2000 + 30 * felt


@dataclass(frozen=True)
class Thermistor(Sensor):
    ohms: float = 10_000
    beta: float = 3950
    range, centers, names = (-10, 90), 16, (["counts"], [("celsius", "")])

    def raw(self, celsius):
        ohms = self.ohms * np.exp(self.beta * (1 / (celsius + 273.15) - 1 / 298.15))
        return 4095 * ohms / (ohms + 10_000)


def as_points(inputs, references):
    return [Point(tuple(x), tuple(y)) for x, y in zip(inputs, references, strict=True)]


def staged(model, raw, *chains):
    return model.with_stages([raw], [Chain.parse(chain) for chain in chains])


def encoder(*conditions):
    """An ideal one, which has no centers."""
    seen = (*(Input(name, 0, 1, -1, 1) for name in "xy"), *conditions)
    blank = np.zeros((0, len(seen))), np.zeros(0), np.zeros((1, 0)), np.zeros(1)
    chains = "sin(raw,360)", "cos(raw,360)", *(item.name for item in conditions)
    model = Model(seen, (Output("angle"),), *blank).with_stages(
        [Input("raw", 0, 1, 0, 360, period=360), *conditions], list(map(Chain.parse, chains))
    )
    return replace(model, outputs=(Output("angle", period=360, follows="raw"),))


def bridge_signals(kilopascals, celsius, years=3):
    """As firmware/src/simulated_sensor.c has it."""
    load, warmth = kilopascals / 200, celsius - 25
    span = 40 * (1 - 0.002 * warmth) * (1 + 0.006 * years)
    zero = 0.03 * warmth + years * (0.1 + 0.003 * warmth)
    return np.column_stack([zero + span * load * (1.12 - 0.12 * load), celsius])
