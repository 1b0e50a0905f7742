"""Chooses the sensor values that test an application, and says how much of the range was seen."""

from dataclasses import replace

import msgspec
import numpy as np

from rbfhil.arrays import Floats
from rbfhil.exact.prediction import predict
from rbfhil.fitting.places import nearest
from rbfhil.model import formula
from rbfhil.model.contract import without_unit
from rbfhil.model.covered import is_covered, over_region
from rbfhil.model.model import Feature, Input, Model, Output
from rbfhil.verify.samples import steady_in_range

# More probes would catch a rarer fault, and make every push slower.
_PROBES = 16
_CANDIDATES = 4096
_PROBE_MARGIN = 0.01  # Of the range, so that rounding a probe does not push it outside.
_END_MARGIN = 5e-4  # The same for the probes at the ends, which count only if they stay inside.
_WHOLE = 1 - 3 * _PROBE_MARGIN  # The share that counts as all: the probes reach it without those.
_STEP_SIZES = 0.5 ** np.arange(11)  # As shares of the way across the range.
_TRIED_SAMPLES = 64  # For each step, to see whether it keeps the filters within their ranges.


class Probes:
    """Rows of sensor values at which the model, with its filters at rest, is within its range."""

    def __init__(self, model: Model) -> None:
        self._model = model = _free_to_travel(replace(model, warm_up=0))
        if not len(spread := steady_in_range(model, _CANDIDATES)):
            spread = formula.spread_inputs(model, _CANDIDATES)[:, : len(model.channels)]
        self._spread = spread
        places = np.linspace(_PROBE_MARGIN, 1 - _PROBE_MARGIN, _PROBES)
        levels = np.quantile(spread, places, 0, method="nearest")
        low, middle, high = np.quantile(
            spread, [_END_MARGIN, 0.5, 1 - _END_MARGIN], 0, method="nearest"
        )
        self.middle: Floats = self._covered(middle[None])[0]
        corners = np.unique(np.where(spread > middle, high, low), axis=0)
        candidates = self._covered(np.vstack([corners, spread.clip(low, high)]))
        outputs = formula.evaluate(model, self._steady(candidates), starts=True)
        self._reach = outputs.min(axis=0), outputs.max(axis=0)
        self._opposites = candidates[[outputs[:, 0].argmin(), outputs[:, 0].argmax()]]
        extremes = candidates[np.r_[outputs.argmin(axis=0), outputs.argmax(axis=0)]]
        if model.region:  # A step to a sensor's end may pass through a hole, so it rests there too.
            ends = spread[np.r_[spread.argmin(axis=0), spread.argmax(axis=0)]]
            extremes = np.vstack([extremes, self._covered(ends.clip(low, high))])
        self.extremes: Floats = np.unique(extremes, axis=0)
        """Where each output is lowest and highest, so that an application's own limits show."""
        self.across: Floats = self._covered(
            np.vstack([np.random.default_rng(0).permuted(levels, axis=0), low, high])
        )
        """A Latin hypercube, in which each sensor goes over its range in an order of its own."""

    def preload(self, values: Floats) -> Floats:
        """Rows that leave every backlash in a known state for a step to `values`: the nearer end of
        its input, and then the farther."""
        model = self._model
        moves = [
            any(f.chain.travel for f in model.features if f.input == i.name) for i in model.inputs
        ]
        ends = np.array([self._spread.min(axis=0), self._spread.max(axis=0)])
        return np.where(moves, np.where(values > self.middle, ends[::-1], ends), values)

    def swing(self) -> Floats:
        """Two rows to step between, as far apart as keeps the filters within their ranges."""
        pairs = [self.middle + size * (self._opposites - self.middle) for size in _STEP_SIZES]
        trials = (np.repeat(pair[[0, 1, 0]], _TRIED_SAMPLES, axis=0) for pair in pairs)
        shares = [predict(self._model, rows).in_range.mean() for rows in trials]
        return np.asarray(pairs[np.argmax(shares)])

    def part_seen(self, sensors: Floats, readings: Floats) -> str | None:
        """In words, the part of the range that these rows span. None if that is all of it."""
        if not len(sensors):
            return "none of its range"
        logged = formula.logged_inputs(self._model)
        spans = zip(self._model.channels, sensors.T, self._spread.T, logged, strict=False)
        parts = [
            _part(item, seen, every.min(), every.max(), log) for item, seen, every, log in spans
        ]
        if not any(parts):  # Each sensor went everywhere, but perhaps not together, or for long.
            parts = [
                _part(item, seen, low, high, item.logarithmic)
                for item, seen, low, high in zip(
                    self._model.outputs, readings.T, *self._reach, strict=True
                )
                if not item.period
            ]
        return "; ".join(filter(None, parts)) or None

    def _covered(self, rows: Floats) -> Floats:
        """Each row in a hole gives way to the nearest that is in range."""
        if not self._model.region:
            return rows
        holes, spans = ~is_covered(self._model, rows), np.ptp(self._spread, axis=0).clip(1e-30)
        moved = rows.copy()
        moved[holes] = self._spread[nearest(rows[holes] / spans, self._spread / spans)]
        return moved

    def _steady(self, rows: Floats) -> Floats:
        return np.tile(rows, self._model.lags)


def _free_to_travel(model: Model) -> Model:
    """A backlash stops short of its input's ends, so no start there is in range, though any step to
    them is. This gives it all of its input's range."""

    def widened(feature: Feature) -> Feature:
        item = model.inputs[model.column(feature.input)]
        low, high = feature.chain.bounds(item.min, item.max)[-1]
        return msgspec.structs.replace(feature, min=low, max=high)

    features = (widened(each) if each.chain.travel else each for each in model.features)
    return replace(model, features=tuple(features))


def _part(
    item: Input | Output, seen: Floats, low: float, high: float, log: bool = False
) -> str | None:
    scale = np.log if log else np.asarray
    share = np.ptp(scale(seen.clip(low, high))) / (scale(high) - scale(low)) if high > low else 1
    if share >= _WHOLE:
        return None
    span = f"{without_unit(item.name, item.unit)} {seen.min():.4g} to {seen.max():.4g} {item.unit}"
    return f"{span.rstrip()}, {f'{share:.0%}' if share >= 0.01 else 'under 1%'} of its range"


def rests_and_steps(model: Model, count: int) -> Floats:
    """Pairs of rows over the range. Filters take the second as a step, so it has every size."""
    rows = formula.spread_inputs(model, count)
    if len(covered := over_region(model, rows, model.input_range)) >= count:
        rows = covered[:count]
    if model.keeps_state:
        sizes = np.resize(_STEP_SIZES, count // 2)[:, None]
        rows[1::2] = rows[::2] + sizes * (rows[1::2] - rows[::2])
    return rows


def settling_samples(model: Model) -> int:
    """How many samples its filters take to forget a step, and to warm up. 0 if it has none."""
    return max([model.warm_up, *(feature.chain.settling_samples() for feature in model.features)])
