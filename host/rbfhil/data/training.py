"""Choosing a table's columns and rows for training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, finite_rows
from rbfhil.data.ambiguities import refuse_mixed_kinds, table_with
from rbfhil.data.checks import numbers_of, refuse_markers, refuse_unresolved
from rbfhil.data.clocks import is_clock, is_clock_part, is_frame_index
from rbfhil.data.groups import (
    grouping_column,
    groups_of,
    identified_groups,
    is_identifier,
    matched_columns,
    names_runs,
    names_units,
    refuse_other_units,
    rows_by_group,
)
from rbfhil.data.labels import classes_of, one_hot
from rbfhil.data.names import folded
from rbfhil.data.table import Column, Table, count, listed, name_lines, stacked
from rbfhil.data.windows import Timeline, series, timeline
from rbfhil.errors import InputError
from rbfhil.model.model import MAX_INPUTS, MAX_OUTPUTS
from rbfhil.model.stages import Chain

NO_GROUPS = "none"
"""Given as the group column, this says that all rows are of one unit and one run."""

_CLOCK = "a clock or counter"
_GROUPS_JUDGED = 20  # More would tell a clock from a sweep no better, and take longer.


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Finite samples in file order. A series lists each channel at lag 0, then at lag 1..."""

    inputs: Floats
    targets: Floats
    """One column for each target, or for each class."""
    input_names: tuple[str, ...]
    input_units: tuple[str, ...]
    input_lags: tuple[int, ...]
    output_names: tuple[str, ...]
    output_units: tuple[str, ...]
    classifies: str | None
    """The label column, if the targets are classes."""
    horizon: int
    lines: Indices
    """Each sample's line in the file: that of its newest input."""
    skipped: int
    """How many of the table's rows gave no sample."""
    notes: tuple[str, ...] = ()
    """Which tables these are, and which rows and columns were left out, and why."""
    groups: Indices | None = None
    """Each sample's file, unit or run, from 0. None if there is only one."""
    group_names: tuple[str, ...] = ()
    """Such as `a.csv` or `serial 3`."""
    timeline: Callable[[], Timeline] | None = None
    """Makes the rows that filters need, which few models have. None for windows."""
    chains: tuple[Chain, ...] = ()
    """The stages that were asked for, on inputs that are named as they are here."""
    logarithmic: tuple[int, ...] = ()
    """Which targets are to be fitted in their logarithm. `targets` has them as they were logged."""
    missing: tuple[float | str, ...] = ()
    """The values that were taken to stand for no reading."""
    groups_are_units: bool = False
    """As against runs or files."""
    groups_given: bool = False
    """Whether the user named the groups."""


class _Logs:
    """Tables end to end as one, `whole`, with their columns matched by name."""

    def __init__(self, tables: Sequence[Table]) -> None:
        if not tables:
            raise InputError("give at least one file to train on")
        self.tables = tables
        self.files = np.repeat(np.arange(len(tables)), list(map(len, tables)))
        self._parts = {self._joined(parts): parts for parts in matched_columns(tables)}
        self.whole = replace(
            tables[0],
            source=" and ".join(table.source for table in tables),
            columns=tuple(self._parts),
            lines=np.concatenate([table.lines for table in tables]),
        )

    def _joined(self, parts: Sequence[Column | None]) -> Column:
        first = next(filter(None, parts))
        if len(parts) == 1:
            return first
        return stacked(
            [
                part or replace(first, values=np.full(len(table), np.nan))
                for table, part in zip(self.tables, parts, strict=True)
            ]
        )

    def parts(self, column: Column) -> list[Column]:
        """A column of `whole` as each table has it. Every one must, in the same unit."""
        for table, part in zip(self.tables, self._parts[column], strict=True):
            if not part:
                raise InputError(
                    f"{table.no_column(column.name)}. Every file needs the columns that are "
                    "used, which --inputs chooses"
                )
        parts = list(filter(None, self._parts[column]))
        refuse_other_units(self.tables, parts)
        return parts

    def is_clock(self, column: Column, groups: Indices) -> bool:
        """Whether a column is a clock in most files, or starts again as one in most groups."""
        found = [
            (t, part) for t, part in zip(self.tables, self._parts[column], strict=True) if part
        ]
        if 2 * sum(is_clock(table, part) for table, part in found) >= len(found):
            return True
        if not groups.any():
            return False
        pieces = rows_by_group(groups)[:_GROUPS_JUDGED]
        clocks = (is_clock(self.whole, column, rows) for rows in pieces)
        return 2 * sum(clocks) > len(pieces)

    def file_names(self) -> list[str]:
        """The files' names, with their folders if the names alone are not distinct."""
        names = [PurePath(table.source).name for table in self.tables]
        return names if len(set(names)) == len(names) else [table.source for table in self.tables]


