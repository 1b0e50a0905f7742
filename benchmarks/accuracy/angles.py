"""Simulated logs along an angle: with ripple, and with what might be taken for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.accuracy.cases import Case, Readings, Rng
from rbfhil.arrays import Floats

_PROBES = 4000


@dataclass(frozen=True)
class AngleLog:
    degrees: Floats
    law: Callable[[Floats], Floats]
    """Of the inputs."""
    orders: set[int]
    noise: float
    loads: Floats | None = None
    glitches: Floats | float = 0.0
    disturbance: Floats | float = 0.0
    """What varies in time, and not with the angle."""

    def case(self, rng: Rng) -> Case:
        inputs = np.column_stack([self.degrees, *([] if self.loads is None else [self.loads])])
        targets = self.law(inputs) + self.disturbance + rng.normal(0, self.noise, len(inputs))
        targets += self.glitches
        probes = rng.uniform(inputs.min(axis=0), inputs.max(axis=0), (_PROBES, inputs.shape[1]))
        truth = self.law(probes) + np.mean(self.disturbance)
        new = truth + rng.normal(0, self.floor, _PROBES)
        names = ["degrees", "load", "speed"][: inputs.shape[1]]
        options = {"input_names": names, "period": {"degrees": 360}}
        return Case((inputs, targets), (probes, truth), (probes, new), options)

    @property
    def floor(self) -> float:
        """The RMSE that the law itself has on new readings."""
        return float(np.hypot(self.noise, np.std(self.disturbance)))


def _waves(amplitudes: dict[int, float], rng: Rng) -> Callable[[Floats], Floats]:
    orders, phases = np.array([*amplitudes]), rng.uniform(0, 2 * np.pi, len(amplitudes))
    return lambda x: np.sin(np.radians(x[:, :1]) * orders + phases) @ [*amplitudes.values()]


def _motor(rng: Rng, degrees: Floats, **others: Floats) -> AngleLog:
    """Cogging with its overtones, and the ripple of the poles and of the slots."""
    slots, poles = rng.choice([(12, 14), (9, 8), (18, 20), (24, 22), (36, 42), (12, 10)])
    cogs = int(np.lcm(slots, poles))
    sizes = {1: 0.05, int(slots): 0.1, int(poles): 0.15, cogs: 1, 2 * cogs: 0.3, 3 * cogs: 0.1}
    sizes = {order: size * rng.uniform(0.5, 1.5) for order, size in sizes.items()}
    return AngleLog(
        degrees, _waves(sizes, rng), set(sizes), 10 ** rng.uniform(-1.7, -0.7), **others
    )


def _anywhere(rng: Rng, rows: int = 1500, arc: float = 360) -> Floats:
    return rng.uniform(0, arc, rows)


def _turning(rng: Rng, turns: float, rows: int = 3000) -> Floats:
    return np.cumsum(rng.uniform(0.5, 1.5, rows)) * 360 * turns / rows % 360


def _loaded(rng: Rng) -> AngleLog:
    motor = _motor(rng, _anywhere(rng))

    def law(x: Floats) -> Floats:
        return motor.law(x) + 20 * np.tanh(2 * x[:, 1])

    return AngleLog(motor.degrees, law, motor.orders, motor.noise, rng.random(len(motor.degrees)))


def _loaded_at_speed(rng: Rng) -> AngleLog:
    motor = _motor(rng, _anywhere(rng, 500))

    def law(x: Floats) -> Floats:
        return motor.law(x) + 40 * x[:, 1] * x[:, 2]

    return replace(motor, law=law, loads=rng.random((len(motor.degrees), 2)))


def _stepped(rng: Rng, steps: int) -> Floats:
    return np.arange(2 * steps) * 360 / steps % 360 + rng.normal(0, 0.005, 2 * steps)


def _at_two_rows_a_cycle(rng: Rng) -> AngleLog:
    return AngleLog(np.arange(360.0), _waves({20: 1, 180: 0.3}, rng), {20, 180}, 0.02)


def _growing(rng: Rng) -> AngleLog:
    motor, order = _motor(rng, _anywhere(rng)), int(rng.choice([21, 30, 48]))
    torque = _waves({order: 1.5}, rng)

    def law(x: Floats) -> Floats:
        return motor.law(x) + x[:, 1] * (3 + torque(x))

    loads = rng.random(len(motor.degrees))
    return AngleLog(motor.degrees, law, motor.orders | {order}, motor.noise, loads)


def _encoder(rng: Rng, fine: dict[int, float]) -> AngleLog:
    sizes = {1: 1.0, 2: rng.uniform(0.2, 1), 4: rng.uniform(0, 0.2), **fine}
    return AngleLog(_anywhere(rng, 800), _waves(sizes, rng), set(sizes), 0.02)


def _bump(rng: Rng) -> AngleLog:
    sharpness = rng.uniform(5, 60)

    def law(x: Floats) -> Floats:
        return np.exp(sharpness * (np.cos(np.radians(x[:, 0] - 100)) - 1))

    return AngleLog(_anywhere(rng, 800), law, set(), 0.01)


def _none(degrees: Floats, disturbance: Floats | float = 0.0) -> AngleLog:
    return AngleLog(degrees, lambda x: 0 * x[:, 0], set(), 0.1, disturbance=disturbance)


def _drift(rng: Rng, rows: int = 3000) -> Floats:
    return np.cumsum(rng.normal(0, 0.02, rows))


def _hum(rng: Rng, wander: float) -> AngleLog:
    cycles = np.linspace(0, 12 * rng.uniform(40, 60), 3000)
    turns = np.linspace(0, 12, 3000) + wander * np.sin(np.linspace(0, 17, 3000))
    return _none(360 * turns % 360, np.sin(2 * np.pi * cycles))


def _burst(rng: Rng) -> AngleLog:
    degrees = np.linspace(0, 360 * rng.uniform(6, 10), 2000) % 360
    return _none(degrees, np.sin(np.radians(30 * degrees)) * (np.arange(len(degrees)) < 250))


def _with_friction(rng: Rng) -> AngleLog:
    """Out with gaps, and back with none."""
    sweep = np.linspace(0, 360, 1200)
    out = sweep[np.arange(len(sweep)) % rng.integers(60, 120) > 30]
    friction = np.r_[np.full(len(out), 0.3), np.full(len(sweep), -0.3)]
    return _motor(rng, np.r_[out, sweep[::-1]], disturbance=friction)


def _with_glitches(rng: Rng) -> AngleLog:
    motor = _motor(rng, _anywhere(rng, 400))
    return replace(motor, glitches=rng.normal(0, 10, 400) * (rng.random(400) < 0.04))


def _teeth(rng: Rng) -> AngleLog:
    count, sharpness = int(rng.integers(3, 5)), rng.uniform(4, 8)

    def law(x: Floats) -> Floats:
        return np.exp(sharpness * (np.cos(np.radians(count * x[:, 0])) - 1))

    return AngleLog(_anywhere(rng, 150), law, {*range(count, 1000, count)}, 0.005)


LOGS: dict[str, Callable[[Rng], AngleLog]] = {
    "motor, random angles": lambda rng: _motor(rng, _anywhere(rng)),
    "motor, 300 rows": lambda rng: _motor(rng, _anywhere(rng, 300)),
    "motor, turning": lambda rng: _motor(rng, _turning(rng, 9)),
    "motor, one sweep": lambda rng: _motor(rng, _turning(rng, 1)),
    "motor, every quarter degree": lambda rng: _motor(rng, np.arange(0, 360, 0.25)),
    "motor, a third of a turn": lambda rng: _motor(rng, _anywhere(rng, arc=120)),
    "motor, every degree": lambda rng: _motor(rng, np.arange(360.0)),
    "motor, at 400 steps": lambda rng: _motor(rng, _stepped(rng, 400)),
    "ripple at two rows a cycle": _at_two_rows_a_cycle,
    "motor with friction": _with_friction,
    "motor with glitches": _with_glitches,
    "motor beside a load": _loaded,
    "motor beside a load and a speed": _loaded_at_speed,
    "ripple that grows with the load": _growing,
    "encoder with 64 poles": lambda rng: _encoder(rng, {64: 0.1, 128: 0.03}),
    "smooth encoder": lambda rng: _encoder(rng, {}),
    "teeth with sharp edges": _teeth,
    "one bump": _bump,
    "noise": lambda rng: _none(_anywhere(rng)),
    "drift in one sweep": lambda rng: _none(_turning(rng, 1), _drift(rng)),
    "drift in a third of a turn": lambda rng: _none(_turning(rng, 1 / 3), _drift(rng)),
    "drift over turns": lambda rng: _none(_turning(rng, 9), _drift(rng)),
    "a burst in time": _burst,
    "a hum in time": lambda rng: _hum(rng, 0.01),
    "a hum, at a locked speed": lambda rng: _hum(rng, 0),
}


def _round_trip(turns: float, rows: int) -> Floats:
    return 360 * turns * (1 - np.abs(np.linspace(-1, 1, rows)))


MOTIONS: dict[str, Callable[[Rng], Floats]] = {
    "slow and steady": lambda rng: np.linspace(0, 360 * rng.uniform(3.2, 6), 1500),
    "fast and steady": lambda rng: np.linspace(0, 360 * rng.uniform(100, 600), 1500),
    "out and back": lambda rng: _round_trip(rng.uniform(2, 4), 1500),
    "swinging": lambda rng: rng.uniform(300, 600) * np.sin(np.linspace(0, 20, 1500)),
    "a stepper's 200 steps": lambda _: np.arange(1000) * 1.8,
    "five readings at each step": lambda _: np.arange(200).repeat(5) * 1.8,
    "at rest, and then turning": lambda rng: np.r_[np.zeros(700), _turning(rng, 4, 800)],
    "in no order": _anywhere,
}
"""An encoder's true angles, in degrees."""


