"""A logarithmic output's errors: in percent of reading, and in its unit as every output's are."""

import numpy as np
from msgspec import convert, structs

from rbfhil.arrays import Floats, figures, rms
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.training import ErrorBands, PricedModel, Slice, TrainingRecord, percents
from rbfhil.train.rows import Rows
from rbfhil.train.trained import Trained

_TRUSTED_ROWS = 5
"""A few top rows decide an error in the unit. So it is as if this many more had the usual ratio."""


def in_units(record: TrainingRecord, model: Model, trained: Trained) -> TrainingRecord:
    """From a record whose figures are those of the network, in the logarithm."""
    if not model.exponentiates:
        return record
    rows, logged = trained.scored_rows, [item.logarithmic for item in model.outputs]
    readings, weight = formula.exponentials(model, rows.targets), rows.dataset.sample_weight
    at_top = _error_at_the_top(trained.stated.errors, readings, rows)

    def rmse(logarithms: list[float]) -> list[float]:
        return converted(logarithms, at_top * rms(readings, weight))

    def largest(logarithms: list[float]) -> list[float]:
        return converted(logarithms, at_top.clip(max=1) * readings.max(axis=0))

    def converted(logarithms: list[float], reading: Floats) -> list[float]:
        if not logarithms:
            return []
        return figures(np.where(logged, _shares(logarithms) * reading, logarithms))

    def in_percent(logarithms: list[float]) -> list[float | None]:
        return percents(model, _shares(logarithms)) if logarithms else []

    bands = record.uncertainty and _bands(model, convert(record.uncertainty, ErrorBands))
    offers = convert(record.offers, list[PricedModel])
    return structs.replace(
        record,
        rmse=rmse(record.rmse),
        max_error=largest(record.max_error),
        rmse_percent=in_percent(record.rmse),
        max_error_percent=in_percent(record.max_error),
        rmse_near_rows=rmse(record.rmse_near_rows),
        max_error_near_rows=largest(record.max_error_near_rows),
        rmse_percent_near_rows=in_percent(record.rmse_near_rows),
        max_error_percent_near_rows=in_percent(record.max_error_near_rows),
        uncertainty=bands,
        offers=[
            structs.replace(each, rmse=rmse(each.rmse), rmse_percent=in_percent(each.rmse))
            for each in offers
        ],
    )


def _shares(logarithms: list[float]) -> Floats:
    """Of the reading. An error upward is the larger share, so that is the one stated."""
    return np.expm1(np.minimum(logarithms, formula.WILDEST_LOGARITHM))


def _error_at_the_top(errors: Floats, readings: Floats, rows: Rows) -> Floats:
    """The error's ratio at the large readings, over that at all. Dark noise, say, makes it less."""
    weight = (rows.dataset.sample_weight * rows.holdout.scored)[:, None]
    heavy = weight * readings**2 + 1e-300
    heavy /= heavy.sum(axis=0)
    usual = np.average(errors**2, axis=0, weights=weight[:, 0]) + 1e-30
    own, count = (heavy * errors**2).sum(axis=0) / usual, 1 / (heavy**2).sum(axis=0)
    return np.asarray(own ** (count / (count + _TRUSTED_ROWS) / 2))


def _bands(model: Model, bands: ErrorBands) -> ErrorBands:
    slices = []
    for axis, part in enumerate(bands.along):
        points = np.tile(bands.center, (len(part.at), 1))
        points[:, axis] = part.at
        curve = formula.evaluate(model.in_logarithms(), points)
        within = formula.from_logarithms(model.outputs, np.transpose(part.within), curve)
        slices.append(Slice(part.at, [figures(each, 2) for each in within.T]))
    return ErrorBands(bands.center, slices)
