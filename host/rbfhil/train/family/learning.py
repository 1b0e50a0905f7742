"""From the rows of several units to their family.

The shared curve and each unit's deviation from it are fitted in turn, each with its own kernel:
the curve may be intricate, and yet the units differ smoothly. They are tables of the raw
signal over the true value, since there offsets, gains and temperature coefficients simply add.
"""

from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.fitting.places import approaches, place_means
from rbfhil.fitting.process import squared_distances, squared_exponential
from rbfhil.model.family import FEWEST_MEMBERS, Axis, Entries, Family, Member
from rbfhil.train.family import ways
from rbfhil.train.family.layout import Cells, NoFamilyError, UnitLayout, UnitRows, warped
from rbfhil.train.family.outline import outline_of
from rbfhil.train.family.surfaces import CellValues, Surface, SurfaceFit

__all__ = ["Learned", "NoFamilyError", "UnitRows", "learn_family"]

_FEWEST_LEVELS = 5, 3  # Of the true value, and of each condition. They show a bend, at least.
_ROUNDS = 3  # Hysteresis takes the third to part from the curve.
_SPARE_CELLS = 3  # Beyond those that the free shapes take, or noise can't be told from shape.
_LEAST_SCATTER, _MOST_SCATTER = 1e-5, 0.03  # As shares of the signal's span.
# The reference's noise goes by the slope, and the signal's own does not. These ratios are tried.
_OF_THE_REFERENCE = 0, 0.3, 1, 3, 10, 30, 100, 1000
_SCATTER_LENGTH = 0.2  # As a share of a range: how far apart residuals are still pooled.
# Standard deviations: of a spike, and of a broken unit's noise beside the usual unit's.
_SPIKE, _BROKEN = 6.0, 5.0
_MOST_SPIKES = 3  # In one unit. More are its own fault.
# Ways are stored down to this size, where 1 is noise, and shapes that are unseen down to this
# share of the scatter. What is smaller, or beyond these counts, joins the scatter.
_LEAST_WAY, _LEAST_UNSEEN = 2.0, 0.25
_MOST_WAYS, _MOST_UNSEEN = 24, 8
_UNITS_FOR_UNSEEN = 3
_A_MOVE = 0.02  # Of the range. Less is the reference's noise.
_ONE_SIDED = 0.25  # Between 0 for approaches that balance, and 1 for those from one side.


@dataclass(frozen=True, eq=False)
class Learned:
    family: Family
    aligned: Floats
    """Each row's signal, as the typical unit would have given it."""
    kept: Mask
    """The rows in range of the ordinary members, but for spikes."""
    spikes: Indices
    left_out: list[str]
    """The units that cover too little."""
    lacks: str
    """Why no verdict may lean on it, as a sentence, or nothing."""


def learn_family(log: UnitRows) -> Learned:
    """For two units or more. Raises NoFamilyError if the rows don't suit it."""
    fit = _Backfit(log, layout := UnitLayout(log))
    fit.begin_from_one_unit()
    for _ in range(_ROUNDS):
        fit.fit_deviations()
        fit.fit_typical()
    fit.fit_deviations()
    family = fit.family()
    rows = np.flatnonzero(np.isin(log.units, np.array(layout.units)[~fit.odd]) & layout.within)
    kept = np.isin(np.arange(len(log.units)), rows) & ~fit.is_spike
    left_out = [log.names[unit] for unit in layout.short]
    spikes = np.flatnonzero(fit.is_spike)
    return Learned(
        family, family.raw(fit.aligned()), kept, spikes, left_out, _lacks(family, layout)
    )


def _lacks(family: Family, layout: UnitLayout) -> str:
    if (count := len(family.ordinary)) < FEWEST_MEMBERS:
        return f"{count} units are too few for a family, which takes {FEWEST_MEMBERS} or more."
    for index, (axis, levels) in enumerate(zip(family.axes, layout.levels, strict=True)):
        if levels < (fewest := _FEWEST_LEVELS[index > 0]):
            return f"A family takes {fewest} levels of {axis.name} or more, not {levels}."
    return ""


def _loop_shapes(shares: Floats) -> Floats:
    """Half of a hysteresis loop, which closes at the ends, and of a backlash, which doesn't."""
    return np.column_stack([4 * shares * (1 - shares), np.ones(len(shares))])


