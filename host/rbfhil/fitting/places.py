"""Places: points so near each other that they repeat one setpoint, and say nothing of a slope."""

import numpy as np

from rbfhil.arrays import Floats, Indices
from rbfhil.fitting.process import squared_distances

_MOST_LEVELS, _LEVEL_GAP = 15, 0.04  # Levels that lie closer than this act as a sweep.
_READINGS_PER_LEVEL = 3  # With fewer, the gaps may be chance.
_LEVEL_ISOLATION = 3  # The narrowest gap between levels, over the widest level.


def places_within(points: Floats, distance: float) -> Indices:
    """Each point's place (points,), numbered from 0 as they first occur in (points, columns).

    A place has the points within `distance` of its first, in every column. So a slow sweep does
    not chain into one (the leader algorithm: Hartigan, "Clustering Algorithms", 1975, chapter 3).
    """
    places = np.full(len(points), -1)
    while (left := np.flatnonzero(places < 0)).size:
        near = np.abs(points[left] - points[left[0]]).max(axis=1) <= distance
        near[0] = True  # Even if it is not a number.
        places[left[near]] = places.max() + 1
    return places


def place_means(places: Indices, values: Floats, weights: Floats | None = None) -> Floats:
    """(places, ...), from values (points, ...) and their weights (points,)."""
    weights = np.ones(len(places)) if weights is None else weights
    sums = np.zeros((places.max() + 1, *values.shape[1:]))
    np.add.at(sums, places, (values.T * weights).T)
    means: Floats = (sums.T / np.bincount(places, weights)).T
    return means


def nearest(points: Floats, rows: Floats) -> Indices:
    """For each of the points (points, columns), the closest of the rows (rows, columns)."""
    closest: Indices = squared_distances(points, rows).argmin(axis=1)
    return closest


def levels_of(column: Floats) -> Indices | None:
    """The places of one column (points,) that runs from 0 to 1, numbered upwards, if its values
    all keep close to a few."""
    order = column.argsort()
    gaps = np.diff(column[order])
    gaps = gaps[gaps > _LEVEL_GAP]
    if not 0 < len(gaps) < min(_MOST_LEVELS, len(column) / _READINGS_PER_LEVEL):
        return None
    levels = places_within(column[order, None], gaps.min() / _LEVEL_ISOLATION)
    return levels[order.argsort()] if levels[-1] == len(gaps) else None


def approaches(references: Floats, same: float) -> Indices:
    """1 for a point that was approached from below, and -1 from above."""
    directions = np.zeros(len(references), np.intp)
    last, direction = references[0], 0
    for index, value in enumerate(references):
        if abs(value - last) > same:
            last, direction = value, (1 if value > last else -1)
        directions[index] = direction
    if moves := directions[directions != 0].tolist():
        directions[directions == 0] = moves[0]
    return directions
