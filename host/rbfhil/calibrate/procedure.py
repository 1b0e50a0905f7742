"""The procedure's file: what is measured, to what tolerance, and how each source is set."""

import hashlib
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from rbfhil.calibrate.domain import Domain
from rbfhil.calibrate.laboratory import Laboratory, check_laboratory, read_laboratory
from rbfhil.calibrate.measurement import tolerances_of
from rbfhil.calibrate.prescribed import PrescribedPoints, name_among, settings_of
from rbfhil.calibrate.quantities import quantities_of, refuse_other_product
from rbfhil.calibrate.ranges import parse_ranges
from rbfhil.calibrate.record import ProcedureMark, Record, Setpoint, Terms
from rbfhil.calibrate.scope import Scope
from rbfhil.calibrate.toml_files import read_toml, unusable
from rbfhil.data.table import listed
from rbfhil.deploy import make_live
from rbfhil.errors import InputError
from rbfhil.files import PathLike
from rbfhil.instruments.reference import Reference
from rbfhil.instruments.sources import Source, check_limits
from rbfhil.link.device import Device
from rbfhil.model.file import load_model
from rbfhil.model.model import Model
from rbfhil.model.tolerance import tolerances_for

MOST_POINTS = 1000

_Points = tuple[dict[str, float], ...]
_Value = TypeVar("_Value")


