"""Ripple along an angle: real motors beside a Fourier series, and simulated ones beside a truth."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks._harness import heading, row
from benchmarks.accuracy.cases import Rng
from benchmarks.accuracy.tasks import real_tables
from rbfhil.api import Model, fit
from rbfhil.arrays import Floats, Mask, rms
from rbfhil.model import formula
from rbfhil.model.harmonics import harmonics_of

SEEDS = range(7000, 7003)  # The search was tuned on seeds below 100.
_PROBES = 4000
_EVERY_SIXTH = range(6, 145, 6)
_ROWS_IN_A_STRETCH = 150  # Of held-still.csv, which has no clock.


@dataclass(frozen=True)
class _Log:
    degrees: Floats
    law: Callable[[Floats], Floats]
    """Of the inputs."""
    orders: set[int]
    noise: float
    loads: Floats | None = None
    disturbance: Floats | float = 0.0
    """What varies in time, and not with the angle."""


def _waves(amplitudes: dict[int, float], rng: Rng) -> Callable[[Floats], Floats]:
    orders, phases = np.array([*amplitudes]), rng.uniform(0, 2 * np.pi, len(amplitudes))
    return lambda x: np.sin(np.radians(x[:, :1]) * orders + phases) @ [*amplitudes.values()]


def _motor(rng: Rng, degrees: Floats, **others: Floats) -> _Log:
    """Cogging with its overtones, and the ripple of the poles and of the slots."""
    slots, poles = rng.choice([(12, 14), (9, 8), (18, 20), (24, 22), (36, 42), (12, 10)])
    cogs = int(np.lcm(slots, poles))
    sizes = {1: 0.05, int(slots): 0.1, int(poles): 0.15, cogs: 1, 2 * cogs: 0.3, 3 * cogs: 0.1}
    sizes = {order: size * rng.uniform(0.5, 1.5) for order, size in sizes.items()}
    return _Log(degrees, _waves(sizes, rng), set(sizes), 10 ** rng.uniform(-1.7, -0.7), **others)


def _anywhere(rng: Rng, rows: int = 1500, arc: float = 360) -> Floats:
    return rng.uniform(0, arc, rows)


def _turning(rng: Rng, turns: float, rows: int = 3000) -> Floats:
    return np.cumsum(rng.uniform(0.5, 1.5, rows)) * 360 * turns / rows % 360


def _loaded(rng: Rng) -> _Log:
    motor = _motor(rng, _anywhere(rng))

    def law(x: Floats) -> Floats:
        return motor.law(x) + 20 * np.tanh(2 * x[:, 1])

    return _Log(motor.degrees, law, motor.orders, motor.noise, rng.random(len(motor.degrees)))


def _growing(rng: Rng) -> _Log:
    motor, order = _motor(rng, _anywhere(rng)), int(rng.choice([21, 30, 48]))
    torque = _waves({order: 1.5}, rng)

    def law(x: Floats) -> Floats:
        return motor.law(x) + x[:, 1] * (3 + torque(x))

    loads = rng.random(len(motor.degrees))
    return _Log(motor.degrees, law, motor.orders | {order}, motor.noise, loads)


def _encoder(rng: Rng, fine: dict[int, float]) -> _Log:
    sizes = {1: 1.0, 2: rng.uniform(0.2, 1), 4: rng.uniform(0, 0.2), **fine}
    return _Log(_anywhere(rng, 800), _waves(sizes, rng), set(sizes), 0.02)


def _bump(rng: Rng) -> _Log:
    sharpness = rng.uniform(5, 60)

    def law(x: Floats) -> Floats:
        return np.exp(sharpness * (np.cos(np.radians(x[:, 0] - 100)) - 1))

    return _Log(_anywhere(rng, 800), law, set(), 0.01)


def _none(degrees: Floats, disturbance: Floats | float = 0.0) -> _Log:
    return _Log(degrees, lambda x: 0 * x[:, 0], set(), 0.1, disturbance=disturbance)


def _drift(rng: Rng, rows: int = 3000) -> Floats:
    return np.cumsum(rng.normal(0, 0.02, rows))


def _hum(rng: Rng, wander: float) -> _Log:
    cycles = np.linspace(0, 12 * rng.uniform(40, 60), 3000)
    turns = np.linspace(0, 12, 3000) + wander * np.sin(np.linspace(0, 17, 3000))
    return _none(360 * turns % 360, np.sin(2 * np.pi * cycles))


def _burst(rng: Rng) -> _Log:
    degrees = np.linspace(0, 360 * rng.uniform(6, 10), 2000) % 360
    return _none(degrees, np.sin(np.radians(30 * degrees)) * (np.arange(len(degrees)) < 250))


LOGS: dict[str, Callable[[Rng], _Log]] = {
    "motor, random angles": lambda rng: _motor(rng, _anywhere(rng)),
    "motor, 300 rows": lambda rng: _motor(rng, _anywhere(rng, 300)),
    "motor, turning": lambda rng: _motor(rng, _turning(rng, 9)),
    "motor, one sweep": lambda rng: _motor(rng, _turning(rng, 1)),
    "motor, every quarter degree": lambda rng: _motor(rng, np.arange(0, 360, 0.25)),
    "motor, a third of a turn": lambda rng: _motor(rng, _anywhere(rng, arc=120)),
    "motor beside a load": _loaded,
    "ripple that grows with the load": _growing,
    "encoder with 64 poles": lambda rng: _encoder(rng, {64: 0.1, 128: 0.03}),
    "smooth encoder": lambda rng: _encoder(rng, {}),
    "one bump": _bump,
    "noise": lambda rng: _none(_anywhere(rng)),
    "drift in one sweep": lambda rng: _none(_turning(rng, 1), _drift(rng)),
    "drift in a third of a turn": lambda rng: _none(_turning(rng, 1 / 3), _drift(rng)),
    "drift over turns": lambda rng: _none(_turning(rng, 9), _drift(rng)),
    "a burst in time": _burst,
    "a hum in time": lambda rng: _hum(rng, 0.01),
    "a hum, at a locked speed": lambda rng: _hum(rng, 0),
}


def _simulated(log: _Log, rng: Rng) -> Iterator[float]:
    inputs = np.column_stack([log.degrees, *([] if log.loads is None else [log.loads])])
    targets = log.law(inputs) + log.disturbance + rng.normal(0, log.noise, len(inputs))
    started = time.process_time()
    names = ["degrees", "load"][: inputs.shape[1]]
    model = fit(inputs, targets, input_names=names, period={"degrees": 360})
    yield time.process_time() - started
    probes = rng.random((_PROBES, len(names))) * [360, 1][: len(names)]
    probes = probes[formula.in_range(model, probes)]
    errors = formula.evaluate(model, probes)[:, 0] - log.law(probes)
    floor = float(np.hypot(log.noise, np.std(log.disturbance)))
    true = float(np.hypot(rms(errors - np.mean(log.disturbance)), floor))
    orders = {each.order for each in harmonics_of(model)}
    yield from (true / floor, true / model.training["rmse"][0])
    yield from (len(orders), len(orders - log.orders))


def simulated(names: list[str], seeds: range) -> None:
    heading(
        f"Simulated logs, {len(seeds)} of each: the RMSE on new readings in range",
        "",
        "over noise",
        "at worst",
        "over stated",
        "at worst",
        "harmonics",
        "false",
        "seconds",
    )
    for name in names:
        rngs = map(np.random.default_rng, seeds)
        found = np.array([list(_simulated(LOGS[name](rng), rng)) for rng in rngs])
        seconds, noise, stated, count, false = found.T
        ratios = (f"{f(each):.2f}" for each in (noise, stated) for f in (np.median, np.max))
        row(name, *ratios, f"{count.mean():.1f}", f"{false.sum():.0f}", f"{seconds.mean():.1f}")


def _fourier_errors(table: Floats, held: Mask) -> Floats:
    angles = table[:, :1] * _EVERY_SIXTH
    terms = np.column_stack([np.ones(len(table)), np.sin(angles), np.cos(angles)])
    return terms[held] @ np.linalg.lstsq(terms[~held], table[~held, 1])[0] - table[held, 1]


def real() -> None:
    heading(
        "A real motor's current: the RMSE on rows that were held out",
        "",
        "rbfhil",
        "stated",
        "Fourier",
        "ratio",
        "harmonics",
        "centers",
    )
    holds: dict[str, Callable[[Floats], Mask]] = {
        "held-still.csv": lambda rows: rows // _ROWS_IN_A_STRETCH % 5 == 4,
        "rolling.csv": lambda rows: rows >= 0.7 * len(rows),
    }
    for name, hold in holds.items():
        for (table,) in real_tables(name, kind="cogging"):
            held = hold(np.arange(len(table)))
            model: Model = fit(table[~held, 0], table[~held, 1], period={"x": 2 * np.pi})
            own = rms(formula.evaluate(model, table[held, :1])[:, 0] - table[held, 1])
            rival = rms(_fourier_errors(table, held))
            figures = (
                f"{each:.3g}" for each in (own, model.training["rmse"][0], rival, own / rival)
            )
            row(name, *figures, len(harmonics_of(model)), len(model.centers))


def main() -> None:
    real()
    simulated(list(LOGS), SEEDS)
