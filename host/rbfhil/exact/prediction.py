"""Predictions in the user's units, from the reference or from anything that computes like it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats, Mask, Words, finite_rows
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.network import Network, Results, Status
from rbfhil.model.formula import as_starts, wrap
from rbfhil.model.frames import in_model_order
from rbfhil.model.model import Arithmetic, Model
from rbfhil.model.stages import starts_among


@dataclass(frozen=True, eq=False)
class Prediction:
    """One row per sample."""

    outputs: Floats
    """(rows, outputs). NaN in a row that could not be computed."""
    in_range: Mask
    refused: Mask
    """The sample or its update was not finite, and the model stayed as it was."""
    warming_up: Mask
    """The rows too soon after a start, by `warm_up` or by a backlash's travel. None is in range."""

    @property
    def computed(self) -> Mask:
        computed: Mask = ~np.isnan(self.outputs[:, 0])
        return computed


class RunnableModel(Model):
    """A model as users get it, under the name `api.Model`.

    `predict` can't be the plain model's own method, because the reference stands on that model.
    """

    @classmethod
    def of(cls, model: Model) -> "RunnableModel":
        return cls(**vars(model))

    def predict(self, inputs: ArrayLike, *, starts: ArrayLike | None = None) -> Prediction:
        """What a device answers for rows of raw inputs, or for a data frame by column name.

        Stages with state take the rows as consecutive, and start afresh at each row where `starts`
        is true. With `starts=True` each row is a steady state, which needs no warm-up.
        """
        return predict(self, inputs, starts=starts)


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """Samples as words. Fixed point has no word for NaN, so such rows are refused here."""

    inputs: Words
    targets: Words | None
    sent: Mask
    starts: Mask
    """For each row that is sent, whether stages with state start afresh at it."""
    steady: bool
    """Each row stands for a steady state, and not for a restart."""


def as_rows(values: ArrayLike, width: int, what: str) -> Floats:
    """`values` as (rows, width). A flat list is one row, or one column if the width is 1."""
    try:
        rows = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} are not a table of numbers: {error}") from error
    if rows.ndim < 2:
        rows = rows.reshape(-1, 1) if width == 1 else rows.reshape(1, -1)
    if rows.ndim != 2 or rows.shape[1] != width:
        raise InputError(f"the model has {width} {what}, and they came in the shape {rows.shape}")
    return rows


def encode_rows(
    network: Network, inputs: ArrayLike, targets: ArrayLike | None, starts: ArrayLike | None = None
) -> EncodedRows:
    """Data frames are taken by column name."""
    model = network.model
    tables = [as_rows(in_model_order(inputs, model.inputs), len(model.inputs), "inputs")]
    if targets is not None:
        tables.append(
            as_rows(in_model_order(targets, model.outputs), len(model.outputs), "outputs")
        )
    if len(tables[0]) != len(tables[-1]):
        raise InputError(f"{len(tables[0])} rows of inputs came with {len(tables[-1])} of targets")
    sent = finite_rows(np.hstack(tables)) | (model.arithmetic == "float32")
    if targets is not None and model.arithmetic == "fixed":
        # A target of many turns would saturate, and so become another angle.
        tables[1] = wrap(model, np.where(sent[:, None], tables[1], 0))
    return EncodedRows(
        network.encode_inputs(tables[0][sent]),
        None if targets is None else network.encode_targets(tables[1][sent]),
        sent,
        starts_among(as_starts(starts, len(sent)), sent),
        steady=np.ndim(False if starts is None else starts) == 0 and bool(starts),
    )


def decode_results(
    network: Network, rows: EncodedRows, results: Results, history: Words | None = None
) -> Prediction:
    """`history` is what the stages held before these rows, unless the first one started them."""
    status, warming_up = np.full(len(rows.sent), Status.BAD_SAMPLE), np.zeros(len(rows.sent), bool)
    status[rows.sent] = results.status
    if not rows.steady:
        warming_up[rows.sent] = network.warming_up(history, rows.inputs, rows.starts, results)
    elif network.model.warm_up or network.model.needs_travel:
        # A device takes each row for a restart, and flags it for that alone.
        excused = (results.status == Status.OUT_OF_RANGE) & network.steady_in_range(rows.inputs)
        status[rows.sent] = np.where(excused, Status.OK, results.status)
    outputs = np.empty((len(rows.sent), len(network.model.outputs)))
    outputs[rows.sent] = network.decode_outputs(results.outputs)
    outputs[status == Status.BAD_SAMPLE] = np.nan
    return Prediction(outputs, status == Status.OK, status >= Status.BAD_SAMPLE, warming_up)


def predict(
    model: Model,
    inputs: ArrayLike,
    arithmetic: Arithmetic | None = None,
    *,
    starts: ArrayLike | None = None,
) -> Prediction:
    """What a device must answer for these raw inputs, in every bit. See `RunnableModel`."""
    network = compile_model(model, arithmetic)
    rows = encode_rows(network, inputs, None, starts)
    return decode_results(network, rows, network.predict(rows.inputs, rows.starts))
