"""From a training set to a model, with the record of how well it will do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from rbfhil.arrays import Floats, figures, spaced
from rbfhil.data import Samples, Table, TrainingSet, samples_for
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain
from rbfhil.progress import Progress, silent
from rbfhil.train.auto.choice import fit_default
from rbfhil.train.baselines import held_out_baselines
from rbfhil.train.classic.method import fit_classic
from rbfhil.train.columns import kept_like, named_model
from rbfhil.train.dataset import rms
from rbfhil.train.hints import hints
from rbfhil.train.periods import with_periods
from rbfhil.train.recipe import Recipe
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.stated_error import StatedError
from rbfhil.train.unusable import without_unusable_rows

_FEWEST_ROWS = 2  # A line.
_FEWEST_ROWS_FOR_FILTERS = 100  # Among fewer, some filter would always help by luck.
_GAIN_OVER_THE_MEAN = 0.95  # A model that removes less than 5% of the error has learned nothing.


def fit_set(
    data: TrainingSet,
    recipe: Recipe,
    progress: Progress = silent,
    *,
    chains: Sequence[Chain] = (),
    missing: Sequence[float | str] = (),
    test: Table | None = None,
) -> Model:
    """Train on the rows, and record in `model.training` the error to expect on new ones.

    `chains` are the stages that were asked for, on inputs that are named as `data` names them.
    """
    if len(data.inputs) < _FEWEST_ROWS:
        raise InputError(f"training needs at least {_FEWEST_ROWS} rows, and has {len(data.inputs)}")
    if not np.ptp(data.inputs, axis=0).any():
        raise InputError("every row has the same inputs, so they show nothing of the curve")
    left_out: list[str] = []
    if _is_steady_curve(data, recipe, chains):
        data, left_out = without_unusable_rows(data)
    record: dict[str, Any] = {
        "rows": len(data.inputs),
        "skipped": data.skipped,
        "missing": list(missing),
        "left_out": left_out,
    }
    named = replace(named_model(data, recipe.like), training=record)
    recipe = recipe.for_model(named)
    if test is not None:
        _test_samples(named, test)  # A file that can't be scored is refused before the long work.
    # One thread is the fastest at these sizes, and gives the same bits on any number of cores.
    with threadpool_limits(1):
        path = _signal_path(data, named, recipe, chains)
        compile_model(path.rows.blank)  # Inputs that no device can take are refused at once.
        trained = (fit_classic if recipe.is_classic else fit_default)(recipe, path, progress)
        model, rows = replace(trained.model, training=record), trained.path.feature_rows
        if recipe.like:
            model = kept_like(model, recipe.like)
        record = record | _scores(rows, trained.stated) | hints(trained.path, model, recipe)
        if rows.holdout.grouped:
            record["groups"] = _group_scores(rows, trained.stated, data.group_names)
        if test is not None:
            record["test"] = _test_scores(model, _test_samples(model, test), test.source)
    record |= trained.facts | {
        "epochs": figures(np.array(trained.epochs)[spaced(len(trained.epochs), 100)])
    }
    return replace(model, training=record)


def _is_steady_curve(data: TrainingSet, recipe: Recipe, chains: Sequence[Chain]) -> bool:
    """Whether the default method is to fit what the sensor reads once it has settled."""
    has_state = any(chain.keeps_state for chain in chains) or (
        recipe.like and recipe.like.keeps_state
    )
    in_time = has_state or recipe.filters or data.horizon or any(data.input_lags)
    return not (in_time or data.classifies or recipe.is_classic)


def _signal_path(
    data: TrainingSet, named: Model, recipe: Recipe, chains: Sequence[Chain]
) -> SignalPath:
    names = dict(zip(data.input_names, (item.name for item in named.inputs), strict=True))
    chains = [Chain(names[chain.input], chain.stages) for chain in chains]
    periods = recipe.period or {}
    if like := recipe.like:
        signals: list[Input | Output] = [*like.inputs, *like.outputs]
        periods = {item.name: item.period for item in signals if item.period}
        if not any(chain.stages for chain in chains):
            chains = [feature.chain for feature in like.features]
        elif like.version == 1:
            raise InputError("--like can add no stages to a model that has none")
    if recipe.filters and named.is_series:
        raise InputError("--filters takes no --lags or --horizon")
    if recipe.filters and len(data.inputs) < _FEWEST_ROWS_FOR_FILTERS:
        raise InputError(f"--filters needs a log of {_FEWEST_ROWS_FOR_FILTERS} rows or more")
    inputs, outputs = with_periods(named.inputs, named.outputs, periods, data.inputs, data.targets)
    if like:
        pairs = zip(outputs, like.outputs, strict=True)
        outputs = [structs.replace(new, period_start=old.period_start) for new, old in pairs]
    return SignalPath.of(data, inputs, outputs, chains)


def _scores(rows: Rows, estimate: StatedError) -> dict[str, Any]:
    scores: dict[str, Any] = {
        "places": rows.place_count,
        "holdout": estimate.held_out,
        "rmse": figures(estimate.rmse),
        "max_error": figures(estimate.largest),
        "baselines": held_out_baselines(rows),
    }
    weight, scored = rows.dataset.sample_weight, rows.holdout.scored
    if rows.dataset.classes and estimate.errors is not None:
        targets = rows.targets[scored]
        accuracy = _accuracy(estimate.errors[scored], targets, weight[scored])
        commonest = np.average(targets, axis=0, weights=weight[scored]).max()
        useless = [rows.blank.classifies] * bool(accuracy <= commonest + 1e-6)
        return scores | {"accuracy": accuracy, "no_better_than_the_mean": useless}
    # A plane takes a place for each input and one more. A bend takes as many, and then one checks.
    too_few = rows.place_count < 2 * rows.inputs.shape[1] + 3
    spread = rms(rows.targets - np.average(rows.targets, axis=0, weights=weight), weight)
    outputs = zip(rows.blank.outputs, estimate.rmse, spread, strict=True)
    useless = [
        item.name for item, rmse, of_mean in outputs if rmse > _GAIN_OVER_THE_MEAN * of_mean > 0
    ]
    return scores | {"too_few_places": too_few, "no_better_than_the_mean": useless * (not too_few)}


def _group_scores(rows: Rows, estimate: StatedError, names: Sequence[str]) -> list[dict[str, Any]]:
    """Each group's error when it was held out, on its rows within the range of the others."""
    scores = []
    for group, name in enumerate(names):
        scored = rows.holdout.scored & (rows.groups == group)
        found: dict[str, Any] = {"name": name, "rows": int(scored.sum())}
        if scored.any() and estimate.errors is not None:
            found |= _errors(rows.blank, estimate.errors[scored], rows.targets[scored])
        scores.append(found)
    return scores


