"""How the units of one product differ, as a number of them were measured.

It describes the raw signal as a function of the *settings*: the true value, and then each
condition. There an offset, a gain and a temperature coefficient simply add up. So it says nothing
of any one model, and serves every model of that sensor. Over decades they multiply instead, and
then the true value and the signal are taken in their logarithms.
"""

import math

import msgspec
import numpy as np

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.fitting import tables

FEWEST_MEMBERS = 6
"""With fewer, the others say too little of how far off the next one may be."""
MOST_MEMBERS = 200
MOST_CONDITIONS = 3
_MOST_ENTRIES = 2000
_NEWTON_STEPS = 4

Entries = tuple[float, ...]
"""A table over the knots, in the signal's unit or in its logarithm."""


class Axis(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One setting. The family speaks for the range from its first knot to its last."""

    name: str
    knots: tuple[float, ...]
    unit: str = ""
    logarithmic: bool = False
    """Whether the knots, and every setting along it, are logarithms. Only the output's may be."""


class Member(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    scores: tuple[float, ...]
    """How much it has of each of the family's ways."""
    odd: bool = False
    """Whether it is unlike the rest. It then only tests whether some points would show that."""


class Family(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    signal: str
    """The input that carries the true value."""
    axes: tuple[Axis, ...]
    """The output, and then the other inputs in the model's order."""
    typical: Entries
    ways: tuple[Entries, ...]
    """In which a member differs from the typical unit, the largest first."""
    clear_ways: int
    """How many of them the ordinary members show beyond their noise."""
    members: tuple[Member, ...]
    unseen: tuple[Entries, ...]
    """Shapes that the log leaves open, such as a bend between two of its levels. Any unit may
    have each, and these are their standard deviations."""
    scatter: Entries
    """The standard deviation of a unit's points about its own curve."""
    signal_unit: str = ""
    signal_logarithmic: bool = False
    """Whether the tables have the signal's logarithm."""

    def __post_init__(self) -> None:
        size = math.prod(len(axis.knots) for axis in self.axes)
        if not 1 <= len(self.axes) <= 1 + MOST_CONDITIONS or size > _MOST_ENTRIES:
            raise InputError(f"a family has 1 to {1 + MOST_CONDITIONS} axes, and fewer knots")
        if any(len(knots) < 4 or not (np.diff(knots) > 0).all() for knots in self.knots):
            raise InputError("each of a family's axes has four or more knots, which rise")
        if any(axis.logarithmic for axis in self.axes[1:]):
            raise InputError("only a family's first axis may be logarithmic")
        every = self.typical, self.scatter, *self.ways, *self.unseen
        if any(len(table) != size for table in every) or not min(self.scatter) > 0:
            raise InputError(f"each of a family's tables has {size} entries, and a scatter above 0")
        if any(len(member.scores) != len(self.ways) for member in self.members):
            raise InputError("each member of a family has a score for each of its ways")
        if not 0 <= self.clear_ways <= len(self.ways):
            raise InputError("a family's clear_ways is a number of its ways")
        if not 2 <= len(self.ordinary) <= len(self.members) <= MOST_MEMBERS:
            raise InputError(f"a family has 2 to {MOST_MEMBERS} members")
        numbers = np.concatenate([*every, *self.knots, *(each.scores for each in self.members)])
        if not (np.abs(numbers) <= np.finfo(np.float32).max).all():
            raise InputError("the family holds a number that is not finite in float32")

    @property
    def knots(self) -> tables.Knots:
        return [axis.knots for axis in self.axes]

    @property
    def ends(self) -> tuple[Floats, Floats]:
        """Each setting's lowest value, and each one's highest."""
        low, high = np.array([(knots[0], knots[-1]) for knots in self.knots]).T
        return low, high

    @property
    def ordinary(self) -> list[Member]:
        return [member for member in self.members if not member.odd]

    @property
    def spreads(self) -> Floats:
        """The RMS of the ordinary members' scores, for each way."""
        return np.asarray(np.sqrt(np.square([each.scores for each in self.ordinary]).mean(axis=0)))

    @property
    def deviations(self) -> Floats:
        """(members, entries): each one's table, less the typical unit's."""
        scores = np.reshape([each.scores for each in self.members], (len(self.members), -1))
        return np.asarray(scores @ np.reshape(self.ways, (len(self.ways), len(self.typical))))

    def tabled(self, raw: Floats) -> Floats:
        """Raw signals, as its tables and the methods below have them."""
        return np.log(raw.clip(np.finfo(np.float32).tiny)) if self.signal_logarithmic else raw

    def raw(self, signals: Floats) -> Floats:
        """The inverse of `tabled`."""
        return np.exp(signals) if self.signal_logarithmic else signals

    def signals(self, table: Floats | Entries, settings: Floats) -> Floats:
        """What a unit with this table gives at these rows of settings."""
        return np.asarray(tables.weights(self.knots, settings) @ np.asarray(table))

    def slopes(self, table: Floats | Entries, settings: Floats) -> Floats:
        """Of that, along the true value."""
        low, high = self.ends
        step = 1e-6 * (high - low) * (np.arange(len(low)) == 0)
        return np.asarray(
            (self.signals(table, settings + step) - self.signals(table, settings)) / step[0]
        )

    def true_values(self, table: Floats | Entries, signals: Floats, conditions: Floats) -> Floats:
        """The inverse of `signals`, for a table that only rises or only falls."""
        knots, rows = np.array(self.knots[0]), np.arange(len(signals))
        across = tables.weights(self.knots[1:], conditions) if self.axes[1:] else np.ones((1, 1))
        curves = np.broadcast_to(
            across @ np.reshape(table, (len(knots), -1)).T, (len(rows), len(knots))
        )
        sign = np.sign(curves[:, -1] - curves[:, 0])
        cells = (
            ((curves - signals[:, None]) * sign[:, None] < 0).sum(axis=1).clip(1, len(knots) - 1)
        )
        values, step = knots[cells], 1e-6 * np.diff(knots)[cells - 1]
        slopes = (curves[rows, cells] - curves[rows, cells - 1]) / np.diff(knots)[cells - 1]
        values = values + (signals - curves[rows, cells]) / slopes
        for _ in range(_NEWTON_STEPS):
            here, beside = (
                (tables.axis_weights(self.knots[0], at) * curves).sum(axis=1)
                for at in (values, values + step)
            )
            # A flat stretch must not throw the step far out.
            local = sign * np.maximum(sign * (beside - here) / step, sign * slopes / 4)
            values = values + (signals - here) / local
        return np.asarray(values)
