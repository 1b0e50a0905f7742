"""Points that come from a file or from arrays, and whether they may speak for this unit today."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Mask
from rbfhil.calibrate.dates import possible_times
from rbfhil.calibrate.domain import REACH
from rbfhil.calibrate.record import Point, Record, now
from rbfhil.calibrate.wording import moment
from rbfhil.data import Column, Table, require_every_row, samples_for, sheet_with
from rbfhil.data.clocks import is_clock
from rbfhil.data.groups import groups_of, names_units
from rbfhil.data.table import listed
from rbfhil.errors import InputError
from rbfhil.exact.prediction import as_rows, predict
from rbfhil.link.unit import Stamp, is_calibration
from rbfhil.model.formula import output_range
from rbfhil.model.frames import in_model_order
from rbfhil.model.model import Model

MOST_POINTS = 5000
OLDEST = timedelta(days=30)
"""Older points no longer say how the unit is today. This allows for a run of some weeks."""

# A file's times have no zone as a rule, so they may seem up to a day ahead.
_A_DAY = timedelta(days=1)
# Instruments signal an overload with 9.9e37.
_LARGEST_VALUE = 1e30


def table_points(model: Model, table: Table, unit_names: Collection[str]) -> list[Point]:
    """The rows of the unit that goes by any of `unit_names`. A row with a gap is refused, since it
    may be the very point that would have failed."""
    table = sheet_with(table, [channel.name for channel in model.channels])
    require_every_row(table)
    samples = samples_for(model, table)
    for index, output in enumerate(model.outputs):
        if samples.targets is None or np.isnan(samples.targets[:, index]).all():
            raise InputError(
                f"{table.source} has no reference values in a column named {output.name!r}. "
                f"Its columns are: {', '.join(table.names)}"
            )
    assert samples.targets is not None
    used = [table.find(item.name) for item in model.channels + model.outputs]
    others = [column for column in table.columns if column not in used]
    # The first and last rows of a time series have no whole window.
    kept = (samples.complete | (not model.is_series)) & _rows_of(unit_names, table, others)
    readings = possible_times(table, others, kept)
    # 03/04 may be either of two days. Only a recent one can be meant.
    times = next((r for r in readings if all(map(is_recent, filter(None, r)))), readings[0])
    return [
        Point(
            tuple(samples.inputs[row].tolist()),
            tuple(samples.targets[row].tolist()),
            time,
            int(samples.lines[row]),
        )
        for row, time in zip(np.flatnonzero(kept), times, strict=True)
    ]


def array_points(model: Model, inputs: ArrayLike, references: ArrayLike) -> list[Point]:
    raw = as_rows(in_model_order(inputs, model.inputs), len(model.inputs), "inputs").tolist()
    true = as_rows(in_model_order(references, model.outputs), len(model.outputs), "outputs")
    if len(raw) != len(true):
        raise InputError(f"{len(raw)} rows of inputs came with {len(true)} of references")
    return [Point(tuple(x), tuple(y)) for x, y in zip(raw, true.tolist(), strict=True)]


def check_points(model: Model, points: Sequence[Point]) -> None:
    if not 1 <= len(points) <= MOST_POINTS:
        raise InputError(f"a calibration takes 1 to {MOST_POINTS:,} points, not {len(points):,}")
    computed = predict(model, [point.inputs for point in points], starts=True).computed
    names = [item.name for item in model.inputs] + [item.name for item in model.outputs]
    for number, (point, usable) in enumerate(zip(points, computed, strict=True), 1):
        place = f"line {point.line}" if point.line else f"point {number}"
        values = (*point.inputs, *point.reference)
        for name, value in zip(names, values, strict=True):
            if not abs(value) < _LARGEST_VALUE:
                raise InputError(f"{place} has no usable value for {name}")
        if why := too_low(model, point.reference):
            raise InputError(f"{place} has {why}")
        if not usable:
            raise InputError(f"the model has no output for {place}")
        if point.time and not is_recent(point.time):
            raise InputError(
                f"{place} was measured on {point.time:%Y-%m-%d}, and only points of the last "
                f"{OLDEST.days} days can say how the unit is today"
            )


def too_low(model: Model, true_values: Sequence[float]) -> str:
    """Such a value and what to do about it, if a logarithmic output has one at zero or nearly so.
    Zero air is a common point, and would be many decades from the others."""
    for index, (output, value) in enumerate(zip(model.outputs, true_values, strict=True)):
        if not output.logarithmic:
            continue
        low, high = output.min, output.max
        if low is None or high is None:
            low, high = (float(end[index]) for end in output_range(model))
        if value < low * min((low / high) ** REACH, 0.5):
            return (
                f"{output.name} {value:g}, but the model gives its logarithm, and reads nothing so "
                f"far below {low:.3g}. Leave this point out, and take the lowest near {low:.3g}"
            )
    return ""


def refuse_reuse(points: Sequence[Point], unique_id: str, records: Iterable[Record]) -> None:
    """Points serve one calibration of one unit. They may be tried again on that unit, as long as
    they have passed no adjustment that ran its own course."""
    for record in records:
        own = record.unit.unique_id == unique_id
        if not (own and _may_try_again(record)) and _mostly_among(points, record):
            whose = "this unit" if own else f"unit {record.unit.unique_id}"
            raise InputError(
                f"these points are on record already: run {record.id} of {whose} used them, on "
                f"{moment(record.started)}. Measure this unit now. If you did, and the values came "
                "out the same, give the file a column with each point's date and time"
            )


def refuse_outdated(points: Sequence[Point], records: Iterable[Record]) -> None:
    """Points that were taken before those of one of the unit's runs say how it was, and no more."""
    newest = max((point.time for point in points if point.time), default=None)
    if newest is None:
        return
    for record in records:
        # Two files' times of day are by one clock. Any other may be in another zone.
        is_exact = record.source and record.is_dated and newest.time() != datetime.min.time()
        is_newer = record.measured - newest > (timedelta() if is_exact else _A_DAY)
        if record.findings and is_newer and not _mostly_among(points, record):
            raise InputError(
                f"these points are of {moment(newest)}, and run {record.id} has newer ones, of "
                f"{moment(record.measured)}. Measure this unit now"
            )


