"""What else could go on the chip, in float32: emlearn's MLPs and trees, a polynomial."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from itertools import combinations_with_replacement, groupby
from math import comb
from pathlib import Path
from tempfile import TemporaryDirectory

import emlearn
import numpy as np
import platformdirs
import sklearn
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeCV
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

from benchmarks.accuracy.tasks import Task
from rbfhil.arrays import Floats

LAYERS = ((4,), (8,), (16,), (32,), (8, 8), (16, 16))
FORESTS = ((1, 4), (1, 6), (1, 8), (4, 6), (8, 8))
"""Trees, and their depth."""
MOST_TERMS, HIGHEST_DEGREE = 250, 9

Terms = list[tuple[tuple[int, ...], float]]
"""The inputs that each term multiplies, and its coefficient. Sorted, so the constant is first."""


@dataclass(frozen=True)
class Rival:
    family: str
    name: str
    outputs: list[float]
    """On the task's test rows, in float64."""
    source: str
    """C, with `void rival(const float *x, float *y)`."""

    @property
    def kind(self) -> str:
        """Rivals of one kind differ only in size."""
        return self.name.rpartition(" ")[2] if self.family == "MLP" else self.family


@dataclass(frozen=True)
class PolynomialFit:
    degree: int
    terms: Terms
    """Of the standardized inputs."""
    on_training: Floats
    on_test: Floats


def rivals_for(task: Task) -> list[Rival]:
    """Training them takes minutes, so they are kept until the data or this file changes."""
    recipe = (Path(__file__).read_text("utf-8"), sklearn.__version__, emlearn.__version__)
    key = hashlib.sha256(repr(recipe).encode() + task.training.tobytes() + task.test.tobytes())
    kept = platformdirs.user_cache_path("rbfhil", ensure_exists=True) / "rivals"
    path = kept / f"{task.name}-{key.hexdigest()[:16]}.json"
    if not path.exists():
        with _elsewhere():
            trained = [*_networks(task), *_forests(task), *_polynomials(task)]
        kept.mkdir(exist_ok=True)
        path.write_text(json.dumps([astuple(rival) for rival in trained]))
    return [Rival(*fields) for fields in json.loads(path.read_text())]


@contextmanager
def _elsewhere() -> Iterator[None]:
    """emlearn leaves its builds in the working directory."""
    before = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


def _networks(task: Task) -> Iterator[Rival]:
    mean, spread = task.training.mean(axis=0), task.training.std(axis=0)
    training, test = (task.training - mean) / spread, (task.test - mean) / spread
    for activation in ("relu", "tanh"):
        for layers in LAYERS:
            network = MLPRegressor(
                hidden_layer_sizes=layers,
                activation=activation,
                solver="lbfgs",
                alpha=1e-2 if len(training) > 500 else 1e-4,
                max_iter=1000,
                tol=1e-7,
                random_state=0,
            )
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                network.fit(training[:, :-1], training[:, -1])
            code = emlearn.convert(network, method="loadable").save(name="net")
            result = f"net_regress1(u, {len(mean) - 1}) * {_c(spread[-1])} + {_c(mean[-1])}"
            yield Rival(
                "MLP",
                f"{' by '.join(map(str, layers))} {activation}",
                (network.predict(test[:, :-1]) * spread[-1] + mean[-1]).tolist(),
                code + _function(result, mean[:-1], spread[:-1]),
            )


def _forests(task: Task) -> Iterator[Rival]:
    inputs, targets = task.training[:, :-1], task.training[:, -1]
    for trees, depth in FORESTS:
        forest = RandomForestRegressor(trees) if trees > 1 else DecisionTreeRegressor()
        forest.set_params(max_depth=depth, random_state=0).fit(inputs, targets)
        converted = emlearn.convert(forest, method="inline", dtype="float")
        code = converted.save(name="forest", inference=["inline"])
        call = f"forest_predict(x, {inputs.shape[1]})"
        yield Rival(
            "Trees",
            f"{trees} of depth {depth}",
            forest.predict(task.test[:, :-1]).tolist(),
            f"{code}\nvoid rival(const float *x, float *y) {{ *y = {call}; }}\n",
        )


def _polynomials(task: Task) -> Iterator[Rival]:
    mean, spread = task.training[:, :-1].mean(axis=0), task.training[:, :-1].std(axis=0)
    for fit in fitted_polynomials(task):
        source = _function(_horner(fit.terms), mean, spread)
        yield Rival("Polynomial", f"degree {fit.degree}", fit.on_test.tolist(), source)


def fitted_polynomials(task: Task) -> Iterator[PolynomialFit]:
    mean, spread = task.training[:, :-1].mean(axis=0), task.training[:, :-1].std(axis=0)
    for degree in range(1, HIGHEST_DEGREE + 1):
        if comb(len(mean) + degree, degree) > MOST_TERMS:
            return
        terms = sorted(
            term
            for order in range(1, degree + 1)
            for term in combinations_with_replacement(range(len(mean)), order)
        )
        training, test = (
            np.column_stack([((rows[:, :-1] - mean) / spread)[:, t].prod(axis=1) for t in terms])
            for rows in (task.training, task.test)
        )
        fit = RidgeCV(np.logspace(-8, 2, 6)).fit(training, task.training[:, -1])
        fitted = [((), fit.intercept_), *zip(terms, fit.coef_, strict=True)]
        yield PolynomialFit(degree, fitted, fit.predict(training), fit.predict(test))


def _horner(terms: Terms) -> str:
    """One product and one sum for each term but the constant."""
    parts = [_c(terms[0][1])]
    for first, group in groupby(terms[1:], lambda term: term[0][0]):
        parts.append(f"u[{first}] * ({_horner([(rest[1:], value) for rest, value in group])})")
    return " + ".join(parts)


def _function(result: str, mean: Floats, spread: Floats) -> str:
    pairs = enumerate(zip(mean, spread, strict=True))
    scaled = ", ".join(f"(x[{d}] - {_c(middle)}) * {_c(1 / size)}" for d, (middle, size) in pairs)
    body = f"const float u[] = {{{scaled}}}; *y = {result};"
    return f"\nvoid rival(const float *x, float *y) {{ {body} }}\n"


def _c(value: float) -> str:
    return f"{value:.9e}f"