class ProcedureDocument(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """As TOML holds it. Paths are relative to the file."""

    model: str = ""
    """A procedure that only records needs none."""
    tolerance: float | str | tuple[float | str, ...] | dict[str, float | str] = ()
    range: tuple[str, ...] = ()
    family: bool = True
    """Whether verdicts may lean on the model's family, if it has one."""
    settle: Annotated[float, msgspec.Meta(ge=0.01, le=600)] | None = None
    lag: Annotated[float, msgspec.Meta(ge=0, le=36_000)] | None = None
    points: _Points = ()
    """In order. Each gives the true value of every output and condition, by name."""
    grid: dict[str, tuple[float, ...]] = {}
    """In place of `points`: the levels of each name. The first changes slowest."""
    gauge: Reference | None = None
    """The instrument that gives the true values. By default, their sources' `read`."""
    sources: tuple[Source, ...] = msgspec.field(default=(), name="source")
    lab: str | Laboratory | None = None
    """A file as for `--lab`, or its keys."""


@dataclass(frozen=True, eq=False)
class Procedure:
    document: ProcedureDocument
    """With any grid as `points`. Those and each source's `sets` spell a name in one way, which is
    the model's if it has that name."""
    mark: ProcedureMark
    model: Model | None
    laboratory: Laboratory | None
    paths: tuple[Path, ...] = ()
    """Of its own file, and of those that it names."""

    @property
    def terms(self) -> Terms:
        document, model = self.document, self._model
        return Terms(
            document.tolerance,
            adjust="full",
            range=document.range,
            laboratory=self.laboratory,
            procedure=self.mark,
            family=model.family if document.family else None,
        )

    def joined_with(self, given: Terms) -> Terms:
        """Its own terms, with what `given` adds, such as the operator. Options may repeat what it
        says, and `--adjust none` may check a unit by it."""
        own, model = self.terms, self._model
        self.agreed("--tolerance", *(tolerances_for(model, e.tolerance) for e in (given, own)))
        self.agreed(
            "--range", parse_ranges(model, given.range) or None, parse_ranges(model, own.range)
        )
        self.agreed("--adjust", None if given.adjust == "none" else given.adjust, own.adjust)
        self.agreed("--allow-low-coverage", given.allow_low_coverage, False)
        return msgspec.structs.replace(
            given,
            tolerance=own.tolerance,
            range=own.range,
            adjust=given.adjust or own.adjust,
            laboratory=self.agreed("--lab", given.laboratory, own.laboratory),
            procedure=own.procedure,
            family=own.family,
        )

    def agreed(self, option: str, given: _Value | None, own: _Value | None) -> _Value | None:
        """Whichever is stated. If both are, they must be the same."""
        if given is not None and own is not None and given != own:
            raise InputError(
                f"{option} contradicts {self.mark.name}, so the certificate would name a procedure "
                "that was not followed. Leave it out, or change the procedure"
            )
        return given if own is None else own

    @cached_property
    def setpoints(self) -> tuple[Setpoint, ...]:
        """Each point, with the outputs and inputs in the order of the procedure's model."""
        return PrescribedPoints(self._model, self.terms).setpoints

    def unmet(self, record: Record) -> list[int]:
        """Which of its points the record lacks, from 0 and in order."""
        return PrescribedPoints(record.found, self.terms).unmet(record.points)

    def prepare(self, device: Device) -> bool:
        """Give its model to a unit that has none, and say whether it did. Refuse a unit whose
        model measures something else."""
        model = self._model
        if (live := device.live_model()) is None:
            device.check_replaceable()
            make_live(model, device)
        else:
            refuse_other_product(self.mark, live)
        return live is None

    @property
    def _model(self) -> Model:
        if self.model is None:
            raise InputError(
                f"{self.mark.name} names no model, so it serves only `rbfhil station --record`. "
                "`rbfhil plan` writes one that calibrates"
            )
        return self.model


def load_procedure(path: PathLike) -> Procedure:
    """Read a TOML file and those that it names, and check all that needs no unit or instrument."""
    document, sha256 = read_toml(path, ProcedureDocument, "procedure")
    folder, model, files = Path(path).parent, None, {}
    laboratory: Laboratory | None
    with unusable(path, "procedure"):
        if "\0" in document.model + (document.lab if isinstance(document.lab, str) else ""):
            raise InputError("a file's name has a null character in it")
        if document.model:
            model = load_model(folder / document.model)
            files[document.model] = hashlib.sha256(
                (folder / document.model).read_bytes()
            ).hexdigest()
        if isinstance(document.lab, str):
            laboratory, files[document.lab] = read_laboratory(folder / document.lab)
        elif (laboratory := document.lab) is not None:
            check_laboratory(laboratory, "[lab]")
        if document.gauge and not document.gauge.named:
            raise InputError("[gauge] needs a port, a visa or a command")
        _check_purpose(document, model)
        units, needed = settings_of(model) if model else ({}, [])
        document = _in_one_spelling(document, units)
        _check_names(document, units, needed)
        points = tuple({k: v for k, v in each.items() if k in units} for each in document.points)
        name = Path(path).name.encode(errors="replace").decode()
        paths = Path(path), *(folder / each for each in files)
        mark = ProcedureMark(name, sha256, files, points, quantities_of(model) if model else {})
        procedure = Procedure(document, mark, model, laboratory, paths)
        if model:
            _check_terms(model, procedure.terms)
    return procedure


def _check_purpose(document: ProcedureDocument, model: Model | None) -> None:
    if model is None:
        if document.tolerance != () or document.range:
            raise InputError('a tolerance or a range needs a model, as model = "model.json"')
    elif model.classifies:
        raise InputError("its model is a classifier, which has no reading to calibrate")
    elif document.tolerance == ():
        raise InputError('it needs a tolerance, such as tolerance = "0.5%fs"')


def _check_terms(model: Model, terms: Terms) -> None:
    try:
        tolerances_of(model, terms)
        Scope.asked(Domain(model), terms)
    except InputError as error:  # Here these are keys, and not options.
        raise InputError(re.sub("--(?=tolerance|range)", "", str(error))) from error
    PrescribedPoints(model, terms).refuse_beyond_reach()


def _points(document: ProcedureDocument) -> _Points:
    if document.grid and document.points:
        raise InputError("give either points or a [grid]")
    count = math.prod(map(len, document.grid.values())) if document.grid else len(document.points)
    if not 1 <= count <= MOST_POINTS:
        raise InputError(f"it must have 1 to {MOST_POINTS:,} points, not {count:,}")
    return document.points or _swept(document.grid)


def _swept(grid: Mapping[str, Sequence[float]]) -> _Points:
    """Each sweep goes back the way that the last one came, so one name changes at a time."""
    points: list[dict[str, float]] = [{}]
    for name, levels in grid.items():
        points = [
            point | {name: level}
            for index, point in enumerate(points)
            for level in levels[:: -1 if index % 2 else 1]
        ]
    return tuple(points)


def _in_one_spelling(document: ProcedureDocument, units: Mapping[str, str]) -> ProcedureDocument:
    names, points = dict(units), []
    for number, given in enumerate(_points(document), 1):
        point: dict[str, float] = {}
        for key, value in given.items():
            name = name_among(key, names) or key
            names.setdefault(name, "")
            if name in point:
                raise InputError(f"point {number} gives {name} twice")
            if not abs(value) < 1e30:
                raise InputError(f"point {number} has no usable value for {name}")
            point[name] = value
        points.append(point)
    sources = tuple(
        msgspec.structs.replace(each, sets=name_among(each.sets, names) or each.sets)
        for each in document.sources
    )
    return msgspec.structs.replace(document, points=tuple(points), grid={}, sources=sources)


def _check_names(document: ProcedureDocument, units: Mapping[str, str], needed: list[str]) -> None:
    given = dict.fromkeys(name for point in document.points for name in point)
    commanded = [source.sets for source in document.sources]
    for name in given:
        if units and name not in units and name not in commanded:
            known = (f"{key} (in {unit})" if unit else key for key, unit in units.items())
            raise InputError(
                f"a point gives {name!r}, which no [[source]] sets. The model's outputs and "
                f"conditions are {', '.join(known)}"
            )
    for number, point in enumerate(document.points, 1):
        if missing := [name for name in (*needed, *given) if name not in point]:
            raise InputError(f"point {number} gives no {missing[0]}")
        if not point or not all(map(str.strip, point)):
            raise InputError(f"point {number} needs a name for each value, and at least one")
    for source in document.sources:  # One with no `set` is only watched, and needs no value.
        if source.set and source.sets not in given:
            raise InputError(
                f"a source sets {source.sets!r}, and the points give only {listed(given)}"
            )
    check_limits(document.sources, document.points)
