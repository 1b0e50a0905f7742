"""What a program needs, in one import. docs/reference/python.md shows it in use."""

from rbfhil import __version__
from rbfhil.boards import emulate
from rbfhil.calibrate import Record, Terms, calibrate, load_laboratory, load_record, roll_back
from rbfhil.connect import open_device
from rbfhil.data import read_samples
from rbfhil.deploy import Pushed, push
from rbfhil.errors import CheckFailedError, DeviceError, InputError, RbfhilError
from rbfhil.exact.network import Learning
from rbfhil.exact.prediction import Prediction, predict
from rbfhil.export import export
from rbfhil.instruments import Reference
from rbfhil.link.device import Device
from rbfhil.link.unit import Stamp
from rbfhil.model.contract import Contract
from rbfhil.model.file import load_model, save_model
from rbfhil.model.model import Input, Model, Output
from rbfhil.recording import Recording, record
from rbfhil.train import fit, train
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
    "read_samples",
    "record",
    "roll_back",
    "save_model",
    "train",
    "verify",
    "verify_live",
]
