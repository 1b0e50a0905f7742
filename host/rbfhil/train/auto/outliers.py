"""Rows that lie far from a rough fit, and that no other reading bears out.

Consecutive ones are judged together, as one *event*: a disturbance spoils them all, so they can't
vouch for each other. Their witnesses are the rows that were read at like inputs at other times.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_closing, binary_erosion, binary_propagation, maximum_filter1d
from scipy.spatial import KDTree

from rbfhil.arrays import Floats, Indices, Mask, row_keys, spaced, unit_box
from rbfhil.fitting.outliers import excess
from rbfhil.train.auto.shapes import Shape, shape_of
from rbfhil.train.auto.views import in_holes
from rbfhil.train.dataset import FEW_ROWS, LEAST_NOISE, MANY_ROWS, Dataset, Scaler
from rbfhil.train.network.grow import PILOT_SIZES, PILOT_STEPS, grown
from rbfhil.train.network.ridge import StandardNetwork
from rbfhil.train.rows import Rows, distinct_rows

RARE = 0.06  # Of the rows. What lasts longer is part of what the sensor does.
GAP = 0.1  # Of an input's range. Beyond such a gap, the other rows say little of the curve.
_FEWEST_ROWS = 20  # Among fewer, an odd one may be the curve's shape.
_MANY_VALUES = 40  # A target with so many is a measurement.
_WITNESSES = 8
_FLANK = 1 / 8  # Of an event's peak: lower rows beside it are no part of its shape.
FAINT = 0.5  # Of the limit: a row that is this far off still belongs to the event beside it.
_LULL = 2  # So many quiet rows don't end an event, as a vibration passes through zero.
_RIDGE = 4  # Fewer outliers may follow each other along an input by chance.
_FROZEN = 4  # Equal readings in a row.
_PROBES = 32  # Rows of a long event whose witnesses are heard.
_ALIKE = 0.25  # Two readings agree if they differ by this share of their residual, or less.
_STEEPENING = 4.0  # At an end, a real curve may leave the fit by this many times its last rise.
_DECADE, _SKEWED = 10.0, 0.35  # An input's ends as a ratio, and its median over its high end.
_STEEPEST_MISS = 0.7  # In ranges of the target, for each range of the inputs into a hole.
_FINE_STEP = 0.2  # Standardized. Values that lie further apart are setpoints, and no converter's.


def evened(inputs: Floats) -> Floats:
    """With each input that spans decades on a logarithmic scale, which goes on through zero."""
    rare = max(1, int(RARE * len(inputs))) if len(inputs) > 2 else 0
    low, middle, high = np.sort(inputs, axis=0)[[rare, len(inputs) // 2, -1 - rare]]
    wide = (low > 0) & (high >= _DECADE * low) & (middle < _SKEWED * high)
    points = inputs.copy()
    points[:, wide] = np.arcsinh(inputs[:, wide] / low[wide])
    return points


def beyond(columns: Floats, others: Mask, margin: float) -> Mask:
    """The rows that lie outside the range of the others, by more than this share of it."""
    low, high = columns[others].min(axis=0), columns[others].max(axis=0)
    return np.asarray((np.maximum(low - columns, columns - high) > margin * (high - low)).any(1))


@dataclass(frozen=True, eq=False)
class Events:
    """Arrays have one entry for each row."""

    residuals: Floats
    labels: Indices
    """The row's event, or -1 if the row is sound."""
    excess: Floats
    """How far off its event is at worst, or else the row itself. Above 1 is an outlier."""
    sharp: Mask
    """Sound rows that leave the curve too abruptly for a rough fit."""
    unconfirmed: Mask
    """Those of them that have only each other to bear them out."""

    @classmethod
    def none(cls, residuals: Floats, sizes: Floats) -> "Events":
        sharp, unconfirmed = np.zeros((2, len(sizes)), bool)
        return cls(residuals, np.full(len(sizes), -1), np.minimum(sizes, 1), sharp, unconfirmed)


