"""What a log's layout can show, whatever it measured: its rows, seen along two axes at a time.

A sweep of pressure and then one of temperature span a box, and say nothing of its corners. A point
is *enclosed* if a low polynomial through the rows is about as sure there as on them. Anything else
is hidden extrapolation (Cook, "Influential observations in linear regression", 1979).

Points are shares of the box, (points, inputs).
"""

import itertools
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting.spread import evenly
from rbfhil.model.region import FINEST_CELL, MAX_CELLS, MAX_MAPS, ROUNDING, MapAxis, RegionMap

_MOST_LEVERAGE = 4.0  # Over the rows' largest. Random rows then enclose 99% of the next ones.
_SMEAR = 0.002  # Of a map. A sweep is taken to be this wide, however steadily the rest was held.
_WIDEST_GAP_FOR_A_CUBIC = 0.2  # Three levels must do, so only a sweep gets a third degree.
_MARGIN = 0.01  # Beyond the box, so that rounding moves no reading off the map.
_BAND = 0.35  # Of the box. Rows that are thinner get a map that is turned, and finer, to suit them.
_UNSEEN_BELOW = 0.03  # A term that varies less over the rows may be a meter's jitter.
_UNSEEN_SLOPE, _UNSEEN_BEND = 0.3, 0.1
"""The standard deviation of a term that the rows can't show, as a share of the output's range. A
gain that drifts by 25% over the box is still within the stated error."""


