"""The procedure's file: what is measured, to what tolerance, and how each source is set."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from rbfhil.calibrate.laboratory import Laboratory
from rbfhil.calibrate.record import ProcedureMark, Terms
from rbfhil.files import PathLike
from rbfhil.instruments.reference import Reference
from rbfhil.instruments.sources import Seconds, Source
from rbfhil.model.file import load_model
from rbfhil.model.model import Model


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
    settle: Seconds | None = None
    lag: Seconds | None = None
    points: tuple[dict[str, float], ...] = ()
    """In order. Each gives the true value of every output and condition, by name."""
    gauge: Reference | None = None
    """The instrument that gives the true values. By default, their sources' `read`."""
    sources: tuple[Source, ...] = msgspec.field(default=(), name="source")
    lab: str | Laboratory | None = None
    """A file as for `--lab`, or its keys."""


@dataclass(frozen=True, eq=False)
class Procedure:
    document: ProcedureDocument
    mark: ProcedureMark
    model: Model | None
    laboratory: Laboratory | None

    @property
    def terms(self) -> Terms:
        document = self.document
        return Terms(
            document.tolerance,
            adjust="full",
            range=document.range,
            laboratory=self.laboratory,
            procedure=self.mark,
            family=self.model.family if self.model and document.family else None,
        )


def load_procedure(path: PathLike) -> Procedure:
    data = Path(path).read_bytes()
    document = msgspec.toml.decode(data, type=ProcedureDocument)
    mark = ProcedureMark(Path(path).name, hashlib.sha256(data).hexdigest())
    model = load_model(Path(path).parent / document.model) if document.model else None
    return Procedure(document, mark, model, None)
