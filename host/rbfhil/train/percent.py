"""A logarithmic output's errors: in percent of reading, and in its unit as every output's are."""

from dataclasses import replace

import numpy as np
from msgspec import convert, structs

from rbfhil.arrays import Floats, figures, rms
from rbfhil.data import TrainingSet
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.training import ErrorBands, PricedModel, Slice, TrainingRecord, percents
from rbfhil.train.near_zero import rounding_noise
from rbfhil.train.rows import Rows
from rbfhil.train.trained import Trained

_TRUSTED_ROWS = 5
"""A few top rows decide an error in the unit. So it is as if this many more had the usual ratio."""


def in_units(
    record: TrainingRecord, model: Model, trained: Trained, data: TrainingSet
) -> TrainingRecord:
    """From a record whose figures are those of the network, in the logarithm. `data` has all the
    rows of the log."""
    if not model.exponentiates:
        return record
    rows, logged = trained.scored_rows, [item.logarithmic for item in model.outputs]
    readings, weight = formula.exponentials(model, rows.targets), rows.dataset.sample_weight
    record = _with_last_digits(record, model, trained, data)
    at_top = _error_at_the_top(trained.stated.errors, readings, rows)

    def rmse(logarithms: list[float]) -> list[float]:
        return converted(logarithms, at_top * rms(readings, weight))

    def largest(logarithms: list[float]) -> list[float]:
        found = converted(logarithms, at_top.clip(max=1) * readings.max(axis=0))
        return found and figures(np.minimum(found, _most_by_tolerance(trained, readings)))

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


def _most_by_tolerance(trained: Trained, readings: Floats) -> Floats:
    """A tolerance's share bounds the error in the unit, where the largest percentage is at the low
    end and would overstate it."""
    most = np.full(readings.shape[1], np.inf)
    scores = {each.output: each for each in trained.facts.get("tolerance", ())}
    for index, tolerance in enumerate(trained.path.tolerances):
        item = trained.path.outputs[index]
        score = scores.get(item.name)
        if tolerance and score and item.logarithmic and not score.worse_beyond:
            most[index] = score.share * tolerance.at(readings[:, index].max())
    return most


def _with_last_digits(
    record: TrainingRecord, model: Model, trained: Trained, data: TrainingSet
) -> TrainingRecord:
    """At an end of the range, one digit may be a large share of the reading. The next readings will
    have a converter's rounding, though a few setpoints don't show it. And a fit may follow the
    reference's rounding, so that no residual shows it either."""
    rows, logged = trained.path.feature_rows, [item.logarithmic for item in model.outputs]
    weight = rows.dataset.sample_weight
    of_counts = _half_a_count(model, trained.path.data.inputs[rows.kept]) * logged
    if model.needs_travel:  # Hysteresis too moves the inputs while the target stays.
        true = trained.path.data.targets[rows.kept]
        read = formula.exponentials(model, formula.logarithms(model, true) + trained.stated.errors)
        data = replace(data, inputs=read, targets=true)
    noise = [rounding_noise(data, index) if own else 0 for index, own in enumerate(logged)]
    of_reference = np.sqrt(3) * np.array(noise) * np.exp(-rows.targets * logged)

    def rmse(stated: list[float]) -> list[float]:
        least, further = (rms(each, weight) / np.sqrt(3) for each in (of_counts, of_reference))
        return stated and figures(np.hypot(np.maximum(stated, least), further))

    def largest(stated: list[float]) -> list[float]:
        return stated and figures(np.vstack([stated, of_counts, of_reference]).max(axis=0))

    return structs.replace(
        record,
        rmse=rmse(record.rmse),
        max_error=largest(record.max_error),
        rmse_near_rows=rmse(record.rmse_near_rows),
        max_error_near_rows=largest(record.max_error_near_rows),
        offers=[
            structs.replace(each, rmse=rmse(each.rmse))
            for each in convert(record.offers, list[PricedModel])
        ],
    )


def _half_a_count(model: Model, inputs: Floats) -> Floats:
    """(rows, outputs): how far that moves the network, in each input that is a converter's."""
    squares, network = np.zeros((len(inputs), len(model.outputs))), model.in_logarithms()
    for axis, item in enumerate(model.inputs):
        if item.whole and not (item.period or model.keeps_state):
            step = np.arange(len(model.inputs)) == axis
            ends = [inputs + half * step for half in (-0.5, 0.5)]
            for each in ends:
                each[:, axis] = each[:, axis].clip(item.min, item.max)
            below, above = (formula.evaluate(network, each) for each in ends)
            squares += ((above - below) / (ends[1] - ends[0])[:, [axis]].clip(0.5) / 2) ** 2
    return np.sqrt(squares)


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