def predate(
    points: Sequence[Point], stamp: Stamp | None, records: Sequence[Record], held: Record | None
) -> bool:
    """Whether points are known to be older than the calibration that a unit holds: by their dates,
    or by one of its `records` that has them. `held` is that calibration's record, if at hand."""
    if not (stamp and is_calibration(stamp)) or (held and _mostly_among(points, held)):
        return False

    def came_before(record: Record) -> bool:
        if record.stamp_as_found == stamp:
            return False
        if held is None:  # Another computer stored it since, whatever its clock says.
            return True
        return record.started < (held.measured if held.keeping else held.started)

    used = {(point.inputs, point.reference) for point in held.points} if held else set()
    times = (p.time for p in points if p.time and (p.inputs, p.reference) not in used)
    return any(stamp.time - time > _A_DAY for time in times) or any(
        came_before(each) and _mostly_among(points, each) for each in records
    )


def _may_try_again(record: Record) -> bool:
    """For a day. A run that settled nothing waits for its further points for as long as its own
    are recent, unless a new record would lose their date."""
    checked_only = record.findings is not None and record.findings.adjustment == "none"
    if record.passed and not (checked_only or record.interrupted):
        return False
    waits = record.verdict in ("unfinished", "inconclusive", "abandoned") and record.is_dated
    return waits or now() - record.started < _A_DAY


def _mostly_among(points: Sequence[Point], record: Record) -> bool:
    """A file with a row added, dropped or mended is still that file. Whole counts can come out the
    same by chance, so a point with a time of its own is new unless the record has that time."""
    earlier: dict[object, set[datetime | None]] = {}
    for point in record.points:
        earlier.setdefault((point.inputs, point.reference), set()).add(point.time)

    def is_among(point: Point) -> bool:
        times = earlier.get((point.inputs, point.reference), set())
        if not times or point.time is None or point.time in times:
            return bool(times)
        return None in times and point.time.date() < record.started.date()

    shared = sum(map(is_among, points))
    return shared > len(points) / 2 and shared >= min(len(points), 3)


def _rows_of(unit_names: Collection[str], table: Table, columns: Sequence[Column]) -> Mask:
    """All rows, unless a column says which unit each is from."""
    wanted = {name.casefold().lstrip("0") for name in unit_names if name}
    found = []
    for column in columns:
        if not names_units(table, column) or column.is_empty:
            continue
        groups, names = groups_of(column)
        labels = [name.removeprefix(f"{column.name} ") for name in names]
        own = np.array([label.casefold().lstrip("0") in wanted for label in labels])[groups]
        blank = np.isnan(column.values)
        if own.any() and blank.any() and not (own | blank).all():
            raise InputError(f"line {table.lines[blank][0]} of {table.source} names no unit")
        if own.any():
            rows: Mask = own | blank
            return rows
        if not is_clock(table, column):  # A column called "id" may just count the rows.
            found.append((column.name, labels))
    if found:
        name, labels = found[0]
        raise InputError(
            f"column {name!r} of {table.source} names {listed(labels[:5])}, and this unit is "
            f"{' or '.join(filter(None, unit_names))}. If one of those is this unit, name it with "
            "--serial"
        )
    return np.ones(len(table), bool)


def is_recent(time: datetime) -> bool:
    return -_A_DAY <= now() - time <= OLDEST
