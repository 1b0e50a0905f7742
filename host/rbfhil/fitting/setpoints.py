"""Finding the places of a log, where nobody says how near its repeated readings lie."""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist, squareform

from rbfhil.arrays import Floats, Indices, row_keys, spaced, unit_box
from rbfhil.fitting.places import places_within

# Lengths are shares of each input's range.
_MOST_ROWS_CLUSTERED = 3000  # Single linkage takes time and memory by the square of this.
_WIDEST_PLACE = 0.12  # A wider cluster is a stretch of the curve, however isolated it is.
_ISOLATION = 8.0
"""A pair of rows is a place if the gap around it is this many times its width. Among rows that
fell at random, 1 pair in 17 is. Larger clusters are rarer by chance, and need less."""
_ISOLATION_OF_EQUAL_TARGETS = 3.0  # The same target is evidence too.
_LEAST_ISOLATION = 0.5  # However many rows a cluster has, a smaller gap may be a pause in a sweep.
_SHARE_REPEATED = 0.75  # Chance clusters hold far fewer of the rows than this.
_DISTINCT_STEP = 8.0
"""Setpoints lie this many standard deviations apart. A converter's steps lie 3.5 apart."""
_SHARE_IN_TRANSIT = 0.15  # Of a continuous log, on the way from one setpoint to the next.
_READINGS_OF_A_DWELL = 8  # Enough to tell a lone row beside it from a setpoint of its own.


def find_places(inputs: Floats, targets: Floats) -> tuple[Indices, bool]:
    """Each row's place, and whether the log as a whole repeats setpoints.

    Rows with the same inputs always share a place. Others are clustered by single linkage.
    """
    points, targets = unit_box(inputs), unit_box(targets)
    places, repeats = _clusters(points, targets)
    setpoints = np.unique(row_keys(targets), return_inverse=True)[1]
    if _is_held_while_an_input_moves(points, setpoints, places):
        # Row by row, a staircase through the setpoints would fit perfectly. So take stretches.
        return places_within(np.column_stack([points, setpoints]), 2 * _WIDEST_PLACE), True
    return places, repeats


def _clusters(points: Floats, targets: Floats) -> tuple[Indices, bool]:
    drawn = spaced(len(points), _MOST_ROWS_CLUSTERED)
    for rows, fewest in ((drawn, 2), (_crowded(points, drawn), _READINGS_OF_A_DWELL)):
        if len(rows) < 2 * fewest:
            continue
        labels = _Dendrogram(points[rows], targets[rows]).labels(equal_targets=False)
        sizes = np.bincount(labels)
        repeated = sizes[sizes >= fewest]
        if len(repeated) > 1 and repeated.sum() >= _SHARE_REPEATED * len(rows):
            return _extended(points, rows, labels), True
    if 2 < len(points) <= _MOST_ROWS_CLUSTERED:
        return _Dendrogram(points, targets).labels(equal_targets=True), False
    return np.unique(row_keys(points), return_inverse=True)[1], False