class View:
    def __init__(self, rows: Floats, axes: Floats, flags: tuple[bool, bool]) -> None:
        """`axes` is (2, inputs). `flags` are those with nothing between their two values."""
        self._axes = axes / np.abs(axes).sum(axis=1, keepdims=True)
        seen = rows @ self._axes.T
        # A long dwell encloses no more than a short one.
        self._rows = seen[np.unique(np.rint(seen / _SMEAR / 4), axis=0, return_index=True)[1]]
        self._all_rows = seen
        start, spans = np.minimum(self._axes, 0).sum(axis=1), np.ptp(seen, axis=0)
        half = np.maximum(spans, 1.01 * MAX_CELLS * FINEST_CELL)
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        self._low = np.maximum(middle - half, start - _MARGIN)
        self._span = np.minimum(middle + half, start + 1 + _MARGIN) - self._low

        gaps = np.diff(np.sort(seen, axis=0), axis=0).max(axis=0)
        self._powers = list(itertools.product(*(range(2 if flag else 3) for flag in flags)))
        self._powers += [
            power
            for power, swept in zip([(3, 0), (0, 3)], gaps < _WIDEST_GAP_FOR_A_CUBIC * spans)
            if swept
        ]

    def encloses(self, points: Floats) -> Mask:
        return self._encloses((points @ self._axes.T - self._low) / self._span)

    def unseen(self, points: Floats) -> Floats:
        """The standard deviation (points,) of the simple terms that the rows leave open."""
        middle, variance = self._rows.mean(axis=0), np.zeros(len(points))
        both = np.vstack([self._rows, points @ self._axes.T]) - middle
        known, count = np.ones((len(both), 1)), len(self._rows)
        for power in (1, 0), (0, 1), (2, 0), (0, 2), (3, 0), (0, 3), (1, 1):
            term = np.prod(both**power, axis=1)
            own = np.abs(term - known @ np.linalg.lstsq(known[:count], term[:count])[0])
            reach = own[:count].max()
            if power not in self._powers:
                continue
            if reach > _UNSEEN_BELOW / (1 if sum(power) < 3 else 3):
                known = np.column_stack([known, term])
            elif sum(power) < 3:
                size = _UNSEEN_SLOPE if sum(power) == 1 else _UNSEEN_BEND
                variance += (size * np.maximum(own[count:] - reach, 0)) ** 2
        return np.sqrt(variance)

    def covers(self, points: Floats) -> Mask:
        return self._map.covers(points)

    def as_map(self, low: Floats, spans: Floats) -> RegionMap:
        """For inputs whose box starts at `low`."""

        def axis(of: MapAxis) -> MapAxis:
            weights = np.array(of.weights) / spans
            scale = np.abs(weights).max()  # So that an input's own axis is in its own unit.
            ends = (np.array([of.low, of.high]) + weights @ low) / scale
            return MapAxis(tuple((weights / scale).tolist()), *ends.tolist())

        return RegionMap(axis(self._map.across), axis(self._map.down), self._map.cells)

    @cached_property
    def _map(self) -> RegionMap:
        """The cells where a device may look for a row, or for a point that the rows enclose."""
        steps = round(1 / ROUNDING)  # In a cell.
        looks = np.linspace(0, 1, MAX_CELLS * steps + 1)
        enclosed = self._encloses(np.stack(np.meshgrid(looks, looks), -1).reshape(-1, 2))
        enclosed = enclosed.reshape(len(looks), -1)
        across, down = np.rint((self._all_rows - self._low) / self._span / looks[1]).T.astype(int)
        enclosed[down, across] = True
        covered = maximum_filter(enclosed, steps + 3)[steps // 2 :: steps, steps // 2 :: steps]
        ends = zip(self._axes.tolist(), self._low, self._low + self._span, strict=True)
        across, down = (MapAxis(tuple(weights), low, high) for weights, low, high in ends)
        return RegionMap.of(across, down, covered)

    def _encloses(self, shares: Floats) -> Mask:
        whitening, most = self._leverage
        return np.asarray(((self._terms(shares) @ whitening) ** 2).sum(axis=1) <= most)

    @cached_property
    def _leverage(self) -> tuple[Floats, float]:
        """What turns a point's terms into a vector whose square is its leverage, and the limit."""
        shares = (self._rows - self._low) / self._span
        nudges = _SMEAR * np.array(list(itertools.product((-1, 0, 1), repeat=2)))
        terms = self._terms((shares[:, None] + nudges).reshape(-1, 2))
        whitening = np.linalg.inv(np.linalg.qr(terms, mode="r"))
        return whitening, _MOST_LEVERAGE * ((self._terms(shares) @ whitening) ** 2).sum(1).max()

    def _terms(self, shares: Floats) -> Floats:
        first, second = (np.vander(2 * each - 1, 4, increasing=True) for each in shares.T)
        return np.column_stack([first[:, a] * second[:, b] for a, b in self._powers])


def views_with_holes(rows: Floats, flags: Mask) -> list[View]:
    """Those in which the rows leave part of the box open, the emptiest first."""
    probes = evenly(np.zeros(len(flags)), np.ones(len(flags)), 500, overshoot=0.05)
    probes[:, flags] = np.rint(probes[:, flags])
    shares = {view: view.encloses(probes).mean() for view in _views(rows, flags)}
    return sorted((view for view in shares if shares[view] < 1), key=shares.__getitem__)[:MAX_MAPS]


def _views(rows: Floats, flags: Mask) -> Iterator[View]:
    """Each pair of inputs, and each way in which three or more are tied together."""
    varying, axes = np.flatnonzero(np.ptp(rows, axis=0) > 0), np.eye(len(flags))
    for first, second in itertools.combinations(varying, 2):
        slope = np.polyfit(rows[:, first], rows[:, second], 1)[0]
        tied = axes[second] - slope * axes[first]
        down = tied if np.ptp(rows @ tied) < _BAND else axes[second]
        yield View(rows, np.array([axes[first], down]), (flags[first], flags[second]))
    if len(varying) > 2:
        directions = np.linalg.eigh(np.cov(rows[:, varying].T))[1].T @ axes[varying]
        for thin in directions[:-1]:
            if np.ptp(rows @ thin) < _BAND:
                yield View(rows, np.array([directions[-1], thin]), (False, False))
