"""An inspection in words, tables and charts."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rbfhil.data import Samples
from rbfhil.data.table import count
from rbfhil.exact.cycles import CORES
from rbfhil.files import PathLike
from rbfhil.model.harmonics import harmonics_of
from rbfhil.model.model import Input, Model, Output
from rbfhil.model.training import HeldOut, SetScore
from rbfhil.model.travel import travels
from rbfhil.report import family, harmonics, offers, plots, region, scores, table, tolerance
from rbfhil.report.inspection import Inspection, Probe
from rbfhil.report.neurons import DEAD_BELOW, input_label
from rbfhil.report.page import Block, Grid, Section, figure, write_page
from rbfhil.report.residuals import OutputErrors, Residuals, full_scale
from rbfhil.report.training import remarks

_ERROR_HEADER = ("Output", "RMSE", "Largest error", "Of full scale")
_MOST_LISTED = 4
"""Inputs or outputs whose coordinates or weights fit in the table of neurons."""


def write_model_report(
    path: PathLike, found: Inspection, title: str, facts: Mapping[str, str] | None = None
) -> None:
    """Write one offline page. `facts` go first, under "Result"."""
    inputs = ", ".join(item.name for item in found.model.channels)
    subtitle = f"{', '.join(found.model.target_names)} from {inputs}"
    result = [Section("Result", [facts])] if facts else []
    write_page(path, title, subtitle, result + sections(found))


def sections(found: Inspection) -> list[Section]:
    model, record = found.model, found.held_out
    parts = {
        "Model": _model(model),
        "Tolerance": tolerance.blocks(model, record) if record else [],
        "On this data": _data(found, found.samples) if found.samples else [],
        "Held-out score, from training": _held_out(model, record, found.fit) if record else [],
        "Family": family.blocks(model, record),
        "Region": _region(found) if model.region else [],
        "Response": _responses(found),
        "Neurons": _neurons(found) if found.neurons else [],
        "Entries": table.charts(model) if model.is_table else [],
        "At the given input": _probe(model, found.probe) if found.probe else [],
    }
    filled = {heading: list(blocks) for heading, blocks in parts.items()}
    return [Section(heading, blocks) for heading, blocks in filled.items() if blocks]


def _kernel(model: Model) -> Iterator[str]:
    if model.is_table:
        yield f"{model.size_in_words.capitalize()}, in fixed point, with linear interpolation."
        yield from table.in_words(model)
        yield table.cycles_in_words(model, None)
        if not all(item.period for item in model.inputs):
            yield "Past the ends of its range it holds its last value, flagged."
        return
    kernel = "temporal" if model.kernel == "temporal" else "Gaussian"
    linear = "no linear term" if model.linear is None else "a linear term"
    yield f"{count(len(model.centers), f'{kernel} center')} and {linear}, in {model.arithmetic}."
    if model.features:
        yield f"The network sees {', '.join(harmonics.seen_names(model))}."


def _model(model: Model) -> Iterator[Block]:
    yield from _kernel(model)
    yield from scores.logarithmic_outputs(model)
    if model.sample_period:
        yield f"Its filters take a sample every {model.sample_period:g} s."
    yield from harmonics.blocks(model)
    if model.projection is not None and not harmonics.hides_harmonics_only(model):
        yield f"The Gaussians see a projection on {count(model.dimensions, 'direction')}."
    signals: list[Input | Output] = [*model.inputs, *model.outputs]
    for item in signals:
        if item.period:
            yield f"{item.name} wraps around, with a period of {item.period:g}."
    if model.is_series:
        yield f"It looks {count(model.horizon, 'step')} ahead from {count(model.lags, 'lag')}."
        yield from scores.feeding(model)
    if model.region:
        yield (
            f"It is in range only within a region of {count(len(model.region), 'map')}: about "
            f"{scores.percent(round(region.share_in_range(model), 3))} of the box below."
        )
    if model.end_slopes is not None:
        yield "Past the ends of its range it carries on along its end slopes, flagged."
    if model.warm_up:
        yield f"After a start it warms up for {count(model.warm_up, 'sample')}, which are flagged."
    yield from travels(model)
    rows = [[item.name, figure(item.min), figure(item.max), item.unit] for item in model.channels]
    yield Grid(["Input", "Min", "Max", "Unit" * any(row[-1] for row in rows)], rows)


def _region(found: Inspection) -> Iterator[Block]:
    model, record = found.model, found.held_out
    wanted = np.reshape(record.measure_next if record else [], (-1, len(model.inputs)))
    rows = found.features if region.is_drawn_by_maps(model) else found.rows
    yield region.region_chart(model, rows, wanted)


def _responses(found: Inspection) -> Iterator[Block]:
    model = found.model
    indices = range(min(len(model.outputs), plots.MOST_OUTPUTS))
    if not (found.fit and len(model.inputs) == 1) or model.classifies or model.keeps_state:
        for group in [list(indices)] if model.classifies else [[index] for index in indices]:
            yield plots.response_chart(model, found.rows, group)
    for index in indices:
        if any(each.amplitudes[index] for each in harmonics_of(model)):
            yield plots.ripple_chart(model, index, found.fit)


def _held_out(model: Model, record: HeldOut, fit: Residuals | None) -> Iterator[Block]:
    places = f" at {count(record.places, 'place')}" if 0 < record.places < record.rows else ""
    yield f"Trained on {count(record.rows, 'row')}{places}. Held out: {record.holdout}."
    yield from remarks(model, record)
    if record.accuracy is not None:
        yield from _class_scores(record, "the held-out rows")
    else:
        errors = enumerate(zip(record.rmse, record.max_error, strict=True))
        yield Grid(_ERROR_HEADER, [_error_cells(model, index, *pair) for index, pair in errors])
        for index, item in enumerate(model.outputs):
            if rmse := scores.of_reading(record.rmse_percent, index):
                largest = scores.of_reading(record.max_error_percent, index)
                yield f"{item.name} has an RMSE of {rmse}, and a largest error of {largest}."
        yield from _baselines(model, record.rmse, record.baselines)
    if record.groups:
        yield _score_grid(model, "Held-out group", record.groups)
    if test := record.test:
        parts = filter(None, [test.within_range, test.beyond_range])
        yield _score_grid(model, "Test file", [test, *(part for part in parts if part.rows)])
        if test.classes:
            yield scores.class_grid(test.classes, "Class in the test file")
    if record.uncertainty:
        for index in range(len(model.outputs)):
            yield plots.uncertainty_chart(model, record.uncertainty, index, fit)
    if record.core and record.offers:
        yield f"What more cycles buy on a {CORES[record.core]}, as estimates at zero wait states:"
        yield from offers.blocks(model, record)
    if len(record.epochs) > 1:
        first, last = map(figure, (record.epochs[0], record.epochs[-1]))
        yield f"The training error went from {first} after the first epoch to {last}."
        yield plots.epochs_chart(record.epochs)


def _class_scores(score: HeldOut | SetScore, rows: str) -> Iterator[Block]:
    yield f"{scores.percent(score.accuracy)} of {rows} got the right class."
    if score.classes:
        yield f"Always answering the commonest class would get {scores.percent(score.commonest)}."
        yield scores.class_grid(score.classes)


def _score_grid(model: Model, heading: str, sets: Sequence[SetScore]) -> Grid:
    header = [heading, "Rows scored"]
    if model.classifies:
        cells = [
            [*map(scores.percent, (each.accuracy, each.commonest)), scores.classes_found(each)]
            * bool(each.rows)
            for each in sets
        ]
        header += ["Right", "Commonest class", "Rows found"]
    else:
        cells = [
            [
                scores.judged(item, errors[index], percents, index)
                for index, item in enumerate(model.outputs if each.rmse else ())
                for errors, percents in (
                    (each.rmse, each.rmse_percent),
                    (each.max_error, each.max_error_percent),
                )
            ]
            for each in sets
        ]
        header += [f"{item.name}: {what}" for item in model.outputs for what in ("RMSE", "largest")]
    unscored = ["beyond the others' range", *[""] * (len(header) - 3)]
    rows = zip(sets, cells, strict=True)
    return Grid(header, [[each.name, f"{each.rows:,}", *(row or unscored)] for each, row in rows])


def _data(found: Inspection, samples: Samples) -> Iterator[Block]:
    yield from samples.notes
    fit = found.fit
    scored = len(fit.lines) if fit else 0
    if samples.targets is None:
        yield "The file has no targets, so nothing is scored."
    elif unscored := len(samples.lines) - scored:
        yield f"Scored {count(scored, 'row')}; {unscored:,} more lack an input or a target."
    if found.out_of_range:
        yield f"Outside the model's input range: {count(found.out_of_range, 'row')}."
    if fit and (classes := found.classes):
        yield from _classes(fit, classes)
    elif fit:
        yield from _scores(fit, found.baselines)


def _scores(fit: Residuals, baselines: Mapping[str, Sequence[float]]) -> Iterator[Block]:
    errors = fit.by_output()
    rows = [
        [
            *_error_cells(fit.model, index, item.rmse, item.max_error),
            *(str(item.max_error_line), figure(item.mean_error, digits=2), f"{item.rows:,}"),
        ]
        for index, item in zip(fit.scored_outputs, errors, strict=True)
    ]
    yield Grid([*_ERROR_HEADER, "On line", "Mean error", "Rows scored"], rows)
    for item in errors:
        if item.rmse_percent is not None:
            rmse, largest = _in_percent(item)
            yield (
                f"Where it is above zero, {item.name} has an RMSE of {rmse}, and a largest error "
                f"of {largest}, on line {item.max_error_percent_line}."
            )
    if fit.in_range.any() and not fit.in_range.all():
        for item in fit.of_rows(fit.in_range).by_output():
            rmse, largest = (figure(each, digits=3) for each in (item.rmse, item.max_error))
            rmse, largest = (rmse, largest) if item.rmse_percent is None else _in_percent(item)
            within = f"On the {count(item.rows, 'row')} in range, {item.name}"
            yield f"{within} has an RMSE of {rmse}, and a largest error of {largest}."
    yield from _baselines(fit.model, [item.rmse for item in errors], baselines)
    if baselines:
        yield (
            "The baselines are fitted to this file and scored on held-out rows. If the model was "
            "trained on it, compare them with its held-out score instead."
        )
    for index in fit.scored_outputs[: plots.MOST_OUTPUTS]:
        yield plots.fit_chart(fit.of_output(index), index)


def _in_percent(errors: OutputErrors) -> list[str]:
    both = errors.rmse_percent, errors.max_error_percent
    return [scores.of_reading(both, index) for index in range(2)]


def _error_cells(model: Model, index: int, rmse: float, largest: float) -> list[str]:
    item, span = model.outputs[index], full_scale(model)[index]
    share = figure(100 * largest / span, digits=3) + "%" if span else ""
    return [item.name, figure(rmse, item.unit, 3), figure(largest, item.unit, 3), share]


def _baselines(
    model: Model, rmse: Sequence[float], baselines: Mapping[str, Sequence[float]]
) -> Iterator[Grid]:
    if baselines:
        by_output = zip(model.outputs, rmse, *baselines.values(), strict=True)
        rows = [[item.name, *(figure(x, digits=3) for x in values)] for item, *values in by_output]
        yield Grid(["RMSE of", "this model", *baselines], rows)


def _classes(fit: Residuals, score: SetScore) -> Iterator[Block]:
    yield from _class_scores(score, count(score.rows, "row"))
    yield from scores.missed_classes(score.classes)
    counts = fit.confusion()
    names = [item.name for item in fit.model.outputs]
    rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    yield Grid(["True class", *(f"as {name}" for name in names)], rows)
    yield plots.class_map(fit)


def _neurons(found: Inspection) -> Iterator[Block]:
    model = found.model.without_stages()
    where = "in the model's range" if found.rows is None else "on this data"
    if found.dead:
        which = f"neuron{'s' * (len(found.dead) > 1)} {', '.join(map(str, found.dead))}"
        yield f"Found dead: {which}, whose activation stays below {DEAD_BELOW} {where}."
    else:
        yield f"Every neuron responds {where}."
    if len(model.inputs) == 1:
        yield plots.activation_chart(model, found.neurons)
    yield _neuron_grid(found)


def _neuron_grid(found: Inspection) -> Grid:
    model, neurons = found.model.without_stages(), found.neurons
    columns = {"Neuron": [str(neuron.number) for neuron in neurons]}
    if model.kernel == "temporal":
        columns["Center"] = [_point(neuron.center) for neuron in neurons]
    elif len(model.inputs) <= _MOST_LISTED:
        for label in neurons[0].center:
            columns[f"At {label}"] = [figure(neuron.center[label]) for neuron in neurons]
    columns["Sigma (scaled)"] = [figure(neuron.sigma, digits=3) for neuron in neurons]
    if len(model.outputs) <= _MOST_LISTED:
        columns["Weight"] = [", ".join(map(figure, neuron.weights)) for neuron in neurons]
    columns["Peak activation"] = [figure(neuron.peak_activation, digits=3) for neuron in neurons]
    columns[""] = ["dead" * neuron.dead for neuron in neurons]
    return Grid(list(columns), list(zip(*columns.values(), strict=True)))


def _probe(model: Model, probe: Probe) -> Iterator[Block]:
    point = _point(dict(zip(map(input_label, model.inputs), probe.inputs, strict=True)))
    outputs = dict(zip(model.outputs, probe.outputs, strict=True))
    facts = {
        "Input": point + " (out of range)" * (not probe.in_range),
        "Output": ", ".join(f"{o.name} = {figure(y, o.unit, 7)}" for o, y in outputs.items()),
    }
    if model.classifies:
        facts["Class"] = max(outputs, key=outputs.__getitem__).name
    yield facts
    if model.is_table:
        yield from table.cell_blocks(model, probe.corners)
        return
    responses = zip(probe.distances, probe.activations, model.weights.T, strict=True)
    rows = [
        [str(number), figure(apart), figure(level), ", ".join(map(figure, level * weights))]
        for number, (apart, level, weights) in enumerate(responses, 1)
    ]
    if rows:
        adds = "Adds to the output" + ", or to its logarithm" * model.exponentiates
        yield Grid(["Neuron", "Distance (scaled)", "Activation", adds], rows)


def _point(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {figure(value)}" for name, value in values.items())
