"""Load cells with hysteresis or a lag, and courses of loads from 0 to 100 kg to take them over."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from rbfhil.arrays import Floats

Log = dict[str, Floats]
Rng = np.random.Generator
Effect = Callable[[Floats], Floats]
"""From the loads, to the loads that the cell feels."""

_SUBSTEP = 0.25  # In kg: fine enough to integrate a law.


def wandering(rng: Rng, speed: float = 1, steady: bool = False, legs: int = 14) -> Floats:
    """Over the whole range and back, and then to loads at random."""
    turns = np.r_[0, 100, 0, rng.uniform(0, 100, legs - 2)]
    rows = np.r_[0, np.cumsum(1.5 * np.abs(np.diff(turns)) if steady else np.full(legs, 60))]
    rows = np.rint(rows / speed) + np.arange(legs + 1)
    return np.interp(np.arange(rows[-1] + 1), rows, turns)


def sweeps(rows_in_a_leg: int, legs: int = 6) -> Floats:
    """From end to end, at one speed."""
    turns = np.arange(legs + 1)
    return np.interp(np.arange(rows_in_a_leg * legs + 1) / rows_in_a_leg, turns, turns % 2 * 100)


def setpoints(count: int, readings: int) -> Floats:
    """Up and then down."""
    up = np.linspace(0, 100, count)
    return np.r_[up, up[-2::-1]].repeat(readings)


def bouc_wen(height: float, reach: float, power: float = 1, beta: float = 1) -> Effect:
    """With `power` and `beta` at 1, this is Dahl's law."""

    def felt(loads: Floats) -> Floats:
        z, found = 0.0, []
        for move in np.diff(loads, prepend=loads[0]).tolist():
            steps = int(abs(move) / _SUBSTEP) + 1
            for _ in range(steps):
                pull = beta * (1 if move * z > 0 else -1) + 1 - beta
                z += move / steps / reach * (1 - pull * abs(z) ** power)
            found.append(z)
        return loads - height * np.array(found)

    return felt


def play(width: float) -> Effect:
    def felt(loads: Floats) -> Floats:
        found = loads.copy()
        for row in range(1, len(loads)):
            found[row] = min(max(found[row - 1], loads[row] - width), loads[row] + width)
        return found

    return felt


def lag(samples: float) -> Effect:
    gain = -np.expm1(-1 / samples)
    return lambda loads: loads[0] + lfilter([gain], [1, gain - 1], loads - loads[0])


@dataclass(frozen=True)
class LoadCell:
    effects: tuple[Effect, ...]
    bend: float = 0.1
    noise: float = 0.6
    """In counts, of which a kilogram has 30."""

    def log(self, loads: Floats, rng: Rng) -> Log:
        felt = loads
        for effect in self.effects:
            felt = effect(felt)
        counts = 500 + 30 * felt * (1 - self.bend * felt / 100)
        return {"counts": counts + rng.normal(0, self.noise, len(loads)), "kg": loads}


def _cell(rng: Rng, *effects: Effect) -> LoadCell:
    return LoadCell(effects, rng.uniform(-0.2, 0.2), rng.uniform(0.2, 1))


def _dahl(rng: Rng) -> Effect:
    return bouc_wen(rng.uniform(0.7, 2.5), rng.uniform(4, 20))


def _bouc_wen(rng: Rng) -> Effect:
    return bouc_wen(*rng.uniform([0.7, 6, 1, 0.5], [2.5, 20, 2, 0.9]))


LAWS: dict[str, Callable[[Rng], LoadCell]] = {
    "Dahl": lambda rng: _cell(rng, _dahl(rng)),
    "Bouc-Wen": lambda rng: _cell(rng, _bouc_wen(rng)),
    "lag": lambda rng: _cell(rng, lag(rng.uniform(1.5, 6))),
    "Dahl and lag": lambda rng: _cell(rng, _dahl(rng), lag(rng.uniform(1.5, 3))),
    "noise": _cell,
    "dead band": lambda rng: _cell(rng, play(rng.uniform(0.3, 1.5))),
}
