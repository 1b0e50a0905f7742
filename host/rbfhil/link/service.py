"""What a unit that learns in service tells a host, and which models it could learn.

`rbf_service` in rbf_service.h has the order of the words, and rbf_service.c the same checks.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rbfhil.arrays import Words
from rbfhil.errors import InputError
from rbfhil.exact.compiler import description_words
from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.network import RULES, Network
from rbfhil.exact.rules import DESCRIPTORS
from rbfhil.exact.rules.guard import anchor_words
from rbfhil.words import RATE_BITS, decode

OUTCOMES = (
    "learned",
    "paused",
    "out_of_range",
    "outlier",
    "refused",
    "unsuited",
    "in_dead_zone",
    "no_reference",
)
"""What became of each sample since the unit started."""

COUNTS = ("saves", "failed_saves", "limited", *OUTCOMES)

OBSTACLES = {
    "none": "",
    "no_model": "no model is live",
    "rule": "the service's rule does not exist in the model's arithmetic",
    "rate": "the service's rule does not take its rate",
    "state": "the service's `state` is too small for its rule",
    "history": "the service keeps too little history for the model's stages",
    "shared_work": "the model's stages keep state, so the service needs a `work` of its own",
    "work": "the service's `work` is too small for the model",
    "slot": "the unit's RAM has no room for the anchor beside the model",
    "bound": "an output is constant, so the service needs a `largest_correction`",
    "not_accepted": "the application refuses the updated model",
    "bank": "a bank of flash has no room for the anchor beside the model, so nothing can be saved",
    "logarithms": "the service's `largest_error`, `largest_correction` or `dead_zone` is given "
    "for other `logarithmic_outputs` than the model's, so it would be misread",
}
"""What keeps a model from learning, in the order of `rbf_obstacle`."""

_ANCHOR_MARK = 0xFFFF4E41


class StopsLearningError(InputError):
    """A model would stop a unit's learning in service, or its saving."""


def named_counts(counts: Sequence[int]) -> dict[str, int]:
    """`Device.service_counts()` by name. The words that follow the counts are left out."""
    return dict(zip(COUNTS, counts, strict=False))


def anchor_in(record: Words, image_words: int) -> tuple[int, ...]:
    """The words that the service has appended to a record, if it has."""
    count = anchor_words(ImageLayout.read(record[:image_words]))
    marked = len(record) - image_words >= count and record[-1] == _ANCHOR_MARK
    return tuple(record[-count:].tolist()) if marked else ()


class ServiceLimits(NamedTuple):
    """What the application has given its service."""

    rule: int
    rate: int
    state_words: int
    history_words: int
    work_words: int
    bounds_blanks: int
    """Whether it has a bound for an output that is constant."""
    has_sizes: int
    """Whether it has a setting that means one thing for a logarithmic output, and another else."""
    logarithmic_outputs: int
    """A bit for each output whose settings are logarithms."""


@dataclass(frozen=True)
class Service:
    """Learning in service, of one of a unit's models. None is what the firmware does not say."""

    slot_words: int
    bank_words: int | None
    limits: ServiceLimits | None
    last_obstacle: str | None
    """What the last sample met, as a key of OBSTACLES."""

    @classmethod
    def read(cls, words: Sequence[int], slot_words: int, bank_words: int | None) -> "Service":
        further = words[len(COUNTS) :][: 1 + len(ServiceLimits._fields)]
        if len(further) <= len(ServiceLimits._fields):
            return cls(slot_words, bank_words, None, None)
        obstacle = dict(enumerate(OBSTACLES)).get(further[0])
        return cls(slot_words, bank_words, ServiceLimits(*further[1:]), obstacle)

    def obstacle_to(self, network: Network) -> str | None:
        """What would keep this model from learning, as a key of OBSTACLES."""
        return self._obstacle(network, network.layout, description_words(network.model))

    def most_centers(self, network: Network) -> int | None:
        """Of a model that is otherwise like this one, and could learn."""
        description = description_words(network.model)
        for centers in range(network.layout.centers, 0, -1):
            if not self._obstacle(network, replace(network.layout, centers=centers), description):
                return centers
        return None

    def _obstacle(self, network: Network, layout: ImageLayout, description: int) -> str | None:
        limits, words = self.limits, layout.image_words + description + anchor_words(layout)
        if limits and (found := _obstacle_in(limits, layout, len(network.history))):
            return found
        outputs = enumerate(network.model.outputs)
        logarithmic = sum(item.logarithmic << index for index, item in outputs)
        if limits and limits.has_sizes and logarithmic != limits.logarithmic_outputs:
            return "logarithms"
        if words > self.slot_words:
            return "slot"
        if limits and not limits.bounds_blanks and _has_constant_output(network):
            return "bound"
        return "bank" if self.bank_words and words > self.bank_words else None


def _obstacle_in(limits: ServiceLimits, layout: ImageLayout, history_words: int) -> str | None:
    if limits.rule < len(RULES):  # Later firmware may have others.
        rule = DESCRIPTORS[RULES[limits.rule]]
        bits = RATE_BITS if layout.arithmetic == "fixed" else None
        rate = decode(np.array([limits.rate], np.uint32), bits)[0]
        if layout.arithmetic not in rule.arithmetics:
            return "rule"
        if not rule.rates[0] <= rate <= rule.rates[1]:
            return "rate"
        if rule.state_words(layout) > limits.state_words:
            return "state"
    if history_words > limits.history_words:
        return "history"
    return "work" if layout.work_words > limits.work_words else None


def _has_constant_output(network: Network) -> bool:
    rows = network.decode(network.parameters).reshape(network.layout.outputs, -1)
    plain = rows[[not item.logarithmic for item in network.model.outputs]]
    weights = np.delete(plain, network.layout.padded, axis=1)
    if network.model.is_table:  # Equal entries are one more bias.
        weights = weights - weights[:, :1]
    return not weights.any(axis=1).all()
