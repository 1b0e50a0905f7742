"""A model as C for users' own firmware, as an Arduino library, or as ONNX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from rbfhil.errors import InputError
from rbfhil.export.arduino import export_arduino
from rbfhil.export.c_folder import export_c
from rbfhil.export.onnx_graph import export_onnx
from rbfhil.files import PathLike
from rbfhil.model.model import Arithmetic, Model

__all__ = ["Format", "export", "export_arduino", "export_c", "export_onnx"]

Format = Literal["c", "arduino", "onnx"]


def export(
    model: Model,
    path: PathLike,
    *,
    format: Format = "c",
    name: str = "model",
    arithmetic: Arithmetic | None = None,
    unit: bool = False,
    room: int | None = None,
    with_parts: Sequence[str] = (),
    force: bool = False,
) -> list[Path]:
    """Write a folder of C, an Arduino library or an ONNX file at `path`, and return the files.

    In C, `name` prefixes the files and symbols, and names the model on a unit. `unit` exports for
    RBF_UNIT, with `room` for a pushed model of that many centers or entries, and `with_parts`
    beyond those that this model needs. An Arduino library always includes the unit. Only with
    `force` is a file replaced that is no earlier export.
    """
    if format == "c":
        return export_c(
            model,
            path,
            name=name,
            arithmetic=arithmetic,
            unit=unit,
            room=room,
            with_parts=with_parts,
            force=force,
        )
    if format == "arduino":
        return export_arduino(
            model,
            path,
            name=name,
            arithmetic=arithmetic,
            room=room,
            with_parts=with_parts,
            force=force,
        )
    if format != "onnx":
        raise InputError(f"there is no format {format!r}")
    if arithmetic == "fixed" and not model.is_table:
        raise InputError("an ONNX graph is float32: --arithmetic fixed needs --format c")
    if unit or room is not None or with_parts:
        raise InputError("--unit, --room and --with need --format c")
    export_onnx(model, path, force=force)
    return [Path(path)]
