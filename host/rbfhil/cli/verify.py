from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from rbfhil import files
from rbfhil.cli.data_options import ReadOptions, data_options
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.options import (
    FILE,
    arithmetic_option,
    force_option,
    json_option,
    name_option,
    report_option,
    simulate_option,
    tolerance_option,
)
from rbfhil.cli.output import emit, progress_bar
from rbfhil.data import Samples, read_samples
from rbfhil.errors import UNCHANGED, InputError, unit_is
from rbfhil.exact.network import RULES, Learning, Rule
from rbfhil.link.device import Device
from rbfhil.model.file import load_model, save_model
from rbfhil.model.model import Arithmetic, Model
from rbfhil.verify import LiveVerdict, Verdict, verify, verify_live
from rbfhil.verify.exercise import WATCH_SECONDS, WATCH_SECONDS_WITH_FILTERS

_FOR_LIVE = ("name", "seconds", "simulate")
_FOR_LEARNING = ("rate", "leak", "dead_zone", "largest_correction", "output")
_NOT_FOR_LIVE = ("rule", *_FOR_LEARNING, "soak", "seed", "arithmetic")


@dataclass(frozen=True)
class _Options:
    choice: DeviceChoice
    live: bool
    name: str | None
    seconds: float | None
    simulate: float | None
    rule: Rule | None
    rate: float | None
    leak: float
    dead_zone: tuple[str, ...]
    largest_correction: tuple[str, ...]
    soak: int | None
    seed: int
    tolerance: tuple[str, ...]
    max_rmse: tuple[str, ...]
    output: Path | None
    arithmetic: Arithmetic | None
    reading: ReadOptions
    report_path: Path | None
    force: bool
    as_json: bool

    @property
    def learning(self) -> Learning | None:
        if self.rule is None:
            return None
        return Learning(
            self.rule,
            self.rate,
            leak=self.leak,
            dead_zone=self.dead_zone or 0,
            largest_correction=self.largest_correction or None,
        )


@click.command()
@click.argument("model_path", metavar="[MODEL]", required=False, type=FILE)
@click.argument("data", required=False, type=FILE)
@device_options
@click.option("--live", is_flag=True, help="Check the application's own reading. Takes no MODEL.")
@name_option
@click.option(
    "--seconds",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="S",
    help=f"With --live: how long to wait for the sensors to move. Default: {WATCH_SECONDS:g}, or "
    f"{WATCH_SECONDS_WITH_FILTERS:g} for a model with filters. Where a test may set them, how "
    "long to look for restarts of the filters.",
)
@simulate_option("With --live: sweep an emulated board's sensor, which")
@click.option(
    "--learn",
    "rule",
    type=click.Choice(RULES, case_sensitive=False),
    help="Predict, then learn, each row.",
)
@click.option("--rate", type=float, help="The step size, or for rls the forgetting factor.")
@click.option(
    "--leak",
    default=0.0,
    metavar="SHARE",
    help="What each update gives back of all it has learned.",
)
@click.option(
    "--dead-zone",
    metavar="X",
    multiple=True,
    help="Errors up to this size teach nothing. Such as 2% for a logarithmic output. Give it once, "
    "or once for each output.",
)
@click.option(
    "--largest-correction",
    metavar="X",
    multiple=True,
    help="How far learning may move an output, given likewise.",
)
@click.option("--soak", type=click.IntRange(1), metavar="N", help="Let the device draw N samples.")
@click.option("--seed", type=click.IntRange(0), default=0, help="For generated samples.")
@tolerance_option
@click.option(
    "--max-rmse",
    metavar="[OUTPUT=]X",
    multiple=True,
    help="Fail if the RMSE against DATA's targets is larger.",
)
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="Write the model that the device learned, if it keeps the limits and is no worse on DATA.",
)
@arithmetic_option
@data_options
@report_option
@force_option
@json_option
def command(model_path: Path | None, data: Path | None, **given: Any) -> None:
    """Check that a device computes the reference's bits. Its live model is left alone.

    Without DATA or --soak, the samples cover the model's range, its edges and beyond.

    With --live, check instead that the application's own reading is what its live model gives.
    DATA is then run through the application, if that lets a test set its sensors.
    """
    options = _Options(**given)
    _refuse_idle_options(options)
    outputs = {
        files.MODEL: options.output,
        files.REPORT: options.report_path,
        files.TRAFFIC: options.choice.traffic,
    }
    files.check_outputs(outputs, inputs=[model_path, data], force=options.force)
    if options.live:
        if data or (model_path and files.is_of_kind(model_path, files.MODEL)):
            raise InputError("--live takes no MODEL: it checks the one that the unit holds")
        _conclude(*_check_application(model_path, options), options)
    elif model_path is None:
        raise click.UsageError("Missing argument 'MODEL'. To check the unit's own, give --live.")
    else:
        _conclude(*_check_kernel(model_path, data, options), options)


