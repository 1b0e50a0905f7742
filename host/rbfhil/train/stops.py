"""Logs that stand at even stops of a turn, as on an indexer or a stepper.

Ripple with as many cycles as there are stops is the same at each, so no held-out row shows it.
Encoders and motors have just such orders: their poles, teeth and steps.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.model.model import Input, Output

FINEST_LIKELY = 400  # In cycles a turn: a fine stepper's full steps. Finer ripple is seldom strong.
_FEWEST_STOPS = 5  # Fewer are too few places for any claim.
_TUNING, _CELLS = 8, 2**15  # Steps that don't divide a turn are found to an eighth of a stop.
_OPEN_ARC = 1 / 16  # Of a turn. The steps are counted from so wide a gap, or else from zero.
_GATHERED = 0.8  # The rows' mean resultant at one phase. A dozen random angles seldom have as much.
_VISITED = 0.75  # Of the stops. Uneven angles in whole degrees have few of 360, and its half 0.5.
_BETWEEN = 1 / 8  # Of a step. A row that is nearer to its stop shows next to nothing new.
_FEW_BETWEEN = 5  # Fewer rows between the stops may be slips of the reference.
_WIDEST_GAP = 0.4  # Of a step. Three phases pin a wave down, and two do not.


@dataclass(frozen=True, eq=False)
class Stops:
    input: Input
    count: int
    """To a turn."""
    phases: Floats
    """How far each row is from its stop, in steps."""

    @property
    def between(self) -> Mask:
        """The rows between the stops, if there are enough to go by."""
        rows = np.abs(self.phases) > _BETWEEN
        return rows & (len(np.unique(self.phases[rows])) >= _FEW_BETWEEN)

    @property
    def hide_ripple(self) -> bool:
        around = np.sort(self.phases)
        return not self.between.any() or np.diff(around, append=around[0] + 1).max() > _WIDEST_GAP

    def most_hidden(self, output: Output) -> float:
        """An encoder that never counts backward bounds its ripple, from peak to peak."""
        if output.period and output.follows == self.input.name:
            return abs(output.turns) * output.period / (np.pi * self.count)
        return np.inf

    @property
    def note(self) -> str:
        return (
            f"The log stands at {self.count} even stops of a turn of {self.input.name}, and the "
            f"stated error is that at the stops. Ripple near {self.count} cycles a turn, or a "
            "multiple, would show only between them."
        )


def even_stops(
    inputs: Sequence[Input],
    outputs: Sequence[Output],
    values: Floats,
    corrections: Floats,
    finest: int,
) -> Iterator[Stops]:
    """Of each periodic input, and of a reference that it turns with. `corrections` are the targets
    less the angles that they follow. Ripple of the order `finest` has an alias so far below the
    number of stops, so it makes more of them suspect."""
    for item, column in zip(inputs, values.T, strict=True):
        if not item.period:
            continue
        angles = [column / item.period]
        for output, correction in zip(outputs, corrections.T, strict=True):
            if output.period and output.follows == item.name:
                angles.append(angles[0] + correction / (output.turns * output.period))
        for turns in angles:
            stops = _stops_among(item, turns, FINEST_LIKELY + finest)
            # A counter has no reading between two counts. Whole degrees were more likely set.
            is_counter = turns is angles[0] and item.period != 360 and not (column % 1).any()
            if stops and not (is_counter and stops.count == item.period):
                yield stops


def _stops_among(item: Input, turns: Floats, most: int) -> Stops | None:
    around = np.sort(turns % 1)
    gaps = np.diff(around, append=around[0] + 1)
    seam = around[gaps.argmax()] + gaps.max() / 2 if gaps.max() > _OPEN_ARC else 0
    turns = (turns - seam) % 1
    cells, rows = np.unique(np.rint(turns * _CELLS).astype(np.intp), return_counts=True)
    sums = np.fft.rfft(np.bincount(cells, rows), _TUNING * _CELLS)[: _TUNING * most + 2]
    below, gathered, above = (np.abs(each) for each in (sums[:-2], sums[1:-1], sums[2:]))
    peaks = (gathered > _GATHERED * len(turns)) & (gathered >= np.maximum(below, above))
    for peak in np.flatnonzero(peaks) + 1:
        count, offset = peak / _TUNING, np.angle(sums[peak]) / (2 * np.pi)
        if _fills_its_stops(count * cells / _CELLS + offset, rows):
            steps = count * turns + offset
            return Stops(item, round(count), steps - np.rint(steps))
    return None


def _fills_its_stops(steps: Floats, rows: Indices) -> bool:
    """Whether most stops have rows, and more than lie between them: one long rest is in step with
    any number of stops. There are so many `rows` at each of `steps`."""
    nearest = (np.rint(steps) - np.rint(steps.min())).astype(np.intp)
    at_a_stop = np.abs(steps - np.rint(steps)) <= _BETWEEN
    each = np.bincount(nearest, rows * at_a_stop)
    if np.count_nonzero(each) < max(_FEWEST_STOPS, _VISITED * len(each)):
        return False
    return bool(np.median(each) * len(each) > rows[~at_a_stop].sum())
