"""The range that a typical unit's model needs for the units to come, and its curve out there.

A calibration sees a unit through the model as found. If that were clamped or flagged where the
unit's readings lie, it would have nothing to correct.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.model import formula
from rbfhil.model.family import Family
from rbfhil.model.model import Input
from rbfhil.model.stages import Chain

_DEVIATIONS = 4.0  # More would flag fewer good units, and cost fixed point its resolution.
_MOST_OF_A_CONDITION = 0.02  # Of its range. A calibration must cover whatever is added.
_LIKE_A_GAIN = 2.0
"""Units differ by a factor if their relative spread is at most this much larger where the signal
is small than where it is large. Such a signal, as a resistance is, never reaches zero."""
_END_STEP = 0.1  # Of the outermost cell: over which the slope at an end is taken.


@dataclass(frozen=True, eq=False)
class Room:
    family: Family
    signal: int
    """Its column among the inputs."""
    inputs: tuple[Input, ...]
    """With the range that they need."""

    @classmethod
    def of(
        cls,
        family: Family,
        inputs: Sequence[Input],
        logged: Sequence[bool],
        rows: Floats,
        units: Indices,
    ) -> "Room":
        """`rows` are the raw inputs of the ordinary `units`."""
        signal = [item.name for item in inputs].index(family.signal)
        own = [rows[units == unit] for unit in np.unique(units)]
        lows, highs = (np.array([end(each, axis=0) for each in own]) for end in (np.min, np.max))
        least, most = rows.min(axis=0), rows.max(axis=0)
        margin = _MOST_OF_A_CONDITION * (most - least)
        floor = np.maximum(least - margin, np.where(least >= 0, least / 2, -np.inf))
        low = _interval(lows)[0].clip(floor, least)
        high = _interval(highs)[1].clip(most, most + margin)
        reached = _signal_range(family, logged[signal], least[signal])
        low[signal], high[signal] = min(least[signal], reached[0]), max(most[signal], reached[1])
        wider = []
        for item, start, end in zip(inputs, low.tolist(), high.tolist(), strict=True):
            if item.whole:
                start, end = float(np.ceil(start)), float(np.floor(end))
            wider.append(Input(item.name, 0, 1, start, end, item.unit, whole=item.whole))
        return cls(family, signal, tuple(wider))

    def ends(self, chains: Sequence[Chain]) -> Floats:
        """(2, features)"""
        return self._features(chains, np.array([(item.min, item.max) for item in self.inputs]).T)

    def beyond(self, chains: Sequence[Chain], features: Floats) -> tuple[Floats, Floats]:
        """How far past the measured range the true value lies at these points, or 0 within it, and
        that value if the typical curve goes straight on from its end."""
        raw = np.column_stack([each.invert(x) for each, x in zip(chains, features.T, strict=True)])
        conditions, knots = np.delete(raw, self.signal, axis=1), self.family.knots[0]

        def signal_at(value: float) -> Floats:
            settings = np.insert(conditions, 0, value, axis=1)
            signals = self.family.raw(self.family.signals(self.family.typical, settings))
            rows = np.insert(conditions, self.signal, signals, axis=1)
            return self._features(chains, rows)[:, self.signal]

        past, values = np.zeros((2, len(features)))
        for end, inner in knots[:2], knots[:-3:-1]:
            step, edge = _END_STEP * (end - inner), signal_at(end)
            outward = edge - signal_at(end - step)
            steps = (features[:, self.signal] - edge) / np.where(outward == 0, np.inf, outward)
            past = np.where(steps > 0, steps * abs(step), past)
            values = np.where(steps > 0, end + steps * step, values)
        return past, values

    def _features(self, chains: Sequence[Chain], rows: Floats) -> Floats:
        return formula.run_stages(chains, self.inputs, rows)


def _signal_range(family: Family, logged: bool, least: float) -> tuple[float, float]:
    ordinary = [not member.odd for member in family.members]
    tables = family.typical + family.deviations[ordinary]
    noise = _DEVIATIONS * np.array(family.scatter)
    low, high = _interval(tables)
    low, high = (low - noise).min(), (high + noise).max()
    if family.signal_logarithmic:
        return float(np.exp(low)), float(np.exp(high))
    if tables.min() > 0:
        logarithms, levels = np.log(tables), tables.mean(axis=0)
        spreads = logarithms.std(axis=0)
        if logged or spreads[levels.argmin()] <= _LIKE_A_GAIN * spreads[levels.argmax()]:
            below, above = _interval(logarithms)
            low, high = np.exp(below - noise / levels).min(), max(high, np.exp(above).max())
    return float(least / 2 if logged and low <= 0 else low), float(high)


def _interval(members: Floats) -> tuple[Floats, Floats]:
    """Where one more will lie, for each column."""
    spread = _DEVIATIONS * members.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(members))
    return members.mean(axis=0) - spread, members.mean(axis=0) + spread
