"""Fits the price of each part of a prediction to the bounds of the compiled kernel."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce

import msgspec
import numpy as np
from scipy.optimize import linprog

from benchmarks._harness import heading, row
from rbfhil.conformance.models import logarithmic, random_map, random_table, with_end_slopes
from rbfhil.cost.calls import Call, exported_call, kernel_call
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.cycles import CORES, PRICES_FILE, Core, parts_of, parts_of_table, worst_cycles
from rbfhil.exact.network import Network
from rbfhil.export.table_cycles import exported_cycles, parts_of_export
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import KINDS, Chain
from support.benchmark_models import ARITHMETICS, benchmark_model
from support.table_shapes import drawn_table, even_pair, typical_tables

DRAWN_TABLES = 300
# Cycles beyond the fit, where GCC's code for an export varies most. Without them, 7 of 150 other
# tables cost more than their price on some core.
EXPORT_RESERVE = {"periodic output": 9, "second input": 6, "third input": 12, "later output": 5}
CHAINS = ("{}", *(text for kind in KINDS.values() for text in kind.examples), "lowpass(log({}),5)")


def fit_prices() -> None:
    """Rewrites the package's file of prices."""
    _heading()
    for arithmetic in ARITHMETICS:
        networks = []
        for model in _models():
            try:
                networks.append(compile_model(model, arithmetic))
            except InputError:
                continue  # Fixed point has no temporal kernel, and can't represent every model.
        parts = [parts_of(network.model, arithmetic) for network in networks]
        _fit(arithmetic, networks, parts, kernel_call)
    fit_table_prices()


def fit_table_prices() -> None:
    """Rewrites only those of tables."""
    _heading()
    networks = list(map(compile_model, _tables()))
    _fit("table", networks, [parts_of_table(each.model) for each in networks], kernel_call)
    parts = [parts_of_export(each.model) for each in networks]
    _fit("exported table", networks, parts, exported_call, EXPORT_RESERVE)


def check_table_prices() -> None:
    columns = "Core", "Call", "Tables", "Priced too low", "Least", "Mean", "Most"
    heading("The prices over the bounds of tables that they were not fitted to", *columns)
    networks = [compile_model(drawn_table(seed)) for seed in range(3000, 3150)]
    kinds = ("kernel", worst_cycles, kernel_call), ("export", exported_cycles, exported_call)
    for core in CORES:
        for name, price, call in kinds:
            ratios = np.array(
                [price(each.model, core) / call(each, core).worst_cycles() for each in networks]
            )
            spread = (f"{each:.2f}" for each in (ratios.min(), ratios.mean(), ratios.max()))
            row(core, name, len(ratios), np.sum(ratios < 1), *spread)


def _heading() -> None:
    columns = ("Core", "Kind", "Models", "Mean excess", "Most")
    heading("The prices over the bounds that they were fitted to, before the margin", *columns)


def _fit(
    kind: str,
    networks: list[Network],
    parts: list[dict[str, int]],
    call: Callable[[Network, Core], Call],
    reserve: Mapping[str, int] | None = None,
) -> None:
    prices = json.loads(PRICES_FILE.read_bytes())
    names = list(dict.fromkeys(name for counts in parts for name in counts))
    counts = np.array([[each.get(name, 0) for name in names] for each in parts])
    for core in CORES:
        bounds = np.array([call(network, core).worst_cycles() for network in networks])
        shares = counts / bounds[:, None]
        least = linprog(shares.sum(axis=0), -shares, -np.ones(len(shares)))
        fitted = np.ceil((least.x + [(reserve or {}).get(name, 0) for name in names]) * 100) / 100
        prices[core][kind] = dict(zip(names, fitted.tolist(), strict=True))
        excess = shares @ fitted - 1
        row(core, kind, len(networks), f"{excess.mean():.1%}", f"{excess.max():.1%}")
    PRICES_FILE.write_text(json.dumps(prices, indent=1) + "\n")