def events_among(inputs: Floats, targets: Floats) -> Events:
    """Rows in the order of the file."""
    # Of a class, a flag or a count that is mostly one value, an odd value proves nothing.
    varied, residuals = [_is_varied(column) for column in targets.T], np.zeros_like(targets)
    if not any(varied) or len(inputs) < _FEWEST_ROWS:
        return Events.none(residuals, np.zeros(len(inputs)))
    points, targets = evened(inputs), targets[:, varied]
    pilot = Pilot.of(points, targets)
    residuals[:, varied] = targets - pilot.predict(points)
    return replace(pilot.events(points, targets), residuals=residuals)


def with_stray_readings(events: Events, rows: Rows, columns: Floats) -> Events:
    """With the readings that lie far from their setpoint's median in any of the log's `columns`,
    which is a finer judge than any fit."""
    judged = np.bincount(rows.places)[rows.places] >= 3  # Of two, either may be the wrong one.
    if not (rows.setpoints and judged.any()):
        return events
    own = columns[rows.kept]
    residuals, nearby = np.zeros((2, *own.shape))
    for place in np.unique(rows.places[judged]):
        at = rows.places == place
        residuals[at] = np.abs(own[at] - np.median(own[at], axis=0))
        nearby[at] = np.median(residuals[at], axis=0)
    spreads = np.r_[rows.input_scaler.spread, rows.target_scaler.spread]
    least = np.maximum(LEAST_NOISE * spreads, _last_digits(columns, spreads) / 4)
    usual = np.quantile(residuals[judged], 0.75, axis=0).clip(least)
    # Copies of a row share its verdict.
    copies = np.unique(row_keys(columns), return_inverse=True)[1]
    excesses = np.zeros(len(columns))
    excesses[copies[rows.kept]] = excess(residuals, usual, nearby).max(axis=1)
    new = (excesses[copies] > 1) & (events.labels < 0)
    labels = events.labels.max() + np.cumsum(new & ~np.r_[False, new[:-1]])
    labels = np.where(new, labels, events.labels)
    return replace(events, labels=labels, excess=np.maximum(events.excess, excesses[copies]))


def _is_varied(column: Floats) -> bool:
    times = np.unique(column, return_counts=True)[1]
    return bool(len(times) >= _MANY_VALUES or (len(times) > 2 and 2 * times.max() < len(column)))


