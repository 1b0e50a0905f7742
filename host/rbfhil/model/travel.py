"""How far a model's inputs must move after a start, until its backlashes are known."""

from collections.abc import Iterator

import numpy as np

from rbfhil.model.model import Model
from rbfhil.model.stages import Chain


def travels(model: Model) -> Iterator[str]:
    """A sentence for each signal that has a backlash."""
    for moved in spans_needed(model):
        yield (
            f"After a start, its readings are flagged as out of range until {moved}: before then, "
            "the sensor may be anywhere in its hysteresis loop."
        )


def spans_needed(model: Model) -> Iterator[str]:
    """Such as `counts has spanned 400`."""
    spans: dict[Chain, float] = {}
    for chain in (feature.chain for feature in model.features if feature.chain.travel):
        spans[chain.before_backlash] = max(chain.travel, spans.get(chain.before_backlash, 0))
    for chain, span in spans.items():
        unit = model.inputs[model.column(chain.input)].unit
        moved = f"{chain} has spanned {span:.4g} {unit * (not chain.stages)}".rstrip()
        if chain.stages and chain.stages[-1].sees_ratios:
            moved = f"{chain.input} has spanned a factor of {np.exp(span):.4g}"
        yield moved