def _tables() -> Iterator[Model]:
    """An export's cycles depend on its very constants, so many are drawn."""
    yield from typical_tables().values()
    yield from map(drawn_table, range(DRAWN_TABLES))
    yield from map(even_pair, range(DRAWN_TABLES // 15))
    for names in ("angle",), ("angle", "volts"), ("angle", "counts", "volts"):
        table = random_table(dict.fromkeys(names, 16), 5)
        for period in 0.7, 100.1:
            own = {"period": period, "follows": "angle", "turns": 3}
            wrapping = (msgspec.structs.replace(item, **own) for item in table.outputs)
            yield replace(table, outputs=tuple(wrapping))


def _models() -> Iterator[Model]:
    rng = np.random.default_rng(0)
    for centers in range(10):
        yield _shaped(1, centers, 1, linear=False)
        yield _shaped(2 + centers % 2, centers, 1 + centers % 3, linear=True)
    # Large counts too, so that a small error in one price does not grow.
    for shape in ((64, 0, 1), (33, 9, 1), (1, 64, 1), (2, 39, 2), (2, 9, 12)):
        yield _shaped(*shape, linear=True)
    for index in range(56):
        inputs, centers = rng.choice([1, 2, 3, 4, 5]), rng.choice([0, 1, 2, 3, 5, 8, 9])
        model = _shaped(inputs, centers, rng.choice([1, 1, 2, 3]), linear=rng.random() < 0.5)
        if index < 8:
            weights = np.tile(model.weights, inputs)
            yield replace(model, kernel="temporal", centers=model.centers[:, :1], weights=weights)
        else:
            yield _with_path(model, rng)
    # Each stage alone, as in a thermometer: no other part's excess can then hide a shortfall.
    for text in CHAINS[1:]:
        for centers, linear in ((0, True), (3, False)):
            raw, chain = Input("r", 0.0, 1.0, 1.0, 2.0), Chain.parse(text.format("r"))
            yield _shaped(1, centers, 1, linear).with_stages([raw], [chain])
    yield from _with_ranges()
    for outputs, raised, periodic in (1, 1, 0), (3, 1, 0), (9, 1, 0), (9, 9, 0), (2, 1, 1):
        model = _shaped(1, 0, outputs, linear=True)
        circles = (Output(f"angle{index}", period=8.0) for index in range(periodic))
        model = replace(model, outputs=(*model.outputs[: outputs - periodic], *circles))
        yield reduce(logarithmic, range(raised), model)


def _with_ranges() -> Iterator[Model]:
    for inputs, centers, outputs in (
        (1, 0, 1),
        (1, 3, 1),
        (2, 0, 1),
        (3, 2, 2),
        (2, 1, 9),
        (12, 0, 1),
    ):
        plain = _shaped(inputs, centers, outputs, linear=True)
        yield with_end_slopes(plain)
        for maps, terms in sorted({(1, 1), (1, min(inputs, 2)), (9, 1), (3, inputs)}):
            region = (random_map(plain, range(terms), (4, 4), oblique=True),) * maps
            yield replace(plain, region=region)
            if maps == 1:  # With more, they could cost more than the end slopes that are counted.
                yield with_end_slopes(replace(plain, region=region))
    raw = Input("r", 0.0, 1.0, 1.0, 2.0)
    for text in ("lowpass(r,5)", "diff(r)"):
        staged = _shaped(1, 0, 1, linear=True).with_stages([raw], [Chain.parse(text)])
        yield replace(staged, warm_up=5)
        yield with_end_slopes(staged)


def _shaped(inputs: int, centers: int, outputs: int, linear: bool) -> Model:
    model = benchmark_model(inputs, centers)
    return replace(
        model,
        outputs=tuple(Output(f"y{index}") for index in range(outputs)),
        sigmas=model.sigmas * np.sqrt(inputs),
        weights=np.tile(model.weights, (outputs, 1)),
        bias=np.ones(outputs),
        linear=np.ones((outputs, inputs)) if linear else None,
    )


def _with_path(model: Model, rng: np.random.Generator) -> Model:
    """With some of: stages, a projection and periodic outputs."""
    inputs = len(model.inputs)
    if rng.random() < 0.4:
        directions = rng.integers(1, inputs + 1)
        projection = rng.uniform(-0.5, 0.5, (directions, inputs))
        model = replace(model, projection=projection, centers=model.centers[:, :directions])
    if rng.random() < 0.25:
        periodic = msgspec.structs.replace(model.outputs[0], period=8.0)
        others = [msgspec.structs.replace(periodic, name=item.name) for item in model.outputs[1:]]
        model = replace(
            model, outputs=(periodic, *(others if rng.random() < 0.5 else model.outputs[1:]))
        )
    if rng.random() < 0.8:
        raw = [
            Input(f"r{index}", 0.0, 1.0, 1.0, 2.0) for index in range(rng.integers(1, inputs + 1))
        ]
        kinds = (
            rng.permutation(len(CHAINS)) if len(raw) < inputs else rng.choice(len(CHAINS), inputs)
        )
        texts = [CHAINS[kinds[index]].format(raw[index % len(raw)].name) for index in range(inputs)]
        model = model.with_stages(raw, [Chain.parse(text) for text in texts])
    return model