@dataclass(frozen=True, eq=False)
class Pilot:
    """A small network that leaves outliers out as it grows. Arrays are in the user's units."""

    network: StandardNetwork
    of_inputs: Scaler
    of_targets: Scaler
    inputs: Floats
    targets: Floats
    weight: Floats
    """Of the sample that it is fitted to."""
    steps: Floats
    """The last digit of each input and then each target, where readings flicker by it."""

    @classmethod
    def of(cls, inputs: Floats, targets: Floats) -> "Pilot":
        rng, drawn = np.random.default_rng(0), spaced(len(inputs), 2 * MANY_ROWS)
        inputs, targets = inputs[drawn], targets[drawn]
        columns = np.hstack([inputs, targets])
        distinct, weight = distinct_rows(inputs, targets, None)
        sample = Dataset(inputs[distinct], targets[distinct], weight)
        sample, thinned = sample.thinned(2 * FEW_ROWS, rng)
        inputs, targets, weight = sample.inputs, sample.targets, sample.sample_weight
        # A wild value must not set the scale of the rest.
        usual_ends = np.quantile(targets, [RARE, 1 - RARE], axis=0)
        tame = np.where(np.ptp(usual_ends, axis=0) > 0, targets.clip(*usual_ends), targets)
        scalers = Scaler.of(inputs, weight), Scaler.of(tame, weight)
        dataset = Dataset(scalers[0].apply(inputs), scalers[1].apply(tame), weight)
        spreads = np.concatenate([each.spread for each in scalers])
        blank = StandardNetwork.blank(dataset, True, design_effect=3)
        pilot = cls(blank, *scalers, inputs, targets, weight, _last_digits(columns, spreads))
        frozen = _frozen(columns)[distinct[thinned]]
        for size in PILOT_SIZES:
            if size:
                # Cauchy's weights keep it from spending a center on what is not yet an outlier.
                sizes = np.abs(excess(pilot.residuals, pilot.usual)).max(axis=1)
                events = pilot.events(inputs, targets)
                sound = (events.labels < 0) & ~events.sharp & ~frozen
                softened = weight / (1 + (sizes / FAINT) ** 2)
                dataset = Dataset(scalers[0].apply(inputs), scalers[1].apply(targets), softened)
                dataset = dataset.take(sound)
            if size < len(dataset) / 2:
                network = grown(dataset, pilot.network, size, PILOT_STEPS, rng).net
                pilot = replace(pilot, network=network)
        return pilot

    def predict(self, inputs: Floats) -> Floats:
        return self.of_targets.undo(self.network.predict(self.of_inputs.apply(inputs)))

    @property
    def residuals(self) -> Floats:
        return self.targets - self.predict(self.inputs)

    @property
    def usual(self) -> Floats:
        """The median residual of each output, but no less than a last digit can cause."""
        sizes, width = np.abs(self.residuals), self.inputs.shape[1]
        weights = np.broadcast_to(self.weight[:, None], sizes.shape)
        median = np.quantile(sizes, 0.5, axis=0, weights=weights, method="inverted_cdf")
        floors = [median, LEAST_NOISE * self.of_targets.spread, self.steps[width:] / 4]
        for step in np.diag(self.steps[:width])[self.steps[:width] > 0]:
            moved = self.predict(self.inputs + step) - self.predict(self.inputs)
            floors.append(np.abs(moved).mean(axis=0) / 4)
        usual: Floats = np.max(floors, axis=0)
        return usual

    def near(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Each (points, outputs): the usual residual about these, and the nearest row's target."""
        ranks = [*range(1, min(_WITNESSES, len(self.inputs)) + 1)]
        near = np.asarray(KDTree(self._scaled(self.inputs)).query(self._scaled(inputs), ranks)[1])
        nearby = np.median(np.abs(self.residuals)[near], axis=1)
        return np.maximum(self.usual, nearby), self.targets[near[:, 0]]

    def events(self, inputs: Floats, targets: Floats) -> Events:
        """Among these rows, which are in the order of the file."""
        usual, residuals = self.usual, targets - self.predict(inputs)
        return _Hearing(inputs, self._scaled(inputs), targets, residuals, usual).events()

    def _scaled(self, inputs: Floats) -> Floats:
        """So that distances count each input by its effect."""
        scaled: Floats = self.of_inputs.apply(inputs) * np.exp(self.network.geometry.log_scales)
        return scaled


def _frozen(columns: Floats) -> Mask:
    """The rows in which a column that hardly ever repeats a value does so for a while."""
    frozen = np.zeros(len(columns), bool)
    for column in columns.T:
        runs = np.cumsum(np.r_[False, np.diff(column) != 0])
        stays = np.bincount(runs)[runs] >= _FROZEN
        frozen |= stays & (stays.mean() <= RARE)
    return frozen


def _last_digits(columns: Floats, spreads: Floats) -> Floats:
    """The least step between each column's values, if it takes that and at once takes it back."""
    digits = np.zeros(len(spreads))
    for axis, column in enumerate(columns.T):
        steps = np.abs(np.diff(column))[1:][column[2:] == column[:-2]]
        if steps.any() and steps[steps > 0].min() < 1.5 * np.diff(np.unique(column)).min():
            digits[axis] = steps[steps > 0].min()
    return np.where(digits < _FINE_STEP * spreads, digits, 0)


class _Hearing:
    """Finds the events among some rows, and hears the witnesses of each."""

    def __init__(
        self, inputs: Floats, points: Floats, targets: Floats, residuals: Floats, usual: Floats
    ) -> None:
        self._inputs, self._points = inputs, points
        limit = 1 / excess(np.ones(1), usual)
        self._targets, self._residuals = targets / limit, residuals / limit
        self._sizes: Floats = np.abs(self._residuals).max(axis=1)

    def events(self) -> Events:
        found = Events.none(self._residuals, self._sizes)
        if len(self._sizes) < _FEWEST_ROWS or self._sizes.max() <= 1:
            return found
        codes = self._codes()
        runs, borne_out = self._runs(), self._ridges(codes)
        for label, (rows, heard) in enumerate(zip(runs, self._heard(runs, codes), strict=True)):
            if np.quantile(heard, 0.9) <= 1:
                continue
            if borne_out[rows[self._sizes[rows] > 1]].mean() > 0.5:
                found.sharp[rows] = True
            elif (shape := self._shape(rows)) is Shape.DISTURBANCE:
                whole = slice(rows[0], rows[-1] + 1) if len(rows) > 2 * _LULL else rows
                found.labels[whole], found.excess[whole] = label, heard.max()
            elif shape is Shape.LEDGE:
                found.sharp[rows] = found.unconfirmed[rows] = True
        found.labels[codes], found.excess[codes] = len(runs), np.inf
        return found

    def _codes(self) -> Mask:
        """The rows at an exact value of an input that is too common, and at which they disagree."""
        codes = np.zeros(len(self._sizes), bool)
        for column in self._inputs.T:
            values, times = np.unique(column[self._sizes > 1], return_counts=True)
            if times.max() < 3:
                continue
            usual = np.median(np.unique(column, return_counts=True)[1])
            for value in values[times >= 3 * usual]:
                rows = column == value
                apart = self._residuals[rows] - np.median(self._residuals[rows], axis=0)
                if rows.mean() <= RARE and np.median(np.abs(apart).max(axis=1)) > 1:
                    codes |= rows
        # So are those at which an input that never stands still does, unless they were set apart.
        stuck = np.flatnonzero(_frozen(self._inputs) & (self._sizes > 1))
        codes[stuck] |= ~self._in_a_hole(stuck)
        return codes

    def _ridges(self, codes: Mask) -> Mask:
        """The rows on a stretch of one input where every reading is off, whenever it was taken.
        Among several inputs, their nearest neighbors may all lie beside that stretch."""
        found, rows = np.zeros(len(codes), bool), np.flatnonzero(~codes)
        for column in self._inputs[rows].T:
            order = column.argsort(kind="stable")
            off = np.r_[False, self._sizes[rows[order]] > FAINT, False]
            edges = np.flatnonzero(np.diff(off)).reshape(-1, 2)
            for first, end in edges[edges[:, 1] - edges[:, 0] >= _RIDGE]:
                own = np.sort(rows[order[first:end]])
                alike = _FLANK * self._sizes[own] < np.median(self._sizes[own])
                stray = 1 + len(own) // 10  # Beside a burst, a few rows may be off by chance.
                found[own] |= alike & (own[-1 - stray] - own[stray] > 2 * len(own))
        return found

    def _runs(self) -> list[Indices]:
        """The rows of each event that is short enough to be a disturbance."""
        sizes = self._sizes
        beside = _FLANK * maximum_filter1d(sizes, 2 * _WITNESSES + 1)
        high = sizes > beside.clip(FAINT, None)
        off = np.flatnonzero(high | (binary_closing(high, np.ones(_WITNESSES, bool)) & (sizes > 1)))
        # A lesser outlier beside a greater one is an event of its own.
        lesser = np.setdiff1d(np.flatnonzero(sizes > 1), off)
        runs = np.split(off, np.flatnonzero(np.diff(off) > _LULL + 1) + 1)
        runs = [*np.split(lesser, np.flatnonzero(np.diff(lesser) > 1) + 1), *runs]
        longest = max(1, RARE * len(sizes))
        return [rows for rows in runs if 0 < len(rows) <= longest and sizes[rows].max() > 1]

    def _heard(self, runs: list[Indices], codes: Mask) -> list[Floats]:
        """For each event, the excess of its outliers over what their witnesses show."""
        if not runs:
            return []
        drawn = spaced(len(codes), 2 * MANY_ROWS)
        drawn = drawn[~codes[drawn]]
        tree, labels = KDTree(self._points[drawn]), np.full(len(codes), -1)
        labels[np.concatenate(runs)] = np.repeat(range(len(runs)), list(map(len, runs)))
        outliers = [rows[self._sizes[rows] > 1] for rows in runs]
        probes = [rows[:: -(-len(rows) // _PROBES)] for rows in outliers]
        asked = np.concatenate(probes)
        own = np.bincount(labels[drawn] + 1, minlength=len(runs) + 1)[labels[asked] + 1]
        counts = np.minimum(_WITNESSES * 2 ** np.ceil(np.log2(1 + own / _WITNESSES)), len(drawn))
        witnesses = np.empty((len(asked), _WITNESSES), np.intp)
        for count in np.unique(counts):
            rows = asked[counts == count]
            near = drawn[tree.query(self._points[rows], int(count), eps=0.5)[1]]
            first = (labels[near] == labels[rows, None]).argsort(axis=1, kind="stable")
            witnesses[counts == count] = np.take_along_axis(near, first[:, :_WITNESSES], axis=1)
        # Where so large events are few, two don't meet at one place by chance.
        peaks = np.sort([self._sizes[rows].max() for rows in runs])
        as_large = len(peaks) - np.searchsorted(peaks, self._sizes[asked] / 2)
        excesses = self._excesses(asked, witnesses, one_will_do=10 * as_large**2 < len(codes))
        return np.split(excesses, np.cumsum(list(map(len, probes)))[:-1])

    def _excesses(self, rows: Indices, witnesses: Indices, one_will_do: Mask) -> Floats:
        output = np.abs(self._residuals[rows]).argmax(axis=1)
        own, theirs = self._residuals[rows, output], self._residuals[witnesses, output[:, None]]
        target, targets = self._targets[rows, output], self._targets[witnesses, output[:, None]]
        size = np.abs(own)
        excesses = np.minimum(size, excess(own, 1e-30, np.quantile(np.abs(theirs), 0.7, axis=1)))
        seen_again = one_will_do & (np.abs(theirs[:, 0] - own) < _ALIKE * size)
        # The fit may put a step on the wrong side of a row, whose own side then agrees with it.
        at_a_step = (np.abs(targets - target[:, None]) < _FLANK * size[:, None]).sum(axis=1) >= 3
        others = self._inputs[self._sizes <= 1]
        low, high = others.min(axis=0, initial=np.inf), others.max(axis=0, initial=-np.inf)
        past = np.maximum(low - self._inputs[rows], self._inputs[rows] - high)
        outward = (target - np.median(targets, axis=1)) * (targets[:, 0] - targets[:, -1]) > 0
        bend = np.where(outward, _STEEPENING, 1) * np.ptp(targets, axis=1)
        bends_away = (past > 0).any(axis=1) & (size < bend)
        apart = np.abs(self._inputs[witnesses[:, 0]] - self._inputs[rows])
        remote = (np.minimum(past, apart) > GAP * (high - low)).any(axis=1)
        excused = seen_again | at_a_step | bends_away | remote | self._in_a_hole(rows)
        return np.where(excused, 0, excesses)

    def _in_a_hole(self, rows: Indices) -> Mask:
        """Where the sound rows enclose nothing, the fit is a guess. Only a row that is also far
        from their plane can be called wrong."""
        sound = np.flatnonzero(self._sizes <= 1)
        if len(sound) < _FEWEST_ROWS:
            return np.zeros(len(rows), bool)
        sound, shares = sound[spaced(len(sound), FEW_ROWS)], unit_box(self._inputs)
        distances = np.asarray(KDTree(shares[sound]).query(shares[rows], p=np.inf)[0])
        terms, targets = np.column_stack([shares, np.ones(len(shares))]), self._targets
        plane = terms[rows] @ np.linalg.lstsq(terms[sound], targets[sound])[0]
        misses = np.abs(targets[rows] - plane) / (np.ptp(targets[sound], axis=0) + 1e-30)
        likely: Mask = (distances > GAP) & (misses.max(axis=1) < _STEEPEST_MISS * distances)
        likely[likely] = in_holes(shares[sound], shares[rows[likely]])
        return likely

    def _shape(self, rows: Indices) -> Shape:
        """Rows that share their inputs with sound ones are contradicted, whatever their shape."""
        if len(rows) < 3:
            return Shape.DISTURBANCE
        low, high = self._inputs[rows].min(axis=0), self._inputs[rows].max(axis=0)
        stride = 1 + len(self._inputs) // MANY_ROWS
        others = np.delete(self._inputs, slice(rows[0], rows[-1] + 1), axis=0)[::stride]
        if stride * ((low <= others) & (others <= high)).all(axis=1).sum() > len(rows) / 3:
            return Shape.DISTURBANCE
        output = np.abs(self._residuals[rows]).max(axis=0).argmax()
        return shape_of(self._targets[:, output], self._residuals[:, output], rows[0], rows[-1] + 1)


def with_tails(rows: Mask, events: Events) -> Mask:
    """These rows, and those beside a burst that are still off, as the end of a knock is."""
    off = rows | (events.excess > FAINT)
    return np.asarray(rows | binary_propagation(binary_erosion(rows, iterations=_LULL), mask=off))
