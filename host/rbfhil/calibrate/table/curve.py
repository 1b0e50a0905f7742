"""The smooth curve that a table stands for, and how well its entries show it.

A sensor has no corners at the knots. If a fit took the table's shape for granted, as it does a
network's, points that all lay on knots would pass it, however far it sagged between them. So the
fit starts from the cubic spline whose nearest table, by least squares, is this one.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, NdBSpline
from scipy.ndimage import maximum_filter1d
from scipy.sparse.linalg import splu

from rbfhil.arrays import Floats, Indices
from rbfhil.calibrate.table.ripple import TableRipple
from rbfhil.calibrate.table.rounding import unrounded
from rbfhil.fitting import tables
from rbfhil.model import formula
from rbfhil.model.knots import KnotLine
from rbfhil.model.model import Model
from rbfhil.model.table import corners, interpolate

_DEGREE = 3
_SLIVER = 0.25  # Of a cell. If the range takes in less of it, its outer entry says too little.
# The spline's standard uncertainty from cell to cell, as a share of how far the table is from it
# nearby. More asks a coarse table for many points, and less passes what its knots can't show.
_UNRESOLVED = 0.3
_SLOPE_STEP = 0.01  # Of the reach: over which the slope at its end is taken.


class _SplineAxis:
    """Cubic pieces along one input, or along its logarithm if the knots are by octaves."""

    def __init__(self, line: KnotLine) -> None:
        self.line, (start, end) = line, line.ends
        first = min(math.floor(start + _SLIVER), line.count - 2)
        last = max(math.ceil(end - _SLIVER), first + 1)
        self.used: Indices = np.arange(line.count) if line.period else np.arange(first, last + 1)
        self.at = self.coordinates(line.raw(self.used.astype(float)))
        self.degree = _DEGREE if line.period else min(_DEGREE, len(self.used) - 1)
        if line.period:
            self.breaks = line.raw(np.arange(-_DEGREE, line.count + _DEGREE + 1.0))
        else:  # The end cells share a piece with their neighbors: de Boor's "not a knot".
            low, high = (np.full(self.degree + 1, each) for each in self.at[[0, -1]])
            self.breaks = np.concatenate([low, self.at[2:-2], high])
        self._cells = np.arange(first, last + 1.0).clip(start, max(end, start + _SLIVER))

    def coordinates(self, raw: Floats) -> Floats:
        if self.line.period:
            return raw % self.line.period
        return np.log(raw) if self.line.by_octaves else raw

    def coefficients(self, entries: Floats) -> Floats:
        """Along the first axis. What the spline and the table differ by has nothing in common with
        any knot's triangle, which is what least squares leaves."""
        count, (nodes, weights) = len(self.used), np.polynomial.legendre.leggauss(_DEGREE)
        widths = np.diff(self._cells)[:, None]
        positions = (self._cells[:-1, None] + widths * (nodes + 1) / 2).ravel()
        columns, shares = corners([count], positions[:, None] - self.used[0])
        rows = np.arange(len(positions)).repeat(2)
        triangles = sparse.csr_matrix((shares.ravel(), (rows, columns.ravel())))
        at = self.coordinates(self.line.raw(positions))
        pieces = BSpline.design_matrix(at, self.breaks, self.degree, extrapolate=True)
        wrapped = np.arange(pieces.shape[1]) % count
        pieces = pieces @ sparse.csr_matrix(sparse.identity(count))[wrapped]
        tests = triangles.T @ sparse.diags((widths * weights).ravel())
        wanted = np.asarray(tests @ triangles @ entries.reshape(count, -1), float)
        solved = splu(sparse.csc_matrix(tests @ pieces)).solve(wanted)
        return np.asarray(solved.reshape(entries.shape)[wrapped])


