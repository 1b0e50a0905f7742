"""What a log's layout can show, whatever it measured: its rows, seen along two axes at a time.

A sweep of pressure and then one of temperature span a box, and say nothing of its corners. A point
is *enclosed* if a low polynomial through the rows is about as sure there as on them. Anything else
is hidden extrapolation (Cook, "Influential observations in linear regression", 1979).

Points are shares of the box, (points, inputs).
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.sparse.csgraph import connected_components

from rbfhil.arrays import Floats, Mask
from rbfhil.fitting.spread import evenly
from rbfhil.model.region import FINEST_CELL, MAX_CELLS, MAX_MAPS, ROUNDING, MapAxis, RegionMap
from rbfhil.model.training import MOST_INPUTS_SET

_MOST_LEVERAGE = 4.0  # Over the rows' largest. Random rows then enclose 99% of the next ones.
_SMEAR = 0.002  # Of a map. A sweep is taken to be this wide, however steadily the rest was held.
_WIDEST_GAP_FOR_A_CUBIC = 0.2  # Three levels must do, so only a sweep gets a third degree.
_MARGIN = 0.01  # Beyond the box, so that rounding moves no reading off the map.
_BAND = 0.35  # Of the box. Rows that are thinner get a map that is turned, and finer, to suit them.
_SIMPLE_TERMS = [(0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (3, 0), (0, 3), (1, 1)]  # As powers.
_SIMPLE_TERMS += [(2, 1), (1, 2), (2, 2)]
_MOST_INPUTS_APART = 8  # Nobody sweeps more than these, one at a time.
_UNSEEN_BELOW = 0.03  # A term that varies less over the rows may be a meter's jitter.
_UNSEEN_SLOPE, _UNSEEN_BEND, _UNSEEN_PER_EFFECT = 0.3, 0.15, 0.5
"""The standard deviation of a term that the rows can't show, as a share of the output's range. A
bend's grows with the weaker input's effect, as two strong inputs may well multiply."""


class View:
    def __init__(self, rows: Floats, axes: Floats, switches: tuple[bool, bool]) -> None:
        """`axes` is (2, inputs). `switches` are those with nothing between their two values."""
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
        self._powers = list(itertools.product(*(range(2 if switch else 3) for switch in switches)))
        self._powers += itertools.compress([(3, 0), (0, 3)], gaps < _WIDEST_GAP_FOR_A_CUBIC * spans)

    def encloses(self, points: Floats) -> Mask:
        return self._encloses((points @ self._axes.T - self._low) / self._span)

    def unseen(self, points: Floats, effects: Floats) -> Floats:
        """The standard deviation (points,) of the simple terms that the rows leave open. `effects`
        are the shares of the output's range that each input accounts for."""
        bend = _UNSEEN_BEND + _UNSEEN_PER_EFFECT * (np.abs(self._axes) @ effects).min()
        centered, variance = points @ self._axes.T - self._rows.mean(axis=0), np.zeros(len(points))
        terms = np.prod(centered[:, None] ** _SIMPLE_TERMS, axis=2)
        for power, (residual, reach) in self._open_terms.items():
            size = _UNSEEN_SLOPE if sum(power) == 1 else bend
            variance += (size * np.maximum(np.abs(terms @ residual) - reach, 0)) ** 2
        return np.sqrt(variance)

    @property
    def is_a_cross(self) -> bool:
        """Whether the rows show what each input does, but not how they act together."""
        is_upright = np.count_nonzero(self._axes) == 2
        return is_upright and (1, 1) in self._open_terms and (0, 1) not in self._open_terms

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
    def _open_terms(self) -> dict[tuple[int, int], tuple[Floats, float]]:
        """Those that simpler terms can stand for on the rows. For each, what they leave of it, as
        coefficients of all the terms, and how large that gets on the rows."""
        terms = np.prod((self._rows - self._rows.mean(axis=0))[:, None] ** _SIMPLE_TERMS, axis=2)
        shown, found = [0], {}
        for index, power in enumerate(_SIMPLE_TERMS[1:], 1):
            residual = np.eye(len(_SIMPLE_TERMS))[index]
            residual[shown] = -np.linalg.lstsq(terms[:, shown], terms[:, index])[0]
            reach = float(np.abs(terms @ residual).max())
            # Even over a full box, each further degree varies only about a third as much.
            is_shown = 3 in power or reach > _UNSEEN_BELOW / 3 ** max(sum(power) - 2, 0)
            if power in self._powers and is_shown:
                shown.append(index)
            elif power in self._powers:
                found[power] = residual, reach
        return found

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


