"""What training did, and the error that it states, in words."""

from collections.abc import Iterator, Sequence

import numpy as np

from rbfhil.arrays import Floats
from rbfhil.data import TrainingSet
from rbfhil.data.table import count
from rbfhil.exact.compiler import fixed_point_cost
from rbfhil.exact.cycles import CORES, worst_cycles
from rbfhil.model import formula
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.training import FEW_ROWS_ERR, MOST_INPUTS_SET, HeldOut, SetScore, TrainingRecord
from rbfhil.model.travel import travels
from rbfhil.report import family, harmonics, offers, scores, table, tolerance
from rbfhil.report.page import Section, as_lines, figure

_MOST_GROUPS_PRINTED = 12


def notes_on(model: Model, record: TrainingRecord, data: TrainingSet, wanted: int) -> Iterator[str]:
    """What became of the rows, and of the number of centers that was `wanted`."""
    yield from data.notes
    if len(model.centers) < wanted and not model.is_table:
        yield f"The distinct rows have room for only {count(len(model.centers), 'center')}."
    for item, column in zip(model.inputs, data.inputs.T, strict=True):
        widened = item.min < column.min() or item.max > column.max()
        if widened and model.lags == 1 and not item.period:
            ends = f"{item.min:.6g} to {item.max:.6g}"
            why = "a little past the rows, for the next ones"
            why = "with room for the units to come" if record.family else why
            yield f"The range of {item.name} is {ends}: {why}."
    if model.needs_sample_period:
        rate = f"every {model.sample_period:g} s" if model.sample_period else "at the log's rate"
        yield f"Its filters count samples, so the firmware must give it one {rate}."
    yield from scores.feeding(model)
    if samples := record.warm_up:
        seconds = f" ({samples * model.sample_period:.4g} s)" if model.sample_period else ""
        first = f"After a start, its filters need {count(samples, 'sample')}{seconds} to warm up"
        yield (
            f"{first}, and until then its readings are flagged as out of range."
            if model.warm_up
            else f"{first}. Don't trust its readings until then: they are not flagged, since "
            "firmware for the model that it is like may be unable to."
        )
    yield from travels(model)
    if model.arithmetic == "fixed":
        yield f"The model in {fixed_point_cost(model)}."


def summary(model: Model, record: HeldOut) -> Iterator[str]:
    linear = "" if model.linear is None else " and a linear term"
    lags = f" at {model.lags} lags" if model.lags > 1 else ""
    seen = [item.name for item in model.channels]
    if model.features and not model.is_table:
        seen = harmonics.seen_names(model)
    if model.projection is not None and not harmonics.hides_harmonics_only(model):
        lags = f", projected on {count(model.dimensions, 'direction')}"
    repeats = 2 * record.places <= record.rows and not model.is_series
    yield (
        f"Fitted {model.size_in_words}{linear} to {count(record.rows, 'row')} "
        f"of {', '.join(seen)}{lags}"
        + (f", at {count(record.places, 'place')}." if repeats else ".")
    )
    yield from table.in_words(model)
    yield from harmonics.in_words(model)
    yield from scores.logarithmic_outputs(model)
    yield f"Held out for the score: {record.holdout}."
    for index, line in enumerate(scores.errors_of(model, record)):
        others = [f"{name} {rmse[index]:.3g}" for name, rmse in record.baselines.items()]
        follows = model.outputs[index].follows
        baselines = f"baselines, as corrections to {follows}" if follows else "baselines"
        yield f"  {line}" + f" (RMSE of {baselines}: {', '.join(others)})" * (not model.classifies)
    yield from _class_lines(record)
    if len(record.groups) <= _MOST_GROUPS_PRINTED:
        for group in record.groups:
            unscored = "not scored, as no other group covers its range"
            errors = "; ".join(scores.errors_of(model, group)) or unscored
            found = f"; found {scores.classes_found(group)}" * bool(group.classes)
            yield f"    {group.name}: {errors}{found}"
    if test := record.test:
        beyond = f", {test.out_of_range:,} of them out of range" * bool(test.out_of_range)
        beyond += f", {test.warming_up:,} of those warming up" * bool(test.warming_up)
        skipped = f"; {test.skipped:,} more lack a value" * bool(test.skipped)
        yield f"Tested on {test.name} ({count(test.rows, 'row')}{beyond}{skipped}):"
        yield from (f"  {line}" for line in scores.errors_of(model, test))
        yield from _class_lines(test)
        if test.within_range and test.within_range.rows and test.beyond_range:
            for part in test.within_range, test.beyond_range:
                yield f"    {part.name}: {'; '.join(scores.errors_of(model, part))}"
    yield from family.in_words(model, record)
    yield from remarks(model, record)
    yield from _costs(model, record)
    if record.tolerance:
        yield from as_lines([Section("Tolerance:", list(tolerance.blocks(model, record)))])