def _loops(log: UnitRows, layout: UnitLayout) -> Floats:
    """Those at each row, signed by its approach. With sweeps that alternate, hysteresis would pass
    for a ripple along the temperature. From one side it is just a bend, and these are zero."""
    shares = ((log.settings[:, 0] - layout.low[0]) / (layout.high - layout.low)[0]).clip(0, 1)
    sides = np.zeros(len(shares))
    for rows in layout.rows:
        sides[rows] = approaches(shares[rows], _A_MOVE)
    shapes = _loop_shapes(shares)
    balance = abs(sides @ shapes[:, 0]) / (np.abs(sides) @ shapes[:, 0])
    return np.asarray(sides[:, None] * shapes * (balance < 1 - _ONE_SIDED))


class _Backfit:
    """Arrays over the members have a row for each of the layout's units."""

    def __init__(self, log: UnitRows, layout: UnitLayout) -> None:
        self._log, self._layout = log, layout
        self._cells = [layout.cells(rows, log.signals) for rows in layout.rows]
        self._span = float(np.median([np.ptp(each.signals) for each in self._cells]))
        self._across = np.column_stack([np.ones(len(layout.shares)), layout.shares[:, 1:] - 0.5])
        few = min(len(each.signals) for each in self._cells) < 2 * len(log.axes) + _SPARE_CELLS
        if few or layout.levels[0] < 3 or not self._span:
            raise NoFamilyError("the units were measured at too few settings")
        self._straight = self._free(layout.shares[:, 0])
        self._any_noise = _LEAST_SCATTER * self._span, np.inf
        self.typical, self._scatter = np.zeros(len(layout.shares)), np.ones(len(layout.shares))
        self.deviations = np.zeros((len(self._cells), len(layout.shares)))
        self.odd: Mask = np.zeros(len(self._cells), bool)
        self._loops, self._hysteresis = _loops(log, layout), np.zeros(2)
        self.is_spike: Mask = np.zeros(len(log.signals), bool)

    def begin_from_one_unit(self) -> None:
        """A quiet one from among the rest, as a broken unit would spoil their mean."""
        samples = self._samples()
        fit = SurfaceFit(self._layout, samples, self._straight, self._any_noise)
        surfaces = [fit.fit(each) for each in samples]
        every, noises = np.array([s.table for s in surfaces]), [s.noise for s in surfaces]
        apart = np.abs(every - np.median(every, axis=0)).mean(axis=1)
        chosen = samples[np.where(noises <= np.median(noises), apart, np.inf).argmin()]
        fit, outline, rest = self._curve_fit(chosen, self._any_noise)
        self.typical = outline + fit.fit(rest).table
        self._check_direction()

    def fit_deviations(self) -> None:
        gain = 2 * (self.typical - self.typical.mean()) / np.ptp(self.typical)
        # An error in the true value's own terms, such as a thermistor's beta, goes by the slope.
        factors = np.ones(len(gain)), gain, self._slopes
        ordinary = [each for each, odd in zip(self._samples(), self.odd, strict=True) if not odd]
        self._of_units = SurfaceFit(
            self._layout, ordinary, self._free(gain), self._any_noise, factors
        )
        surfaces = self._without_spikes([*map(self._of_units.fit, self._samples())])
        noises = np.array([each.noise for each in surfaces])
        self._unit_noise = float(np.median(noises))
        stays = np.array([self._stays(*each) for each in zip(self._cells, surfaces, strict=True)])
        # Two units under one name average to a smooth curve, and only their single stays scatter.
        scatters = np.sqrt((stays[:, 0] / self._scatter**2).sum(axis=1) / stays[:, 1].sum(axis=1))
        least = _LEAST_SCATTER * self._span / self._scatter.mean()
        broken = scatters > _BROKEN * max(float(np.median(scatters)), least)
        self._scatter = self._pooled_scatter(*stays[~(broken | self.odd)].sum(axis=0))
        if self._scatter.mean() > _MOST_SCATTER * self._span:
            raise NoFamilyError(f"{self._log.signal[0]} follows no smooth curve within each unit")
        deviations = np.array([each.table for each in surfaces])
        self.odd = ways.odd_units(deviations / self._table_noise, broken)
        middle = deviations[~self.odd].mean(axis=0)
        self.typical, self.deviations = self.typical + middle, deviations - middle

    def fit_typical(self) -> None:
        """To all the ordinary units at once, which shows what one unit's noise would hide."""
        rows = np.concatenate([self._cells[each].rows for each in np.flatnonzero(~self.odd)])
        cells = self._layout.cells(rows, self.aligned())
        sample = CellValues.of(cells, 0 * self.typical, self._scatter)
        pairs = np.unique(np.column_stack([cells.of_row, self._log.units[rows]]), axis=0)
        units = np.bincount(pairs[:, 0])
        sample = sample._replace(noise_shape=sample.noise_shape / units)
        # The noise is known by now. A curve with few levels would take its own bends for more.
        self._of_typical, outline, sample = self._curve_fit(sample, (self._unit_noise,) * 2)
        loops = place_means(cells.of_row, self._loops[rows])
        # Where each cell has both sides, their difference is in the scatter already.
        if np.abs(loops).mean() > _ONE_SIDED:
            change = self._of_typical.amounts(sample, loops)
            sample = sample._replace(values=sample.values - loops @ change)
            self._hysteresis += change
            self._cells = [self._layout.cells(each.rows, self._signals) for each in self._cells]
        self.typical = outline + self._of_typical.fit(sample).table
        self._check_direction()

    def aligned(self) -> Floats:
        signals = self._signals
        for unit, deviation in zip(self._layout.units, self.deviations, strict=True):
            rows = np.flatnonzero(self._log.units == unit)
            for part in np.array_split(rows, 1 + len(rows) // 2000):
                signals[part] -= self._layout.weights(part) @ deviation
        return signals

    def family(self) -> Family:
        log, layout, noise = self._log, self._layout, self._table_noise
        sizes, directions = ways.components(self.deviations / noise)
        count = min(int((sizes > _LEAST_WAY).sum()), _MOST_WAYS)
        shapes = sizes[:count, None] * directions[:count] * noise
        scores = self.deviations / noise @ directions[:count].T / sizes[:count]
        (unseen, too_small), ordinary = self._unseen(), self.deviations[~self.odd]
        left = ordinary - scores[~self.odd] @ shapes
        loop = _loop_shapes(layout.shares[:, 0]) @ self._hysteresis
        scatter = np.sqrt(self._scatter**2 + loop**2 + too_small + (left**2).mean(axis=0))
        decimals = 2 - int(np.floor(np.log10(scatter.min())))

        def entries(table: Floats) -> Entries:
            return tuple(table.round(decimals).tolist())

        return Family(
            signal=log.signal[0],
            signal_unit=log.signal[1],
            signal_logarithmic=log.signal_logarithmic,
            axes=tuple(
                Axis(name, tuple(layout.knots[index]), unit, log.logarithmic and not index)
                for index, (name, unit) in enumerate(log.axes)
            ),
            typical=entries(self.typical),
            ways=tuple(map(entries, shapes)),
            clear_ways=int((ways.components(ordinary / noise)[0] > ways.CLEAR).sum()),
            members=tuple(
                Member(log.names[unit], tuple(own.round(7).tolist()), bool(odd))
                for unit, own, odd in zip(layout.units, scores, self.odd, strict=True)
            ),
            unseen=tuple(map(entries, unseen)),
            scatter=entries(scatter),
        )

    @property
    def _signals(self) -> Floats:
        """Midway between the two sides of the hysteresis."""
        return np.asarray(self._log.signals - self._loops @ self._hysteresis)

    @property
    def _slopes(self) -> Floats:
        """Of the typical curve along the true value, as shares of their mean."""
        knots = self._layout.knots[0]
        slopes = np.abs(np.gradient(self.typical.reshape(len(knots), -1), knots, axis=0))
        return np.ravel(slopes / slopes.mean())

    @property
    def _table_noise(self) -> Floats:
        """What noise does to a table along any one direction, as the length of all its entries."""
        cells = np.median([len(each.signals) for each in self._cells])
        return np.asarray(self._scatter * np.sqrt(len(self._scatter) / cells))

    def _curve_fit(
        self, sample: CellValues, noises: tuple[float, float]
    ) -> tuple[SurfaceFit, Floats, CellValues]:
        """For a whole curve: the fit of what its outline leaves, that outline, and what is left."""
        layout = self._layout
        if (outline := outline_of(layout, sample)) is None:
            return SurfaceFit(layout, [sample], self._straight, noises), 0 * self.typical, sample
        rest = sample._replace(values=sample.values - sample.weights @ outline.curve)
        return SurfaceFit(layout, [rest], outline.free, noises, [outline.size]), outline.curve, rest

    def _samples(self) -> list[CellValues]:
        return [CellValues.of(each, self.typical, self._scatter) for each in self._cells]

    def _free(self, level: Floats) -> Floats:
        """An offset and a gain, each with a slope along every condition."""
        return np.hstack([self._across, level[:, None] * self._across])

    def _check_direction(self) -> None:
        steps = np.diff(self.typical.reshape(len(self._layout.knots[0]), -1), axis=0)
        if not ((steps > 0).all() or (steps < 0).all()):
            signal, output = self._log.signal[0], self._log.axes[0][0]
            raise NoFamilyError(
                f"{signal} does not only rise or only fall with {output}, or its levels are too "
                "far apart to show that"
            )

    def _without_spikes(self, surfaces: list[Surface]) -> list[Surface]:
        """A cell that holds most of its unit's misfit is a spike, unless other units share it."""
        layout, usual = self._layout, float(np.median([each.noise for each in surfaces]))
        for _ in range(_MOST_SPIKES):
            samples = self._samples()
            found = {
                member: self._cells[member].rows[self._cells[member].of_row == cell]
                for member, surface in enumerate(surfaces)
                if (cell := self._spike(surface, samples[member], usual)) is not None
            }
            knots = [int(layout.knot_of(rows)[0]) for rows in found.values()]
            for (member, rows), knot in zip(found.items(), knots, strict=True):
                if knots.count(knot) <= max(1, len(surfaces) / 8):
                    self.is_spike[rows] = True
                    rest = np.setdiff1d(self._cells[member].rows, rows)
                    cells = self._cells[member] = layout.cells(rest, self._signals)
                    sample = CellValues.of(cells, self.typical, self._scatter)
                    surfaces[member] = self._of_units.fit(sample)
        return surfaces

    def _spike(self, surface: Surface, sample: CellValues, usual: float) -> int | None:
        squares = surface.residuals**2 / (surface.freedom * sample.noise_shape)
        spare = len(squares) - 2 * len(self._log.axes)
        others = (spare * surface.noise**2 - squares.max()) / (spare - 1)
        limit = _SPIKE**2 * max(others, usual**2)
        return int(squares.argmax()) if spare > _SPARE_CELLS and squares.max() > limit else None

    def _stays(self, cells: Cells, surface: Surface) -> Floats:
        """At each knot, a unit's squared residuals and their degrees of freedom. Each stay at a
        setting counts by itself, so that hysteresis and drift are in them."""
        layout, totals = self._layout, np.zeros((2, len(self.typical)))
        curve = layout.weights(cells.rows) @ (self.typical + surface.table)
        begins = np.diff(cells.of_row, prepend=-1) != 0
        residuals = place_means(begins.cumsum() - 1, self._signals[cells.rows] - curve)
        of_stay, knots = cells.of_row[begins], layout.knot_of(cells.rows[begins])
        np.add.at(totals[0], knots, residuals**2)
        np.add.at(totals[1], knots, 1 - ((1 - surface.freedom) / np.bincount(of_stay))[of_stay])
        return totals

    def _pooled_scatter(self, squares: Floats, freedom: Floats) -> Floats:
        layout = self._layout
        where = np.column_stack([warped(layout.shares[:, 0], layout.warp), layout.shares[:, 1:]])
        near = squared_exponential(squared_distances(where, where) / _SCATTER_LENGTH**2)
        shapes = np.hypot(1, np.outer(_OF_THE_REFERENCE, self._slopes)) ** 2
        pooled = (squares / shapes).sum(axis=1).clip(1e-300)
        shape = shapes[(np.log(shapes) @ freedom + freedom.sum() * np.log(pooled)).argmin()]
        scatter: Floats = np.sqrt(shape * (near @ (squares / shape)) / (near @ freedom))
        return scatter.clip(_LEAST_SCATTER * self._span * self._slopes.clip(max=1))

    def _unseen(self) -> tuple[Floats, Floats]:
        """The shapes that lie open between a unit's levels, and the variance of the smaller ones.
        All units together are no better: thermometers that differ only seem to fill gaps."""
        samples, chosen = self._samples(), np.flatnonzero(~self.odd)[:_UNITS_FOR_UNSEEN]
        # Noise counts only as it does in the mean, as the members' own tables hold theirs.
        covariance = sum(
            fit.open_covariance(samples[each], self._unit_noise, 1 / (~self.odd).sum())
            for fit in (self._of_typical, self._of_units)
            for each in chosen
        ) / len(chosen)
        variances, vectors = np.linalg.eigh(covariance / np.outer(self._scatter, self._scatter))
        shapes = (vectors * np.sqrt(variances.clip(0))).T[::-1]
        count = min(int((np.abs(shapes).max(axis=1) > _LEAST_UNSEEN).sum()), _MOST_UNSEEN)
        shapes = shapes * self._scatter
        return shapes[:count], (shapes[count:] ** 2).sum(axis=0)
