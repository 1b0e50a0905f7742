"""Where a family's log has its rows: the range, the knots over it, and each unit's cells."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.errors import InputError
from rbfhil.fitting import tables
from rbfhil.fitting.places import place_means
from rbfhil.model.family import MOST_CONDITIONS, MOST_MEMBERS

WARPS = np.inf, 0.3, 0.1, 0.03, 0.01, 0.001
"""Each is an offset, as a share of the range, ahead of a logarithm. The first is no warp."""

# As shares of a range: rows further beyond it are not used, a unit must come this near to each of
# its corners, and levels that are nearer than this count as one.
_BEYOND, _NEAR_A_CORNER, _SAME_LEVEL = 0.05, 0.25, 0.04
# For each number of conditions, the most knots along the true value and along each condition.
_MOST_KNOTS = {0: (49, 0), 1: (25, 13), 2: (17, 5), 3: (9, 4)}
_MOST_ROWS = 2000  # Of one unit. More take time, and add little.


class NoFamilyError(InputError):
    """The log does not suit a family. Its message is a clause that says why."""


@dataclass(frozen=True, eq=False)
class UnitRows:
    signal: tuple[str, str]
    """Its name and its unit."""
    axes: list[tuple[str, str]]
    """The same for the output, and then for the other inputs."""
    settings: Floats
    """(rows, axes), in the log's order."""
    signals: Floats
    units: Indices
    names: list[str]
    logarithmic: bool = False
    """Whether the output's settings are logarithms."""
    signal_logarithmic: bool = False


@dataclass(frozen=True, eq=False)
class Cells:
    """A unit's rows, averaged about each knot, so that a long dwell counts once."""

    rows: Indices
    of_row: Indices
    weights: Floats
    """(cells, entries). They are averaged too, so a curve within a cell leaves no bias."""
    signals: Floats


def warped(shares: Floats, offset: float) -> Floats:
    """From 0 to 1 again, with the low end stretched."""
    if np.isinf(offset):
        return shares
    return np.asarray(np.log1p(shares.clip(0) / offset) / np.log1p(1 / offset))


class UnitLayout:
    """The range is the one that most units cover. `short` are the units that don't."""

    def __init__(self, log: UnitRows) -> None:
        if len(log.axes) > 1 + MOST_CONDITIONS:
            raise NoFamilyError(f"a family has at most {MOST_CONDITIONS} inputs beside its signal")
        self._log = log
        own = {int(unit): np.flatnonzero(log.units == unit) for unit in np.unique(log.units)}
        ends = [(log.settings[rows].min(0), log.settings[rows].max(0)) for rows in own.values()]
        self.low, self.high = np.median(ends, axis=0)
        if not (self.high > self.low).all():
            name = log.axes[int((self.high - self.low).argmin())][0]
            raise NoFamilyError(f"most units were measured at one {name} alone")
        shares = (log.settings - self.low) / (self.high - self.low)
        self.within: Mask = (np.abs(shares - 0.5) <= 0.5 + _BEYOND).all(axis=1)
        own = {unit: rows[self.within[rows]] for unit, rows in own.items()}
        whole = {unit: rows for unit, rows in own.items() if _reaches_corners(shares[rows])}
        if len(whole) < max(2, len(own) / 2):
            raise NoFamilyError("the units were not each measured over one range, to its corners")
        self.warp = _evenest_warp([shares[rows, 0] for rows in whole.values()])
        shares[:, 0] = warped(shares[:, 0], self.warp)
        levels = {unit: [*map(_levels, shares[rows].T)] for unit, rows in whole.items()}
        self.levels: list[int] = np.median([*levels.values()], axis=0).astype(int).tolist()
        """Along each setting, for the usual unit."""
        deep = [unit for unit in whole if (2 * np.array(levels[unit]) > self.levels).all()]
        self.units = deep[:MOST_MEMBERS]
        self.short = [unit for unit in own if unit not in deep]
        self.knots = self._knots()
        self.shares = (tables.grid(self.knots) - self.low) / (self.high - self.low)
        """(entries, settings), from 0 to 1."""
        self._nearest = np.ravel_multi_index(
            tuple(
                np.rint(column.clip(0, 1) * (len(knots) - 1)).astype(int)
                for column, knots in zip(shares.T, self.knots, strict=True)
            ),
            [len(knots) for knots in self.knots],
        )
        self.rows = [whole[unit][:: 1 + len(whole[unit]) // _MOST_ROWS] for unit in self.units]

    def cells(self, rows: Indices, signals: Floats) -> Cells:
        """`signals` has one for every row of the log."""
        of_row = np.unique(self._nearest[rows], return_inverse=True)[1]
        totals = np.zeros((of_row.max() + 1, len(self.shares)))
        for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // _MOST_ROWS):
            np.add.at(totals, of_row[part], self.weights(rows[part]))
        weights = totals / np.bincount(of_row)[:, None]
        return Cells(rows, of_row, weights, place_means(of_row, signals[rows]))

    def weights(self, rows: Indices) -> Floats:
        return tables.weights(self.knots, self._log.settings[rows])

    def knot_of(self, rows: Indices) -> Indices:
        return np.asarray(self._nearest[rows])

    def _knots(self) -> list[list[float]]:
        """At least as many as the log has levels and gaps between them, where there is room."""
        along, across = _MOST_KNOTS[len(self.levels) - 1]
        counts = [along, *(min(max(2 * each - 1, 9), across) for each in self.levels[1:])]
        shares = [np.linspace(0, 1, count) for count in counts]
        if np.isfinite(self.warp):
            shares[0] = self.warp * np.expm1(shares[0] * np.log1p(1 / self.warp))
        return [
            [float(f"{value:.10g}") for value in low + each * (high - low)]
            for low, high, each in zip(self.low, self.high, shares, strict=True)
        ]


def _reaches_corners(shares: Floats) -> bool:
    corners = np.array(list(product((0, 1), repeat=shares.shape[1])))
    apart = np.abs(shares[:, None] - corners).max(axis=2)
    return bool(apart.min(axis=0, initial=np.inf).max() <= _NEAR_A_CORNER)


def _evenest_warp(units: list[Floats]) -> float:
    """Levels that go by decades get knots that do. A warp must clearly narrow the widest gap."""

    def widest_gap(offset: float) -> float:
        gaps = (np.diff(np.sort(warped(shares, offset))).max() for shares in units)
        return float(np.median(list(gaps))) * (1 if np.isinf(offset) else 1.5)

    return min(WARPS, key=widest_gap)


def _levels(shares: Floats) -> int:
    count, last = 0, -np.inf
    for share in np.unique(shares.round(3)):
        if share - last > _SAME_LEVEL:
            count, last = count + 1, share
    return count