def _class_lines(score: HeldOut | SetScore) -> list[str]:
    lines = as_lines([Section("", [scores.class_grid(score.classes)])]) if score.classes else []
    return [f"  {line}" for line in lines if line]


def remarks(model: Model, record: HeldOut) -> Iterator[str]:
    """What a reader must know beside the figures."""
    yield from record.left_out
    if record.inseparable:
        yield (
            f"{' and '.join(record.inseparable)} move together in this log, so it can't tell "
            "their effects apart. Name the sensor alone with --inputs, or log them apart."
        )
    for name in record.two_levels:
        yield f"{name} is at only two levels, too few to tell a bend between them."
    yield from _on_coverage(model, record)
    if record.too_few_entries:
        yield (
            "Most of this error is the table's own, as it may have no more entries. "
            "Raise --entries, if the unit has room, or use --kernel gaussian."
        )
    if record.too_few_places:
        yield (
            f"Too few places ({record.places}) to tell how the curve runs between them: the "
            "stated error is only a guess. Measure at more places."
        )
    yield from _on_classes(model, record) if model.classifies else _on_errors(model, record)
    yield from scores.free_running(model, record.free_running, "the training rows")
    if record.test:
        yield from scores.remarks_on_test(model, record, record.test)
    for name in record.seems_to_wrap:
        yield (
            f"{name} jumps from one end of its range to the other. If it wraps around, give "
            "--period for it, and for any input that does."
        )
    if record.seems_to_lag:
        yield "The errors follow the inputs' past, as a lag's do. Try --filters auto."
    yield from _on_hysteresis(model, record)
    for name, trends in record.monotonic.items():
        ways = " and ".join(f"only {way} with {item}" for item, way in trends.items())
        yield f"Kept monotonic: {name} {ways}."
    yield from offers.remarks(model, record)


def _on_hysteresis(model: Model, record: HeldOut) -> Iterator[str]:
    if record.seems_hysteretic:
        yield "The errors depend on the direction of travel, as in hysteresis. Try --filters auto."
    for name in record.angles_with_friction:
        yield (
            f"The errors depend on which way {name} turns, as friction's do. A backlash takes no "
            f"periodic input, so add a copy of {name} that does not wrap, and give --inputs both "
            "that and backlash(COPY,WIDTH)."
        )
    if record.backlash_for_a_lag:
        yield (
            "The log looks like a lag's, and not like hysteresis. A backlash is then right only at "
            "the log's speed: take it out of --inputs, and use --filters auto."
        )
    if record.too_short_for_lags:
        yield "The log is too short to choose a low-pass from, so only backlashes were tried."
    if record.only_one_speed:
        yield (
            "At this log's one speed, a lag and hysteresis look alike, and the stated error holds "
            "for that speed alone. Log another speed too, or --test it."
        )
    for index, item in enumerate(model.outputs):
        if record.lacks_turns(index):
            yield (
                f"Most of the stated error of {item.name} is for reversals that the log does not "
                "show. To lower it, log inner loops too, with small steps after each turn."
            )


