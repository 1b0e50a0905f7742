"""Rows that say nothing of the curve: those taken too early, and those of a clipped input."""

from dataclasses import replace

import numpy as np

from rbfhil.arrays import Floats, Mask, unit_box
from rbfhil.data import TrainingSet
from rbfhil.data.table import count, name_lines
from rbfhil.fitting.places import levels_of

_FEWEST, _SHORTEST_DWELL = 3, 5  # Fewer dwells or rows than these show no pattern.
_MOST = 0.7  # Of the rows must dwell, or equal targets are a plateau. Of the dwells must lag.
_APPROACH = 4.0
"""A dwell's first reading is this many times further from its end than its second half strays.
For a steady ramp through one step of a coarse reference, the figure is below 2."""
_ARRIVED = 0.002  # Of the approach. What is left then is far below any likely error of the model.
_BEYOND_A_STEP, _BEYOND_THE_NOISE, _BEYOND_OTHER_PLACES = 1.5, 15.0, 4.0
"""How far the target must travel at an input's end value: further than from one row to the next,
than noise could take it, and than it does at any other value."""


def without_unusable_rows(data: TrainingSet) -> tuple[TrainingSet, list[str]]:
    """The other rows, and for each kind that was left out, a sentence that says why."""
    notes = []
    if (early := _unsettled(data.inputs, data.targets)).any():
        notes.append(
            f"Left out {count(int(early.sum()), 'row')} logged before the sensor had settled at "
            f"its setpoint ({name_lines(data.lines[early])})."
        )
        data = without_rows(data, early)
    for end in (np.min, np.max) if data.inputs.shape[1] == 1 else ():
        rail = end(data.inputs)
        target = np.log(data.targets[:, 0]) if 0 in data.logarithmic else data.targets[:, 0]
        if _is_clipped(data.inputs[:, 0], target, rail):
            clipped = data.inputs[:, 0] == rail
            lost = data.targets[clipped, 0]
            notes.append(
                f"Left out {count(len(lost), 'row')} in which {data.input_names[0]} is stuck at "
                f"{rail:g} while {data.output_names[0]} goes from {lost.min():g} to "
                f"{lost.max():g}. The model takes that reading as out of range."
            )
            data = without_rows(data, clipped)
    return data, notes


def _unsettled(inputs: Floats, targets: Floats) -> Mask:
    """Where the target is a setpoint that steps at once, the rows before the inputs arrive."""
    # On a grid, a dwell also ends where another input steps to its next level.
    levels = map(levels_of, unit_box(inputs).T) if inputs.shape[1] > 1 else ()
    set_to = np.column_stack([targets, *(each for each in levels if each is not None)])
    edges = np.flatnonzero(np.r_[True, np.diff(set_to, axis=0).any(axis=1), True])
    long = np.flatnonzero(np.diff(edges) >= _SHORTEST_DWELL)
    early = np.zeros(len(inputs), bool)
    if len(long) < _FEWEST or np.diff(edges)[long].sum() < _MOST * len(inputs):
        return early
    dwells = [inputs[edges[dwell] : edges[dwell + 1]] for dwell in long]
    if _returns_to_its_start(dwells, np.ptp(inputs, axis=0)):
        return early
    for axis in range(inputs.shape[1]):
        waits = [_rows_to_arrive(dwell[:, axis]) for dwell in dwells]
        if np.mean(np.greater(waits[1:], 0)) >= _MOST:  # A lag shows on the way up and down.
            for start, wait in zip(edges[long], waits, strict=True):
                early[start : start + wait] = True
    return early


def _returns_to_its_start(dwells: list[Floats], spans: Floats) -> bool:
    """Whether an input leaps back as each dwell begins, as a grid's inner one does. An input that
    lags goes straight from the end of one dwell to the end of the next."""
    firsts, lasts = (np.array([dwell[end] for dwell in dwells]) for end in (0, -1))
    detours = abs(firsts[1:] - lasts[:-1]) + abs(lasts - firsts)[1:] - abs(np.diff(lasts, axis=0))
    return bool((np.median(detours, axis=0) > spans).any())


def _rows_to_arrive(dwell: Floats) -> int:
    last = dwell[-max(2, len(dwell) // 4) :]
    apart = np.abs(dwell - np.median(last))
    if apart[0] <= _APPROACH * np.ptp(dwell[len(dwell) // 2 :]):
        return 0
    return int(np.argmax(apart <= max(np.ptp(last), _ARRIVED * apart[0])))


def _is_clipped(column: Floats, target: Floats, rail: float) -> bool:
    at_rail = column == rail
    order = np.flatnonzero(~at_rail)[column[~at_rail].argsort(kind="stable")]
    if at_rail.sum() < _FEWEST or len(np.unique(column[order])) < _FEWEST:
        return False
    others = target[order]
    starts = np.flatnonzero(np.r_[True, np.diff(column[order]) > 0])
    at_other_values = np.maximum.reduceat(others, starts) - np.minimum.reduceat(others, starts)
    usual = (
        _BEYOND_A_STEP * np.quantile(np.abs(np.diff(others)), 0.9),
        _BEYOND_THE_NOISE * np.quantile(np.abs(np.diff(others, 2)), 0.25),
        _BEYOND_OTHER_PLACES * at_other_values.max(),
    )
    # Its middle 80%, so that one wrong target doesn't pass for travel.
    low, high = np.quantile(target[at_rail], [0.1, 0.9], method="nearest")
    return bool(high - low > max(usual))


def without_rows(data: TrainingSet, rows: Mask) -> TrainingSet:
    """As if these rows had no target: stages with state still run over them."""
    whole = data.timeline
    return replace(
        data,
        inputs=data.inputs[~rows],
        targets=data.targets[~rows],
        lines=data.lines[~rows],
        groups=None if data.groups is None else data.groups[~rows],
        skipped=data.skipped + int(rows.sum()),
        timeline=whole and (lambda: replace(log := whole(), order=log.order[~rows])),
    )
