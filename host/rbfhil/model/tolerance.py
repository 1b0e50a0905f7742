"""Tolerances as data sheets give them: in a unit, in percent of reading and of full scale."""

import math
import re
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from rbfhil.arrays import Floats
from rbfhil.errors import InputError
from rbfhil.model.contract import by_bare_name, without_unit
from rbfhil.model.formula import output_range
from rbfhil.model.model import Model, Output

ToleranceSpec = float | str | Iterable[float | str] | Mapping[str, float | str]
"""`0.5`, `"0.1%rdg+0.02"`, `["kPa=0.5%fs", "amps=0.01"]` or `{"kPa": "0.5%fs", "amps": 0.01}`."""

_TERM = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(.*)")
_PERCENTAGES = {
    "percent_of_reading": re.compile(r"%(?:of)?(?:rdg|rd|reading)", re.IGNORECASE),
    "percent_of_full_scale": re.compile(r"%(?:of)?(?:fs|fullscale|span)", re.IGNORECASE),
}


class Tolerance(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The largest error allowed in one output: the sum of three terms."""

    absolute: float = 0.0
    percent_of_reading: float = 0.0
    percent_of_full_scale: float = 0.0
    full_scale: float = 0.0
    """The span of the output's range, if a term needs it."""
    unit: str = ""

    def at(self, values: ArrayLike) -> Floats:
        """The error allowed at each of these true values, in the output's unit."""
        sizes = np.abs(np.asarray(values, dtype=np.float64))
        return self.constant + self.percent_of_reading / 100 * sizes

    @property
    def constant(self) -> float:
        """The part that does not depend on the reading."""
        return self.absolute + self.percent_of_full_scale / 100 * self.full_scale

    def __str__(self) -> str:
        terms = []
        if self.percent_of_reading:
            terms.append(f"{self.percent_of_reading:g}% of reading")
        if self.percent_of_full_scale:
            span = f"{self.full_scale:.6g} {self.unit}".rstrip()
            terms.append(f"{self.percent_of_full_scale:g}% of full scale ({span})")
        if self.absolute or not terms:
            terms.append(f"{self.absolute:g} {self.unit}".rstrip())
        return " + ".join(terms)


def allowed_at(tolerances: Iterable[Tolerance], true_values: Floats) -> Floats:
    """The errors allowed for one row of true outputs, or for each of several."""
    columns = zip(tolerances, true_values.T, strict=True)
    return np.stack([tolerance.at(values) for tolerance, values in columns], axis=-1)


def tolerances_for(
    model: Model, spec: ToleranceSpec | None, option: str = "--tolerance"
) -> tuple[Tolerance | None, ...]:
    """One for each output, or None where `spec` gives it none.

    A bare entry, which names no output, serves the outputs that no other entry names.
    """
    texts: dict[Output | None, str] = {}
    for name, text in _entries(spec):
        named = None if name is None else _output_named(model, name, option)
        if named in texts:
            what = named.name if named else "all outputs"
            raise InputError(f"{option} is given twice for {what}: {texts[named]} and {text}")
        texts[named] = text
    found = {
        output: _parse(texts[key], model, output, option)
        for output in model.outputs
        if (key := output if output in texts else None) in texts
    }
    sharing = [output for output in found if output not in texts and found[output].absolute]
    if len({output.unit for output in sharing}) > 1:
        units = " and ".join(
            f"{without_unit(each.name, each.unit)} ({each.unit or 'no unit'})" for each in sharing
        )
        example = " ".join(f"{option} {each.name}=..." for each in sharing)
        raise InputError(f"{option} {texts[None]} can't serve {units}. Give each one: {example}")
    return tuple(found.get(output) for output in model.outputs)


def _entries(spec: ToleranceSpec | None) -> list[tuple[str | None, str]]:
    if spec is None:
        return []
    if isinstance(spec, Mapping):
        return [(name, str(value)) for name, value in spec.items()]
    entries = spec if isinstance(spec, Iterable) and not isinstance(spec, str) else [spec]
    parts = (str(entry).rpartition("=") for entry in entries)
    return [(name.strip() if equals else None, text) for name, equals, text in parts]


def _output_named(model: Model, name: str, option: str) -> Output:
    exact = [output for output in model.outputs if output.name == name]
    alike = exact or [
        output
        for bare, output in by_bare_name(model.outputs).items()
        if name.casefold() in (bare.casefold(), output.name.casefold())
    ]
    if len(alike) != 1:
        names = ", ".join(output.name for output in model.outputs)
        raise InputError(f"{option} names {name!r}, and the model's outputs are: {names}")
    return alike[0]


def _parse(text: str, model: Model, output: Output, option: str) -> Tolerance:
    terms = dict.fromkeys(["absolute", *_PERCENTAGES], 0.0)
    plain = re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", text).removeprefix("±").removeprefix("+/-")
    plain = plain[1:-1] if plain.startswith("(") and plain.endswith(")") else plain
    for term in re.split(r"(?<![\d.][eE])\+", plain):
        match = _TERM.fullmatch(term)
        if match and match[2] == "%" and output.unit != "%":
            raise InputError(
                f"{option} {text}: percent of what? Write {term}rdg for percent of the reading, "
                f"or {term}fs for percent of full scale"
            )
        field = _field_for(match[2], output) if match else None
        if match is None or field is None or not math.isfinite(float(match[1])):
            unit = f" in {output.unit}" if output.unit else ""
            raise InputError(
                f"{option} {text}: for {output.name} it must be a number from zero up{unit} such "
                "as 0.5, a percentage such as 0.1%rdg or 0.5%fs, or a sum such as 0.1%rdg+0.02"
            )
        terms[field] += float(match[1])
    if terms["percent_of_full_scale"]:
        low, high = output_range(model)
        terms["full_scale"] = float((high - low)[model.outputs.index(output)])
    return Tolerance(**terms, unit=output.unit)


def _field_for(suffix: str, output: Output) -> str | None:
    if suffix in ("", output.unit.replace(" ", "")):
        return "absolute"
    return next((field for field, words in _PERCENTAGES.items() if words.fullmatch(suffix)), None)
