"""The order in which points are taken."""

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate.loop import HysteresisLoop
from rbfhil.calibrate.prescribed import name_among
from rbfhil.data.table import listed
from rbfhil.errors import InputError
from rbfhil.production.settings import SettingSpace, is_temperature


class Route:
    """The slowest setting takes each level once, rising. The others go back and forth."""

    def __init__(self, space: SettingSpace, slow: str | None = None) -> None:
        items, self._space = space.items, space
        named = slow and name_among(slow, {item.name: item.unit for item in items})
        if slow is not None and not named:
            raise InputError(f"--slow {slow}: the points give only {listed(space.names)}")
        hurries = [
            (item.name != named, not is_temperature(item), index < space.outputs)
            for index, item in enumerate(items)
        ]
        self._columns = sorted(range(len(items)), key=hurries.__getitem__)
        self.slow = None if all(hurries[self._columns[0]]) else items[self._columns[0]].name
        """None if nothing is slow."""

    def through(self, settings: Floats) -> Floats:
        """These points, in order."""
        rows = np.array(self._swept(settings, 0, [False] * len(self._columns)))
        if loop := HysteresisLoop.of(self._space.domain):
            return self._in_loops(rows, loop.output)
        if self.slow is None and self._space.chosen.sum() == 1:
            # Up and then down, since a run that only rises can't see hysteresis.
            return np.vstack([rows[:-1:2], rows[-1:], rows[1:-1:2][::-1]])
        return rows

    def _in_loops(self, rows: Floats, column: int) -> Floats:
        """For a backlash: a preload, and then up and down at each level of the other settings."""
        bottom, top = rows[rows[:, column].argmin()], rows[rows[:, column].argmax()]
        outputs, route = self._space.outputs, list[Floats]()
        for conditions in dict.fromkeys(map(tuple, rows[:, outputs:].tolist())):
            own = rows[(rows[:, outputs:] == conditions).all(axis=1)]
            levels = np.vstack([bottom, top, own])
            levels = levels[np.unique(levels[:, column], return_index=True)[1]]
            levels[:, outputs:] = conditions
            route += [*([] if route else levels[[-1, 0]]), *levels[1:], *levels[-2::-1]]
        return np.array(route)

    def _swept(self, rows: Floats, depth: int, falls: list[bool]) -> list[Floats]:
        """`falls` says which way each setting's next sweep goes."""
        if depth == len(self._columns):
            return list(rows)
        values = rows[:, self._columns[depth]]
        levels = np.unique(values)[:: -1 if falls[depth] else 1]
        falls[depth] ^= len(levels) > 1
        groups = (rows[values == level] for level in levels)
        return [row for group in groups for row in self._swept(group, depth + 1, falls)]