def encoder(rng: Rng, motion: str) -> Case:
    """From the angle that a magnetic encoder reads to the true one. Its error and its noise are in
    the reading. It may count backward, and its zero is anywhere."""
    size, noise = rng.uniform(0.4, 1.2), rng.uniform(0.015, 0.03)
    error = _waves({1: 0.8 * size, 2: 0.4 * size, 4: 0.1, 32: 0.08 * size, 64: 0.04}, rng)
    sign, zero = rng.choice([-1, 1]), rng.uniform(0, 360)

    def read(true: Floats, noise: float) -> Readings:
        raw = true + error(true[:, None]) + rng.normal(0, noise, len(true))
        return (sign * raw + zero) % 360, true % 360

    log, probes = read(MOTIONS[motion](rng), noise), _anywhere(rng, _PROBES)
    return Case(log, read(probes, 0), read(probes, noise), {"period": {"x": 360, "y": 360}})


def indexed_encoder(rng: Rng, stops: int, between: int, ripple: float) -> Case:
    """Read at even stops and at a few other angles. Its ripple has a cycle for each stop."""
    error = _waves({1: 0.4, 2: 0.15, stops: ripple}, rng)

    def read(true: Floats, noise: float) -> Readings:
        return (true + error(true[:, None]) + rng.normal(0, noise, len(true))) % 360, true

    even = np.arange(max(2 * stops, 160)) * 360 / stops % 360
    log, probes = read(np.r_[even, _anywhere(rng, between)], 0.008), _anywhere(rng, _PROBES)
    return Case(log, read(probes, 0), read(probes, 0.008), {"period": {"x": 360, "y": 360}})


def _case_of(name: str, rng: Rng) -> Case:
    return LOGS[name](rng).case(rng)


ANGLES: dict[str, Callable[[Rng], Case]] = {
    **{name: partial(_case_of, name) for name in LOGS},
    **{f"encoder, {name}": partial(encoder, motion=name) for name in MOTIONS},
}
