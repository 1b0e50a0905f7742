"""Telling that a unit's sensor does not follow what is applied."""

from rbfhil.arrays import Floats, Mask
from rbfhil.production.slot import DropOutError

CLEAR_MOVE = 0.25
"""A sensor is judged only where it should move by over this share of its travel over all points."""


def falls_short(moved: Floats, expected: Floats, travel: Floats | float, share: float) -> Mask:
    """Where a sensor made less than `share` of a clear move."""
    return (expected > CLEAR_MOVE * travel) & (moved < share * expected)


def stuck_error(seen: str) -> DropOutError:
    return DropOutError("stuck", f"{seen}, so it does not follow what is applied")