@np.errstate(over="ignore")  # A value that large is refused, with a message.
def training_set(
    tables: Table | Sequence[Table],
    targets: Sequence[str],
    inputs: Sequence[str] | None = None,
    *,
    lags: int | None = None,
    horizon: int | None = None,
    classify: bool | None = None,
    group: str | None = None,
) -> TrainingSet:
    """The samples that predict `targets` from `inputs`, both given by name or number.

    Inputs default to the other numeric columns, less constants, clocks and identifiers. With `lags`
    or `horizon` each table is a time series. Text targets are classes; `classify` makes numbers so.
    `group` names the column that tells units or runs apart. Without it, each of several tables is a
    group, and a single table is grouped by a column such as `serial`, if it has one.
    """
    lags, horizon = _steps(lags, horizon)
    given = [tables] if isinstance(tables, Table) else tables
    logs = _Logs([table_with(table, [*targets, *(inputs or ())]) for table in given])
    outputs = _named(logs.whole, targets, "target")
    classify = _classifies(outputs, classify)
    channels = _named(logs.whole, inputs, "input") if inputs else []
    _refuse_leak(channels, outputs, horizon)
    key = _group_column(logs, group, channels + outputs)
    groups, group_names = groups_of(key) if key else (logs.files, logs.file_names())
    left_out: list[str] = []
    if not channels:
        reasons = {c: _unfit(logs, c, groups) for c in logs.whole.columns if c is not key}
        channels, left_out = _default_inputs(logs.whole, reasons, outputs, lags, horizon, classify)
    _check_input_count(channels, lags)
    named = [*channels, *outputs, *([key] if key and group else [])]
    for file, table in enumerate(logs.tables):
        refuse_mixed_kinds(table, [logs.parts(column)[file] for column in named])
    complete = _complete_rows(logs, channels, outputs, classify)
    classes = _classes(outputs[0], complete) if classify else []

    x = np.column_stack([column.values for column in channels])
    y = one_hot(outputs[0], classes) if classify else np.column_stack([c.values for c in outputs])

    def sequences() -> Iterator[tuple[Table, Indices]]:
        """Each table, and which series each of its rows belongs to."""
        for file, table in enumerate(logs.tables):
            own = [logs.parts(column)[file] for column in named]
            yield table, groups[logs.files == file] if group else identified_groups(table, own)

    is_series = lags > 1 or horizon > 0
    if is_series:
        windowed = []
        for file, (table, within) in enumerate(sequences()):
            rows = logs.files == file
            windowed.append(series(table, x[rows], y[rows], complete[rows], within, lags, horizon))
        x, y = (np.vstack(parts) for parts in zip(*windowed, strict=True))
    used = complete & finite_rows(x) & finite_rows(y)
    for file, table in enumerate(logs.tables):
        if not used[logs.files == file].any():
            raise InputError(f"{table.source} has no {lags + horizon} rows in a row without a gap")

    notes = [*_file_notes(logs, channels, outputs), *left_out]
    if unwindowed := int(complete.sum() - used.sum()):
        notes.append(f"Skipped {count(unwindowed, 'row')} too near an end or a gap for a window.")
    kept = np.flatnonzero(np.bincount(groups[used]))
    grouped = len(kept) > 1 and (key is not None or group is None)
    are_units = key is not None and (not names_runs(key) if group else names_units(logs.whole, key))
    if key and group is None:
        notes.append(
            f"Grouped the rows by {key.name!r}, which tells {len(kept):,} units or runs apart and "
            f"is no input. --inputs can make it one, and --group {NO_GROUPS} ignores it."
        )
    return TrainingSet(
        inputs=x if used.all() else x[used],
        targets=y[used],
        input_names=_spelt(channels, inputs) * lags,
        input_units=tuple(column.unit for column in channels) * lags,
        input_lags=tuple(lag for lag in range(lags) for _ in channels),
        output_names=tuple(classes) or _spelt(outputs, targets),
        output_units=("",) * len(classes) or tuple(column.unit for column in outputs),
        classifies=_spelt(outputs, targets)[0] if classify else None,
        horizon=horizon,
        lines=logs.whole.lines[used],
        skipped=int((~used).sum()),
        notes=tuple(notes),
        groups=np.searchsorted(kept, groups[used]) if grouped else None,
        group_names=tuple(group_names[index] for index in kept) if grouped else (),
        timeline=None if is_series else lambda: timeline(list(sequences()), x, used),
        missing=logs.whole.missing,
        groups_are_units=grouped and are_units,
        groups_given=grouped and group is not None,
    )


