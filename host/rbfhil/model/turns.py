"""Where a course of values turns back."""

import numpy as np

from rbfhil.arrays import Floats, Indices, Mask
from rbfhil.model.stages import Backlash


def turns(values: Floats, starts: Mask, least: float) -> Indices:
    """(turns, 2): the row of each extreme, and the first that is more than `least` back from it.

    A start is no turn, since nothing is known of the way to it."""
    steady = Backlash(least / 2).apply(values, starts)
    moves = np.where(starts, 0, np.diff(steady, prepend=steady[0]))
    moving = np.flatnonzero(moves)
    is_turn = np.diff(np.sign(moves[moving])) != 0
    is_turn &= np.diff(np.cumsum(starts)[moving]) == 0
    return np.asarray(np.column_stack([moving[:-1], moving[1:]])[is_turn])
