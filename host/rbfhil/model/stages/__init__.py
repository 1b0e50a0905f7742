"""The stages between a raw input and the network. Only `kinds` knows one kind from another."""

from rbfhil.model.stages.chain import Chain, split_at_commas, starts_among, state_limits, steps_of
from rbfhil.model.stages.declaration import Filter, Function, Setting, check_period
from rbfhil.model.stages.kinds import (
    KINDS,
    ROUTINES,
    TOO_MANY_TURNS,
    Backlash,
    Difference,
    Logarithm,
    LowPass,
    Stage,
    circle,
    rows_before,
)
from rbfhil.model.stages.spacings import Octaves, Turn

__all__ = [
    "KINDS",
    "ROUTINES",
    "TOO_MANY_TURNS",
    "Backlash",
    "Chain",
    "Difference",
    "Filter",
    "Function",
    "Logarithm",
    "LowPass",
    "Octaves",
    "Setting",
    "Stage",
    "Turn",
    "check_period",
    "circle",
    "rows_before",
    "split_at_commas",
    "starts_among",
    "state_limits",
    "steps_of",
]
