"""A model's harmonics, in words and in a table."""

from collections.abc import Iterator

from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.model import Model
from rbfhil.model.stages import TOO_MANY_TURNS
from rbfhil.report.page import Block, Grid, figure

_MOST_NAMED = 6


def seen_names(model: Model) -> list[str]:
    """Of the network's inputs, but for the harmonics."""
    orders = model.orders or [0] * len(model.network_inputs)
    pairs = zip(model.network_inputs, orders, strict=True)
    return [item.name for item, order in pairs if order <= 1] or [model.inputs[0].name]


def hides_harmonics_only(model: Model) -> bool:
    """Whether its projection passes every other feature as it is."""
    hidden = sum(len(each.features) for each in harmonics_of(model) if each.is_hidden)
    return 0 < hidden == len(model.features) - model.dimensions


def in_words(model: Model) -> Iterator[str]:
    harmonics = harmonics_of(model)
    for name in dict.fromkeys(each.input for each in harmonics):
        orders = [each.order for each in harmonics if each.input == name]
        named = list(map(str, orders[:_MOST_NAMED]))
        listed = " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
        more = f", and {len(orders) - len(named)} weaker ones" * (len(orders) > len(named))
        what = "harmonics" if len(orders) > 1 else "a harmonic"
        yield f"It has {what} of {name} at {listed} cycles a turn{more}."
        if model.arithmetic == "float32":
            yield (
                f"So in float32 it refuses {name} beyond {(TOO_MANY_TURNS - 1) // max(orders):,} "
                "turns from zero: wrap an angle that keeps growing."
            )


def blocks(model: Model) -> Iterator[Block]:
    yield from in_words(model)
    if hidden := [each for each in harmonics_of(model) if each.is_hidden]:
        yield "These are part of the linear term, which of the learning rules only rls adjusts:"
        header = ["Harmonic of", "Cycles a turn"]
        header += [f"Amplitude in {item.in_logarithms().name}" for item in model.outputs]
        units = [item.in_logarithms().unit for item in model.outputs]
        rows = [
            [each.input, str(each.order), *map(figure, each.amplitudes, units, [3] * len(units))]
            for each in hidden
        ]
        yield Grid(header, rows)
