"""A time series as rows of past values or as a filter's input, never across a gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask, finite_rows
from rbfhil.data.clocks import oldest_first, runs, sample_period
from rbfhil.data.groups import rows_by_group
from rbfhil.data.table import Table
from rbfhil.model.contract import is_same_period


@dataclass(frozen=True, eq=False)
class Timeline:
    """Every row of some logs as a filter must meet them: file by file, and group by group."""

    inputs: Floats
    """(rows, channels), with NaN where absent. Rows that have no target are here too."""
    starts: Mask
    """The first row of each file and group, and the first after a gap or an absent input."""
    order: Indices
    """The place here of each of the training set's rows."""
    period: float | None
    """Seconds between rows, to three digits. None unless every file's clock says the same."""
    firsts: Mask
    """The first row of each file and group."""

    def as_met(self, counts_samples: bool) -> "Timeline":
        """To stages that count no samples a gap is nothing: the input went straight across it."""
        return self if counts_samples else replace(self, starts=self.firsts, period=None)


def timeline(logs: Sequence[tuple[Table, Indices]], channels: Floats, used: Mask) -> Timeline:
    """`logs` has each table with its rows' groups. The other two cover all tables end to end."""
    ordered, starts, firsts, periods, offset = [], [], [], [], 0
    for table, groups in logs:
        complete = finite_rows(channels[offset : offset + len(table)])
        pieces = [oldest_first(table, piece) for piece in rows_by_group(groups)]
        rows = np.concatenate(pieces)
        starts.append(np.concatenate([starts_of(table, piece, complete) for piece in pieces]))
        firsts += [np.arange(len(piece)) == 0 for piece in pieces]
        periods.append(sample_period(table, rows, starts[-1]) or 0)
        ordered.append(rows + offset)
        offset += len(table)
    order = np.concatenate(ordered)
    agree = min(periods) > 0 and is_same_period(max(periods), min(periods))
    period = float(f"{np.mean(periods):.3g}") if agree else None
    places = np.argsort(order)[used]
    return Timeline(channels[order], np.concatenate(starts), places, period, np.concatenate(firsts))


def starts_of(table: Table, rows: Indices, complete: Mask) -> Mask:
    """Which of these rows of one group begin a stretch without a gap."""
    starts: Mask = (np.diff(runs(table, rows), prepend=-1) > 0) | np.r_[True, ~complete[rows[:-1]]]
    return starts


def series(
    table: Table,
    channels: Floats,
    targets: Floats,
    complete: Mask,
    groups: Indices,
    lags: int,
    horizon: int,
) -> tuple[Floats, Floats]:
    """For each row, its window (every channel at lag 0, then at lag 1...) and its targets from
    `horizon` rows later. Each group is a series of its own, and an incomplete row is a gap."""
    windows = np.empty((len(channels), channels.shape[1] * lags))
    later = np.empty_like(targets)
    for piece in rows_by_group(groups):
        rows = oldest_first(table, piece)
        absent = ~complete[rows]
        stretch = runs(table, rows) + np.cumsum(absent | np.r_[False, absent[:-1]])
        windows[rows] = np.hstack([_shifted(channels[rows], stretch, -lag) for lag in range(lags)])
        later[rows] = _shifted(targets[rows], stretch, horizon)
    return windows, later


def _shifted(values: Floats, stretch: Indices, steps: int) -> Floats:
    """Each row's values from `steps` rows later, or earlier if negative. NaN across a gap."""
    if not steps:
        return values
    rows = np.arange(len(values)) + np.clip(steps, -len(values), len(values))
    within = np.clip(rows, 0, len(values) - 1)
    reachable = (rows == within) & (stretch[within] == stretch)
    return np.where(reachable[:, None], values[within], np.nan)
