"""Where new readings will fall: between the rows, and not only on them."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from rbfhil.arrays import Floats, Indices, Mask, spaced
from rbfhil.fitting import spread
from rbfhil.train.rows import Rows

MOST_INPUTS_FILLED = 3
"""Up to this many inputs, rows can fill their box. With more, its corners mean nothing."""
_POINTS = 240  # For each input: enough to pin 32 Gaussians down.
_REACH = 2.0  # How far from the rows the domain goes, in the usual distances between them.
_MOST_ORIGINS = 1000  # Rows from which points near the rows are drawn. More would only cost time.
_REACH_OF_A_ROW, _REACH_IN_TIME = 3.0, 10.0
"""How far those points go, in distances from a held-out row to the nearest fitted one. The next
log strays further than a block of this one does."""
_LARGEST_STEP = 30.0  # Between neighbors, as a ratio. Below such a step lies a zero with noise.


def domain_points(rows: Rows, trusted: Mask, rng: np.random.Generator) -> Floats:
    """Points spread evenly over what these rows cover."""
    (low, high), inputs = rows.ends, rows.dataset.inputs[trusted]
    count = _POINTS * min(len(low), MOST_INPUTS_FILLED)
    if rows.domain is not None:
        return rows.input_scaler.apply(rows.domain[spaced(len(rows.domain), count)])
    if len(low) == 1:
        return spread.on_a_grid(low, high, count)
    between = spread.between_rows(inputs, count, rng)
    if len(low) > MOST_INPUTS_FILLED:
        return between
    box, span = box_points(rows.ends, count), np.where(high > low, high - low, 1)
    tree = KDTree(inputs / span)
    near = box[
        tree.query(box / span)[0] <= _REACH * np.quantile(tree.query(between / span)[0], 0.95)
    ]
    return np.vstack([near, between[len(near) :]])


def box_points(ends: Floats, count: int) -> Floats:
    """Evenly over the whole box, with some on its faces."""
    return spread.evenly(ends[0], ends[1], count, overshoot=0.05)


def points_near_rows(rows: Rows, rng: np.random.Generator) -> Floats:
    """As dense as the rows, and as far from them as new readings will be."""
    inputs = rows.dataset.inputs
    origins, distances = held_out_distances(rows, rng)
    toward = inputs[rng.permutation(origins)] - inputs[origins]
    reach = distances * (_REACH_IN_TIME if rows.holdout.blocked else _REACH_OF_A_ROW)
    way = rng.random(len(origins)) * np.minimum(1, reach / (np.linalg.norm(toward, axis=1) + 1e-12))
    points: Floats = inputs[origins] + way[:, None] * toward
    return points


def held_out_distances(rows: Rows, rng: np.random.Generator) -> tuple[Indices, Floats]:
    """Rows drawn by their weight, and how far each is from another place of another fold."""
    dataset, folds = rows.dataset, rows.holdout.folds
    count = min(rows.place_count + _POINTS // 2, _MOST_ORIGINS)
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
