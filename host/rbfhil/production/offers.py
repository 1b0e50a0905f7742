"""What a number of points would buy."""

from dataclasses import dataclass

from rbfhil.arrays import Floats

WANTED = 0.95
"""The share of the units that a plan must let pass."""
SAFE = 0.97
"""The same, with a margin, since it is estimated from a sample of units."""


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
