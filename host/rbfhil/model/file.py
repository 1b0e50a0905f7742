"""The model file: JSON that a person can read and write."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.files import MODEL, PathLike, check_output, write_atomically
from rbfhil.model.family import Family
from rbfhil.model.model import Arithmetic, Feature, FixedFormats, Input, Kernel, Model, Output
from rbfhil.model.region import RegionMap

NEWEST_VERSION = 3
MAX_FILE_BYTES = 16 << 20


class InputDocument(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """An `Input`, which needs no offset and no scale where features have them."""

    name: str
    offset: float | None = None
    scale: float | None = None
    min: float
    max: float
    unit: str = ""
    lag: int = 0
    whole: bool | None = None
    period: float | None = None


class ModelDocument(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A model as JSON holds it. An unknown key is refused, as it may be a misspelt one."""

    format: Literal["rbfhil-model"]
    version: int
    inputs: tuple[InputDocument, ...]
    outputs: tuple[Output, ...]
    features: tuple[Feature, ...] = ()
    sample_period: float | None = None
    projection: list[list[float]] | None = None
    centers: list[list[float]] | None = None
    sigmas: list[float] | None = None
    knots: tuple[int, ...] = ()
    weights: list[list[float]]
    bias: list[float]
    linear: list[list[float]] | None = None
    end_slopes: list[list[list[float]]] | None = None
    region: tuple[RegionMap, ...] = ()
    warm_up: int = 0
    kernel: Kernel = "gaussian"
    horizon: int = 0
    classifies: str | None = None
    arithmetic: Arithmetic = "float32"
    fixed: FixedFormats | None = None
    training: dict[str, Any] = {}
    family: Family | None = None


def to_document(model: Model) -> ModelDocument:
    """Without its family, which only its own file holds: a record has one in its terms."""
    return _document(replace(model, family=None))


def _document(model: Model) -> ModelDocument:
    fields = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in vars(model).items()
    }
    unscaled: dict[str, Any] = {"offset": None, "scale": None} if model.features else {}
    fields["inputs"] = tuple(
        InputDocument(**msgspec.structs.asdict(item) | unscaled) for item in model.inputs
    )
    if model.is_table:
        del fields["centers"], fields["sigmas"]
    return ModelDocument(format="rbfhil-model", version=_version(model), **fields)


def from_document(document: ModelDocument) -> Model:
    fields = msgspec.structs.asdict(document)
    del fields["format"], fields["version"]
    fields["inputs"] = tuple(_input(item, bool(document.features)) for item in document.inputs)
    for name in "centers", "sigmas":
        if fields[name] is None and document.kernel != "table":
            raise InputError(f"it has no {name}")
        fields[name] = fields[name] or []
    for name in ("projection", "centers", "sigmas", "weights", "bias", "linear", "end_slopes"):
        if fields[name] is not None:
            fields[name] = _array(name, fields[name])
    if not document.centers:
        dimensions = len(document.projection or document.features or document.inputs)
        fields["centers"] = np.zeros((0, 1 if document.kernel == "temporal" else dimensions))
        if not document.weights:
            fields["weights"] = np.zeros((len(document.outputs), 0))
    model = Model(**fields)
    if family := model.family:
        others = model.target_names + [item.name for item in model.inputs]
        if sorted(others) != sorted([family.signal, *(axis.name for axis in family.axes)]):
            raise InputError("its family is of other columns than its inputs and its output")
    if _version(model) > document.version:
        novelty = "its family" if model.family else model.novelties
        raise InputError(f'with {novelty} it must say "version": {_version(model)}')
    return model


def _version(model: Model) -> int:
    return 3 if model.family or model.needs_travel else model.version


def load_model(path: PathLike) -> Model:
    """Read and validate a model file."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
        tree = json.loads(data, object_pairs_hook=_without_repeats)
        version = tree.get("version", 1) if isinstance(tree, dict) else 1
        if version not in range(1, NEWEST_VERSION + 1):
            raise InputError(
                f"it has version {version!r}, and this rbfhil reads up to {NEWEST_VERSION}"
            )
        return from_document(msgspec.convert(tree, ModelDocument))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (InputError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a usable model file: {error}") from error


def save_model(model: Model, path: PathLike, *, force: bool = False) -> None:
    """Write a model file that loads back with every number unchanged.

    It replaces an earlier model file, and any other kind of file only with `force`.
    """
    check_output(path, MODEL, force=force)
    write_atomically(path, _laid_out(msgspec.to_builtins(_document(model)), "\n") + "\n")


def _laid_out(members: dict[str, Any], margin: str) -> str:
    """A line for each key, and for each row of a table."""
    lines, inner, row = [], margin + "  ", margin + "    "
    for key, value in members.items():
        if key == "family":
            text = _laid_out(value, inner)
        elif isinstance(value, list | tuple) and value and not isinstance(value[0], float | int):
            text = f"[{row}{f',{row}'.join(map(_dump, value))}{inner}]"
        else:
            text = _dump(value)
        lines.append(f'{inner}"{key}": {text}')
    return "{" + ",".join(lines) + margin + "}"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise InputError(f"it gives the key {key!r} twice")
        members[key] = value
    return members


def _input(document: InputDocument, has_features: bool) -> Input:
    fields = msgspec.structs.asdict(document)
    for key, neutral in ("offset", 0.0), ("scale", 1.0):
        if fields[key] is None:
            if not has_features:
                raise InputError(f"input {document.name!r} has no {key}")
            fields[key] = neutral
    return Input(**fields)


def _dump(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _array(name: str, values: list[Any]) -> Floats:
    try:
        return np.array(values, dtype=np.float64)
    except ValueError as error:
        raise InputError(f"the rows of {name} differ in length") from error