def _group_column(logs: _Logs, name: str | None, used: Sequence[Column]) -> Column | None:
    if name is None:
        return grouping_column(logs.whole, used) if len(logs.tables) == 1 else None
    if folded(name) == NO_GROUPS:
        return None
    column = logs.whole.column(name)
    logs.parts(column)
    if column in used:
        raise InputError(f"{column.name!r} can't be both the group and an input or a target")
    if column.is_constant:
        raise InputError(f"--group needs a column with two or more values, and {name!r} has not")
    return column


def _steps(lags: int | None, horizon: int | None) -> tuple[int, int]:
    if lags is not None and lags < 1:
        raise InputError(f"--lags must be at least 1, not {lags}")
    if horizon is not None and horizon < 0:
        raise InputError(f"--horizon must not be negative, and is {horizon}")
    return lags or 1, int(lags is not None) if horizon is None else horizon


def _named(table: Table, names: Sequence[str], role: str) -> list[Column]:
    columns = [table.column(name) for name in names]
    if not columns:
        raise InputError(f"name a {role}: the columns are {listed(table.names)}")
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise InputError(f"{repeated[0].name!r} is given twice as {role}")
    return columns


def _spelt(columns: Sequence[Column], given: Sequence[str] | None) -> tuple[str, ...]:
    """Each column's name. Where it has several, the one that the user chose."""
    chosen = set(map(folded, given or ()))
    return tuple(
        next((name for name in column.spellings if folded(name) in chosen), column.name)
        if folded(column.name) not in chosen
        else column.name
        for column in columns
    )


def _classifies(outputs: Sequence[Column], classify: bool | None) -> bool:
    if classify is None:
        classify = any(column.kind == "text" for column in outputs)
        for column in filter(_is_misspelt_numbers, outputs):
            raise InputError(
                f"column {column.name!r} holds the likes of {column.labels[0]!r}, which can't be "
                "read as numbers. Write plain numbers (hexadecimal with 0x), or give "
                "--classify if these are classes"
            )
    if classify and len(outputs) > 1:
        names = listed(column.name for column in outputs)
        raise InputError(f"a classifier has one label column and no other target, not {names}")
    return classify


def _is_misspelt_numbers(column: Column) -> bool:
    """Whether a text column is the likes of `10°30'`: few rows share a label, as a class's do."""
    numeric = sum(label.lstrip("-+<>~ ")[:1].isdigit() for label in column.labels)
    return 2 * numeric > max(len(column.labels), np.isfinite(column.values).sum())


def _classes(column: Column, rows: Mask) -> list[str]:
    classes = classes_of(column, rows)
    if not 2 <= len(classes) <= MAX_OUTPUTS:
        raise InputError(
            f"column {column.name!r} has {count(len(classes), 'label')} ({listed(classes[:3])}"
            f"{', ...' * (len(classes) > 3)}), and a classifier needs 2 to {MAX_OUTPUTS}"
        )
    return classes


def _refuse_leak(channels: Sequence[Column], outputs: Sequence[Column], horizon: int) -> None:
    if not horizon and (both := [column for column in channels if column in outputs]):
        raise InputError(
            f"{both[0].name!r} is both an input and a target. To predict it from its own past, "
            "give --lags and a --horizon of at least 1"
        )


def _check_input_count(channels: Sequence[Column], lags: int) -> None:
    if len(channels) * lags > MAX_INPUTS:
        raise InputError(
            f"{count(len(channels), 'column')} at {count(lags, 'lag')} are more than a model's "
            f"{MAX_INPUTS} inputs: choose fewer with --inputs or --lags"
        )