def _on_coverage(model: Model, record: HeldOut) -> Iterator[str]:
    near = zip(model.outputs, record.rmse_near_rows, record.max_error_near_rows, strict=False)
    for index, (item, rmse, largest) in enumerate(near):
        yield (
            f"Those errors hold anywhere in range. For readings like the log's, {item.name} has an "
            f"RMSE of {scores.judged(item, rmse, record.rmse_percent_near_rows, index)}, and "
            f"{scores.judged(item, largest, record.max_error_percent_near_rows, index)} at most."
        )
    if record.coverage is None or (record.coverage == 1 and not record.measure_next):
        return
    share = f"{min(record.coverage, 0.99):.0%}" if record.coverage >= 0.01 else "under 1%"
    if model.region:
        yield f"The log covers {share} of the inputs' box. Readings in the rest are out of range."
    elif record.coverage == 1:
        yield "The log can't show how three inputs act together. The stated error allows for that."
    elif not record.holes_in_range:
        yield (
            f"The log covered {share} of the inputs' box, and the model has lost its region. So "
            "the stated error does not hold wherever it says that it is in range."
        )
    else:
        yield (
            f"The log covers {share} of the inputs' box, but firmware for the --like model can't "
            "flag the rest. So the stated error is that of the whole box."
        )
    if not record.measure_next or len(model.inputs) > MOST_INPUTS_SET:
        return
    yield "Measure next near:"
    points = np.array(record.measure_next)
    for point, outputs in zip(points, formula.evaluate(model, points, starts=True), strict=True):
        yield f"  {_valued(model.inputs, point, 4)} (roughly {_valued(model.outputs, outputs, 3)})"


def _valued(items: Sequence[Input | Output], values: Floats, digits: int) -> str:
    pairs = zip(items, values, strict=True)
    return ", ".join(f"{item.name} = {figure(value, item.unit, digits)}" for item, value in pairs)


def _on_classes(model: Model, record: HeldOut) -> Iterator[str]:
    if record.no_better_than_the_mean:
        rival = "always answering the commonest class"
        yield f"Overall, the model is no better than {rival} for {model.classifies}."
    yield from scores.missed_classes(record.classes, "held-out row")
    if untested := [each.name for each in record.classes if not each.rows]:
        yield (
            f"No row of {' or '.join(untested)} could be held out, so the score can't say whether "
            "the model finds it. Log more of it, in more than one run."
        )


def _on_errors(model: Model, record: HeldOut) -> Iterator[str]:
    on_rows = record.rmse_near_rows or record.rmse
    for index, item in enumerate(model.outputs):
        if item.name in record.no_better_than_the_mean:
            yield f"By its stated RMSE, the model is no better than the mean for {item.name}."
        uneven = record.median_error and record.median_error[index] < FEW_ROWS_ERR * on_rows[index]
        if uneven and not item.logarithmic:  # Its small readings do, as a matter of course.
            yield (
                f"Most rows err far less than the RMSE of {item.name}: half of the held-out ones "
                f"are within {figure(record.median_error[index], item.unit, 2)}."
            )
        if record.rmse_interval:
            low, high = record.rmse_interval[index]
            groups = count(sum(each.rows > 0 for each in record.groups), "group")
            yield (
                f"With only {groups} scored, the RMSE of {item.name} on new ones may be from "
                f"{figure(low, digits=2)} to {figure(high, item.unit, 2)} (95% confidence)."
            )


def _costs(model: Model, record: HeldOut) -> Iterator[str]:
    if model.is_table:
        yield table.cycles_in_words(model, record.core)
    if record.core:
        title = f"What more cycles buy on a {CORES[record.core]} (estimates at zero wait states):"
        yield from as_lines([Section(title, list(offers.blocks(model, record)))])
    if record.core or model.is_table:
        return
    with_fpu, without = (worst_cycles(model, core) for core in ("m4f", "m0plus"))
    fixed = ""
    if model.arithmetic == "float32" and model.kernel == "gaussian":
        fixed = f", or {worst_cycles(model, 'm0plus', 'fixed'):,} there with --arithmetic fixed"
    yield (
        f"A prediction takes at most {with_fpu:,} cycles on a Cortex-M4F, and {without:,} on an "
        f"M0+ with no FPU{fixed} (estimates at zero wait states)."
    )