class _Dendrogram:
    """Single linkage, with the rows reordered so that every cluster is one slice of them."""

    def __init__(self, points: Floats, targets: Floats) -> None:
        merges, rows = linkage(points, "single"), len(points)
        self._order = leaves_list(merges)
        self._points, self._targets = points[self._order], targets[self._order]
        self._children = dict(enumerate(merges[:, :2].astype(int).tolist(), rows))
        self._sizes = [1] * rows + merges[:, 3].astype(int).tolist()
        self._starts = np.argsort(self._order).tolist()
        self._gaps, self._links = np.zeros(2 * rows - 1), np.r_[np.zeros(rows), merges[:, 2]]
        for pair, distance in zip(self._children.values(), merges[:, 2], strict=True):
            self._starts.append(min(self._starts[child] for child in pair))
            self._gaps[pair] = distance

    def labels(self, equal_targets: bool) -> Indices:
        """Each row's place. With `equal_targets`, rows that differ in both never share one."""
        labels = np.empty(len(self._points), np.intp)
        pending, count = list(self._isolated_below(len(self._sizes) - 1, equal_targets)), 0
        while pending:
            node = pending.pop()
            parts = list(self._isolated_below(node, equal_targets)) if self._width(node) else []
            if parts and (self._are_setpoints(parts) or self._has_shape(node)):
                pending += parts
            else:
                labels[self._order[self._rows(node)]] = count
                count += 1
        return labels

    def _rows(self, node: int) -> slice:
        return slice(self._starts[node], self._starts[node] + self._sizes[node])

    def _width(self, node: int) -> float:
        return float(np.ptp(self._points[self._rows(node)], axis=0).max())

    def _isolated_below(self, node: int, equal_targets: bool) -> Iterator[int]:
        pending = list(self._children[node])
        while pending:
            child = pending.pop()
            if self._sizes[child] == 1 or self._is_isolated(child, equal_targets):
                yield child
            else:
                pending += self._children[child]

    def _is_isolated(self, node: int, equal_targets: bool) -> bool:
        width = self._width(node)
        if not width or width > _WIDEST_PLACE:
            return not width
        equal = not np.ptp(self._targets[self._rows(node)], axis=0).any()
        needed = (_ISOLATION_OF_EQUAL_TARGETS if equal else _ISOLATION) / (self._sizes[node] - 1)
        isolated = self._gaps[node] >= max(needed, _LEAST_ISOLATION) * width
        isolated &= self._gaps[node] >= 2 * self._links[node]  # Else it is two steps of a ramp.
        return bool(isolated and (equal or not equal_targets))

    def _are_setpoints(self, parts: list[int]) -> bool:
        """Whether these are places of their own, as 1, 10 and 100 are in a log up to 10,000."""
        repeated = [self._targets[self._rows(part)] for part in parts if self._sizes[part] > 1]
        rows = sum(self._sizes[part] for part in parts)
        if len(repeated) < 2 or sum(map(len, repeated)) < _SHARE_REPEATED * rows:
            return False
        step = np.ptp([part.mean(axis=0) for part in repeated], axis=0) / (len(repeated) - 1)
        scatter = np.mean([part.std(axis=0, ddof=1) for part in repeated], axis=0)
        return bool((step > _DISTINCT_STEP * scatter + 1e-12).any())

    def _has_shape(self, node: int) -> bool:
        """Whether the target moves far in this cluster, and smoothly: a short sweep."""
        points, targets = self._points[self._rows(node)], self._targets[self._rows(node)]
        if len(points) < _READINGS_OF_A_DWELL or np.ptp(targets, axis=0).max() < _WIDEST_PLACE / 2:
            return False
        nearest = np.asarray(KDTree(points).query(points, 3)[1])[:, 1:]
        roughness = ((targets[nearest] - targets[:, None]) ** 2).mean(axis=(0, 1))
        return bool((roughness < targets.var(axis=0) / 2).any())


def _is_held_while_an_input_moves(points: Floats, setpoints: Indices, places: Indices) -> bool:
    """Whether a nominal reference stays at each of a few values over many places."""
    firsts = np.unique(places, return_index=True)[1]
    counts = np.bincount(setpoints[firsts])
    if points.shape[1] == 1 or len(counts) < 3 or counts.min() < _READINGS_OF_A_DWELL:
        return False
    # Steps that adjoin, with no gap in the inputs between them, are the curve's own.
    drawn = firsts[spaced(len(firsts), _MOST_ROWS_CLUSTERED)]
    apart = squareform(pdist(points[drawn])) + np.diag(np.full(len(drawn), np.inf))
    alike = setpoints[drawn, None] == setpoints[drawn]
    along, across = (np.where(each, apart, np.inf).min(axis=1) for each in (alike, ~alike))
    return bool(np.quantile(across, 0.05) > 2 * np.median(along))


def _crowded(points: Floats, rows: Indices) -> Indices:
    """Without the loneliest rows, which would chain one dwell to the next."""
    if len(rows) < 4 * _READINGS_OF_A_DWELL or points.shape[1] > 3:
        return rows[:0]
    reach = np.asarray(KDTree(points[rows]).query(points[rows], _READINGS_OF_A_DWELL // 2)[0])
    crowded: Indices = rows[reach[:, -1] <= np.quantile(reach[:, -1], 1 - _SHARE_IN_TRANSIT)]
    return crowded


def _extended(points: Floats, rows: Indices, labels: Indices) -> Indices:
    """Labels for all points: each joins the nearest of `rows` if it is close, or stands alone."""
    widths = np.zeros(labels.max() + 1)
    for axis in points[rows].T:
        low, high = np.ones_like(widths), np.zeros_like(widths)
        np.minimum.at(low, labels, axis)
        np.maximum.at(high, labels, axis)
        widths = np.maximum(widths, high - low)
    distance, nearest = KDTree(points[rows]).query(points)
    joined = labels[nearest]
    alone = len(widths) + np.unique(row_keys(points), return_inverse=True)[1]
    return np.unique(np.where(distance <= widths[joined], joined, alone), return_inverse=True)[1]
