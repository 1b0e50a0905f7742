"""What a program needs, in one import. docs/reference/python.md shows it in use."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec

from rbfhil import __version__
from rbfhil.boards import emulate
from rbfhil.calibrate import Record, Terms, calibrate, load_laboratory, load_record, roll_back
from rbfhil.calibrate import updates as _updates
from rbfhil.calibrate.keeping import Kept, push
from rbfhil.calibrate.procedure import load_procedure
from rbfhil.calibrate.pushes import push_factory
from rbfhil.connect import ConnectedDevice as Device
from rbfhil.connect import open_device
from rbfhil.data import read_samples
from rbfhil.deploy import Pushed
from rbfhil.errors import CheckFailedError, DeviceError, InputError, RbfhilError
from rbfhil.exact.network import Learning
from rbfhil.exact.prediction import Prediction, predict
from rbfhil.exact.prediction import RunnableModel as Model
from rbfhil.export import Format as _Format
from rbfhil.export import export as _export
from rbfhil.files import PathLike as _PathLike
from rbfhil.instruments import Reference
from rbfhil.link.unit import Stamp
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model as _load_model
from rbfhil.model.file import save_model
from rbfhil.model.model import Arithmetic as _Arithmetic
from rbfhil.model.model import Input, Output
from rbfhil.model.model import Model as _PlainModel
from rbfhil.production.lot import Lot
from rbfhil.production.plan import Plan, plan
from rbfhil.production.station import station
from rbfhil.recording import Recording, record
from rbfhil.train import fit as _fit
from rbfhil.train import train as _train
from rbfhil.verify import LiveVerdict, Verdict, verify, verify_live

__all__ = [
    "CheckFailedError",
    "Contract",
    "Device",
    "DeviceError",
    "Input",
    "InputError",
    "Kept",
    "Learning",
    "LiveVerdict",
    "Lot",
    "Model",
    "Output",
    "Plan",
    "Prediction",
    "Pushed",
    "RbfhilError",
    "Record",
    "Recording",
    "Reference",
    "Stamp",
    "Terms",
    "Verdict",
    "__version__",
    "calibrate",
    "emulate",
    "export",
    "fit",
    "load_laboratory",
    "load_model",
    "load_procedure",
    "load_record",
    "open_device",
    "plan",
    "predict",
    "push",
    "push_factory",
    "read_samples",
    "record",
    "roll_back",
    "save_model",
    "station",
    "train",
    "verify",
    "verify_live",
]

_Arguments = ParamSpec("_Arguments")


def _runnable(make: Callable[_Arguments, _PlainModel]) -> Callable[_Arguments, Model]:
    """`make`, whose models then have `predict`. It keeps this module's name, so that it pickles."""

    @wraps(make, assigned=("__name__", "__qualname__", "__doc__"))
    def made(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Model:
        return Model.of(make(*arguments, **keywords))

    return made


fit, load_model, train = _runnable(_fit), _runnable(_load_model), _runnable(_train)


def export(
    model: _PlainModel,
    path: _PathLike,
    *,
    format: _Format | Literal["update"] = "c",
    name: str = "model",
    arithmetic: _Arithmetic | None = None,
    unit: bool = False,
    room: int | None = None,
    with_parts: Sequence[str] = (),
    for_unit: str | Sequence[str] = (),
    records: _PathLike = "records",
    renamed_from: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Write C, an Arduino library, ONNX or an update at `path`, and return the files.

    Each keyword is an option of `rbfhil export`, and `with_parts` is --with. Only with `force` is a
    file replaced that is no earlier export, and an update then also replaces calibrations. If one
    of several units gets no update, CheckFailedError is raised once the others' are written.
    """
    for_c: dict[str, Any] = {"unit": unit, "room": room, "with_parts": with_parts}
    _updates.refuse_misplaced(format, for_unit, renamed_from, for_c)
    if format != "update":
        return _export(
            model, path, format=format, name=name, arithmetic=arithmetic, force=force, **for_c
        )
    written = _updates.write_updates(
        model,
        path,
        name=name,
        arithmetic=arithmetic,
        for_unit=for_unit,
        records=records,
        renamed_from=renamed_from,
        force=force,
    )
    if written.left_out:
        raise CheckFailedError("\n".join(written.omissions()))
    return list(written.files)