class TableCurve:
    """Arrays are (rows, outputs), for rows of raw inputs. An angle is not wrapped."""

    def __init__(self, model: Model) -> None:
        self._model, self._lines = model, KnotLine.all_of(model)
        self._axes = axes = [_SplineAxis(line) for line in self._lines]
        self._periodic = np.array([bool(line.period) for line in self._lines])
        grids = (row.reshape(model.knots)[np.ix_(*(a.used for a in axes))] for row in model.weights)
        smoothed = [None if axis.line.period else axis.at for axis in axes]
        grid = np.stack([unrounded(each, smoothed) for each in grids], axis=-1)
        for index, axis in enumerate(axes):
            grid = np.moveaxis(axis.coefficients(np.moveaxis(grid, index, 0)), 0, index)
        breaks, degrees = zip(*((axis.breaks, axis.degree) for axis in axes), strict=True)
        self._spline = NdBSpline(breaks, np.ascontiguousarray(grid), degrees)
        self.ripples = [TableRipple(model, output) for output in range(len(model.outputs))]
        faint = np.array([[each.faint] for each in self.ripples])
        self._doubts = np.hypot(_UNRESOLVED * self._departures_near_knots(), faint)

    @staticmethod
    @lru_cache(maxsize=4)
    def of(model: Model) -> "TableCurve":
        return TableCurve(model)

    def held(self, inputs: Floats) -> Floats:
        """Past its range it holds its end value, as the table does."""
        return self._values(self._clamped(inputs), inputs)

    def continued(self, inputs: Floats, reach: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """Past its range it follows a cubic through the last of the curve, and past `reach` it goes
        straight on. Also how uncertain that is: as much as the cubic differs from a parabola."""
        near = np.where(self._periodic, inputs, inputs.clip(*reach))
        outputs, uncertainty = self._along_a_cubic(near)
        for index, steps in enumerate(np.diag(_SLOPE_STEP * (reach[1] - reach[0]))):
            if steps.any() and (rows := near[:, index] != inputs[:, index]).any():
                past = (inputs - near)[rows, index, None]
                back = self._along_a_cubic(near[rows] - np.sign(past) * steps)[0]
                here = self._along_a_cubic(near[rows])[0]
                outputs[rows] += (here - back) * np.abs(past) / steps[index]
        return outputs, uncertainty

    def departures(self, inputs: Floats) -> Floats:
        """The table less the curve."""
        inside = self._clamped(inputs)
        network, seen = self._model.without_stages(), formula.features(self._model, inside)
        curve = self._spline(self._coordinates(inside)) + self._model.bias
        return np.asarray(formula.evaluate(network, seen) - curve)

    def cells(self, inputs: Floats, output: int) -> Floats:
        """For each row, the standard uncertainty of what no entry shows, and then its place, in
        coordinates that count cells and have no seam."""
        places = formula.places(self._model, self._clamped(inputs))
        sizes = interpolate(self._model.knots, self._doubts[[output]], places)
        radii = np.array(self._model.knots)[self._periodic] / (2 * np.pi)
        circles = (radii * wave(places[:, self._periodic] / radii) for wave in (np.sin, np.cos))
        return np.hstack([sizes, places[:, ~self._periodic], *circles])

    def waves(self, inputs: Floats, output: int) -> Floats:
        return self.ripples[output].waves(formula.places(self._model, self._clamped(inputs)))

    def _along_a_cubic(self, inputs: Floats) -> tuple[Floats, Floats]:
        edge = self._clamped(inputs)
        outputs = self._values(edge, inputs)
        uncertainty = np.zeros_like(outputs)
        if (beyond := (edge != inputs).any(axis=1)).any():
            end = self._coordinates(edge[beyond])
            past = self._coordinates(inputs[beyond]) - end
            room = np.ptp(self._coordinates(np.array(self._model.input_range)), axis=0) / _DEGREE
            steps = (np.abs(past) / np.where(room > 0, room, np.inf)).max(axis=1)[:, None].clip(1)
            past *= room > 0
            values = np.array([self._spline(end - back * past / steps) for back in range(4)])
            slope, bend, twist = (np.diff(values[::-1], order, axis=0)[-1] for order in (1, 2, 3))
            uncertainty[beyond] = steps * (steps + 1) * (steps + 2) / 6 * twist  # After Newton.
            outputs[beyond] += steps * (slope + (steps + 1) / 2 * bend) + uncertainty[beyond]
        return outputs, uncertainty

    def _departures_near_knots(self) -> Floats:
        """(outputs, entries): the largest within a cell of each."""
        halves = [line.raw(np.arange(2 * line.count) / 2) for line in self._lines]
        apart = np.abs(self.departures(tables.grid(halves))).T.reshape(-1, *map(len, halves))
        for axis, wraps in enumerate(self._periodic, 1):
            apart = maximum_filter1d(apart, 5, axis, mode="wrap" if wraps else "nearest")
            apart = apart.take(range(0, apart.shape[axis], 2), axis)
        return apart.reshape(len(apart), -1)

    def _values(self, inside: Floats, inputs: Floats) -> Floats:
        own = self._spline(self._coordinates(inside)) + self._model.bias
        return np.asarray(own + formula.followed(self._model, inputs))

    def _clamped(self, inputs: Floats) -> Floats:
        return np.where(self._periodic, inputs, inputs.clip(*self._model.input_range))

    def _coordinates(self, inputs: Floats) -> Floats:
        return np.column_stack(list(map(_SplineAxis.coordinates, self._axes, inputs.T)))
