"""The scores beside the stated error: by class, by group, against the mean and on a test file."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import fisher_exact

from rbfhil.arrays import Indices, figures, rms
from rbfhil.data import Table, TrainingSet
from rbfhil.data.groups import identified_groups
from rbfhil.data.model_samples import samples_to_score
from rbfhil.errors import InputError
from rbfhil.exact.prediction import predict
from rbfhil.model import formula
from rbfhil.model.model import Model
from rbfhil.model.scoring import judged_rmse, set_score
from rbfhil.model.training import CLEARLY_WORSE, FEW_ROWS_ERR, HeldOut, SetScore
from rbfhil.train import chance
from rbfhil.train.dataset import LEAST_NOISE
from rbfhil.train.free_running import free_run
from rbfhil.train.tolerance_score import tested
from rbfhil.train.trained import Trained

_GAIN_OVER_THE_MEAN = 0.95  # A model that removes less than 5% of the error has learned nothing.
_ROWS_OF_A_MEDIAN = 15  # That of fewer may be small by luck.


def add_held_out_scores(record: HeldOut, model: Model, trained: Trained, data: TrainingSet) -> None:
    rows, errors = trained.scored_rows, trained.stated.errors
    weight, scored = rows.dataset.sample_weight, rows.holdout.scored
    in_unit = formula.from_logarithms(model.outputs, errors, rows.targets)
    targets, rmse = formula.exponentials(model, rows.targets), np.array(record.rmse)
    for group, name in enumerate(data.group_names if rows.holdout.grouped else ()):
        own = scored & (rows.groups == group)  # Its rows within the range of the others.
        record.groups.append(set_score(name, model, in_unit[own], targets[own]))
    if model.classifies:
        whole = set_score("", model, errors[scored], rows.targets[scored], weight[scored])
        record.accuracy, record.commonest = whole.accuracy, whole.commonest
        record.classes = whole.classes
        # Held-out rows that are all of one class can't show whether it tells classes apart.
        if (whole.accuracy or 0) <= (whole.commonest or 0) < 1:
            record.no_better_than_the_mean = [model.classifies]
        return
    record.too_few_places = trained.path.feature_rows.too_few_places
    record.no_better_than_the_mean = list(_no_better_than_the_mean(record, model, trained, data))
    median = np.median(np.abs(in_unit[scored]), axis=0)
    is_rounding = trained.stated.rmse < LEAST_NOISE * rows.target_scaler.spread
    uneven = (median < FEW_ROWS_ERR * rmse) & ~is_rounding
    if scored.sum() >= _ROWS_OF_A_MEDIAN and uneven.any():
        record.median_error = figures(median)
    if 0 < (groups := sum(each.rows > 0 for each in record.groups)) <= chance.FEW_GROUPS:
        freedom = chance.degrees_of_freedom(errors, rows)
        ends = chance.rmse_interval(rmse, freedom, groups)
        record.rmse_interval = [figures(each) for each in ends]
    record.free_running = free_run(model, data.inputs, data.targets, data.groups)


def _no_better_than_the_mean(
    record: HeldOut, model: Model, trained: Trained, data: TrainingSet
) -> Iterator[str]:
    rows = trained.scored_rows
    weight = rows.dataset.sample_weight
    targets = data.targets[rows.kept] if model.wraps else formula.exponentials(model, rows.targets)
    for index, item in enumerate(model.outputs):
        target = targets[:, index]
        if item.logarithmic:  # Its claim is a ratio. In the unit, the top few rows would decide.
            if trained.stated.rmse[index] > _GAIN_OVER_THE_MEAN * np.log(target).std() > 0:
                yield item.name
            continue
        if item.period:
            turns = np.exp(2j * np.pi * target / item.period)
            apart = np.angle(turns * np.conj(weight @ turns)) * item.period / (2 * np.pi)
        else:
            apart = target - np.average(target, weights=weight)
        of_mean = float(rms(apart, weight))
        # The baseline is scored between the outermost places, where a table's target may vary far
        # less. For an angle that follows an input, it is no mean but a correction to that input.
        if not (item.follows or record.too_few_places):
            of_mean = min(of_mean, record.baselines["mean"][index])
        if np.ptp(target) and record.rmse[index] > _GAIN_OVER_THE_MEAN * of_mean:
            yield item.name


def score_on(test: Table, model: Model, trained: Trained, record: HeldOut) -> SetScore:
    """The stated error is a claim about the rows in range, so those are compared with it."""
    samples = samples_to_score(model, test)
    assert samples.targets is not None
    found = predict(model, samples.inputs, starts=samples.starts)
    scored = samples.complete & found.computed
    if not scored.any():
        raise InputError(f"the model has no output for any row of {test.source}")
    targets, inside = samples.targets[scored], found.in_range[scored]
    errors = formula.difference(model, found.outputs[scored], targets)
    score = set_score(test.source, model, errors, targets)
    score.skipped, score.out_of_range = int((~scored).sum()), int((~inside).sum())
    score.warming_up = int((scored & found.warming_up).sum())
    if score.out_of_range:
        score.within_range = set_score("in range", model, errors[inside], targets[inside])
        score.beyond_range = set_score("out of range", model, errors[~inside], targets[~inside])
    names = [*model.target_names, *(item.name for item in model.channels)]
    groups = identified_groups(test, list(filter(None, map(test.find_in_any_unit, names))))
    if inside.any():
        claimed = score.within_range or score
        record.tolerance = [
            *tested(record.tolerance, trained.path, errors[inside], targets[inside])
        ]
        score.worse_than_stated = _worse(claimed, groups[scored][inside], model, trained, record)
    score.free_running = free_run(model, samples.inputs, samples.targets, groups)
    return score


def _worse(
    test: SetScore, groups: Indices, model: Model, trained: Trained, record: HeldOut
) -> list[str]:
    """The targets whose error is clearly above the stated one, and by more than chance."""
    rows = trained.scored_rows
    if test.accuracy is not None and record.accuracy is not None:
        sets = (test.accuracy, test.rows), (record.accuracy, rows.holdout.scored.sum())
        counts = [[round((1 - right) * count), round(right * count)] for right, count in sets]
        clear = 1 - test.accuracy > CLEARLY_WORSE * (1 - record.accuracy)
        unlikely = fisher_exact(np.array(counts), "greater").pvalue < chance.FALSE_ALARMS
        return model.target_names if clear and unlikely else []
    share = test.rows / record.rows
    if record.groups:
        share = len(np.unique(groups)) / len(record.groups)
    ratios = chance.largest_ratio(chance.degrees_of_freedom(trained.stated.errors, rows), share)
    found, stated = np.transpose(judged_rmse(test, record))
    worse = found > np.maximum(ratios, CLEARLY_WORSE) * stated
    return [item.name for item, is_worse in zip(model.outputs, worse, strict=True) if is_worse]
