"""Where a table's knots lie, in its raw inputs' own units."""

from typing import Literal

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.model.model import Model
from rbfhil.model.stages import Octaves

Spacing = Literal["even", "octaves", "turn"]


def spacing_of(table: Model, column: int) -> Spacing:
    if table.inputs[column].period:
        return "turn"
    return "octaves" if table.features and table.features[column].stages else "even"


def knots_along(table: Model, column: int) -> Floats:
    """A periodic input has one more, a turn after its first, which ends its last cell."""
    seen, period = table.network_inputs[column], table.inputs[column].period
    values = seen.offset + np.arange(table.knots[column] + bool(period)) / seen.scale
    if spacing_of(table, column) == "octaves":
        return Octaves().inverse()(values)
    return values * (period or 1.0)
