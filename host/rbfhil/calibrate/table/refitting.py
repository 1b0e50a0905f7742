"""Fits a table's entries to a curve, with as many knots as that takes and the unit has room for."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Floats, Mask
from rbfhil.calibrate.domain import Domain, steady
from rbfhil.errors import CheckFailedError, InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.fitting import tables
from rbfhil.model import formula
from rbfhil.model.covered import Box
from rbfhil.model.knots import KnotLine, lattice
from rbfhil.model.model import Model
from rbfhil.model.table import corners

# Halving the cells must leave less than this share of the squared misses. It takes a bend's to a
# sixteenth, and does nothing for a step.
_WORTH_HALVING = 0.8
# Halvings that may gain nothing before one does, as with an S on a straight line. Each costs time.
_PATIENCE = 3


class WantedOutputs(NamedTuple):
    """At some rows of raw inputs."""

    targets: Floats
    scales: Floats
    """What each residual is counted in."""
    judged: Mask
    """Only these rows are worth more knots."""


Wanted = Callable[[Floats], WantedOutputs]


class _FittedTable(NamedTuple):
    model: Model
    worst: float
    squares: float
    """The judged residuals' largest size and their mean square, in units of their scales."""


def fitted_entries(
    domain: Domain, start: Model, wanted: Wanted, has_room: Callable[[Model], bool], near: float
) -> Model:
    """Cells are halved, along the input where that helps most, until no residual is over `near`.
    Every entry is fitted to the curve all round it, so none is left to a point of its own."""
    for index in range(len(start.inputs)):
        start = KnotLine(start, index).respaced(1)
    best = last = _fitted(start, wanted)
    idle = 0
    while best.worst > near and idle <= _PATIENCE:
        finer = [_fitted(each, wanted) for each in _respaced(last.model, 2) if has_room(each)]
        if not finer:
            break
        last, idle = min(finer, key=lambda each: each.squares), idle + 1
        if last.squares < _WORTH_HALVING * best.squares:
            best, idle = last, 0
        else:
            last = min(finer, key=lambda each: max(each.model.knots))
    return _in_its_directions(domain, best.model, wanted)


def widened_table(
    domain: Domain, model: Model, box: Box, has_room: Callable[[Model], bool], may_coarsen: bool
) -> Model:
    """With this range. If the knots for that find no room, and it `may_coarsen`, its cells are
    first doubled where it loses least by that."""
    own, tried = _own_curve(model), model
    while True:
        with suppress(InputError):  # It has more entries than any table may.
            wider = tried.with_range(*box)
            if wider.size <= model.size or has_room(wider):
                return _along_its_curve(domain, wider, tried)
        coarser = [each for each in _respaced(tried, 0.5) if each.size < tried.size]
        if not (coarser and may_coarsen):
            raise CheckFailedError(
                f"the readings pass the model's range, and the unit has no room to add knots to "
                f"{model.size_in_words}. A full adjustment over the whole range can space them anew"
            )
        tried = min((_fitted(each, own) for each in coarser), key=lambda each: each.squares).model


def _along_its_curve(domain: Domain, wider: Model, before: Model) -> Model:
    """New knots lie on the line of the end cell, which soon leaves a curve that bends. They are put
    on that curve, unless it turns back."""
    lines = KnotLine.all_of(wider)
    rows = tables.grid([line.raw(np.arange(float(line.count))) for line in lines])
    old = np.column_stack(list(map(KnotLine.positions, KnotLine.all_of(before), rows.T)))
    is_new = ((old < -0.5) | (old > np.array(before.knots) - 0.5)).any(axis=1)
    curve = domain.continued(rows)[0] - formula.followed(wider, rows) - wider.bias
    bent = replace(wider, weights=np.where(is_new, curve.T, wider.weights))
    return bent if _keeps_directions(domain, bent) else wider


def _keeps_directions(domain: Domain, model: Model) -> bool:
    return all(domain.keeps_direction(model, *way) for way in domain.directions)


def _own_curve(model: Model) -> Wanted:
    spans = np.ptp(formula.output_range(model), axis=0).clip(np.finfo(np.float32).tiny)
    return lambda rows: WantedOutputs(
        steady(model, rows), np.tile(spans, (len(rows), 1)), np.ones(len(rows), bool)
    )


def _respaced(model: Model, factor: float) -> Iterator[Model]:
    """Along each input for which its formats allow that."""
    for line in KnotLine.all_of(model):
        with suppress(InputError):
            blank = line.respaced(factor)
            compile_model(blank)
            yield blank


def _fitted(blank: Model, wanted: Wanted, directions: Floats | None = None) -> _FittedTable:
    """`directions` (outputs, inputs) are the slopes' signs that must hold, or 0."""
    from rbfhil.fitting.entries import EntrySolver  # Slow to load, and `--help` never needs it.

    rows = lattice(blank, *blank.input_range)
    targets, scales, judged = wanted(rows)
    targets = targets - formula.followed(blank, rows) - blank.bias
    solver = EntrySolver(blank.knots, *corners(blank.knots, formula.places(blank, rows)))
    signs = np.zeros((len(blank.outputs), len(blank.inputs))) if directions is None else directions
    entries = np.array(
        [
            solver.solve(own, (scale.min() / scale) ** 2, ways)
            for own, scale, ways in zip(targets.T, scales.T, signs.tolist(), strict=True)
        ]
    )
    residuals = np.abs((solver.design @ entries.T - targets) / scales)[judged]
    squares = float((residuals**2).sum() / max(residuals.size, 1))
    return _FittedTable(replace(blank, weights=entries), float(residuals.max(initial=0)), squares)


def _in_its_directions(domain: Domain, model: Model, wanted: Wanted) -> Model:
    """Targets that run the other way altogether have no such table near them, and are refused."""
    if _keeps_directions(domain, model):
        return model
    directions = np.zeros((len(model.outputs), len(model.inputs)))
    for index, output, sign in domain.directions:
        ends = np.take(model.weights[output].reshape(model.knots), [0, -1], axis=index)
        if sign * np.diff(ends, axis=index).mean() <= 0:
            return model
        directions[output, index] = sign
    return _fitted(model, wanted, directions).model
