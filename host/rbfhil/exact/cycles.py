"""The most cycles that one prediction takes, from a model's shape alone. It needs no compiler.

Each part of the work has a price. `./run bench budget prices` fits the prices to the bounds of the
compiled kernel, and a test fails when they no longer hold.
"""

import json
import math
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from rbfhil.exact.layout import ImageLayout
from rbfhil.exact.maps import term_count
from rbfhil.model.model import Arithmetic, Model
from rbfhil.model.model import Core as Core
from rbfhil.model.stages import steps_of

CORES: dict[Core, str] = {
    "m0": "Cortex-M0",
    "m0plus": "Cortex-M0+",
    "m3": "Cortex-M3",
    "m4f": "Cortex-M4F",
}
PRICES_FILE = Path(__file__).with_name("cycle_prices.json")
# For shapes between those that were fitted, and other compilers. More is safer, and wastes budget.
_MARGIN = 1.02


def worst_cycles(model: Model, core: Core, arithmetic: Arithmetic | None = None) -> int:
    """An estimate at zero wait states, for any input, and never below `rbfhil bench`'s."""
    if model.is_table:
        return _priced(parts_of_table(model), _prices()[core]["table"])
    arithmetic = arithmetic or model.arithmetic
    cycles = _priced(parts_of(model, arithmetic), _prices()[core][arithmetic])
    if model.region and model.end_slopes is not None:  # No reading needs both.
        return max(cycles, worst_cycles(replace(model, end_slopes=None), core, arithmetic))
    return cycles


def exported_cycles(table: Model, core: Core) -> int:
    """Likewise for a table's own C file, which takes a fraction of what the kernel does."""
    return _priced(parts_of_table(table), _prices()[core]["exported table"])


def _priced(parts: dict[str, int], prices: dict[str, float]) -> int:
    parts = {name: count for name, count in parts.items() if count}
    if unpriced := parts.keys() - prices:
        raise LookupError(f"the {min(unpriced)} has no price: run ./run bench budget prices")
    return math.ceil(_MARGIN * sum(count * prices[name] for name, count in parts.items()))


def parts_of_table(table: Model) -> dict[str, int]:
    """The number of its entries costs nothing."""
    inputs, outputs = len(table.inputs), len(table.outputs)
    spacings = Counter(stage.name for feature in table.features for stage in feature.stages)
    reach = np.ptp(table.weights, axis=1)
    periods = np.array([item.period or np.inf for item in table.outputs])
    return {
        "call": 1,
        "second input": int(inputs > 1),
        "third input": int(inputs > 2),
        "input in octaves": spacings["octaves"],
        "periodic input": spacings["turn"],
        "later output": outputs - 1,
        "later output's line": (outputs - 1) * (2**inputs - 1),
        "output rows": outputs * table.wraps,
        "periodic output": int(np.isfinite(periods).sum()),
        "output of several turns": int((reach > periods).sum()),
        "region": int(bool(table.region)),
        "map": len(table.region),
        "map's term": sum(map(term_count, table.region)),
    }


def parts_of(model: Model, arithmetic: Arithmetic) -> dict[str, int]:
    """How often a prediction does each thing. None of these falls as a model grows."""
    layout = replace(ImageLayout.of(model), arithmetic=arithmetic)
    inputs, outputs, padded = layout.inputs, layout.outputs, layout.padded
    centers = 0 if layout.temporal else layout.centers
    blocks = 0 if layout.temporal else padded // layout.block
    parts = {
        "call": 1,
        "input": inputs,
        "any center": int(padded > 0),
        "sum of two or more": outputs * (layout.activations > 1),
        "sum of three or more": outputs * (layout.activations > 2),
        "center": centers,
        "pair of centers": -(-centers // 2),
        "block": blocks,
        "center's coordinate": centers * layout.dimensions,
        "block's coordinate": blocks * layout.dimensions,
        "block's pair of coordinates": blocks * -(-layout.dimensions // 2),
        "second output": int(outputs > 1),
        "later output": outputs - 1,
        "later output's sum": (outputs - 1) * (padded > 0),
        "later output's weight": (outputs - 1) * layout.activations,
        "later output's block": (outputs - 1) * padded // layout.block,
        "linear term": outputs * layout.linear,
        "slope": outputs * inputs * layout.linear,
    }
    if layout.temporal and padded:
        parts |= {"temporal kernel": 1, "temporal input": inputs}
        parts |= {"temporal activation": layout.activations, "temporal block": padded // 8}
    if model.has_signal_path:
        parts |= _parts_of_path(model, layout)
    return parts | _parts_of_range(model, layout)


def _parts_of_range(model: Model, layout: ImageLayout) -> dict[str, int]:
    """For a reading past the ends if there are end slopes, and otherwise for one on the maps."""
    parts, terms = {"warm-up": int(model.warm_up > 0)}, list(map(term_count, model.region))
    if model.end_slopes is not None:
        parts |= {"end slopes": 1, "region beside end slopes": int(bool(model.region))}
        parts |= {
            "input with end slopes": layout.inputs,
            "end slope": layout.inputs * layout.outputs,
        }
    elif terms == [layout.inputs] == [2] and not model.has_signal_path:
        parts["map of the only two inputs"] = 1  # It has a routine of its own on some cores.
    elif terms:
        parts |= {"region": 1, "map": len(terms), "map's term": sum(terms)}
    return parts


def _parts_of_path(model: Model, layout: ImageLayout) -> dict[str, int]:
    stages: Counter[str] = Counter()
    for step in steps_of(feature.chain for feature in model.features):
        stage = step.stages[-1]
        stages[f"{stage.name} stage"] += 1
        if extra := stage.history_words - stage.least_history_words:
            stages[f"{stage.name} stage's further word"] += extra
    projects, periodic = layout.directions > 0, sum(bool(item.period) for item in model.outputs)
    return {
        "signal path": 1,
        "raw input": layout.channels,
        "feature": layout.inputs,
        "history": int(model.keeps_state),
        **stages,
        "projection": int(projects),
        "projected feature": layout.inputs * projects,
        "direction": layout.directions,
        "direction's feature": layout.directions * layout.inputs,
        "output rows": int(layout.has_output_rows),
        "output's row": layout.outputs * layout.has_output_rows,
        "periodic output": periodic,
        "logarithmic output": sum(item.logarithmic for item in model.outputs),
    }


@cache
def _prices() -> dict[Core, dict[str, dict[str, float]]]:
    """For each core: those of each arithmetic, and a table's."""
    prices: dict[Core, dict[str, dict[str, float]]] = json.loads(PRICES_FILE.read_bytes())
    return prices
