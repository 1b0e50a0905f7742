"""What a number of points would buy."""

import math
from dataclasses import dataclass

from rbfhil.arrays import Floats
from rbfhil.instruments.settling import LEFT_SHARE

WANTED = 0.95
"""The share of the units that a plan must let pass."""
SAFE = 0.97
"""The same, with a margin, since it is estimated from a sample of units."""
UNSETTLED = math.hypot(LEFT_SHARE / 2, LEFT_SHARE / 2)
"""The most that settling adds to a point's budget, as a share of the tolerance. The wait ends once
the unit and the reference are each within their limit, so a point seldom has much less."""


@dataclass(frozen=True, eq=False)
class Offer:
    """Some points, a spare one among them, and how simulated units fare at them."""

    settings: Floats
    """(points, settings), in no order: the true value of each output, and then each condition in
    the model's order. With a family, those are its axes."""
    pass_share: float
    """Of the units, from 0 to 1."""
    bound: float
    """The usual unit's error plus its uncertainty, as a share of the tolerance, where that is
    largest."""
    obstacle: str = ""
    """If many units don't pass, a sentence on what stands in their way."""
    is_family_thin: bool = False
    """Whether that is too few units or levels in the family, and no fault of the sensor's."""
    has_spare: bool = True
    """False if these points would do, but one fewer would not."""
