"""Models and samples that exercise the arithmetic, for the reference and the C kernel alike."""

from dataclasses import replace

import numpy as np

from rbfhil.conformance.models import random_table, tables, with_end_slopes, with_map
from rbfhil.exact.compiler import compile_model
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output

FLOAT_EDGES = np.array(
    [
        0.0,
        -0.0,
        1e-45,
        -1e-45,
        1e-39,
        1.2e-38,
        1e-30,
        1e-20,
        1e20,
        3.4e38,
        -3.4e38,
        np.inf,
        -np.inf,
    ],
    np.float32,
).view(np.uint32)
NANS = np.array([0x7FC00000, 0xFFC12345, 0x7F800001], np.uint32)
FIXED_EDGES = np.array([0, 1, -1, 2**31 - 1, -(2**31), 2**30, -(2**30)]).astype(np.uint32)


def make_model(inputs=4, centers=32, outputs=1, *, linear=False, lags=1, seed=0, **changes):
    """A well-conditioned model in awkward raw units, one of them with a negative scale."""
    rng = np.random.default_rng(seed)
    channels = [
        Input(f"x{d}", 20.0 * d, (-1) ** d * 0.02, 20.0 * d - 25, 20.0 * d + 25, unit="°C")
        for d in range(inputs // lags)
    ]
    temporal = changes.get("kernel") == "temporal"
    fields = {
        "inputs": tuple(
            Input(c.name, c.offset, c.scale, c.min, c.max, c.unit, lag)
            for lag in range(lags)
            for c in channels
        ),
        "outputs": tuple(Output(f"y{o}") for o in range(outputs)),
        "centers": rng.uniform(-0.6, 0.6, (centers, 1 if temporal else inputs)),
        "sigmas": rng.uniform(0.03, 0.25, centers) * np.sqrt(inputs),
        "weights": rng.uniform(-1, 1, (outputs, centers * (inputs if temporal else 1))),
        "bias": rng.uniform(-1, 1, outputs),
        "linear": rng.uniform(-1, 1, (outputs, inputs)) if linear else None,
    }
    return Model(**fields | changes)


def tiny_model(size):
    """One whose centers, weights and sums all crowd around zero."""
    model = make_model(1, 9, linear=True)
    centers = np.array([0, -0.0, 1e-45, 1e-38, -1e-25, 1e-19, 1e-12, 0.1, 0.4])[:, None]
    scaled = {name: getattr(model, name) * size for name in ("weights", "bias", "linear")}
    return replace(model, centers=centers, **scaled)


def drifted_samples(network, count, seed=0):
    """Words of inputs and targets, from a unit whose gain and offset have moved."""
    inputs = formula.spread_inputs(network.model, count, seed)
    targets = formula.evaluate(network.model, inputs) * 1.1 + network.model.bias / 4
    return network.encode_inputs(inputs), network.encode_targets(targets)


def edge_samples(network, count, seed=0):
    """Drifted samples, with each center, both ends of the range and extreme words mixed in."""
    model, rng = network.model, np.random.default_rng(seed)
    inputs, targets = drifted_samples(network, count, seed)
    places = network.encode_inputs(
        np.vstack([*model.input_range, formula.unscale(model, model.centers)])
    )
    places = np.vstack([places[:2] - 1, places[:2] + 1, places])[: count // 2]
    inputs[: len(places)] = places
    edges = FIXED_EDGES if model.arithmetic == "fixed" else np.concatenate([FLOAT_EDGES, NANS])
    for words in (inputs[count // 2 :], targets[count * 3 // 4 :]):
        chosen = rng.random(words.shape) < 0.5 / words.shape[1]
        words[chosen] = rng.choice(edges, chosen.sum())
    return inputs, targets


SHAPES = {
    "1x0": make_model(1, 0, linear=True),
    "1x1": make_model(1, 1),
    "2x7x3": make_model(2, 7, 3, linear=True),
    "3x13": make_model(3, 13, lags=3),
    "4x32": make_model(),
    "5x18x2": make_model(5, 18, 2),
    "16x20": make_model(16, 20, linear=True),
    "2x5 with a range": with_end_slopes(with_map(make_model(2, 5), oblique=True)),
}
MODELS = {
    **SHAPES,
    **{f"{name} fixed": replace(model, arithmetic="fixed") for name, model in SHAPES.items()},
    "temporal": make_model(4, 5, 2, lags=2, linear=True, kernel="temporal"),
    "temporal 0": make_model(2, 0, lags=2, kernel="temporal"),
    "small": tiny_model(1e-15),
    "tiny": tiny_model(1e-28),
    "subnormal": tiny_model(1e-40),
    "huge": tiny_model(3e38),
}


def extreme_table(table):
    """Its neighbouring entries lie at opposite limits of a word, and its bias adds to that."""
    table = compile_model(table).model
    word = np.ldexp(1.0, -np.array(table.fixed.output_bits))
    limits = np.random.default_rng(0).choice([-(2**31), 2**31 - 1], table.weights.shape)
    return replace(table, weights=limits * word[:, None], bias=word * 2**29)


SURFACE = random_table({"counts": 5, "angle": 4})
TABLES = {
    **{f"table {name}": table for name, table in tables().items()},
    "table surface": with_map(SURFACE),
    "table extreme curve": extreme_table(tables()["even"]),
    "table extreme surface": extreme_table(SURFACE),
    "table extreme periodic": extreme_table(tables()["periodic"]),
    "table extreme box": extreme_table(tables()["three inputs"]),
}
MODELS |= TABLES


def rules_of(model):
    return ("lms", "nlms", "offset") + (() if model.arithmetic == "fixed" else ("rls",))


def teach(model, learning, inputs, targets):
    """The model that the reference has after learning these rows."""
    network = compile_model(model)
    words = network.encode_inputs(inputs), network.encode_targets(targets)
    network.learn(network.learner(learning), *words)
    return network.to_model()


def rls_words(inputs, centers):
    """The size of the state of `rls` for a Gaussian model with a linear term."""
    size = centers + 1 + inputs
    return inputs + size * (size + 9) // 2
