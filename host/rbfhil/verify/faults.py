"""The usual ways in which applications go wrong, in a form that can be simulated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Network
from rbfhil.model.contract import Contract
from rbfhil.model.model import Model


def _unchanged(values: Floats) -> Floats:
    return values


@dataclass(frozen=True)
class Fault:
    words: str
    """Completes "an application in which ..."."""
    network: Network
    on_sensors: Callable[[Floats], Floats] = _unchanged
    on_outputs: Callable[[Floats], Floats] = _unchanged
    steps_per_sample: int = 1
    restarts: bool = False
    """Whether it starts its filters afresh at each sample."""
    stale: bool = False
    """Whether it runs the earlier model."""

    @property
    def frozen(self) -> bool:
        return self.on_outputs is _frozen


def usual_faults(network: Network, previous: Model | None) -> Iterator[Fault]:
    """`previous` was live before `network`."""
    model, earlier = network.model, None if previous is None else compile_model(previous)
    if earlier and Contract.of(earlier.model) == Contract.of(model):
        words = "the earlier model is still in use, baked in or through a cached pointer"
        yield Fault(words, earlier, stale=True)
    for words, change in _mix_ups("input", [item.name for item in model.channels]):
        yield Fault(words, network, on_sensors=change)
    for words, change in _mix_ups("output", [item.name for item in model.outputs]):
        yield Fault(words, network, on_outputs=change)
    yield Fault("the reading does not follow the sensors", network, on_outputs=_frozen)
    if model.keeps_state:
        yield Fault("the filters start again at each sample", network, restarts=True)
    if model.needs_sample_period:
        yield Fault("the model is stepped twice for each sample", network, steps_per_sample=2)


def _mix_ups(role: str, names: Sequence[str]) -> Iterator[tuple[str, Callable[[Floats], Floats]]]:
    for (first, one), (second, other) in combinations(enumerate(names), 2):
        yield f"{one} and {other} are swapped", partial(_swapped, first, second)
    for index, name in enumerate(names):
        for factor, size in (2, "twice"), (0.5, "half"):
            words = f"the {role} {name} is scaled to {size} its value"
            yield words, partial(_scaled, index, factor)


def _frozen(values: Floats) -> Floats:
    return np.repeat(values[:1], len(values), axis=0)


def _swapped(first: int, second: int, values: Floats) -> Floats:
    swapped = values.copy()
    swapped[:, [first, second]] = values[:, [second, first]]
    return swapped


def _scaled(column: int, factor: float, values: Floats) -> Floats:
    scaled = values.copy()
    scaled[:, column] *= factor
    return scaled
