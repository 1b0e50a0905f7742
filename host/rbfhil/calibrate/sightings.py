"""What an application showed at the points. Where its sensors can't be set, that is all that is
seen of it over the range."""

from collections.abc import Iterator

import numpy as np

from rbfhil.calibrate import wording
from rbfhil.calibrate.domain import Domain, in_range, indications
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.record import Check, Interval, Record, failed, inconclusive
from rbfhil.calibrate.travel import Travel
from rbfhil.model import formula

# A mean reading may be this share of the tolerance from the model's, as a filter is not waited out.
_PLAY = 0.3
# And this many of the point's standard uncertainties: the two means are of different samples.
_NOISE = 6.0
_UNSEEN_TURN = (
    "The model has a backlash, so what was applied may have overshot that point, or turned between "
    "two. Measure again, going straight from each point to the next."
)


class Sightings:
    """`steps` are those of the application's readings."""

    def __init__(self, record: Record, steps: list[float]) -> None:
        self._record, self._found = record, record.found
        ends = [record.ends_beyond_points(output.name) for output in self._found.outputs]
        self._true = np.vstack([record.references[record.judged], np.transpose(ends)])
        rows = [row for row in record.judged.tolist() if record.points[row].shown]
        points, shape = [record.points[row] for row in rows], (len(rows), len(steps))
        self.rows = np.array(rows, int)
        """The points that have one."""
        self.shown = np.reshape([point.shown for point in points], shape)
        travel = Travel.of_run(record)
        self._given = indications(self._found, record.inputs, travel)[rows]
        self._in_range = in_range(self._found, record.inputs, travel)[rows]
        noise = np.reshape([np.hypot(point.noise, point.unsettled) for point in points], shape)
        self._play = steps + _PLAY * record.allowed(record.references[rows]) + _NOISE * noise
        apart = formula.difference(self._found, self.shown, self._given)
        # A limit that lies beyond every true value does the calibration no harm.
        is_limit = np.where(
            apart < 0,
            self.shown >= self._true.max(axis=0) - self._play,
            self.shown <= self._true.min(axis=0) + self._play,
        )
        self._differs = (np.abs(apart) > self._play) & ~is_limit

    def faults(self) -> Iterator[Check]:
        """The first point at which it did not show what its model gave."""
        for row, index in np.argwhere(self._differs & self._in_range[:, None])[:1]:
            output = self._found.outputs[index]
            shown, given = (
                wording.readings([output], [x[row, index]]) for x in (self.shown, self._given)
            )
            where = wording.point_name(self._record.points, int(self.rows[row]))
            words = f"At {where} the application showed {shown}, and its model gave {given}."
            loop, apart = HysteresisLoop.of(Domain(self._found)), np.abs(self.shown - self._given)
            if loop and (apart <= loop.heights + self._play)[self._in_range].all():
                yield inconclusive(f"{words} {_UNSEEN_TURN}")
            else:
                yield failed(words)

    def in_doubt(self) -> list[int]:
        """The points at which it differed, but was free to: they were out of the model's range."""
        rows: list[int] = self.rows[self._differs.any(axis=1) & ~self._in_range].tolist()
        return rows

    def part_seen(self) -> str:
        """The readings that it is known to show rightly, unless those are all that are needed."""
        again = [each.reading for each in self._record.rechecks if each.by_application]
        right = np.array([*self.shown[~self._differs.any(axis=1)], *again])
        if not len(right):
            return self._record.application_part
        ends = np.array([self._true.min(axis=0), self._true.max(axis=0)])
        short = np.array([right.min(axis=0) - ends[0], ends[1] - right.max(axis=0)])
        lacks = (short - self._record.allowed(ends)).max(axis=0) > 0
        return wording.intervals(
            [
                Interval(
                    output.name,
                    output.unit,
                    values.min(),
                    values.max(),
                    output.logarithmic and values.min() > 0,
                )
                for output, values, is_short in zip(
                    self._found.outputs, right.T, lacks, strict=True
                )
                if is_short and not output.period
            ]
        )
