"""The principal components of the units' tables, and the units that those don't describe.

Tables here are in units of the error that noise leaves in them, so a size of 1 is noise.
"""

import numpy as np
from scipy.special import fdtrc

from rbfhil.arrays import Floats, Mask

CLEAR = 4.0
"""The size above which a way is no accident of the noise."""

_FEWEST_TO_COMPARE = 6
_MOST_ODD = 1 / 8  # More are no oddity, but a part of the family.
_FALSE_ALARMS = 0.002  # For a whole family with Gaussian differences.
# How many times the usual unit's a shape of its own must be. Units differ in that by chance.
_OWN_SHAPE = 6.0


def components(tables: Floats) -> tuple[Floats, Floats]:
    """The standard deviations of tables with a mean of zero, and their directions as rows."""
    _, sizes, directions = np.linalg.svd(tables, full_matrices=False)
    return sizes / np.sqrt(max(len(tables) - 1, 1)), directions


def odd_units(tables: Floats, broken: Mask) -> Mask:
    """Those that are `broken`, and one by one those that lie far from all the others."""
    odd = broken.copy()
    for _ in range(max(1, int(_MOST_ODD * len(tables)))):
        if len(rest := np.flatnonzero(~odd)) < _FEWEST_TO_COMPARE:
            break
        if (oddness := _oddness(tables[rest])).max() <= 1:
            break
        odd[rest[oddness.argmax()]] = True
    return odd


def _oddness(tables: Floats) -> Floats:
    """Above 1 for a unit that is too far along the others' ways (Hotelling's T squared), or too far
    off them."""
    count, (chances, own) = len(tables), np.ones((2, len(tables)))
    tables = tables @ components(tables - tables.mean(axis=0))[1].T  # Fewer columns, for speed.
    for unit in range(count):
        others = np.delete(tables, unit, axis=0)
        sizes, directions = components(others - others.mean(axis=0))
        ways = min(int((sizes > CLEAR).sum()), count // 2)
        apart = tables[unit] - others.mean(axis=0)
        scores = directions[:ways] @ apart
        own[unit] = np.linalg.norm(apart - scores @ directions[:ways])
        if ways:
            ratio = (count - 1) / count * (count - 1 - ways) / (ways * (count - 2))
            squares = np.sum((scores / sizes[:ways]) ** 2)
            chances[unit] = fdtrc(ways, count - 1 - ways, ratio * squares)
    along = np.log(chances.clip(1e-300)) / np.log(_FALSE_ALARMS / count)
    return np.asarray(np.maximum(along, own / (_OWN_SHAPE * max(float(np.median(own)), CLEAR))))
