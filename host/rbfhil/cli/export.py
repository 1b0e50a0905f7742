"""rbfhil export"""

from pathlib import Path
from typing import Literal

import click

from rbfhil.calibrate.updates import refuse_misplaced, write_updates
from rbfhil.cli.options import (
    arithmetic_option,
    json_option,
    model_argument,
    records_option,
    renamed_from_option,
)
from rbfhil.cli.output import emit
from rbfhil.cli.updates import update_facts, update_lines
from rbfhil.exact.compiler import compile_model, fixed_point_cost
from rbfhil.exact.parts import BITS, in_order, unit_parts
from rbfhil.export import Format, export
from rbfhil.files import EXPORT, UPDATE, check_outputs
from rbfhil.model.file import load_model
from rbfhil.model.model import Arithmetic
from rbfhil.model.training import HeldOut
from rbfhil.report.offers import over_budget


@click.command()
@model_argument
@click.option(
    "--format",
    "kind",
    type=click.Choice(["c", "arduino", "onnx", "update"], case_sensitive=False),
    required=True,
    help="A folder of C that compiles by itself, an Arduino library, an ONNX file, or an update "
    "for rbf_unit_install.",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), required=True, help="The folder or file."
)
@click.option(
    "--name",
    default="model",
    help="C and Arduino: the prefix of files and symbols. An update: the name that the unit's "
    "model was exported with. Default: model.",
)
@click.option(
    "--unit",
    is_flag=True,
    help="C: for RBF_UNIT, in firmware that links rbf_link and so can be tested and calibrated.",
)
@click.option(
    "--room",
    type=int,
    metavar="SIZE",
    help="For a unit: the most centers, or a table's entries, that can be pushed later. "
    "Default: twice this model's centers, or 2.5 times its entries.",
)
@click.option(
    "--with",
    "with_parts",
    multiple=True,
    metavar="PART,...",
    help=f"For a unit: link more than this model needs, from {', '.join(BITS)}, or all. "
    "For a table with no unit: the rules that it is to learn by.",
)
@arithmetic_option
@click.option(
    "--for-unit",
    multiple=True,
    metavar="ID",
    help="An update: for that unit alone, keeping the calibration in its records. Repeat it, or "
    "give `all`, for a folder of them.",
)
@renamed_from_option
@records_option
@click.option(
    "--force",
    is_flag=True,
    help="Replace a file that is not of the kind being written. An update then also replaces "
    "any calibration.",
)
@json_option
def command(
    model_path: Path,
    kind: Format | Literal["update"],
    output: Path,
    name: str,
    unit: bool,
    room: int | None,
    with_parts: tuple[str, ...],
    arithmetic: Arithmetic | None,
    for_unit: tuple[str, ...],
    renamed_from: str | None,
    records: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Write a model as C, an Arduino library, ONNX, or an update for units in the field.

    Without --force, only an earlier export is replaced.
    """
    refuse_misplaced(
        kind, for_unit, renamed_from, {"unit": unit, "room": room, "with_parts": with_parts}
    )
    if kind == "update":
        if not output.is_dir():
            check_outputs({UPDATE: output}, inputs=[model_path], force=force)
        written = write_updates(
            load_model(model_path),
            output,
            name=name,
            arithmetic=arithmetic,
            for_unit=for_unit,
            records=records,
            renamed_from=renamed_from,
            force=force,
        )
        emit(as_json, update_facts(written), update_lines(written), passed=not written.left_out)
        return
    if kind == "onnx":
        check_outputs({EXPORT: output}, inputs=[model_path], force=force)
    model = load_model(model_path)
    files = export(
        model,
        output,
        format=kind,
        name=name,
        arithmetic=arithmetic,
        unit=unit,
        room=room,
        with_parts=with_parts,
        force=force,
    )
    if kind == "onnx":
        arithmetic, lines = "float32", [f"Wrote {output}, in float32"]
    else:
        arithmetic = arithmetic or model.arithmetic
        lines = [f"Wrote {len(files)} files to {output} ({arithmetic}). Start with {files[0]}"]
        if arithmetic == "fixed":
            lines.append(f"The model in {fixed_point_cost(model)}.")
    facts: dict[str, object] = {"format": kind, "arithmetic": arithmetic, "files": files}
    if unit or kind == "arduino":
        facts["parts"] = parts = in_order(
            unit_parts(compile_model(model, arithmetic).model, with_parts)
        )
        lines.append(f"Its unit links {', '.join(parts)}. For models that need more, add --with")
    if unit or with_parts or kind == "arduino":
        lines += over_budget(model, HeldOut.of(model))
    emit(as_json, facts, lines)
