"""What a program needs, in one import. docs/reference/python.md shows it in use."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from rbfhil import __version__
from rbfhil.boards import emulate
from rbfhil.calibrate import Record, Terms, calibrate, load_laboratory, load_record, roll_back
from rbfhil.connect import ConnectedDevice as Device
from rbfhil.connect import open_device
from rbfhil.data import read_samples
from rbfhil.deploy import Pushed, push, push_factory
from rbfhil.errors import CheckFailedError, DeviceError, InputError, RbfhilError
from rbfhil.exact.network import Learning
from rbfhil.exact.prediction import Prediction, predict
from rbfhil.exact.prediction import RunnableModel as Model
from rbfhil.export import export
from rbfhil.instruments import Reference
from rbfhil.link.unit import Stamp
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model as _load_model
from rbfhil.model.file import save_model
from rbfhil.model.model import Input, Output
from rbfhil.model.model import Model as _PlainModel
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
    "Learning",
    "LiveVerdict",
    "Model",
    "Output",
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
    "load_record",
    "open_device",
    "predict",
    "push",
    "push_factory",
    "read_samples",
    "record",
    "roll_back",
    "save_model",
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
