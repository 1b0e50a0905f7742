"""Writes a procedure for people to read and to fill in."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from rbfhil import files
from rbfhil.calibrate.procedure import ProcedureDocument
from rbfhil.errors import InputError
from rbfhil.files import PathLike

_PLANNED = "model", "tolerance", "range", "family", "points"
_LAB = """\
# lab = "lab.toml"  # The laboratory and its references, as for --lab.
"""
_SOURCES = """\
# `rbfhil station` needs a source for each name. Fill in its own commands.
"""
_SOURCE = """\
# [[source]]
# sets = {name}
# port = "COM{port}"  # Or visa = "...". With neither, each text is a program.
# set = "SOUR {{value}}"
# read = "MEAS?"
# safe = "OUTP OFF"
# min = {low!r}  # No value beyond these two is ever sent.
# max = {high!r}
# soak = 60  # Seconds.
"""
_GAUGE = """\
# The instrument that gives the true values, if that is not the source's own `read`.
# [gauge]
# port = "COM{port}"
# query = "READ?"
"""


def procedure_text(document: ProcedureDocument, comments: Sequence[str] = ()) -> str:
    """The plan, with `comments` above it, and then the rest, with templates for what it lacks."""
    return _plan(document, comments) + _rest(document)


def write_procedure(
    path: PathLike, document: ProcedureDocument, comments: Sequence[str] = (), force: bool = False
) -> bool:
    """Here the document's paths are from the working folder. What follows an earlier plan in the
    file is the user's, and is kept as it is. Returns whether there was one."""
    files.check_output(path, files.PROCEDURE, force=force)
    if document.model:
        document = msgspec.structs.replace(document, model=_relative(document.model, path))
    if isinstance(document.lab, str):
        document = msgspec.structs.replace(document, lab=_relative(document.lab, path))
    earlier = ""
    with suppress(OSError):
        earlier = Path(path).read_text("utf-8-sig", "replace") if Path(path).is_file() else ""
    kept = re.search(f"^{files.END_OF_PLAN}.*\n?((?s:.*))", earlier, re.MULTILINE)
    rest = kept[1] if kept else _rest(document)
    if kept and isinstance(document.lab, str):
        rest = f"lab = {_value(document.lab)}\n{rest}"
    text = _plan(document, comments) + rest
    try:
        msgspec.toml.decode(text)
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(
            f"{path} would not be usable with the new plan above its own lines: {error}. "
            "Mend those, or write to another file"
        ) from error
    files.write_atomically(path, text)
    return bool(kept)


def _relative(model: str, procedure: PathLike) -> str:
    """From the folder as the system has it, since `..` does not lead back through a link."""
    target = Path(model).parent.resolve() / Path(model).name
    with suppress(ValueError):  # It is on another drive.
        target = Path(os.path.relpath(target, Path(procedure).parent.resolve()))
    return target.as_posix()


def _plan(document: ProcedureDocument, comments: Sequence[str]) -> str:
    said = (line for comment in comments for line in comment.splitlines() or [""])
    lines = [f"# {''.join(filter(str.isprintable, line))}".rstrip() for line in said]
    # No comment may pass for the end of the plan.
    lines = [f"#{line}" if line.startswith(files.END_OF_PLAN) else line for line in lines]
    tree = msgspec.to_builtins(document)
    lines += _pairs({key: tree[key] for key in _PLANNED[:-1] if key in tree})
    if document.points:
        lines += ["points = [", *(f"  {_value(point)}," for point in document.points), "]"]
    plan = "\n".join(lines) + "\n"
    return plan + files.plan_seal(plan)


def _rest(document: ProcedureDocument) -> str:
    tree = msgspec.to_builtins(document)
    tree = {key: value for key, value in tree.items() if key not in _PLANNED}
    tables = [("[[source]]", each) for each in tree.pop("source", ())]
    tables += [(f"[{key}]", tree.pop(key)) for key in ("grid", "gauge") if key in tree]
    parts = ["".join(f"{line}\n" for line in _pairs(tree)) + _LAB * (document.lab is None)]
    parts += ["".join(f"{line}\n" for line in (head, *_pairs(keys))) for head, keys in tables]
    commanded = [source.sets for source in document.sources]
    names = [name for point in document.points[:1] for name in point if name not in commanded]
    for index, name in enumerate(names):
        low, high = (pick(point[name] for point in document.points) for pick in (min, max))
        source = _SOURCE.format(name=_value(name), port=3 + index, low=low, high=high)
        parts.append(_SOURCES * (index == 0) + source)
    parts.append(_GAUGE.format(port=3 + len(names)) * (document.gauge is None))
    return "".join(f"\n{part}" for part in parts if part)


def _pairs(table: dict[str, Any]) -> list[str]:
    return [
        f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else _value(key)} = {_value(value)}"
        for key, value in table.items()
        if value is not None
    ]


def _value(value: object) -> str:
    """TOML reads JSON's texts, numbers and truth values, but for a bare delete character."""
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
