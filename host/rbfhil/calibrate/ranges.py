"""`--range`: the part of a model's range that a calibration is asked to cover."""

import math
from collections.abc import Sequence

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.calibrate import ratios
from rbfhil.calibrate.domain import REACH, Domain
from rbfhil.calibrate.record import Terms
from rbfhil.data import parse_number
from rbfhil.data.names import folded
from rbfhil.data.table import listed
from rbfhil.errors import InputError
from rbfhil.model.contract import by_bare_name
from rbfhil.model.model import Input, Model, Output


def parse_ranges(model: Model, texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    """`--range`, by the names of the model's outputs and inputs."""
    names = [item.name for item in model.outputs] + [item.name for item in model.channels]
    bare = [*by_bare_name(model.outputs), *by_bare_name(model.channels)]
    ranges = {}
    for text in texts:
        column, _, ends = text.rpartition("=")
        if not column and len(model.outputs) > 1:
            raise InputError(f"--range {text}: say which of {listed(names)}, as COLUMN={text}")
        alike = [name for name in names if folded(name) == folded(column or names[0])]
        # A verdict names a column without the unit in its heading.
        alike = alike or [names[i] for i, name in enumerate(bare) if folded(name) == folded(column)]
        if not alike:
            raise InputError(f"--range {text}: the model has only {listed(names)}")
        if ends.count(":") != 1:
            raise InputError(f"--range {text}: write it as LOW:HIGH, such as 0:100")
        name = column if column in alike else alike[0]
        if name in ranges:
            raise InputError(f"--range is given twice for {name}")
        if any(output.period and output.name == name for output in model.outputs):
            raise InputError(
                f"--range {text}: {name} is an angle. Limit its input instead, "
                f"as {model.channels[0].name}=LOW:HIGH"
            )
        low, high = map(parse_number, ends.split(":"))
        period = next((item.period for item in model.channels if item.name == name), None)
        if period and high < low:  # Through the seam.
            high += period
        ranges[name] = min(low, high), max(low, high)
    return ranges


def asked_ranges(model: Model, texts: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The same, as a domain has them: of a logarithmic output, the logarithms."""
    ranges = parse_ranges(model, texts)
    for name in (each.name for each in model.outputs if each.logarithmic and each.name in ranges):
        low, high = ranges[name]
        if low <= 0:
            raise InputError(
                f"--range {name}={low:g}:{high:g}: the model gives {name} by its logarithm, so "
                "the range must begin above zero"
            )
        ranges[name] = math.log(low), math.log(high)
    return ranges


def in_units(item: Input | Output, *values: float) -> list[float]:
    """Values as a domain has them, in the item's own unit."""
    is_logged = isinstance(item, Output) and item.logarithmic
    return [ratios.tidy(math.exp(min(each, 700))) if is_logged else float(each) for each in values]


def refuse_beyond_reach(domain: Domain, asked: dict[str, tuple[float, float]]) -> None:
    items: list[Input | Output] = [*domain.model.outputs, *domain.model.channels]
    lows, highs = np.append(domain.least, domain.low), np.append(domain.most, domain.high)
    for item, low, high in zip(items, lows, highs, strict=False):
        start, end = asked.get(item.name, (low, high))
        is_arc = item.period and end - start <= item.period
        if not is_arc and max(low - start, end - high) > REACH * (high - low):
            start, end, low, high = in_units(item, start, end, low, high)
            raise InputError(
                f"--range {item.name}={start:g}:{end:g} goes far past the model's range, "
                f"{low:.4g} to {high:.4g}. Train a model for the wider one"
            )


def on_one_arc(model: Model, terms: Terms, inputs: Floats) -> Floats:
    """With each periodic input moved by whole turns, so that a part of its range has no seam."""
    asked, moved = parse_ranges(model, terms.range), inputs.copy()
    for index, item in enumerate(model.inputs):
        if not item.period:
            continue
        if item.name in asked:
            start = (sum(asked[item.name]) - item.period) / 2
        elif terms.allow_low_coverage:
            around = np.sort((inputs[:, index] - item.min) % item.period + item.min)
            gaps = np.diff(around, prepend=around[-1] - item.period)
            widest = gaps.argmax() if gaps.max() > 2 * max(gaps[0], np.median(gaps)) else 0
            start = around[widest] - gaps[widest] / 2
        else:
            continue
        moved[:, index] = (inputs[:, index] - start) % item.period + start
    return moved
