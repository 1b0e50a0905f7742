"""The RAM that a unit sets aside for an export, and for the models that may replace it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from rbfhil.errors import InputError
from rbfhil.exact.compiler import description_words
from rbfhil.exact.layout import RANGE_HEAD_WORDS, ImageLayout
from rbfhil.exact.maps import map_words
from rbfhil.exact.network import Network
from rbfhil.exact.parts import EVERY_PART, unit_parts
from rbfhil.exact.rules.guard import anchor_words
from rbfhil.model.model import MAX_CENTERS, Model
from rbfhil.model.region import MAX_CELLS
from rbfhil.model.table import MAX_ENTRIES

# A slot's room beyond its image. More lets a later model have longer numbers in its description.
_SPARE_DESCRIPTION_WORDS = 8
_LEAST_ROOM, _LEAST_ENTRIES = 16, 64
_ENTRIES_WITH_TABLE = 256  # Twice what the trainer usually takes. More costs the unit RAM.
_SPARE_MAPS = 3  # Trades a unit's RAM for the regions that it can be sent.
# What a region adds to a description: each map's axes, and each input's range in full.
_AXES_WORDS, _RANGE_WORDS = 26, 12


def unit_room(
    network: Network, centers: int | None, with_parts: Sequence[str] = ()
) -> dict[str, int]:
    """What a unit sets aside for the models that may replace this one."""
    model = network.model
    own, most, what = model.size, MAX_CENTERS, "centers"
    usual = max(2 * own, _LEAST_ROOM)
    if model.is_table:  # A calibration may both halve its cells and widen its range.
        most, what, usual = MAX_ENTRIES, "entries", max(5 * own // 2, _LEAST_ENTRIES)
    awaits_table = centers is None and _awaits_table(model, with_parts)
    if centers is None:
        centers = min(usual, most)
    if not own <= centers <= most:
        raise InputError(f"--room is from this model's {own} {what} to {most}: {centers}")
    largest = replace(network.layout, centers=centers, linear=not model.is_table)
    if model.lags == 1 and model.kernel == "gaussian":
        # The trainer may give a later model a logarithm of any input.
        largest = replace(
            largest, has_signal_path=True, stages=max(largest.stages, len(model.inputs))
        )
    range_words, axes_words = _room_for_range(network)
    count_words = int(model.needs_sample_period and not model.warm_up)  # For a later warm-up.
    # Learning in service keeps a copy of the parameters that it started from. Few units learn, so
    # they pay for that only at the model's own size.
    learning = len(network.image) + anchor_words(network.layout)
    image_words = max(largest.image_words, learning)
    if awaits_table:
        table = ImageLayout.of_table(len(model.inputs), _ENTRIES_WITH_TABLE, len(model.outputs))
        image_words = max(image_words, table.image_words)
    larger = (replace(network.layout, centers=count) for count in range(own, centers + 1))
    learnable = [
        each.centers for each in larger if each.image_words + anchor_words(each) <= image_words
    ]
    description = description_words(model) + _SPARE_DESCRIPTION_WORDS
    return {
        "centers": centers,
        "centers_to_learn": max(learnable),
        "slot_words": image_words + range_words + description + axes_words,
        "work_words": largest.work_words + len(network.history) + count_words,
        "history_words": max(network.history_words + count_words, 1),
    }


def _awaits_table(model: Model, with_parts: Sequence[str]) -> bool:
    """Whether a unit of Gaussians was asked by name to link the table."""
    parts = unit_parts(model, with_parts)
    return not model.is_table and "table" in parts and parts != EVERY_PART


def _room_for_range(network: Network) -> tuple[int, int]:
    """What end slopes and a few maps would add to this model's image, and to its description."""
    model, layout = network.model, network.layout
    if model.lags > 1 or layout.temporal:
        return 0, 0
    maps = max(min(math.comb(layout.inputs, 2), _SPARE_MAPS) - len(model.region), 0)
    image = maps * map_words(2, MAX_CELLS) + (0 if layout.range_words else RANGE_HEAD_WORDS)
    if model.end_slopes is None and not model.is_table:
        image += 2 * layout.inputs * layout.outputs
    ranges = _RANGE_WORDS * layout.channels if maps and not model.region else 0
    return image, maps * _AXES_WORDS + ranges
