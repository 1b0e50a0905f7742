"""From a training set to a model, with the record of how well it will do."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from rbfhil.arrays import figures, spaced
from rbfhil.data import Table, TrainingSet
from rbfhil.data.blank import named_model
from rbfhil.data.model_samples import samples_to_score
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model
from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.stages import Chain
from rbfhil.model.training import MOST_EPOCHS_KEPT, TrainingRecord
from rbfhil.train import decades
from rbfhil.train.allowed import tolerances_to_train_for
from rbfhil.train.auto.tolerance import serves_better
from rbfhil.train.baselines import held_out_baselines
from rbfhil.train.classic.method import fit_classic
from rbfhil.train.columns import kept_like
from rbfhil.train.hints import hints
from rbfhil.train.percent import in_units
from rbfhil.train.periods import with_periods
from rbfhil.train.recipe import Recipe
from rbfhil.train.ripple import HarmonicLimits
from rbfhil.train.scores import add_held_out_scores, score_on
from rbfhil.train.signal_path import SignalPath
from rbfhil.train.sound_rows import fit_sound_rows
from rbfhil.train.table.method import obstacle_to_a_table
from rbfhil.train.trained import Trained
from rbfhil.train.typical import unsuited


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
        record = _scored(trained, trained.path.data)
        record = structs.replace(record, **hints(trained.path, model, recipe))
        record = in_units(record, model, trained, data)
        add_held_out_scores(record, model, trained, trained.path.data)
        record.left_out = [*decades.notes_on_decades(data, recipe, model), *record.left_out]
        if data.groups_given and not record.family:
            record.no_family = record.no_family or unsuited(data, recipe)
        if test is not None:
            record.test = score_on(test, model, trained, record)
    return replace(model, training=record.as_dict())


def _fitted(data: TrainingSet, recipe: Recipe) -> Trained:
    """Under a tolerance, a target that spans decades is tried with its logarithm and without."""
    logged = decades.by_default(data, recipe)
    decades.refuse_a_table_blind_to_decades(data, recipe)
    trained = _in_logarithms(data, logged, recipe)
    if decades.misreads_zero(data, recipe, trained.model):
        return _in_logarithms(data, decades.required(data, recipe), recipe)
    if not trained.path.tolerances or trained.path.room:
        return trained
    for output in decades.worth_both(data, recipe, trained.path):
        others = sorted({*logged} ^ {output})
        with suppress(InputError):  # It may not fit the budget, or fixed point.
            other = _in_logarithms(data, others, recipe)
            if _is_preferred(other, trained, data, recipe):
                trained, logged = other, others
    return trained


def _in_logarithms(data: TrainingSet, outputs: list[int], recipe: Recipe) -> Trained:
    trained = _by_its_method(decades.with_logarithms(data, outputs), recipe)
    return decades.judged_at_zero(data, trained)


def _is_preferred(new: Trained, old: Trained, data: TrainingSet, recipe: Recipe) -> bool:
    """A tolerance that is met at zero too counts for more than any cycles."""
    if decades.misreads_zero(data, recipe, new.model):
        return False
    if all(score.share <= 1 for each in (new, old) for score in each.facts["tolerance"]):
        lost = [decades.rows_lost(data, each.path.data.logarithmic).sum() for each in (new, old)]
        if lost[0] != lost[1]:
            return bool(lost[0] < lost[1])
    return serves_better(new, old, recipe)


def _by_its_method(data: TrainingSet, recipe: Recipe) -> Trained:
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
    if like and not recipe.is_table:  # A table takes in whatever stages its teacher has.
        if not chains:
            chains = _chains_like(like, recipe)
            _refuse_unfit_stages(chains, named)
        elif not recipe.may_use("projection"):
            raise InputError(
                "--like can add no stages to a model that has none. If the unit was exported "
                "--with them, give --like the file that `rbfhil pull` writes"
            )
    if recipe.filters and named.is_series:
        raise InputError("--filters takes no --lags or --horizon")
    inputs, outputs = with_periods(named.inputs, named.outputs, periods, data.inputs, data.targets)
    if like:
        pairs = zip(outputs, like.outputs, strict=True)
        outputs = [structs.replace(new, period_start=old.period_start) for new, old in pairs]
    for index in data.logarithmic:
        outputs[index] = structs.replace(outputs[index], logarithmic=True)
    tolerances = tolerances_to_train_for(named, outputs, recipe.tolerance)
    path = replace(SignalPath.of(data, inputs, outputs, chains), tolerances=tolerances)
    if recipe.is_table and (obstacle := obstacle_to_a_table(recipe, path)):
        raise InputError(obstacle)
    return replace(path, harmonics=HarmonicLimits.of(recipe, inputs, data))


def _chains_like(like: Model, recipe: Recipe) -> list[Chain]:
    """A pulled model may have stages that its unit's present firmware does not link."""
    if like.is_table:
        return []
    hidden = {index for each in harmonics_of(like) if each.is_hidden for index in each.features}
    chains = [each.chain for index, each in enumerate(like.features) if index not in hidden]
    if not recipe.may_use("log"):  # The one stage that the Gaussians can stand in for.
        chains = [
            Chain(each.input, tuple(s for s in each.stages if s.routine != "log"))
            for each in chains
        ]
    used = {stage.routine for chain in chains for stage in chain.stages}
    if missing := sorted(part for part in used if not recipe.may_use(part)):
        raise InputError(
            f"the model for --like needs {', '.join(missing)}, which its unit is built without: "
            f"export the firmware's model again `--with {','.join(missing)}`"
        )
    return list(dict.fromkeys(chains))


def _refuse_unfit_stages(chains: list[Chain], named: Model) -> None:
    """Those of the model to be like, which these rows may be beyond: a logarithm, at zero."""
    for chain in chains:
        item = named.inputs[named.column(chain.input)]
        try:
            chain.bounds(item.min, item.max)
        except InputError as error:
            others = dict.fromkeys(item.name if each == chain else str(each) for each in chains)
            raise InputError(
                f"{error}. It comes from the model for --like. To do without it, add "
                f"--inputs '{','.join(others)}'"
            ) from error


def _scored(trained: Trained, data: TrainingSet) -> TrainingRecord:
    stated = trained.stated
    return TrainingRecord(
        rows=len(data.inputs),
        skipped=data.skipped,
        missing=list(data.missing),
        places=trained.path.feature_rows.place_count,
        holdout=stated.holdout,
        rmse=figures(stated.rmse),
        max_error=figures(stated.largest),
        baselines=held_out_baselines(trained.rows_for_baselines, trained.model),
        epochs=figures(np.array(trained.epochs)[spaced(len(trained.epochs), MOST_EPOCHS_KEPT)]),
        **trained.facts,
    )
