"""Matches the inputs and outputs of a recorded run with those of another model."""

from rbfhil.calibrate.record import ProcedureMark, Record
from rbfhil.errors import InputError
from rbfhil.model.contract import without_unit
from rbfhil.model.model import Input, Model, Output


def refuse_other_quantities(run: Record, model: Model) -> None:
    """Points mean the same only to a model with the same names and units, in any order."""
    old = run.found
    if difference := _difference(quantities_of(old), model):
        role, then, today = difference
        raise InputError(
            f"the points of run {run.id} have the {role} {then}, and this model has {today}"
        )
    if model.classifies or model.horizon != old.horizon:
        raise InputError(f"this model does not predict what the points of run {run.id} measured")


def refuse_other_product(procedure: ProcedureMark | None, model: Model) -> None:
    """A procedure is for units whose model has the names and units of its own."""
    if procedure and (difference := _difference(procedure.quantities, model)):
        role, wanted, held = difference
        raise InputError(
            f"{procedure.name} is for a model with the {role} {wanted}, and the unit's has {held}"
        )


def quantities_of(model: Model) -> dict[str, tuple[str, ...]]:
    inputs, outputs = tuple(map(_quantity, model.inputs)), tuple(map(_quantity, model.outputs))
    return {"inputs": inputs, "outputs": outputs}


def _difference(wanted: dict[str, tuple[str, ...]], model: Model) -> tuple[str, str, str] | None:
    for role, ours in quantities_of(model).items():
        if sorted(theirs := wanted.get(role, ours)) != sorted(ours):
            return role, ", ".join(theirs), ", ".join(ours)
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
