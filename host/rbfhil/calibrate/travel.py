"""The way by which a sensor came to each of some readings, on which a backlash's result depends.

It is kept as raw inputs, and not as the stages' state, so that any model can be taken along it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.calibrate.record import Point, Record
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.stages import Backlash, Chain
from rbfhil.model.turns import turns


@dataclass(frozen=True, eq=False)
class Travel:
    path: Floats
    """Rows of raw inputs. The sensor went straight from each to the next."""
    starts: Mask
    """Nothing is known of what came before these rows."""
    rows: Indices
    """Those at which the readings were taken."""

    @classmethod
    def of(cls, model: Model, points: Sequence[Point]) -> "Travel | None":
        """Through the points in their order. None for a model to which that makes no difference."""
        if not (model.needs_travel and points):
            return None
        path = np.array([row for point in points for row in (*point.via, point.inputs)])
        lengths = np.array([len(point.via) + 1 for point in points])
        ends, starts = lengths.cumsum(), np.arange(len(path)) == 0
        starts[ends - lengths] |= [point.follows_gap for point in points]
        return cls(path, starts, ends - 1)

    @classmethod
    def of_run(cls, record: Record, model: Model | None = None) -> "Travel | None":
        """For the run's model as found, or another with the same inputs."""
        return cls.of(model or record.found, record.travelled)

    @classmethod
    def through(cls, *stops: Floats) -> "Travel":
        """For each row of the last of `stops`, a way of its own through that row of the others."""
        path = np.stack(stops, axis=1).reshape(-1, stops[0].shape[1])
        place = np.arange(len(path)) % len(stops)
        return cls(path, place == 0, np.flatnonzero(place == len(stops) - 1))

    @classmethod
    def joined(cls, parts: Sequence["Travel"]) -> "Travel":
        before = np.cumsum([0, *(len(part.path) for part in parts)])
        return cls(
            np.vstack([part.path for part in parts]),
            np.concatenate([part.starts for part in parts]),
            np.concatenate([part.rows + count for part, count in zip(parts, before, strict=False)]),
        )

    def __getitem__(self, chosen: Mask | Indices) -> "Travel":
        return replace(self, rows=self.rows[chosen])

    def with_columns(self, order: Sequence[int] | Indices) -> "Travel":
        return replace(self, path=self.path[:, order])

    @property
    def inputs(self) -> Floats:
        return self.path[self.rows]

    def shortened(self, column: int) -> "Travel":
        """For each reading, a way of its own with only the turns that a backlash remembers."""
        firsts = np.maximum.accumulate(np.arange(len(self.path)) * self.starts)[self.rows]
        ways = (self.path[first : row + 1] for first, row in zip(firsts, self.rows, strict=True))
        stops = ((*turning_points(way, column, 0), way[-1]) for way in ways)
        return self.joined([self.through(*np.array(each)[:, None]) for each in stops])

    def features(self, model: Model) -> Floats:
        """With each backlash where the way has left it, and any filter at rest."""
        features = formula.features(model, self.inputs, starts=True)
        for index, feature in enumerate(model.features):
            if feature.chain.travel and all(each.trend != "flat" for each in feature.stages):
                untimed = tuple(each for each in feature.stages if not each.needs_sample_period)
                chains = [Chain(feature.input, untimed)]
                moved = formula.run_stages(chains, model.inputs, self.path, self.starts)
                features[:, index] = moved[self.rows, 0]
        return features

    def is_known(self, model: Model) -> Mask:
        """Whether the way so far has wiped out all that came before it, from every backlash."""
        known = np.ones(len(self.rows), bool)
        for chain in (feature.chain for feature in model.features if feature.chain.travel):
            ahead = Chain(chain.input, tuple(each for each in chain.stages if not each.keeps_state))
            values = formula.run_stages([ahead], model.inputs, self.path)[:, 0]
            known &= self._spanned(values) >= chain.travel
        return known

    def lags(self, column: int, widths: Floats) -> Floats:
        """(rows, widths): how far a backlash of each width is behind this input, from -1 to 1."""
        values = self.path[:, column]
        behind = [(values - Backlash(width).apply(values, self.starts)) / width for width in widths]
        return np.transpose(behind)[self.rows]

    def open_lags(self, column: int, widths: Floats) -> Floats:
        """Half the range of each of `lags` that the unknown past leaves open."""
        return (1 - self._spanned(self.path[:, column])[:, None] / (2 * widths)).clip(0)

    def past_turns(self, values: Floats, least: float) -> float:
        """How near to a turn of these values of the path there is a reading, both on the way up and
        on the way down. A move of no more than `least` is none."""
        found, nearest = turns(values, self.starts, least), dict[float, float]()
        stops = np.r_[found[:, 0], np.flatnonzero(self.starts) - 1, len(values) - 1]
        for turn, first in found:
            rows = self.rows[(first <= self.rows) & (self.rows <= stops[stops >= first].min())]
            for move in (values[rows] - values[turn]).tolist():
                if abs(move) > least:
                    nearest[np.sign(move)] = min(abs(move), nearest.get(np.sign(move), np.inf))
        return max(nearest.values(), default=float(np.ptp(values)))

    def _spanned(self, values: Floats) -> Floats:
        """For each reading, the range of these values of the path since its start."""
        stretches = np.cumsum(self.starts)
        apart = stretches * 2 * np.ptp(values)  # So that each stretch tops all those before it.
        most, least = (np.maximum.accumulate(apart + way * values) - apart for way in (1, -1))
        spanned: Floats = (most + least)[self.rows]
        return spanned


def turning_points(rows: Floats, column: int, least: float) -> Floats:
    """Those of these consecutive rows that a backlash may still remember at the last one: the
    farthest on one side, then the farthest on the other since, and so on (Madelung's rules). Rows
    within `least` of the last are left out."""
    values, chosen = rows[:, column] - rows[-1, column], []
    index = int(min(values.argmin(), values.argmax()))
    side = 1 if index == values.argmax() else -1
    while np.abs(values[index:]).max() > least:
        chosen += [index] * bool(abs(values[index]) > least)
        side = -side
        index = len(values) - 1 - int((side * values[index:])[::-1].argmax())
    return rows[chosen]
