"""The one reader of the TOML files that users write: a laboratory's, and a procedure."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from rbfhil.errors import InputError
from rbfhil.files import PathLike
from rbfhil.instruments.sources import in_keys

_MOST_BYTES = 1 << 20
_TABLES = inspect.StructType, inspect.DataclassType

_Document = TypeVar("_Document")


def read_toml(path: PathLike, schema: type[_Document], what: str) -> tuple[_Document, str]:
    """The document, and the SHA-256 of the very bytes that it was read from. An unknown key is
    refused, as it may be a misspelt one."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    with unusable(path, what):
        if len(data) > _MOST_BYTES:
            raise InputError(f"it is larger than {_MOST_BYTES >> 20} MB")
        try:
            tree = msgspec.toml.decode(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read())
            shape = inspect.type_info(schema)
            document = msgspec.convert(_with_lists(tree, shape, "$", shape), schema)
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text. Save it as that") from None
        except (InputError, ValueError, msgspec.DecodeError) as error:
            raise InputError(in_keys(str(error))) from error
        except RecursionError:
            raise InputError("it is nested too deeply") from None
    return document, hashlib.sha256(data).hexdigest()


@contextmanager
def unusable(path: PathLike, what: str) -> Iterator[None]:
    """Have a refusal name the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path} is not a usable {what}: {error}") from error


def _with_lists(value: Any, shape: inspect.Type, where: str, top: inspect.Type) -> Any:
    """One item may stand for a list of one. msgspec passes over a dataclass's unknown keys, so
    those of every table are refused here."""
    if isinstance(shape, inspect.UnionType):
        kinds = [each for each in shape.types if not isinstance(each, inspect.NoneType)]
        tables = (each for each in kinds if isinstance(each, _TABLES))
        shape = kinds[0] if len(kinds) == 1 else next(tables, shape)
    if isinstance(shape, inspect.VarTupleType):
        items = enumerate(value if isinstance(value, list) else [value])
        return [_with_lists(item, shape.item_type, f"{where}[{i}]", top) for i, item in items]
    if isinstance(shape, inspect.DictType) and isinstance(value, dict):
        return {key: _with_lists(item, shape.value_type, where, top) for key, item in value.items()}
    if not (isinstance(shape, _TABLES) and isinstance(value, dict)):
        return value
    known = _keys(shape)
    for key in value:
        if key not in known:
            place = f" at `{where}`" * (shape is not top)
            advice = f"The known ones are {', '.join(known)}"
            if key in _keys(top):
                advice = "Move it above the first line in [brackets]"
            raise InputError(f"it has an unknown field `{key}`{place}. {advice}")
    return {
        key: _with_lists(item, known[key], f"{where}.{key}", top) for key, item in value.items()
    }


def _keys(table: inspect.Type) -> dict[str, inspect.Type]:
    assert isinstance(table, _TABLES)
    return {field.encode_name: field.type for field in table.fields}
