"""A table's rows as the samples of an existing model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, finite_rows
from rbfhil.data.ambiguities import refuse_mixed_kinds, table_with
from rbfhil.data.checks import numbers_of, refuse_markers
from rbfhil.data.clocks import is_clock, oldest_first, sample_period
from rbfhil.data.groups import identified_groups, rows_by_group
from rbfhil.data.labels import one_hot
from rbfhil.data.names import same_unit, split_unit
from rbfhil.data.numbers import Mark
from rbfhil.data.read import Frame, read_table
from rbfhil.data.table import Column, Table, name_lines, without_markers
from rbfhil.data.windows import series, starts_of
from rbfhil.errors import InputError
from rbfhil.files import PathLike
from rbfhil.model.contract import is_same_period
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.training import recorded_markers


@dataclass(frozen=True, eq=False)
class Samples:
    """One row for each data row of a file. NaN is an absent value, or one beyond a gap."""

    inputs: Floats
    """(rows, the model's inputs)"""
    targets: Floats | None
    """(rows, the model's outputs), from `horizon` rows later. Each may be NaN on its own.
    None if the file has a column for none of them."""
    lines: Indices
    notes: tuple[str, ...] = ()
    """Which table was found, and which lines were passed over or could not be read."""
    absent_targets: tuple[str, ...] = ()
    """The model's outputs, or its label column, for which the file has no column."""
    unused_columns: tuple[str, ...] = ()
    """If a target is absent, the file's other columns of readings: one may be it, misnamed."""
    starts: Mask | None = None
    """For a model that keeps state, where it starts afresh: the first row, and after gaps."""

    @property
    def complete(self) -> Mask:
        """The rows that have every input, and every target if there are targets."""
        values = self.inputs if self.targets is None else np.hstack([self.inputs, self.targets])
        return finite_rows(values)


def read_samples(
    model: Model,
    path: PathLike | Frame,
    missing: Sequence[float | str] = (),
    *,
    sheet: str | None = None,
    decimal: Mark | None = None,
    tag: str | None = None,
    table: int | None = None,
    columns: Sequence[str] | None = None,
    first_field: str | None = None,
) -> Samples:
    """`read_table`, then `samples_for`."""
    found = read_table(
        path,
        missing=missing,
        sheet=sheet,
        decimal=decimal,
        tag=tag,
        table=table,
        columns=columns,
        first_field=first_field,
    )
    return samples_for(model, found)


def samples_for(model: Model, table: Table) -> Samples:
    """The columns that carry the model's names. Markers that it was trained with apply here too."""
    table = table_with(table, [channel.name for channel in model.channels])
    table = without_markers(table, recorded_markers(model))
    inputs = _inputs(model, table)
    targets = _targets(model, table)
    wanted = model.target_names
    names = [*wanted, *(channel.name for channel in model.channels)]
    used = [column for name in names if (column := table.find_in_any_unit(name))]
    refuse_mixed_kinds(table, used)
    starts = _starts(model, table, inputs, used) if model.keeps_state else None
    if model.is_series:
        groups = identified_groups(table, used)
        known = inputs[:, :0] if targets is None else targets
        inputs, later = series(
            table, inputs, known, finite_rows(inputs), groups, model.lags, model.horizon
        )
        targets = None if targets is None else later
    absent = tuple(name for name in wanted if not table.find_in_any_unit(name))
    kind = "text" if model.classifies else "number"
    unused = tuple(
        column.name
        for column in (table.columns if absent else ())
        if column not in used and column.kind == kind and not is_clock(table, column)
    )
    notes = (*table.notes, *_unread(table, used))
    return Samples(inputs, targets, table.lines, notes, absent, unused, starts)


def samples_to_score(model: Model, table: Table) -> Samples:
    """`samples_for`, from a table that must have every target, and a row with every value."""
    samples = samples_for(model, table)
    if samples.absent_targets:
        raise table.no_column(samples.absent_targets[0])
    if not samples.complete.any():
        raise InputError(f"no row of {table.source} has a value in every column used")
    return samples


def _unread(table: Table, used: Sequence[Column]) -> Iterator[str]:
    """The rows that hold something which can't be used. One may be the point that would fail."""
    if table.damaged:
        yield f"Could not read {name_lines(table.damaged)}: too few or too many cells."
    for column in dict.fromkeys(used):
        lines = table.lines[np.isin(table.lines, list(column.unreadable))]
        if len(lines):
            example = f"line {lines[0]} has {column.unreadable[lines[0]][:40]!r}"
            yield f"Could not read {column.name!r} on {name_lines(lines)} ({example})."


def _starts(model: Model, table: Table, inputs: Floats, used: Sequence[Column]) -> Mask:
    """Where the model's filters start afresh. The rows must come as they would on a unit."""
    pieces = rows_by_group(identified_groups(table, used))
    starts, complete = np.zeros(len(table), bool), finite_rows(inputs)
    for rows in pieces:
        if not np.array_equal(rows, oldest_first(table, rows)):
            raise InputError(
                f"{table.source} has its newest row first, and the model's filters take the rows "
                "in the file's order: sort them by time"
            )
        resumes = np.r_[False, np.diff(rows) > 1]
        if 2 * resumes.sum() > len(rows):
            raise InputError(
                f"the rows of several units or runs alternate in {table.source}, and the model's "
                "filters follow one at a time: choose one with --tag COLUMN=VALUE"
            )
        gaps = starts_of(table, rows, complete) if model.needs_sample_period else rows == rows[0]
        starts[rows] = gaps | resumes
    period = sample_period(table, np.arange(len(table)), starts)
    wanted = model.sample_period
    if period and wanted and not is_same_period(period, wanted):
        raise InputError(
            f"{table.source} has a row every {period:.3g} s, and the model's filters need one "
            f"every {wanted:.3g} s: log at that rate, or train on this one"
        )
    return starts


def _inputs(model: Model, table: Table) -> Floats:
    found: dict[Column, Input] = {}
    for channel in model.channels:
        if not (column := table.find_in_any_unit(channel.name)):
            raise table.no_column(channel.name)
        if column in found:
            raise InputError(
                f"{table.source} has only {column.name!r} for the model's inputs "
                f"{found[column].name!r} and {channel.name!r}"
            )
        found[column] = channel
    return np.column_stack([_values(table, column, channel) for column, channel in found.items()])


def _targets(model: Model, table: Table) -> Floats | None:
    if model.classifies:
        labels = table.find_in_any_unit(model.classifies)
        return one_hot(labels, [output.name for output in model.outputs]) if labels else None
    columns = [table.find_in_any_unit(output.name) for output in model.outputs]
    if not any(columns):
        return None
    return np.column_stack(
        [
            _values(table, column, output) if column else np.full(len(table), np.nan)
            for column, output in zip(columns, model.outputs, strict=True)
        ]
    )


def _values(table: Table, column: Column, item: Input | Output) -> Floats:
    values = numbers_of(table, column)
    unit = item.unit or split_unit(item.name)[1]
    if unit and column.unit and not same_unit(unit, column.unit):
        raise InputError(
            f"column {column.name!r} of {table.source} is in {column.unit}, "
            f"and the model's {item.name!r} is in {unit}"
        )
    trained = None if item.min is None or item.max is None else (item.min, item.max)
    refuse_markers(table, column, trained)
    return values
