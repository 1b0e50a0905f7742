"""Classes' scores, tests and free runs, in the words that the terminal and the page share."""

from collections.abc import Iterator, Sequence

from rbfhil.data.table import count
from rbfhil.model.model import Model, Output
from rbfhil.model.scoring import judged_rmse
from rbfhil.model.training import CLEARLY_WORSE, ClassScore, FreeRun, HeldOut, SetScore, fed_back
from rbfhil.report.page import Grid, figure

_MOSTLY_MISSED = 0.5


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return ""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"


def errors_of(model: Model, score: HeldOut | SetScore | FreeRun) -> Iterator[str]:
    """A line for each target."""
    if not isinstance(score, FreeRun) and score.accuracy is not None:
        labels = ", ".join(item.name for item in model.outputs)
        overall = f"{model.classifies} ({labels}): {percent(score.accuracy)} right"
        rival = f" (always answering the commonest class: {percent(score.commonest)})"
        yield overall + rival * bool(score.commonest)
        return
    errors = zip(model.outputs, score.rmse, score.max_error, strict=False)
    for index, (item, rmse, largest) in enumerate(errors):
        unit = f" {item.unit}".rstrip()
        line = f"RMSE {rmse:.3g}{unit}, largest error {largest:.3g}{unit}"
        if not isinstance(score, FreeRun) and (typical := of_reading(score.rmse_percent, index)):
            worst = of_reading(score.max_error_percent, index).removesuffix(" of reading")
            line = f"RMSE {typical}, largest error {worst}. In its own unit: {line}"
        yield f"{item.name}: {line}"


def in_percent(percents: Sequence[float | None], index: int) -> float | None:
    """None for an output that is not logarithmic. A model with no such output has no list."""
    return percents[index] if index < len(percents) else None


def of_reading(percents: Sequence[float | None], index: int) -> str:
    value = in_percent(percents, index)
    return "" if value is None else f"{figure(value, digits=3)}% of reading"


def judged(item: Output, error: float, percents: Sequence[float | None], index: int) -> str:
    """An error in percent of reading if it has that figure, and else in its unit."""
    return of_reading(percents, index) or figure(error, item.unit, 3)


def class_grid(classes: Sequence[ClassScore], heading: str = "Class") -> Grid:
    rows = [
        [
            each.name,
            f"{each.rows:,}",
            percent(each.recall) or "no rows",
            percent(each.precision) or "no answers",
        ]
        for each in classes
    ]
    return Grid([heading, "Rows", "Rows found", "Answers right"], rows)


def classes_found(score: SetScore) -> str:
    """In one line, as for a group."""
    return ", ".join(
        f"{each.name} {percent(each.recall)} of {each.rows:,}"
        for each in score.classes
        if each.rows
    )


def missed_classes(classes: Sequence[ClassScore], rows: str = "row") -> Iterator[str]:
    for each in classes:
        if each.recall is not None and each.recall < _MOSTLY_MISSED:
            missed, every = round(each.rows * (1 - each.recall)), count(each.rows, rows)
            yield f"The model mostly misses {each.name}: {missed:,} of its {every}."


def logarithmic_outputs(model: Model) -> Iterator[str]:
    for item in model.outputs:
        if item.logarithmic:
            yield (
                f"The network fits log({item.name}), so {item.name} is always above zero and errs "
                "by a share of the reading."
            )


def feeding(model: Model) -> Iterator[str]:
    """What a device must give a time series."""
    if own := [model.outputs[index].name for index in fed_back(model)]:
        samples = (
            f"last {model.lags} samples are inputs" if model.lags > 1 else "latest is an input"
        )
        yield (
            f"The device must measure {' and '.join(own)} at every step: its {samples}, and the "
            "stated error holds only for measured ones."
        )
    if model.lags > 1:
        first = f"{model.lags - 1} results rest" if model.lags > 2 else "result rests"
        yield (
            f"The model needs the last {model.lags} samples of each input, at the log's rate. "
            f"After a start, the first {first} on a window filled with copies of the first sample."
        )


def free_running(model: Model, run: FreeRun | None, where: str) -> Iterator[str]:
    if run:
        fed = f"Fed its own output in place of measurements, on {where}"
        if run.diverges:
            yield f"{fed}, the model diverges within {count(run.steps, 'step')}."
        else:
            errors = "; ".join(errors_of(model, run))
            yield f"{fed}, for up to {count(run.steps, 'step')}: {errors}."


def remarks_on_test(model: Model, record: HeldOut, test: SetScore) -> Iterator[str]:
    claimed = test.within_range or test
    if not claimed.rows:
        yield "Every test row is out of range, so the test says nothing of the stated error."
        return
    rows = f"On the {count(claimed.rows, 'test row')} in range"
    disagrees = "The test disagrees with the stated error, by more than chance explains."
    advice = "Expect the test's figure where conditions are like its, or train on both logs."
    if claimed.accuracy is not None:
        if test.worse_than_stated:
            right = f"{percent(claimed.accuracy)} are right, against {percent(record.accuracy)}"
            yield f"{disagrees} {rows}, {right}. {advice}"
        yield from missed_classes(test.classes, "test row")
        return
    for index, (found, stated) in enumerate(judged_rmse(claimed, record)):
        item = model.outputs[index]
        own = judged(item, found, claimed.rmse_percent, index)
        claim = judged(item, stated, record.rmse_percent, index)
        figures = f"{rows}, {item.name} has an RMSE of {own}, against the stated {claim}."
        if item.name in test.worse_than_stated:
            yield f"{disagrees} {figures} {advice}"
        elif found > CLEARLY_WORSE * stated and not record.too_few_places:
            few = "groups" if record.groups else "independent rows"
            yield f"{figures} With so few {few}, that may be chance."
    yield from free_running(model, test.free_running, "the test file")