def _test_samples(named: Model, test: Table) -> Samples:
    samples = samples_for(named, test)
    if samples.absent_targets:
        raise test.no_column(samples.absent_targets[0])
    if not samples.complete.any():
        raise InputError(f"no row of {test.source} has a value in every column used")
    return samples


def _test_scores(model: Model, samples: Samples, name: str) -> dict[str, Any]:
    assert samples.targets is not None
    found = predict(model, samples.inputs, starts=samples.starts)
    scored = samples.complete & found.computed
    if not scored.any():
        raise InputError(f"the model has no output for any row of {name}")
    targets = samples.targets[scored]
    return {
        "name": name,
        "rows": len(targets),
        "skipped": len(scored) - len(targets),
        "out_of_range": int((scored & ~found.in_range).sum()),
    } | _errors(model, formula.difference(model, found.outputs[scored], targets), targets)


def _errors(model: Model, errors: Floats, targets: Floats) -> dict[str, Any]:
    scores = {"rmse": figures(rms(errors)), "max_error": figures(np.abs(errors).max(axis=0))}
    return scores | ({"accuracy": _accuracy(errors, targets)} if model.classifies else {})


def _accuracy(errors: Floats, targets: Floats, sample_weight: Floats | None = None) -> float:
    right = (targets + errors).argmax(axis=1) == targets.argmax(axis=1)
    return round(float(np.average(right, weights=sample_weight)), 6)
