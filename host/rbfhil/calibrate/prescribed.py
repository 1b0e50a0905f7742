"""A procedure's points on one model: what to apply for each, and which of them a run has taken."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import REACH, Domain
from rbfhil.calibrate.family_fit import signal_of
from rbfhil.calibrate.points import too_low
from rbfhil.calibrate.ranges import asked_ranges, in_units
from rbfhil.calibrate.record import Point, Setpoint, Terms
from rbfhil.data.names import folded, same_unit, split_unit
from rbfhil.errors import InputError
from rbfhil.model.contract import without_unit
from rbfhil.model.model import Input, Model, Output

# Shares of the range. A chamber and the unit's own thermometer differ more than two gauges do.
_NEAR_AN_OUTPUT, _NEAR_A_CONDITION = 0.05, 0.1


def name_among(name: str, units: Mapping[str, str]) -> str | None:
    """The one key of `units` that is meant, in any letter case, and with its unit or none."""
    if name in units:
        return name
    bare, unit = split_unit(name)
    alike = []
    for other, stated in units.items():
        own = stated or split_unit(other)[1]
        if folded(without_unit(bare, own)) == folded(split_unit(without_unit(other, own))[0]) and (
            not (unit and own) or same_unit(unit, own)
        ):
            alike.append(other)
    return alike[0] if len(alike) == 1 else None


def settings_of(model: Model) -> tuple[dict[str, str], list[str]]:
    """The names that a point may give, with their units, and those that it must. Where no input
    stands out as the signal, any may be left out that could be carrying the true value."""
    signal = signal_of(model.family, model) if model.family else None
    domain, count = Domain(model, signal), len(model.channels)
    allowed = (~domain.carriers[:count]).tolist()
    needed = (domain.conditions[:count] & (domain.minor_channels | (signal is not None))).tolist()
    units = {item.name: item.unit for item in model.outputs}
    names = [*units, *(item.name for item, i in zip(model.channels, needed, strict=True) if i)]
    others = {item.name: item.unit for item, i in zip(model.channels, allowed, strict=True) if i}
    return units | {name: unit for name, unit in others.items() if name not in units}, names


class PrescribedPoints:
    """Those of the procedure that `terms` name, if they name one. In each array, the columns are
    the model's outputs and then its channels. They are compared as a domain has them."""

    def __init__(self, model: Model, terms: Terms) -> None:
        signal = signal_of(terms.family, model) if terms.family else None
        self.domain = domain = Domain(model, signal)
        self._items: list[Input | Output] = [*model.outputs, *model.channels]
        self._outputs, count = len(model.outputs), len(self._items)
        points = terms.procedure.points if terms.procedure else ()
        self._values = np.full((len(points), count), np.nan)
        units = {item.name: item.unit for item in self._items}
        for name in points[0] if points else ():
            if (own := name_among(name, units)) is None:
                raise InputError(f"the procedure's points give {name}, which this model lacks")
            column = [item.name for item in self._items].index(own)
            self._values[:, column] = [point[name] for point in points]
        self._given, self._values = self._values, self._in_domain(self._values)
        self._periods = np.array([item.period or 0.0 for item in self._items])
        self._low = np.append(domain.least, domain.low)[:count]
        self._high = np.append(domain.most, domain.high)[:count]
        asked = asked_ranges(model, terms.range)
        ends = zip(self._items, self._low, self._high, strict=True)
        spans = np.array([np.ptp(asked.get(item.name, (low, high))) for item, low, high in ends])
        spans = np.where(self._periods > 0, np.minimum(spans, self._periods), spans)
        shares = np.where(np.arange(count) < self._outputs, _NEAR_AN_OUTPUT, _NEAR_A_CONDITION)
        self._near = np.where(spans > 0, shares * spans, np.inf)

    def refuse_beyond_reach(self) -> None:
        for number, values in enumerate(self._given[:, : self._outputs].tolist(), 1):
            if why := too_low(self.domain.model, values):
                raise InputError(f"point {number} has {why}")
        beyond = np.maximum(self._low - self._values, self._values - self._high)
        spans = self._high - self._low
        for row, column in np.argwhere(
            (beyond > REACH * spans) & (spans > 0) & (self._periods == 0)
        ):
            low, high = in_units(self._items[column], self._low[column], self._high[column])
            raise InputError(
                f"point {row + 1} has {self._items[column].name} = {self._given[row, column]:g}, "
                f"far past the model's range, {low:.4g} to {high:.4g}"
            )

    @cached_property
    def setpoints(self) -> tuple[Setpoint, ...]:
        """An input that a point does not give is where the model's curve has the point's values."""
        domain, covered = self.domain, self.domain.covered
        if not len(self._values):
            return ()
        outputs, given = np.split(self._values, [self._outputs], axis=1)
        rows = np.hstack([domain.continued(covered)[0], covered[:, : given.shape[1]]])
        nearest = covered[np.linalg.norm(self._apart(rows), axis=2).argmin(axis=1)]
        inputs = np.tile(
            np.where(np.isnan(given), nearest[:, : given.shape[1]], given), domain.model.lags
        )
        free = domain.carriers & np.tile(np.isnan(given[0]), domain.model.lags)
        inputs = domain.inputs_for(inputs, outputs, free)[0]
        pairs = zip(self._given[:, : self._outputs].tolist(), inputs.tolist(), strict=True)
        return tuple(Setpoint(tuple(true), tuple(raw)) for true, raw in pairs)

    def unmet(self, points: Sequence[Point]) -> list[int]:
        """Which have no measured point near them, from 0 and in order. A measured point serves
        only one, and the earliest that it can, so one that is listed twice is taken twice."""
        count = len(self._values)
        if not (count and points):
            return list(range(count))
        from scipy.optimize import linear_sum_assignment  # Slow to load, and seldom needed.

        is_near = self._apart(self._in_domain(self._rows(points))).max(axis=2) <= 1
        worth = is_near * np.arange(2 * count, count, -1)[:, None]
        listed, measured = linear_sum_assignment(worth, maximize=True)
        return sorted(set(range(count)) - set(listed[is_near[listed, measured]].tolist()))

    def miss(self, step: int, point: Point) -> str:
        """Why `unmet` would not count a measured point as this one, or "" if it would."""
        rows = self._rows([point])
        apart = self._apart(self._in_domain(rows))[step, 0]
        if apart.max() <= 1:
            return ""
        column = np.flatnonzero(~np.isnan(self._values[step]))[apart.argmax()]
        return (
            f"{self._items[column].name} reads {rows[0, column]:.4g} at point {step + 1}, "
            f"where {self._given[step, column]:g} was set"
        )

    def _rows(self, points: Sequence[Point]) -> Floats:
        return np.array([each.reference + each.inputs for each in points])[:, : len(self._items)]

    def _in_domain(self, rows: Floats) -> Floats:
        outputs, channels = np.split(rows, [self._outputs], axis=1)
        return np.hstack([ratios.logarithms(self.domain.model, outputs), channels])

    def _apart(self, rows: Floats) -> Floats:
        """(points, rows, the columns that are given), with 1 for the farthest that is near."""
        given = ~np.isnan(self._values[0])
        apart = np.abs(self._values[:, None, given] - rows[:, given])
        turns = self._periods[given] > 0
        periods = self._periods[given][turns]
        apart[..., turns] = np.abs((apart[..., turns] + periods / 2) % periods - periods / 2)
        return np.asarray(apart / self._near[given])
