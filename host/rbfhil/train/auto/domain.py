"""Where new readings will fall: between the rows, and not only on them."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from rbfhil.arrays import Floats, Indices, spaced, unit_box
from rbfhil.fitting import spread
from rbfhil.fitting.places import levels_of, place_means
from rbfhil.train.dataset import FEW_ROWS
from rbfhil.train.rows import Rows

MOST_INPUTS_FILLED = 3
"""Up to this many inputs, rows can fill their box. With more, its corners mean nothing."""
POINTS = 240  # For each input: enough to pin 32 Gaussians down.
_REACH = {False: 3.0, True: 10.0}
"""How far those points go, in distances from a held-out row to the nearest fitted one. It is more
for a log in time order, as the next one strays further than a block of this one does."""
_LARGEST_STEP = 30.0  # Between neighbors, as a ratio. Below such a step lies a zero with noise.


def domain_points(rows: Rows, rng: np.random.Generator) -> Floats:
    """Points spread evenly over what the rows cover."""
    (low, high), inputs = rows.ends, rows.dataset.inputs
    count = POINTS * min(len(low), MOST_INPUTS_FILLED)
    if rows.domain is not None:
        return rows.input_scaler.apply(rows.domain[spaced(len(rows.domain), count)])
    if len(low) == 1:
        return spread.on_a_grid(low, high, count)
    near = points_near_rows(rows, rng)
    if len(low) > MOST_INPUTS_FILLED or input_levels(rows):
        return near  # Where someone chose the places, the corners beyond are not meant to be used.
    box = box_points(rows.ends, count)
    return np.vstack([near, box[KDTree(inputs).query(box)[0] <= reach_of_rows(rows)]])


def input_levels(rows: Rows) -> dict[int, Floats]:
    """The inputs that were held at a few levels, with those levels."""
    inputs = rows.dataset.inputs
    found = enumerate(map(levels_of, unit_box(inputs).T))
    return {axis: place_means(each, inputs[:, axis]) for axis, each in found if each is not None}


def box_points(ends: Floats, count: int) -> Floats:
    """Evenly over the whole box, with some on its faces."""
    return spread.evenly(ends[0], ends[1], count, overshoot=0.05)


def points_near_rows(rows: Rows, rng: np.random.Generator) -> Floats:
    """As dense as the rows, and as far from them as new readings will be."""
    inputs = rows.dataset.inputs
    origins, distances = _held_out_distances(rows, rng)
    toward = inputs[rng.permutation(origins)] - inputs[origins]
    reach = distances * _REACH[rows.holdout.blocked]
    way = rng.uniform(-0.2, 1, len(origins)).clip(0) * np.minimum(
        1, reach / (np.linalg.norm(toward, axis=1) + 1e-12)
    )
    points: Floats = inputs[origins] + way[:, None] * toward
    # An input that was held at levels will be anywhere between them.
    for axis, levels in input_levels(rows).items():
        last, at = len(levels) - 1, np.interp(inputs[origins, axis], levels, range(len(levels)))
        moved = last - abs(last - abs(at + rng.uniform(-0.5, 0.5, len(at))))  # Back from the ends.
        points[:, axis] = np.interp(moved, range(len(levels)), levels)
    return points


def reach_of_rows(rows: Rows) -> float:
    """How far from the nearest row a point is still among them, and not in a gap."""
    distances = _held_out_distances(rows, np.random.default_rng(0))[1]
    return float(np.quantile(distances, 0.9)) * _REACH[rows.holdout.blocked] / 2


def _held_out_distances(rows: Rows, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Rows drawn by their weight, and how far each is from another place of another fold."""
    dataset, folds = rows.dataset, rows.holdout.folds
    count = min(rows.place_count + POINTS * min(dataset.width, 2), FEW_ROWS)
    origins = rng.choice(len(dataset), count, p=dataset.sample_weight / dataset.count)
    apart = cdist(dataset.inputs[origins], dataset.inputs)
    alike = (rows.places[origins, None] == rows.places) | (folds[origins, None] == folds)
    apart[alike | (apart == 0)] = apart.max()
    return origins, apart.min(axis=1)


def ratio_of_ends(values: Floats) -> float:
    """The largest over the smallest, for values that have a logarithm, and else 1."""
    ordered = np.sort(values)
    if ordered[0] <= 0 or (ordered[1:] / ordered[:-1]).max(initial=1) > _LARGEST_STEP:
        return 1.0
    return float(ordered[-1] / ordered[0])
