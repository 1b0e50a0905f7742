"""Seeded models of any shape."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from rbfhil.model.model import Feature, Input, Kernel, Model, Output
from rbfhil.model.region import MapAxis, RegionMap
from rbfhil.model.stages import KINDS, Chain, Octaves, Stage, Turn, split_at_commas

_RAW_INPUTS = {
    "ohms": Input("ohms", 0.0, 1.0, 50.0, 400_000.0),
    "volts": Input("volts", 0.0, 1.0, 2.5, 4.2),
    "counts": Input("counts", 0.0, 1.0, -2048.0, 2047.0, whole=True),
    "angle": Input("angle", 0.0, 1.0, 0.0, 360.0, period=360.0),
}


def random_model(
    inputs: int,
    centers: int,
    outputs: int = 1,
    *,
    linear: bool = False,
    lags: int = 1,
    kernel: Kernel = "gaussian",
    seed: int = 0,
) -> Model:
    """A well-conditioned model, each of whose inputs has a range of its own around zero."""
    rng = np.random.default_rng(seed)
    spans = 10 ** rng.uniform(0, 3, inputs)
    lows = -spans * rng.uniform(0.1, 0.9, inputs)
    width = inputs * lags
    temporal = kernel == "temporal"
    return Model(
        inputs=tuple(
            Input(f"x{index}", low + span / 2, 2 / span, low, low + span, lag=lag)
            for lag in range(lags)
            for index, (low, span) in enumerate(zip(lows.tolist(), spans.tolist(), strict=True))
        ),
        outputs=tuple(Output(f"y{index}") for index in range(outputs)),
        centers=rng.uniform(-1, 1, (centers, 1 if temporal else width)),
        sigmas=rng.uniform(0.2, 0.5, centers) * np.sqrt(width),
        weights=rng.normal(size=(outputs, centers * width if temporal else centers)),
        bias=rng.normal(size=outputs),
        linear=rng.normal(size=(outputs, width)) if linear else None,
        kernel=kernel,
    )


def staged_model(chains: str, centers: int = 6, outputs: int = 1, *, directions: int = 0) -> Model:
    """A random network behind chains such as "log(ohms),diff(volts)", of the inputs above."""
    parsed = [Chain.parse(text) for text in split_at_commas(chains)]
    features = []
    for chain in parsed:
        raw = _RAW_INPUTS[chain.input]
        low, high = chain.bounds(raw.min, raw.max)[-1]
        whole = raw.whole and not chain.stages
        features.append(
            Input(str(chain), (low + high) / 2, 2 / (high - low), low, high, whole=whole)
        )
    network = replace(
        random_model(len(parsed), centers, outputs, linear=True), inputs=tuple(features)
    )
    if directions:
        projection = np.random.default_rng(1).normal(0, 0.5, (directions, len(parsed)))
        network = replace(network, projection=projection, centers=network.centers[:, :directions])
    inputs = [_RAW_INPUTS[name] for name in dict.fromkeys(chain.input for chain in parsed)]
    return network.with_stages(inputs, parsed)


def _encoder() -> Model:
    """One output that follows the angle backwards, one that only wraps, and a plain one."""
    model = staged_model("sin(angle,360),cos(angle,360),cos(angle,120)", outputs=3)
    changes: tuple[dict[str, object], ...] = (
        {"period": 6.25, "period_start": -3.125, "follows": "angle", "turns": -2},
        {"period": 1.5},
        {},
    )
    outputs = (msgspec.structs.replace(o, **c) for o, c in zip(model.outputs, changes, strict=True))
    return replace(model, outputs=tuple(outputs))


def random_map(
    model: Model, features: Sequence[int], shape: tuple[int, int], *, oblique: bool, seed: int = 0
) -> RegionMap:
    """Three cells in four are covered. An oblique map leaves out the corners of the box too."""
    rng, (low, high) = np.random.default_rng(seed), model.without_stages().input_range
    spans, axes = np.where(high > low, high - low, 1), []
    for own in (features[0], features[-1]):
        weights = np.zeros(len(low))
        weights[list(features)] = rng.uniform(-1, 1, len(features)) if oblique else 0
        weights[own] = 1
        middle = float((weights / spans) @ (low + high) / 2)
        reach = float(np.abs(weights).sum()) * (0.4 if oblique else 0.501)
        axes.append(MapAxis(tuple((weights / spans).tolist()), middle - reach, middle + reach))
    covered = rng.random(shape) < 0.75
    covered[0, 0] = True
    return RegionMap.of(axes[0], axes[1], covered)


def with_end_slopes(model: Model, seed: int = 0) -> Model:
    shape = (2, len(model.outputs), len(model.network_inputs))
    return replace(model, end_slopes=np.random.default_rng(seed).normal(0, 3, shape))


def with_map(model: Model, *, oblique: bool = False) -> Model:
    """With one map, of its first two features."""
    return replace(model, region=(random_map(model, (0, 1), (32, 32), oblique=oblique),))


def logarithmic(model: Model, output: int = 0) -> Model:
    """With the exponential of one of its outputs."""
    outputs = list(model.outputs)
    outputs[output] = msgspec.structs.replace(outputs[output], logarithmic=True)
    return replace(model, outputs=tuple(outputs))


def ranges() -> dict[str, Model]:
    """A model for each thing that version 3 adds, and some with several."""
    pair, wide, paths = random_model(2, 5, linear=True), random_model(5, 6, 2), signal_paths()
    encoder = paths["periodic"]
    narrowed = tuple(msgspec.structs.replace(item, min=-0.9, max=0.95) for item in encoder.features)
    maps = (
        random_map(wide, (3, 1), (32, 32), oblique=False),
        random_map(wide, (0, 2, 4), (7, 20), oblique=True, seed=1),
        random_map(wide, range(5), (1, 1), oblique=True, seed=2),
    )
    return {
        "end slopes": with_end_slopes(random_model(1, 4)),
        "map": with_map(pair),
        "oblique map and end slopes": with_end_slopes(with_map(pair, oblique=True)),
        "several maps": with_end_slopes(replace(wide, region=maps)),
        "warm-up": replace(paths["lowpass"], warm_up=7),
        "periodic end slopes": with_end_slopes(replace(encoder, features=narrowed)),
        "chained range": with_end_slopes(with_map(replace(paths["chained"], warm_up=3))),
        "logarithmic": logarithmic(paths["log"]),
        "logarithmic and periodic": logarithmic(
            with_end_slopes(replace(encoder, features=narrowed)), 2
        ),
        "logarithmic and warming up": logarithmic(replace(paths["chained"], warm_up=3), 1),
    }


def signal_paths() -> dict[str, Model]:
    """A model for each thing that version 2 adds, and one with most of them together."""
    examples = {
        name: ",".join(kind.examples).replace("{}", "volts") for name, kind in KINDS.items()
    }
    return {name: staged_model(chains) for name, chains in examples.items()} | {
        # These reach further than their kinds' own examples.
        "log": staged_model("log(ohms)"),
        "lowpass": staged_model("lowpass(volts,20),lowpass(counts,3000)"),
        "diff": staged_model("diff(volts),diff(counts)"),
        "delay": staged_model("volts,delay(volts,1),delay(volts,5)"),
        "backlash": staged_model("volts,backlash(volts,0.25),backlash(log(ohms),1.5)"),
        "projection": staged_model("volts,counts,ohms", 9, directions=2),
        "periodic": _encoder(),
        "chained": staged_model(
            "diff(lowpass(log(ohms),4)),log(ohms),delay(sin(angle,360),2),counts",
            5,
            2,
            directions=3,
        ),
    }


def random_table(knots: dict[str, int], outputs: int = 1, *, seed: int = 0) -> Model:
    """Of the inputs above, with no more than these knots. Those of `ohms` go by octaves."""
    features, counts = [], []
    for name, most in knots.items():
        raw = _RAW_INPUTS[name]
        stages: tuple[Stage, ...] = (Octaves(),) if name == "ohms" else ()
        stages = (Turn(raw.period),) if raw.period else stages
        low, high = Chain(name, stages).bounds(raw.min, raw.max)[-1]
        scale = 2.0 ** math.floor(math.log2((most - (not raw.period)) / (high - low)))
        first = math.floor(low * scale) / scale if stages else low
        features.append(Feature(name, first, scale, low, high, stages))
        counts.append(math.ceil((high - first) * scale) + (not raw.period))
    rng = np.random.default_rng(seed)
    return Model(
        inputs=tuple(_RAW_INPUTS[name] for name in knots),
        outputs=tuple(Output(f"y{index}") for index in range(outputs)),
        centers=np.zeros((0, len(knots))),
        sigmas=np.zeros(0),
        weights=rng.normal(size=(outputs, math.prod(counts))),
        bias=rng.normal(size=outputs),
        kernel="table",
        arithmetic="fixed",
        features=tuple(features),
        knots=tuple(counts),
    )


def tables() -> dict[str, Model]:
    """A table for each spacing and each number of inputs."""
    encoder = random_table({"angle": 16, "volts": 3}, 3)
    return {
        "even": random_table({"counts": 33}),
        "octaves": random_table({"ohms": 30}),
        "around": random_table({"angle": 32}),
        "map": with_map(random_table({"volts": 6, "ohms": 9}, 2), oblique=True),
        "periodic": replace(encoder, outputs=_encoder().outputs),
        "three inputs": with_map(random_table({"counts": 3, "angle": 4, "ohms": 5})),
    }
