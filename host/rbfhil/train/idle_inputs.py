"""Leaving out a column that was taken for an input by default, and only moves with another.

A model that kept it would be in range only while the two move together, as they never will again.
"""

from dataclasses import replace
from itertools import compress

import numpy as np
from threadpoolctl import threadpool_limits

from rbfhil.arrays import Mask, spaced
from rbfhil.data import TrainingSet
from rbfhil.data.blank import named_model
from rbfhil.fitting.places import place_means
from rbfhil.train.auto.bystanders import MOST_INPUTS_TRIED, without_bystanders
from rbfhil.train.auto.places import Places
from rbfhil.train.auto.smoother import Smoother
from rbfhil.train.dataset import FEW_ROWS
from rbfhil.train.rows import Rows

_EXPLAINED = 0.3  # Of the errors' variance. Chance explains far less.


def without_idle_inputs(data: TrainingSet) -> TrainingSet:
    if not 1 < data.inputs.shape[1] <= MOST_INPUTS_TRIED or len(data.inputs) < 3:
        return data
    with threadpool_limits(1):
        rows = Rows.of(named_model(data, None), data.inputs, data.targets, data.groups)
        if not rows.tied.any():
            return data
        used = np.isin(rows.places, spaced(rows.place_count, FEW_ROWS // 2))
        smoother = without_bystanders(Smoother.fit(Places.of(rows, used), rows), rows, used)
        kept = smoother.followed | ~rows.tied.any(axis=0) | _acts_within_places(smoother, rows)
    names, notes = data.input_names, list(data.notes)
    for idle in np.flatnonzero(~kept).tolist():
        partner, column = names[np.argmax(rows.tied[idle] * (1 + kept))], data.inputs[:, idle]
        notes.append(
            f"Left out {names[idle]}: it only moves with {partner}, and adds nothing. So this log "
            f"can't show any effect that it has, from {column.min():g} to {column.max():g} or "
            f"beyond. If it has one, log it apart from {partner}. --inputs keeps it."
        )
    return replace(_with_inputs(data, kept), notes=tuple(notes))


def _acts_within_places(smoother: Smoother, rows: Rows) -> Mask:
    """The inputs that the errors follow while the target dwells, which no mean can show."""
    dataset = rows.dataset
    columns = dataset.inputs, smoother.predict(dataset.inputs)[0] - dataset.targets
    drifts, errors = (each - place_means(rows.places, each)[rows.places] for each in columns)
    squares = np.outer((drifts**2).sum(axis=0), (errors**2).sum(axis=0))
    return np.asarray(((drifts.T @ errors) ** 2 > _EXPLAINED * squares).any(axis=1))


def _with_inputs(data: TrainingSet, kept: Mask) -> TrainingSet:
    whole = data.timeline
    return replace(
        data,
        inputs=data.inputs[:, kept],
        input_names=tuple(compress(data.input_names, kept)),
        input_units=tuple(compress(data.input_units, kept)),
        input_lags=tuple(compress(data.input_lags, kept)),
        timeline=whole and (lambda: replace(log := whole(), inputs=log.inputs[:, kept])),
    )
