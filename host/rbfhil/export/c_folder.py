"""A folder of C that compiles by itself: the model as constants, and the kernel's sources."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from copy import copy
from functools import cache
from pathlib import Path

import jinja2
import numpy as np

from rbfhil.arrays import Words
from rbfhil.boards import project_root
from rbfhil.errors import InputError
from rbfhil.exact.compiler import compile_model, describe
from rbfhil.exact.network import Network
from rbfhil.exact.parts import c_name, in_order, parts_of, unit_parts
from rbfhil.exact.table_network import TableNetwork
from rbfhil.export.room import unit_room
from rbfhil.export.table_numbers import (
    OctaveSearch,
    PackedMap,
    end_words,
    fraction_bits,
    packed_outputs,
)
from rbfhil.files import (
    EXPORT,
    EXPORT_SIGNATURE,
    PathLike,
    check_output,
    is_of_kind,
    write_atomically,
)
from rbfhil.model import formula
from rbfhil.model.contract import Contract
from rbfhil.model.model import Arithmetic, Input, Model, Output
from rbfhil.model.travel import spans_needed
from rbfhil.protocol.packets import pad_to_words
from rbfhil.words import Integers, to_words

BANNER = f"/* Written by {EXPORT_SIGNATURE}. The next export replaces this file. */\n"
_FNV_BASIS, _FNV_PRIME = 0x811C9DC5, 0x01000193
_TABLE_LEARNING = ("lms", "nlms", "offset", "guard")
_DROP_INEXACT_FLOATS = """\
/* Fixed point is exact under any flags. Float32 is left out under those that it would refuse. */
#if !defined(RBF_FIXED_ONLY) && (defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || \\
    defined(__RECIPROCAL_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__))
#define RBF_FIXED_ONLY
#endif

"""


def parts_to_open(model: Model) -> list[str]:
    """The macros for all that a signal path needs. Its arithmetic comes with the prediction."""
    return [c_name(part) for part in in_order(parts_of(model) - {model.arithmetic})]


def range_to_open(model: Model) -> str:
    """What rbf_open_with takes last, for a model with no signal path."""
    part = "whole_range" if model.region else "end_slopes"
    suffix = "_fixed" if model.arithmetic == "fixed" else ""
    return f"&rbf_{part}{suffix}" if model.version > 2 else "NULL"


def export_c(
    model: Model,
    folder: PathLike,
    *,
    name: str = "model",
    arithmetic: Arithmetic | None = None,
    unit: bool = False,
    room: int | None = None,
    with_parts: Sequence[str] = (),
    force: bool = False,
) -> list[Path]:
    """Write `name`.h, `name`.c and the kernel into `folder`, and return their paths.

    With `unit`, the two files are for RBF_UNIT, and the kernel comes with that library instead.
    `room` is then the most centers or entries for a pushed model: see `unit_room`.
    `with_parts` names what the unit is to link beyond what this model needs.

    A table needs no kernel, unless `with_parts` names a rule for it to learn by.
    """
    check_name(name)
    if room is not None and not unit:
        raise InputError("only a unit has room for other models: --room needs --unit")
    if with_parts and not unit:
        if not model.is_table:
            raise InputError("only a unit runs other models: --with needs --unit")
        if unfit := in_order(unit_parts(model, with_parts) - unit_parts(model, _TABLE_LEARNING)):
            raise InputError(
                f"a table takes no {unfit[0]}. Without --unit, --with names what it is to "
                f"learn by: {', '.join(_TABLE_LEARNING)}"
            )
    network = compile_model(model, arithmetic)
    if isinstance(network, TableNetwork) and not (unit or with_parts):
        texts = {file: BANNER + text for file, text in _table_sources(network, name).items()}
        others = {*Path(folder).glob("*.c")} - {Path(folder, f"{name}.c")}
        return write_files(
            Path(folder), texts, force=force, sweep=not any(map(_needs_kernel, others))
        )
    sizes = unit_room(network, room, with_parts) if unit else None
    sources = model_sources(network, name, sizes, with_parts, alone=not unit)
    sources |= {} if unit else kernel_sources(network.model.arithmetic)
    texts = {file: BANNER + text for file, text in sources.items()}
    return write_files(Path(folder), texts, force=force)


def check_name(name: str) -> None:
    if not re.fullmatch(r"(?!rbf)[a-z][a-z0-9_]{0,30}", name):
        raise InputError(
            f"{name!r} can't be a prefix in C: use small letters, digits and underscores, "
            "starting with a letter and not with 'rbf'"
        )


def write_files(
    folder: Path, texts: dict[str, str], *, force: bool, sweep: bool = True
) -> list[Path]:
    """Write every text at its path within `folder`, or none if a user's file is in the way.
    With `sweep`, any other file of an exported kernel goes."""
    files = {folder / file: text for file, text in texts.items()}
    for path in files:
        check_output(path, EXPORT, force=force)
    for path, text in files.items():
        write_atomically(path, text)
    for parent in {path.parent for path in files if sweep}:
        for stale in {*parent.glob("rbf*.[chS]"), *parent.glob("rbf_*.cpp")} - set(files):
            if is_of_kind(stale, EXPORT):
                stale.unlink()  # An older kernel's file would define its functions twice.
    return list(files)


def _needs_kernel(source: Path) -> bool:
    """Whether it is another model's export, which runs on the kernel beside it."""
    is_model = not source.name.startswith("rbf") and is_of_kind(source, EXPORT)
    return is_model and '"rbf_opening.h"' in source.read_text("utf-8")


