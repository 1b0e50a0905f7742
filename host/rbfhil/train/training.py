"""From a training set to a model, with the record of how well it will do."""

from dataclasses import replace

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from rbfhil.arrays import Floats, figures, spaced
from rbfhil.data import Table, TrainingSet
from rbfhil.data.blank import named_model
from rbfhil.data.model_samples import samples_to_score
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain
from rbfhil.model.training import MOST_EPOCHS_KEPT, SetScore, TrainingRecord
from rbfhil.train.auto import filters
from rbfhil.train.baselines import held_out_baselines
from rbfhil.train.classic.method import fit_classic
from rbfhil.train.columns import kept_like
from rbfhil.train.dataset import rms
from rbfhil.train.hints import hints
from rbfhil.train.periods import with_periods
from rbfhil.train.recipe import Recipe
from rbfhil.train.rows import Rows
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.sound_rows import fit_sound_rows
from rbfhil.train.trained import Trained

_GAIN_OVER_THE_MEAN = 0.95  # A model that removes less than 5% of the error has learned nothing.


def fit_set(data: TrainingSet, recipe: Recipe, test: Table | None = None) -> Model:
    """Train on the rows, and record in `model.training` the error to expect on new ones."""
    if len(data.inputs) < 2:
        raise InputError(f"training needs at least 2 rows, and has {len(data.inputs)}")
    if not np.ptp(data.inputs, axis=0).any():
        raise InputError("every row has the same inputs, so they show nothing of the curve")
    named = named_model(data, recipe.like)
    recipe = recipe.for_model(named)
    if test is not None:
        samples_to_score(named, test)  # A file that can't be scored is refused before the work.
    # One thread is the fastest at these sizes, and gives the same bits on any number of cores.
    with threadpool_limits(1):
        trained = _fitted(data, recipe)
        model = kept_like(trained.model, recipe.like) if recipe.like else trained.model
        record = _scored(trained.path.feature_rows, trained, trained.path.data)
        record = structs.replace(record, **hints(trained.path, model, recipe))
        if test is not None:
            record.test = _test_score(model, test)
    return replace(model, training=record.as_dict())


def _fitted(data: TrainingSet, recipe: Recipe) -> Trained:
    if not recipe.is_classic:
        return fit_sound_rows(data, recipe, lambda rows: _signal_path(rows, recipe))
    path = _signal_path(data, recipe)
    compile_model(path.rows.blank)  # Inputs that no device can take are refused at once.
    return fit_classic(recipe, path, recipe.progress)


def _signal_path(data: TrainingSet, recipe: Recipe) -> SignalPath:
    named = named_model(data, recipe.like)
    names = dict(zip(data.input_names, (item.name for item in named.inputs), strict=True))
    chains = [Chain(names[chain.input], chain.stages) for chain in data.chains]
    periods = recipe.period or {}
    if like := recipe.like:
        signals: list[Input | Output] = [*like.inputs, *like.outputs]
        periods = {item.name: item.period for item in signals if item.period}
        if not chains:
            chains = [feature.chain for feature in like.features]
        elif like.version == 1:
            raise InputError("--like can add no stages to a model that has none")
    if recipe.filters and named.is_series:
        raise InputError("--filters takes no --lags or --horizon")
    if recipe.filters and len(data.inputs) < filters.FEWEST_ROWS:
        raise InputError(f"--filters needs a log of {filters.FEWEST_ROWS} rows or more")
    inputs, outputs = with_periods(named.inputs, named.outputs, periods, data.inputs, data.targets)
    if like:
        pairs = zip(outputs, like.outputs, strict=True)
        outputs = [structs.replace(new, period_start=old.period_start) for new, old in pairs]
    return SignalPath.of(data, inputs, outputs, chains)


def _scored(rows: Rows, trained: Trained, data: TrainingSet) -> TrainingRecord:
    stated, blank = trained.stated, rows.blank
    record = TrainingRecord(
        rows=len(data.inputs),
        skipped=data.skipped,
        missing=list(data.missing),
        places=rows.place_count,
        holdout=stated.holdout,
        rmse=figures(stated.rmse),
        max_error=figures(stated.largest),
        baselines=held_out_baselines(rows),
        epochs=figures(np.array(trained.epochs)[spaced(len(trained.epochs), MOST_EPOCHS_KEPT)]),
        **trained.facts,
    )
    weight, scored = rows.dataset.sample_weight, rows.holdout.scored
    for group, name in enumerate(data.group_names if rows.holdout.grouped else ()):
        own = scored & (rows.groups == group)  # Its rows within the range of the others.
        record.groups.append(_set_score(name, blank, stated.errors[own], rows.targets[own]))
    if blank.classifies:
        record.accuracy = _accuracy(stated.errors[scored], rows.targets[scored], weight[scored])
        commonest = np.average(rows.targets[scored], axis=0, weights=weight[scored]).max()
        if record.accuracy <= commonest + 1e-6:
            record.no_better_than_the_mean = [blank.classifies]
    # A plane takes a place for each input and one more. A bend takes as many, and then one checks.
    elif rows.place_count < 2 * rows.inputs.shape[1] + 3:
        record.too_few_places = True
    else:
        spread = rms(rows.targets - np.average(rows.targets, axis=0, weights=weight), weight)
        outputs = zip(blank.outputs, stated.rmse, spread, strict=True)
        record.no_better_than_the_mean = [
            item.name for item, rmse, of_mean in outputs if rmse > _GAIN_OVER_THE_MEAN * of_mean > 0
        ]
    return record


def _test_score(model: Model, test: Table) -> SetScore:
    samples = samples_to_score(model, test)
    assert samples.targets is not None
    found = predict(model, samples.inputs, starts=samples.starts)
    scored = samples.complete & found.computed
    if not scored.any():
        raise InputError(f"the model has no output for any row of {test.source}")
    errors = formula.difference(model, found.outputs[scored], samples.targets[scored])
    score = _set_score(test.source, model, errors, samples.targets[scored])
    score.skipped, score.out_of_range = int((~scored).sum()), int((scored & ~found.in_range).sum())
    return score


def _set_score(name: str, model: Model, errors: Floats, targets: Floats) -> SetScore:
    if not len(errors):
        return SetScore(name, len(targets))
    rmse, largest = figures(rms(errors)), figures(np.abs(errors).max(axis=0))
    accuracy = _accuracy(errors, targets) if model.classifies else None
    return SetScore(name, len(targets), rmse, largest, accuracy)


def _accuracy(errors: Floats, targets: Floats, sample_weight: Floats | None = None) -> float:
    right = (targets + errors).argmax(axis=1) == targets.argmax(axis=1)
    return round(float(np.average(right, weights=sample_weight)), 6)