@dataclass(frozen=True, eq=False)
class OpenTriple:
    """Three inputs whose product the rows can't show, as when they keep to three faces of the box.
    Each pair may be well covered, so no map can flag that: it is left to the stated error."""

    inputs: list[int]
    residual: Floats
    """What the simpler terms leave of the product, as coefficients of `_terms_of_three`."""
    reach: float
    """How large that gets on the rows."""

    def unseen(self, points: Floats, effects: Floats) -> Floats:
        size = _UNSEEN_BEND + _UNSEEN_PER_EFFECT * effects[self.inputs].min()
        beyond = np.abs(_terms_of_three(points[:, self.inputs]) @ self.residual) - self.reach
        return np.asarray(size * beyond.clip(0))


def open_triples(rows: Floats) -> list[OpenTriple]:
    found, varying = [], np.flatnonzero(np.ptp(rows, axis=0) > 0).tolist()
    for inputs in itertools.combinations(varying, 3) if len(varying) <= MOST_INPUTS_SET else ():
        terms = _terms_of_three(rows[:, inputs])
        residual = np.append(-np.linalg.lstsq(terms[:, :-1], terms[:, -1], _SMEAR)[0], 1)
        if (reach := float(np.abs(terms @ residual).max())) < _UNSEEN_BELOW / 3:
            found.append(OpenTriple(list(inputs), residual, reach))
    return found


def _terms_of_three(shares: Floats) -> Floats:
    """Those of a quadratic, and last the product of all three."""
    centered = shares - 0.5
    pairs = centered * np.roll(centered, 1, axis=1)
    return np.column_stack([np.ones(len(shares)), centered, centered**2, pairs, centered.prod(1)])


def views_with_holes(rows: Floats, switches: Mask) -> list[View]:
    """Those in which the rows leave part of the box open, the emptiest first."""
    probes = evenly(np.zeros(len(switches)), np.ones(len(switches)), 500, overshoot=0.05)
    probes[:, switches] = np.rint(probes[:, switches])
    shares = {view: view.encloses(probes).mean() for view in _views(rows, switches)}
    return sorted((view for view in shares if shares[view] < 1), key=shares.__getitem__)[:MAX_MAPS]


def in_holes(rows: Floats, points: Floats) -> Mask:
    """The points that these rows don't enclose. Here both may be in any units."""
    found, (low, spans) = np.zeros(len(points), bool), (rows.min(axis=0), np.ptp(rows, axis=0))
    if len(points) and rows.shape[1] <= MOST_INPUTS_SET:
        rows, points = ((each - low) / np.where(spans > 0, spans, 1) for each in (rows, points))
        for view in _views(rows, np.zeros(len(low), bool)):
            found |= ~view.encloses(points)
    return found


def separate_inputs(rows: Floats) -> tuple[tuple[int, ...], ...]:
    """The inputs in groups, such that the rows can't show how one group's effect depends on
    another's. Inputs that were swept one at a time are each a group."""
    width = rows.shape[1]
    linked, varying = np.ones((width, width), bool), np.ptp(rows, axis=0) > 0
    for first, second in itertools.combinations(range(width), 2):
        if not (varying[first] and varying[second]):  # A constant must not link two groups.
            linked[first, second] = varying.argmax() in (first, second)
        elif width <= _MOST_INPUTS_APART:
            view = _of_pair(rows, first, second, np.zeros(width, bool))
            linked[first, second] = not view.is_a_cross
    count, labels = connected_components(np.triu(linked), directed=False)
    return tuple(tuple(np.flatnonzero(labels == each).tolist()) for each in range(count))


def _of_pair(rows: Floats, first: int, second: int, switches: Mask) -> View:
    across, down = np.eye(len(switches))[[first, second]]
    tied = down - np.polyfit(rows[:, first], rows[:, second], 1)[0] * across
    axes = np.array([across, tied if np.ptp(rows @ tied) < _BAND else down])
    return View(rows, axes, (switches[first], switches[second]))


def _views(rows: Floats, switches: Mask) -> Iterator[View]:
    """Each pair of inputs, and each way in which three or more are tied together."""
    varying, axes = np.flatnonzero(np.ptp(rows, axis=0) > 0), np.eye(len(switches))
    for first, second in itertools.combinations(varying.tolist(), 2):
        yield _of_pair(rows, first, second, switches)
    if len(varying) > 2:
        directions = np.linalg.eigh(np.cov(rows[:, varying].T))[1].T @ axes[varying]
        for thin in directions[:-1]:
            if np.ptp(rows @ thin) < _BAND:
                yield View(rows, np.array([directions[-1], thin]), (False, False))