def kernel_sources(arithmetic: Arithmetic) -> dict[str, str]:
    kernel = project_root() / "firmware" / "lib" / "rbf"
    paths = sorted([*kernel.glob("include/*.h"), *kernel.glob("src/*.[chS]")])
    sources = {path.name: path.read_text("utf-8") for path in paths}
    if arithmetic == "fixed":
        sources["rbf.h"] = _DROP_INEXACT_FLOATS + sources["rbf.h"]
    return sources


def model_sources(
    network: Network,
    name: str,
    room: dict[str, int] | None,
    with_parts: Sequence[str],
    *,
    alone: bool,
) -> dict[str, str]:
    """With `room` they serve a unit. With `alone` they run the constants, beside the kernel."""
    model, description = network.model, describe(network.model)
    record = np.concatenate([network.image, np.frombuffer(pad_to_words(description), "<u4")])
    low, high = formula.output_range(model)
    context = _context(network, name) | {
        "record": record,
        "description_bytes": len(description),
        "room": room,
        "parts": [c_name(part) for part in in_order(unit_parts(model, with_parts))],
        "own_parts": parts_to_open(model),
        "own_range": range_to_open(model),
        "alone": alone,
        "spans": network.encode_targets((high - low)[None])[0] if room else None,
        "checksum": _checksum(record),
    }
    return {f"{name}.{kind}": render(f"model.{kind}.jinja", **context) for kind in "hc"}


def _table_sources(network: TableNetwork, name: str) -> dict[str, str]:
    packed = packed_outputs(network)
    maps = [PackedMap.of(each, network.axes) for each in network.maps]
    arrays = {
        f"entries_{n}": (own.width, np.append(0, own.entries)) for n, own in enumerate(packed)
    }
    arrays |= {f"map_{n}": (32, each.rows) for n, each in enumerate(maps)}
    if search := OctaveSearch.of(network.axes):
        arrays["first_zeros"] = 8, search.zeros
    shape = packed[0].entries.shape[: len(network.axes)]
    context = _context(network, name) | {
        "axes": network.axes,
        "fractions": list(map(fraction_bits, network.axes)),
        "search": search,
        "strides": [math.prod(shape[axis + 1 :]) for axis in range(len(shape))],
        "packed": packed,
        "maps": maps,
        "ends": end_words(network),
        "arrays": [(array, width, len(words)) for array, (width, words) in arrays.items()],
        "checksum": _checksum(to_words(np.concatenate([words for _, words in arrays.values()]))),
    }
    return {f"{name}.{kind}": render(f"table.{kind}.jinja", **context) for kind in "hc"}


