from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from rbfhil import files
from rbfhil.calibrate.keeping import Kept, push_keeping
from rbfhil.calibrate.pushes import push_plainly
from rbfhil.cli.device_options import DeviceChoice, device_options
from rbfhil.cli.keeping import report_kept
from rbfhil.cli.options import (
    FILE,
    FOLDER,
    arithmetic_option,
    json_option,
    name_option,
    records_option,
    renamed_from_option,
)
from rbfhil.cli.output import emit, progress_bar
from rbfhil.errors import InputError, unit_is
from rbfhil.exact.compiler import compile_model
from rbfhil.model.file import load_model
from rbfhil.model.model import Arithmetic


@click.command()
@click.argument("model_path", metavar="MODEL", type=FILE, required=False)
@device_options
@name_option
@arithmetic_option
@click.option(
    "--backups",
    type=FOLDER,
    help="The folder for the replaced model. By default, in the user's data folder.",
)
@click.option(
    "--keep-calibration",
    is_flag=True,
    help="Fit the unit's recorded points to MODEL, and store that if it passes.",
)
@renamed_from_option
@records_option
@click.option("--factory", is_flag=True, help="With no MODEL: go back to the compiled-in one.")
@click.option(
    "--force",
    is_flag=True,
    help="Replace a calibration, a stored model that the unit does not run, or a model with "
    "another contract if the firmware declares none.",
)
@json_option
def command(
    model_path: Path | None,
    choice: DeviceChoice,
    name: str | None,
    arithmetic: Arithmetic | None,
    backups: Path | None,
    keep_calibration: bool,
    renamed_from: str | None,
    records: Path,
    factory: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Verify MODEL on a device, save the model that it replaces, then store it and make it live.

    Where the firmware shows the application's own reading, that must then follow the new model,
    or the change is undone. If that check proves too little, the model stays and the exit status
    is 1. After an interruption, the same command finishes the push.
    """
    if factory == (model_path is not None):
        raise InputError("give either MODEL or --factory")
    if factory and keep_calibration:
        raise InputError("--keep-calibration needs a MODEL, which may be the factory's own file")
    if renamed_from and not keep_calibration:
        raise InputError("--renamed-from needs --keep-calibration")
    if factory and arithmetic:
        raise InputError("--arithmetic does not go with --factory: the firmware has chosen it")
    files.check_outputs({files.TRAFFIC: choice.traffic}, inputs=[model_path] if model_path else [])
    model = compile_model(load_model(model_path), arithmetic).model if model_path else None
    with progress_bar() as progress, ExitStack() as connection:
        device = connection.enter_context(choice.open())
        work = (
            partial(push_keeping, model, renamed_from=renamed_from)
            if model and keep_calibration
            else partial(push_plainly, model)
        )
        done = work(
            device, records=records, name=name, backups=backups, force=force, progress=progress
        )
        saved = f". The earlier model is saved as {done.backup}" if done.backup else ""
        with unit_is(f"The new model is live{saved}"):
            connection.close()
    if isinstance(done, Kept) and not done.pushed:
        report_kept(done, records, as_json)
        return
    pushed = done.pushed if isinstance(done, Kept) else done
    assert pushed
    verdict, backup = pushed.verdict, pushed.backup
    stored = verdict.device.can_store
    kept = "stored in its flash" if stored else "lasts until a reset: this firmware stores nothing"
    which = f" as {pushed.live.name}" if verdict.device.model_count > 1 else ""
    if factory:
        kept = "no other model is stored"
    no_backup = "It had no model before"
    if pushed.unsaved:
        no_backup = "There is no backup: its firmware is too old to give the model that was stored"
    lines = [
        f"Verified {verdict.samples:,} samples in {verdict.model.arithmetic} on {verdict.where}",
        f"Saved the model that it replaces as {backup}" if backup else no_backup,
        f"{model_path or 'The factory model'} is live{which} on unit {verdict.device.unique_id}, "
        f"and {kept}",
        pushed.live.sentence(),
    ]
    if keep_calibration and not pushed.restored:
        lines.append("The unit had no calibration to keep, so it got the model as it is")
    if pushed.lost:
        due = ": the unit needs calibrating again" * (not pushed.restored)
        lines.append(f"It replaced the {pushed.lost}{due}")
    if pushed.restored:
        lines.append(f"It is a backup of this unit, which has its {pushed.restored} again")
    if pushed.record:
        lines.append(f"Wrote {pushed.record}")
    if pushed.not_learning:
        lines.append(f"Warning, for learning in service: {pushed.not_learning}")
    if pushed.was_live and pushed.live.passed:
        lines.append("It was live already, so that does not rule out a model that was live before")
    unconfirmed = pushed.live.due and not pushed.live.passed
    if unconfirmed:
        lines.append("NOT CHECKED: the model is live, but the application may not be following it")
    if choice.qemu:
        lines.append("That emulator has now ended. To keep a unit: rbfhil emulate --state FILE")
    facts = {
        "passed": not unconfirmed,
        "stored": stored,
        "backup": backup,
        "unsaved": pushed.unsaved,
        "not_learning": pushed.not_learning,
        "was_live": pushed.was_live,
        "kept": False,
        "lost_calibration": pushed.lost and pushed.lost.id,
        "restored_calibration": pushed.restored and pushed.restored.id,
        "record": pushed.record,
        "name": pushed.live.name,
        "live": pushed.live.facts(),
    }
    emit(as_json, verdict.facts() | facts, lines, passed=not unconfirmed)