def _default_inputs(
    table: Table,
    unfit: dict[Column, str],
    outputs: Sequence[Column],
    lags: int,
    horizon: int,
    classify: bool,
) -> tuple[list[Column], list[str]]:
    """The columns to use, and notes on the others. `unfit` has the reason against each, if any."""
    own_past = horizon > 0 and not classify
    reasons = {column: reason for column, reason in unfit.items() if column not in outputs}
    if not own_past and all(reasons.values()):
        clocks = [c for c, reason in reasons.items() if c.kind == "number" and reason == _CLOCK]
        reasons |= dict.fromkeys(clocks[:1], "")
    chosen = [c for c in unfit if (own_past if c in outputs else not reasons[c])]
    notes = [
        f"Left out {listed(c.name for c in reasons if reasons[c] == reason)}: {reason}."
        for reason in dict.fromkeys(filter(None, reasons.values()))
    ]
    if not chosen:
        advice = "" if lags > 1 or classify else " To predict it from its own past, give --lags."
        raise InputError(
            " ".join([f"{table.source} has no input for {outputs[0].name!r}.", *notes]) + advice
        )
    return chosen, notes


def _unfit(logs: _Logs, column: Column, groups: Indices) -> str:
    """Why a column is no input by default, if it isn't."""
    if column.is_empty:
        return "empty"
    if column.kind == "text":
        return column.problem or "text"
    if column.set_aside:
        return column.set_aside
    if column.is_constant:
        return "constant"
    is_part = is_clock_part(logs.whole, column) or is_frame_index(logs.whole, column)
    if is_part or logs.is_clock(column, groups):
        return _CLOCK
    return "an identifier" if is_identifier(logs.whole, column) else ""


def _complete_rows(
    logs: _Logs, inputs: list[Column], outputs: list[Column], classify: bool
) -> Mask:
    """The rows that have every used column, once the numbers have passed their checks."""
    numeric = inputs if classify else list(dict.fromkeys(inputs + outputs))
    for column in numeric:
        for table, part in zip(logs.tables, logs.parts(column), strict=True):
            numbers_of(table, part)
            refuse_markers(table, part)
    complete: Mask = np.all([np.isfinite(column.values) for column in inputs + outputs], axis=0)
    for file, table in enumerate(logs.tables):
        if not complete[logs.files == file].any():
            reasons = " ".join(_absences_in(logs, file, inputs, outputs))
            if all(len(column.known) for column in numeric):
                reasons += " Separate lines are joined only if stamped within a quarter period."
            raise InputError(
                f"no row of {table.source} has a value in every column used. {reasons}"
            )
    for column in numeric:
        refuse_unresolved(logs.whole, column, column.values[complete])
    return complete


def _file_notes(logs: _Logs, inputs: list[Column], outputs: list[Column]) -> Iterator[str]:
    for file, (table, name) in enumerate(zip(logs.tables, logs.file_names(), strict=True)):
        found, *others = [*table.notes, *_absences_in(logs, file, inputs, outputs)]
        yield found
        yield from (f"{name}: {note}" if len(logs.tables) > 1 else note for note in others)


def _absences_in(
    logs: _Logs, file: int, inputs: list[Column], outputs: list[Column]
) -> Iterator[str]:
    own = ([logs.parts(column)[file] for column in role] for role in (inputs, outputs))
    return _absences(logs.tables[file], *own)


def _absences(table: Table, inputs: list[Column], outputs: list[Column]) -> Iterator[str]:
    """Why rows were skipped. Each row is told once, under the column that lacks the most."""
    told = np.isin(table.lines, table.damaged)
    if told.any():
        yield f"Skipped {name_lines(table.damaged)}: too few or too many cells."
    for column in sorted(inputs + outputs, key=lambda column: -np.isnan(column.values).sum()):
        absent = np.isnan(column.values) & ~told
        told |= absent
        if absent.any():
            lines = table.lines[absent]
            odd = [line for line in lines.tolist() if line in column.unreadable]
            example = f"; line {odd[0]} has {column.unreadable[odd[0]][:40]!r}" if odd else ""
            costly = 3 * len(lines) > len(table) and column in inputs and len(inputs) > 1
            advice = " Leaving it out of --inputs keeps them." if costly else ""
            yield (
                f"Skipped {count(len(lines), 'row')} with no value for {column.name!r} "
                f"({name_lines(lines)}{example}).{advice}"
            )