def _context(network: Network, name: str) -> dict[str, object]:
    """What every template has."""
    model, questions = network.model, self_test_inputs(network)
    answers = copy(network).predict(questions)
    return {
        "name": name,
        "NAME": name.upper(),
        "model": model,
        "network": network,
        "travels": list(spans_needed(model)),
        "inputs": with_identifiers(model.channels),
        "outputs": with_identifiers(model.outputs),
        "contract": Contract.of(model),
        "fnv": {"basis": _FNV_BASIS, "prime": _FNV_PRIME},
        "known": list(zip(questions, answers.outputs, answers.status, strict=True)),
    }


def render(template: str, /, **context: object) -> str:
    return _templates().get_template(template).render(context)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rbfhil.export", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"comment": _comment, "literal": _literal, "words": _word_lines}
    templates.filters |= {"text": _text_lines, "numbers": _number_lines}
    return templates


def with_identifiers(items: Sequence[Input | Output]) -> list[tuple[str, Input | Output]]:
    return list(zip(_identifiers(items), items, strict=True))


def self_test_inputs(network: Network) -> Words:
    """The range's ends, beyond them, and where neurons respond most.

    With a region, one more lies in it and one in a hole.
    """
    model = network.model
    low, high = model.input_range
    drawn = formula.spread_inputs(model, 64)
    liveliest = np.argsort(-formula.activations(model, drawn).sum(axis=1), kind="stable")[:16:4]
    beyond = (high - low) / 4
    mapped = np.vstack([drawn[:0], *formula.region_inputs(model, 1)])[:2]
    return network.encode_inputs(
        np.vstack([low, high, low - beyond, high + beyond, drawn[liveliest], mapped])
    )


def _checksum(words: Words) -> int:
    """FNV-1a by words: a change to any one word changes it."""
    checksum = _FNV_BASIS
    for word in words.tolist():
        checksum = (checksum ^ word) * _FNV_PRIME % 2**32
    return checksum


def _identifiers(items: Sequence[Input | Output]) -> list[str]:
    """A distinct piece of a C name for each: its letters and digits, or else its number."""
    plain = (unicodedata.normalize("NFKD", item.name).encode("ascii", "ignore") for item in items)
    words = ["_".join(re.findall(r"[A-Z0-9]+", text.decode().upper()[:30])) for text in plain]
    return [
        word if words.count(word) == 1 and word[:1].isalpha() else f"{index}_{word}".rstrip("_")
        for index, word in enumerate(words)
    ]


def _comment(text: str) -> str:
    """Text that can neither end a comment nor open one."""
    return re.sub(r"[^A-Za-z0-9 .,:%()\[\]/+-]", "_", text.replace("°", "deg"))[:60].strip()


def _literal(text: str) -> str:
    """A string literal of the UTF-8 bytes. Octal escapes leave no quote and no trigraph."""
    return _quoted(text.encode(errors="replace")[:255].decode(errors="ignore").encode())


def _text_lines(data: bytes) -> str:
    return "\n    ".join(_quoted(data[start : start + 60]) for start in range(0, len(data), 60))


def _quoted(data: bytes) -> str:
    escaped = re.sub(rb"[^A-Za-z0-9 _.,:(){}\[\]-]", lambda match: b"\\%03o" % match[0][0], data)
    return '"' + escaped.decode().replace("\\042", '\\"') + '"'


def _word_lines(words: Words, indent: int) -> str:
    cells = [f"{{0x{word:08X}u}}" for word in words.tolist()]
    lines = (", ".join(cells[start : start + 6]) for start in range(0, len(cells), 6))
    return (",\n" + " " * indent).join(lines)


def _number_lines(numbers: Integers, form: str = "%du") -> str:
    """Each row of a table starts a line."""
    rows = (
        ", ".join(form % each for each in row) for row in numbers.reshape(-1, numbers.shape[-1])
    )
    return ",\n    ".join("\n    ".join(textwrap.wrap(row, 95)) for row in rows)