def _refuse_idle_options(options: _Options) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is not ParameterSource.DEFAULT
        flag = option.opts[-1]
        if given and option.name in (_NOT_FOR_LIVE if options.live else _FOR_LIVE):
            raise InputError(f"{flag} {'does not go with' if options.live else 'needs'} --live")
        if given and option.name in _FOR_LEARNING and options.rule is None:
            raise InputError(f"{flag} needs --learn")


def _check_kernel(
    model_path: Path, data: Path | None, options: _Options
) -> tuple[Verdict, Samples | None]:
    model = load_model(model_path)
    samples = _read(model, data, options)
    with progress_bar() as progress:
        verdict = verify(
            model,
            options.choice.open_to_read(),
            samples.inputs if samples else None,
            samples.targets if samples else None,
            starts=samples.starts if samples else None,
            learning=options.learning,
            arithmetic=options.arithmetic,
            tolerance=options.tolerance,
            max_rmse=options.max_rmse,
            keep=options.output is not None,
            soak=options.soak or 0,
            seed=options.seed,
            progress=progress,
        )
    return verdict, samples


def _check_application(data: Path | None, options: _Options) -> tuple[LiveVerdict, Samples | None]:
    with progress_bar() as progress, options.choice.open() as device:
        device.select(options.name)
        stimuli = [] if options.simulate is None else _simulated_sweep(device, options.simulate)
        with unit_is(UNCHANGED):
            model = device.live_model() if data else None
            samples = _read(model, data, options) if model else None
            verdict = verify_live(
                device,
                samples.inputs if samples else None,
                samples.targets if samples else None,
                tolerance=options.tolerance,
                max_rmse=options.max_rmse,
                seconds=options.seconds,
                stimuli=stimuli,
                progress=progress,
            )
    return verdict, samples


def _simulated_sweep(device: Device, years: float) -> list[Callable[[], object]]:
    """An emulated unit that has no model is given the simulated sensor's."""
    from rbfhil.calibrate.simulation import give_factory_model
    from rbfhil.instruments.simulated import Bench

    bench = Bench(device, years)
    if device.live_model() is None:
        give_factory_model(device)
    conditions = zip(np.linspace(10, 190, 8), [25, 40, 10, 45, 5, 35, 15, 25], strict=True)
    return [partial(bench.apply, kilopascals, celsius) for kilopascals, celsius in conditions]


def _read(model: Model, data: Path | None, options: _Options) -> Samples | None:
    samples = None if data is None else read_samples(model, data, **options.reading)
    needs_targets = options.tolerance or options.max_rmse or options.rule
    if samples and samples.targets is None and needs_targets:
        raise InputError(f"there is nothing to score or learn from. {_notes(samples)[-1]}")
    return samples


def _conclude(verdict: Verdict | LiveVerdict, samples: Samples | None, options: _Options) -> None:
    lines = [*_notes(samples), *verdict.lines(), *_source_line(verdict.worst_sample, samples)]
    with unit_is(f"The verdict was {verdict.summary()['Verdict']}. {UNCHANGED}"):
        if options.output and isinstance(verdict, Verdict) and verdict.learned and verdict.passed:
            save_model(verdict.learned, options.output, force=options.force)
            lines.append(f"Wrote {options.output}")
        elif options.output:
            lines.append(f"Nothing was written to {options.output}")
        if options.report_path:
            _write_report(options.report_path, verdict, samples)
            lines.append(f"Wrote {options.report_path}")
    emit(options.as_json, verdict.facts(), lines, verdict.passed)


def _write_report(path: Path, verdict: Verdict | LiveVerdict, samples: Samples | None) -> None:
    # These load scipy, which takes a while.
    from rbfhil.report import Inspection, write_model_report
    from rbfhil.report.page import Section, write_page

    facts, outputs, title = verdict.summary(), verdict.outputs, "Verification"
    if verdict.model is None:
        write_page(path, title, "", [Section("Result", [facts])])
    else:
        scored = None if outputs is None else samples
        write_model_report(path, Inspection(verdict.model, scored, outputs=outputs), title, facts)


def _notes(samples: Samples | None) -> list[str]:
    if samples is None or not samples.absent_targets:
        return list(samples.notes) if samples else []
    others = f" Its unused columns: {', '.join(samples.unused_columns)}."
    absent = f"The data has no column for {', '.join(samples.absent_targets)}, so it is not scored."
    return [*samples.notes, absent + others if samples.unused_columns else absent]


def _source_line(sample: int | None, samples: Samples | None) -> list[str]:
    if samples is None or sample is None or sample > len(samples.lines):
        return []
    return [f"That sample is on line {samples.lines[sample - 1]} of the data."]
