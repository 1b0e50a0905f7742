"""Matches the inputs and outputs of a recorded run with those of another model."""

from rbfhil.calibrate.record import Record
from rbfhil.errors import InputError
from rbfhil.model.contract import without_unit
from rbfhil.model.model import Input, Model, Output


def refuse_other_quantities(run: Record, model: Model) -> None:
    """Points mean the same only to a model with the same names and units, in any order."""
    old = run.found
    if difference := other_quantities(old, model):
        role, then, today = difference
        raise InputError(
            f"the points of run {run.id} have the {role} {then}, and this model has {today}"
        )
    if model.classifies or model.horizon != old.horizon:
        raise InputError(f"this model does not predict what the points of run {run.id} measured")


def other_quantities(first: Model, second: Model) -> tuple[str, str, str] | None:
    """If they differ: "inputs" or "outputs", and those of each, in words."""
    for role, theirs, ours in (
        ("inputs", first.inputs, second.inputs),
        ("outputs", first.outputs, second.outputs),
    ):
        if sorted(map(_quantity, theirs)) != sorted(map(_quantity, ours)):
            return role, ", ".join(map(_quantity, theirs)), ", ".join(map(_quantity, ours))
    return None


def _quantity(item: Input | Output) -> str:
    lag = f" at lag {item.lag}" if isinstance(item, Input) and item.lag else ""
    return f"{without_unit(item.name, item.unit)} ({item.unit or 'no unit'}){lag}"


def columns_of(run: Record, model: Model) -> tuple[list[int], list[int]]:
    """Where each of the model's inputs, and each of its outputs, is in the run's points."""
    old = run.found
    inputs, outputs = list(map(_quantity, old.inputs)), list(map(_quantity, old.outputs))
    return (
        [inputs.index(_quantity(item)) for item in model.inputs],
        [outputs.index(_quantity(item)) for item in model.outputs],
    )
